#pragma once

/// @file
/// The rate limit.

#include <asio_retry/any_duration.hpp>

#include <chrono>
#include <memory>

namespace ASIO_RETRY_NAMESPACE {

namespace detail {
class admission_controller;
} // namespace detail

/// The options of a rate_limit.
struct rate_options {
    /// The tokens added each second, finite and above zero. It may be fractional. An attempt consumes one token, or
    /// its policy::cost.
    double per_second = 10;
    /// The maximum number of tokens that accumulate while no attempt waits, finite and at least 1.
    double burst = 1;
    /// The longest that an attempt waits for a token, zero or more. With zero, no attempt waits.
    saturated_duration max_wait = std::chrono::minutes{1};
};

/// A token bucket that limits the rate at which attempts start, over all calls that share it.
///
/// Add it to policies with policy::rate.
///
/// - Attempts wait by priority and then by arrival.
/// - An attempt whose wait would exceed `max_wait` or its deadline is rejected at once, as
///   end_reason::rate_limited.
/// - An attempt::retry_after that delays a whole call, and not only one replica, pauses all the calls, for at most
///   that call's policy::max_retry_after.
/// - An attempt whose cost exceeds `burst` waits in proportion to its cost, and is not starved. Its `max_wait` is
///   at least its cost divided by `per_second`.
///
/// @par Thread safety
/// Copies are handles to one thread-safe state.
class rate_limit {
public:
    /// Constructs a limit with the default options: 10 attempts a second.
    rate_limit() : rate_limit{rate_options{}} {}

    /// Constructs a limit.
    /// @param options The rate, the burst size and the maximum wait.
    /// @throws std::invalid_argument for an invalid option.
    explicit rate_limit(const rate_options& options);

    /// Constructs a handle to the same state. A move also copies, so that no handle is ever empty.
    rate_limit(const rate_limit&) = default;
    /// Makes this a handle to the state of another.
    rate_limit& operator=(const rate_limit&) = default;
    ~rate_limit() = default;

private:
    friend class policy;
    std::shared_ptr<detail::admission_controller> guard_;
};

} // namespace ASIO_RETRY_NAMESPACE
