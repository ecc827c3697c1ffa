#include <asio_retry/detail/core/context_node.hpp>

namespace ASIO_RETRY_NAMESPACE::detail {

void context_node::set_flag(std::uint32_t flag) noexcept {
    for (std::uint32_t state = state_.fetch_or(flag) | flag; state >= one_pin; state = state_.load())
        state_.wait(state);
}

context_pin::context_pin(const context_pointer& node) noexcept : node_{node.get()} {
    if (node_ == nullptr) return;
    const std::uint32_t state = node_->state_.fetch_add(context_node::one_pin);
    if ((state & context_node::call_ended) == 0) call = node_->call_;
    if ((state & context_node::attempt_ended) == 0) attempt = node_->attempt_;
}

context_pin::~context_pin() {
    if (node_ == nullptr) return;
    const std::uint32_t state = node_->state_.fetch_sub(context_node::one_pin);
    if (state % context_node::one_pin != 0) node_->state_.notify_one(); // the owner may be in `set_flag`
}

} // namespace ASIO_RETRY_NAMESPACE::detail
