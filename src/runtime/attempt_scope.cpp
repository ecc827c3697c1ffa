#include "executor_node.hpp"

#include <asio_retry/detail/core/call_state.hpp>
#include <asio_retry/detail/runtime/attempt_scope.hpp>

#include <algorithm>

namespace ASIO_RETRY_NAMESPACE::detail {

parent_context attempt_scope::get_child_context() {
    if (attempt_->node == nullptr) attempt_->node = new context_node{attempt_, attempt_->owner};
    return {.node = context_pointer{attempt_->node}, .inherits_time_limit = passes_time_limit()};
}

ASIO_RETRY_DETAIL_HOT void attempt_scope::share_context() {
    if (is_deferred_ || get_executor() == nullptr) return; // a deferred operation cannot reach the executor
    if (attempt_->node != nullptr) return;                 // `install_state` has done it
    auto* const node = new executor_node{*get_executor(), attempt_, attempt_->owner};
    if (is_on_serial_executor()) node->scope = this;
    attempt_->node = node;
    tag_executor(*node);
}

ASIO_RETRY_DETAIL_COLD void attempt_scope::cancel(asio::cancellation_type type) {
    attempt_state& state = *attempt_;
    // A weaker type asks that no side effects be left, which only one of Asio's own operations can promise.
    const bool is_terminal = (type & asio::cancellation_type::terminal) != asio::cancellation_type::none;
    if (finished() || (!is_terminal && (!is_deferred_ || state.is_committed()))) return;
    if (state.interrupted == interruption::none) state.interrupted = interruption::aborted;
    if ((cancelled_by_ & type) == type) return;
    cancelled_by_ |= type;
    interrupt(type);
    update_timer();
}

time_point attempt_scope::next_limit() const noexcept {
    const attempt_state& state = *attempt_;
    return std::min(past_timeout_ ? never : state.timeout_at.load(std::memory_order_relaxed),
                    past_deadline_ ? never : state.owner->own_deadline());
}

// After the signal, whose handler may refer to something that a hook destroys.
void attempt_scope::after_signal() noexcept {
    while (running() && attempt_->run_next_hook()) {}
    if (running()) attempt_->interrupt_resource();
}

// Compares the limits with the clock, because `progress()` may have extended the timeout since the timer was set.
void attempt_scope::on_expiry() {
    attempt_state& state = *attempt_;
    const time_point now = state.owner->now();
    if (!running() || now < next_limit()) return cancellation_scope::on_expiry();

    const time_point deadline = state.owner->own_deadline();
    if (state.interrupted == interruption::none) {
        state.interrupted = next_limit() < deadline ? interruption::timeout : interruption::aborted;
    }
    past_timeout_ = true;
    past_deadline_ = now >= deadline;
    interrupt(asio::cancellation_type::terminal);
    update_timer();
}

} // namespace ASIO_RETRY_NAMESPACE::detail
