#pragma once

#include <asio_retry/detail/core/guard_chain.hpp>
#include <asio_retry/policy.hpp>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace ASIO_RETRY_NAMESPACE::detail {

class call_observer;
class call_state;

[[nodiscard]] inline bool matches_any(const std::vector<failure_predicate>& tests, const failure& failed) {
    return std::ranges::any_of(tests, [&](const failure_predicate& test) { return test(failed); });
}

/// The immutable settings that copies of a policy share.
struct policy_data {
    std::optional<std::int64_t> max_attempts = 4; // none means unlimited
    backoff delays = exponential(std::chrono::milliseconds{100}).cap(std::chrono::seconds{20}).full_jitter();
    duration attempt_timeout = duration::max();
    duration reset_after = duration::max();
    duration max_retry_after = std::chrono::minutes{5};
    std::optional<duration> hedge_after; // set if hedging is permitted; an adaptive delay overrides its value
    int hedge_max_running = 2;
    bool idempotent = false;
    std::vector<failure_predicate> retryable{is_transient};
    std::vector<failure_predicate> retryable_codes; // those of `retryable` that are lists of codes
    std::vector<failure_predicate> give_up;
    std::vector<shared_function<void(const event&)>> listeners;
    std::vector<std::shared_ptr<monitor>> monitors;
    call_observer* (*make_observer)(const call_state&) = nullptr; // null if there is no listener or monitor
    std::string name;
    std::optional<std::uint64_t> seed;
    std::stop_token stop;
    guard_chain guards;
    guard_chain disabled_guards; // not consulted; they preserve their options for `set`

    [[nodiscard]] bool is_listed(const failure& failed) const { return matches_any(retryable, failed); }
    [[nodiscard]] bool is_final(const failure& failed) const { return matches_any(give_up, failed); }
};

} // namespace ASIO_RETRY_NAMESPACE::detail

namespace ASIO_RETRY_NAMESPACE {

template <class Edit>
policy policy::with(Edit edit) const {
    auto edited = std::make_shared<detail::policy_data>(detail::get_data(*this));
    edit(*edited);
    policy changed = *this;
    changed.data_ = std::move(edited);
    return changed;
}

} // namespace ASIO_RETRY_NAMESPACE
