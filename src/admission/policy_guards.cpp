// The members of `policy` that attach a guard.

#include "../core/policy_data.hpp"
#include "../support/validation.hpp"
#include "guard_kind.hpp"

#include <asio_retry/adaptive_delay.hpp>
#include <asio_retry/budget.hpp>
#include <asio_retry/circuit_breaker.hpp>
#include <asio_retry/concurrency_limit.hpp>
#include <asio_retry/rate_limit.hpp>

namespace ASIO_RETRY_NAMESPACE {

policy policy::with_guard(const std::shared_ptr<detail::admission_controller>& shared) const {
    return with([&](detail::policy_data& data) { data.guards.insert({shared}, detail::guard_kinds); });
}

policy policy::budget(const asio_retry::budget& shared) const { return with_guard(shared.guard_); }
policy policy::breaker(const circuit_breaker& shared) const { return with_guard(shared.guard_); }
policy policy::concurrency(const concurrency_limit& shared) const { return with_guard(shared.guard_); }
policy policy::rate(const rate_limit& shared) const { return with_guard(shared.guard_); }

policy policy::hedge_after(const adaptive_delay& delay, int max_running) const {
    return hedge_after(duration::max(), max_running).with_guard(delay.guard_);
}

policy policy::hedge_after(any_duration delay, int max_running) const {
    detail::check_at_least("hedge_after's max_running", max_running, 1);
    return with([&](detail::policy_data& data) {
        data.hedge_after = detail::check_not_negative(delay, "hedge_after");
        data.hedge_max_running = max_running;
        data.guards.remove(detail::adaptive_delay_kind);
    });
}

} // namespace ASIO_RETRY_NAMESPACE
