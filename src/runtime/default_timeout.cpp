#include "../core/policy_data.hpp"

#include <asio_retry/detail/core/call_state.hpp>
#include <asio_retry/detail/runtime/attempt_scope.hpp>
#include <asio_retry/detail/runtime/default_timeout.hpp>

namespace ASIO_RETRY_NAMESPACE::detail {

default_timeout::default_timeout(const coroutine_fields& fields) noexcept
    : default_timeout{dynamic_cast<attempt_scope*>(cancellation_scope::at(fields.link()))} {}

default_timeout::default_timeout(attempt_scope* scope) noexcept {
    if (scope == nullptr) return;
    const call_state& owner = *scope->attempt_->owner;
    if (owner.own_deadline() == never && owner.get_policy().attempt_timeout == duration::max()) scope_ = scope;
}

void default_timeout::start(duration length) {
    length_ = length;
    extend();
    if (applies()) scope_->update_timer();
}

// The timer need not be reset, since `attempt_scope::on_expiry` compares `timeout_at` with the clock.
void default_timeout::extend() noexcept {
    if (!applies() || scope_->was_interrupted()) return;
    attempt_state& state = *scope_->attempt_;
    state.timeout_at.store(add_saturating(state.owner->now(), length_), std::memory_order_relaxed);
}

void default_timeout::stop() noexcept {
    if (!applies() || scope_->was_interrupted()) return;
    scope_->attempt_->timeout_at.store(never, std::memory_order_relaxed);
}

} // namespace ASIO_RETRY_NAMESPACE::detail
