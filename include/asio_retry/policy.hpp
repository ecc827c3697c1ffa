#pragma once

/// @file
/// The configuration of a call.

#include <asio_retry/any_duration.hpp>
#include <asio_retry/backoff.hpp>
#include <asio_retry/detail/support/matching.hpp>
#include <asio_retry/event.hpp>
#include <asio_retry/priority.hpp>
#include <asio_retry/retry_error.hpp>
#include <asio_retry/shared_function.hpp>

#include <concepts>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace ASIO_RETRY_NAMESPACE {

class adaptive_delay;
class budget;
class circuit_breaker;
class concurrency_limit;
class monitor;
class policy;
class rate_limit;

namespace detail {
struct policy_data;
struct policy_editor;
class admission_controller;
[[nodiscard]] const policy_data& get_data(const policy& retry_policy);
[[nodiscard]] inline duration get_relative_deadline(const policy& retry_policy) noexcept;
[[nodiscard]] inline time_point get_absolute_deadline(const policy& retry_policy) noexcept;
/// Empty if the call inherits its priority.
[[nodiscard]] inline std::optional<priority> get_priority(const policy& retry_policy) noexcept;
[[nodiscard]] inline float get_cost(const policy& retry_policy) noexcept;
} // namespace detail

/// An error code, an error condition or an enumerator of either, from Boost or the standard library.
template <class T>
concept code_or_condition =
    detail::asio_code<T> || detail::std_code<T> || detail::asio_condition<T> || detail::std_condition<T>;

/// The configuration of a call: which failures to retry, how often, for how long and under which guards.
///
/// Each setter returns a modified copy, and replaces the previous value unless it says that it adds. For an invalid
/// value it throws `std::invalid_argument`, whose message names the setting and the value. A duration may have any
/// `std::chrono` type, and one that is too large to represent means no limit.
///
/// @code
/// const auto policy = asio_retry::policy{}
///                         .max_attempts(5)
///                         .backoff(asio_retry::exponential(100ms).cap(10s).full_jitter())
///                         .attempt_timeout(2s)
///                         .deadline(15s);
/// @endcode
///
/// Predicates and observers may be move-only, and must not be coroutines. An exception from one ends the call and
/// reaches its caller. The [reference](docs/reference.md) has the precedence of the retry rules, and the order of
/// the guards.
///
/// @par Thread safety
/// It is immutable, cheap to copy and safe to share between threads. Copies share their predicates, observers and
/// monitors, which every thread that uses the policy may invoke concurrently.
class policy {
public:
    /// Constructs the default policy: up to 4 attempts, on the errors that is_transient() accepts.
    ///
    /// The backoff is `exponential(100ms).cap(20s).full_jitter()`. There is no time limit and no guard.
    policy() noexcept = default;

    /// Sets the maximum number of attempts, including the first. The default is 4.
    /// @param count The maximum. With 1, nothing is retried.
    /// @throws std::invalid_argument if `count` is less than 1.
    template <std::integral Count>
    [[nodiscard]] policy max_attempts(Count count) const {
        constexpr auto max_count = (std::numeric_limits<std::int64_t>::max)();
        return limit_attempts(std::cmp_less(count, max_count) ? static_cast<std::int64_t>(count) : max_count);
    }
    /// Removes the limit on attempts. A guard's rejection then delays the call by its backoff instead of ending it.
    [[nodiscard]] policy unlimited_attempts() const;

    /// Sets the delays between attempts.
    /// @param delays The backoff. The default is `exponential(100ms).cap(20s).full_jitter()`.
    [[nodiscard]] policy backoff(const asio_retry::backoff& delays) const;

    /// Sets a time limit for the whole call, including its waits. By default there is none.
    ///
    /// On expiry the running attempt is interrupted, and the call ends as end_reason::deadline_exceeded unless that
    /// attempt still succeeds. No backoff starts that would reach the deadline. Setting it does not allocate.
    ///
    /// @param limit Measured from when the call starts running. If it is zero or negative, no attempt is made. It
    ///     replaces an earlier duration, even a shorter one. If a time point is also set, the earlier applies.
    /// @throws std::invalid_argument if `limit` is NaN.
    [[nodiscard]] policy deadline(any_duration limit) const;

    /// Sets the time at which the whole call expires. Otherwise it is the same as the overload with a duration.
    /// @param limit A time on `steady_clock`: see now(). If it has passed, no attempt is made. It replaces an
    ///     earlier time point. If a duration is also set, the earlier applies.
    template <class Duration>
    [[nodiscard]] policy deadline(std::chrono::time_point<time_point::clock, Duration> limit) const noexcept {
        policy changed = *this;
        changed.deadline_at_ = time_point{detail::saturate(limit.time_since_epoch())};
        return changed;
    }

    /// Sets a time limit for each attempt. By default there is none.
    ///
    /// On expiry the attempt receives a `terminal` cancellation, and the call waits for it to finish. Unless it
    /// still succeeds, it fails as `timed_out`, which is retryable.
    ///
    /// @param limit Measured from the attempt's start, or from its latest attempt::progress.
    /// @throws std::invalid_argument if `limit` is negative.
    [[nodiscard]] policy attempt_timeout(any_duration limit) const;

    /// Adds exception types to the retryable failures.
    ///
    /// A nested call that has retried and given up matches only if `E` includes retry_error.
    ///
    /// @tparam E The types, which also match derived types and wrapped exceptions.
    template <class... E>
        requires(sizeof...(E) > 0)
    [[nodiscard]] policy retry_on() const {
        return retry_if(detail::any_exception<E...>(detail::nested_calls::skip));
    }

    /// Adds error codes to the retryable failures. They do not match a nested call that has retried and given up.
    /// @param first,more Error codes, error conditions or their enumerators, from Boost or the standard library.
    template <code_or_condition First, code_or_condition... More>
    [[nodiscard]] policy retry_on(First first, More... more) const {
        return add_retryable_codes(detail::any_code(detail::nested_calls::skip, first, more...), /*only=*/false);
    }

    /// Adds a predicate to the retryable failures. By default the only one is is_transient().
    /// @param is_retryable Returns true for a failure that should be retried.
    /// @throws std::invalid_argument if `is_retryable` is empty.
    [[nodiscard]] policy retry_if(const failure_predicate& is_retryable) const;

    /// Replaces the retryable failures with exception types. See retry_only_if() for what is still retried.
    /// @tparam E The types, which match as in retry_on().
    template <class... E>
        requires(sizeof...(E) > 0)
    [[nodiscard]] policy retry_only_on() const {
        return retry_only_if(detail::any_exception<E...>(detail::nested_calls::skip));
    }

    /// Replaces the retryable failures with error codes. See retry_only_if() for what is still retried.
    /// @param first,more Error codes, error conditions or their enumerators, from Boost or the standard library.
    template <code_or_condition First, code_or_condition... More>
    [[nodiscard]] policy retry_only_on(First first, More... more) const {
        return add_retryable_codes(detail::any_code(detail::nested_calls::skip, first, more...), /*only=*/true);
    }

    /// Replaces the retryable failures, including the default is_transient(), with a predicate.
    ///
    /// Attempt timeouts, values that poll_until() rejects and the failures that an adapter such as http::client
    /// marks as retryable are still retried. Exclude those with give_up_on().
    ///
    /// @param is_retryable Returns true for a failure that should be retried.
    /// @throws std::invalid_argument if `is_retryable` is empty.
    [[nodiscard]] policy retry_only_if(const failure_predicate& is_retryable) const;

    /// Adds exception types that are never retried. This takes precedence over everything that is retryable.
    /// @tparam E The types, which also match derived types and wrapped exceptions.
    template <class... E>
        requires(sizeof...(E) > 0)
    [[nodiscard]] policy give_up_on() const {
        return give_up_if(detail::any_exception<E...>(detail::nested_calls::match));
    }

    /// Adds error codes that are never retried. This takes precedence over everything that is retryable, even
    /// timeouts.
    /// @param first,more Error codes, error conditions or their enumerators, from Boost or the standard library.
    template <code_or_condition First, code_or_condition... More>
    [[nodiscard]] policy give_up_on(First first, More... more) const {
        return give_up_if(detail::any_code(detail::nested_calls::match, first, more...));
    }

    /// Adds a predicate for failures that are never retried. This takes precedence over everything that is
    /// retryable.
    /// @param is_final Returns true for a failure that should end the call as end_reason::not_retryable.
    /// @throws std::invalid_argument if `is_final` is empty.
    [[nodiscard]] policy give_up_if(const failure_predicate& is_final) const;

    /// Declares that the operation is safe to run again as a whole. By default it is not assumed to be.
    ///
    /// The commits of nested calls do not prevent a retry, and its HTTP requests are replayed whatever their
    /// method, though that does not make them hedged. An attempt's own attempt::commit still applies. Nested calls
    /// do not inherit it. See [What is safe to retry](docs/safety.md).
    [[nodiscard]] policy idempotent() const;

    /// Resets the attempt count and the backoff after a long attempt, such as a session. It is off by default.
    /// @param healthy_run An attempt that ran for this long, and did not time out, counts as the first.
    /// @throws std::invalid_argument if `healthy_run` is negative.
    [[nodiscard]] policy reset_after(any_duration healthy_run) const;

    /// Sets the longest wait that a server may request. The default is 5 minutes.
    /// @param longest A longer attempt::retry_after ends the call as end_reason::retry_after_too_long, unless
    ///     another replica can serve it.
    /// @throws std::invalid_argument if `longest` is negative.
    [[nodiscard]] policy max_retry_after(any_duration longest) const;

    /// Sets a stop token, for graceful shutdown.
    ///
    /// A stop request ends a wait and prevents retries, and the call ends as end_reason::stopped. It interrupts no
    /// attempt, and the first attempt runs even if the stop came earlier.
    ///
    /// @param token The token, whose stop may be requested from any thread.
    [[nodiscard]] policy stop_on(std::stop_token token) const;

    /// Sets the name that appears in events, error messages, metric labels and spans. By default it is empty.
    /// @param text The name, which is copied.
    [[nodiscard]] policy name(std::string_view text) const;

    /// Adds an observer of each retry and of the end of the call, such as log_to.
    /// @param observer Invoked on the call's executor, after the observers that were added earlier.
    /// @throws std::invalid_argument if `observer` is empty.
    [[nodiscard]] policy on_event(const shared_function<void(const event&)>& observer) const;

    /// Seeds the jitter, so that every call has the same delays. It is for tests: by default each call is seeded
    /// from the system.
    /// @param value The seed.
    [[nodiscard]] policy seed(std::uint64_t value) const;

    /// Sets the retry budget, which limits retries and hedges.
    /// @param shared A handle to the budget. Share one between all calls to a service.
    [[nodiscard]] policy budget(const asio_retry::budget& shared) const;

    /// Sets the circuit breaker.
    /// @param shared A handle to the breaker. Share one between all calls to a service.
    [[nodiscard]] policy breaker(const circuit_breaker& shared) const;

    /// Sets the concurrency limit, for load shedding or as a bulkhead.
    /// @param shared A handle to the limit. Share one between all calls to a service.
    [[nodiscard]] policy concurrency(const concurrency_limit& shared) const;

    /// Sets the rate limit.
    /// @param shared A handle to the limit. Share one between all calls that have one quota.
    [[nodiscard]] policy rate(const rate_limit& shared) const;

    /// Sets how many tokens each attempt consumes from the rate_limit, for a quota of tokens or bytes. The default
    /// is 1.
    ///
    /// Nested calls do not inherit it. Setting it does not allocate.
    ///
    /// @param amount May be fractional, zero, or above the limit's `burst`. It is rounded to a `float`.
    /// @throws std::invalid_argument if `amount` is negative, NaN or above 1e38.
    template <class Amount>
        requires std::integral<Amount> || std::floating_point<Amount>
    [[nodiscard]] policy cost(Amount amount) const {
        return with_cost(static_cast<double>(amount));
    }

    /// Sets the call's priority among the calls that wait for one limit or pool. Setting it does not allocate.
    /// @param level The priority. The default is that of the enclosing call, or else `normal`.
    /// @throws std::invalid_argument if `level` is not one of the enumerators.
    [[nodiscard]] policy priority(asio_retry::priority level) const;

    /// Enables hedged requests in async_hedge() and http::client, with a fixed delay. async_retry() ignores it.
    /// @param delay The time from the start of one attempt to the start of the next.
    /// @param max_running The maximum number of attempts of one call that run at once.
    /// @throws std::invalid_argument if `delay` is negative or `max_running` is less than 1.
    [[nodiscard]] policy hedge_after(any_duration delay, int max_running = 2) const;

    /// Enables hedged requests, with a delay that follows the service's latency.
    /// @param delay A handle to the delay. Share one between all calls to a service.
    /// @param max_running The maximum number of attempts of one call that run at once.
    /// @throws std::invalid_argument if `max_running` is less than 1.
    [[nodiscard]] policy hedge_after(const adaptive_delay& delay, int max_running = 2) const;

    /// Adds a monitor, which is notified of the start and the end of every call and attempt.
    /// @param added The monitor. The policy shares ownership of it.
    /// @throws std::invalid_argument if `added` is null.
    [[nodiscard]] policy monitor(std::shared_ptr<asio_retry::monitor> added) const;

    /// Changes one setting from text, as in `set("attempt_timeout", "250ms")`.
    ///
    /// Setting a guard's option gives the result a new guard, with the other options of the old one and a fresh
    /// state. [Settings](docs/settings.md) lists the keys and their formats.
    ///
    /// @param key The setting's name. Case and surrounding whitespace are ignored.
    /// @param value The new value.
    /// @throws std::invalid_argument for an unknown key or an invalid value.
    [[nodiscard]] policy set(std::string_view key, std::string_view value) const;
    /// Returns the effective keys and values, in the format that set() accepts.
    [[nodiscard]] std::vector<std::pair<std::string, std::string>> settings() const;

private:
    friend detail::policy_editor;
    friend duration detail::get_relative_deadline(const policy&) noexcept;
    friend time_point detail::get_absolute_deadline(const policy&) noexcept;
    friend const detail::policy_data& detail::get_data(const policy&);
    friend std::optional<asio_retry::priority> detail::get_priority(const policy&) noexcept;
    friend float detail::get_cost(const policy&) noexcept;

    template <class Edit>
    [[nodiscard]] policy with(Edit edit) const;
    [[nodiscard]] policy with_guard(const std::shared_ptr<detail::admission_controller>& shared) const;
    [[nodiscard]] policy with_cost(double amount) const;
    [[nodiscard]] policy limit_attempts(std::int64_t count) const;
    [[nodiscard]] policy add_retryable_codes(const failure_predicate& is_listed, bool only) const;

    std::shared_ptr<const detail::policy_data> data_; // null means the defaults
    // Outside the shared settings, so that setting them for each request costs no allocation.
    duration deadline_after_ = (duration::max)();
    time_point deadline_at_ = detail::never;
    std::optional<asio_retry::priority> priority_;
    float cost_ = 1; // a `double` would enlarge the frame of every call
};

inline duration detail::get_relative_deadline(const policy& retry_policy) noexcept {
    return retry_policy.deadline_after_;
}
inline time_point detail::get_absolute_deadline(const policy& retry_policy) noexcept {
    return retry_policy.deadline_at_;
}
inline std::optional<priority> detail::get_priority(const policy& retry_policy) noexcept {
    return retry_policy.priority_;
}
inline float detail::get_cost(const policy& retry_policy) noexcept { return retry_policy.cost_; }

} // namespace ASIO_RETRY_NAMESPACE
