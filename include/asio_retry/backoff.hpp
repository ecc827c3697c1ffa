#pragma once

/// @file
/// Backoff strategies and jitter.

#include <asio_retry/any_duration.hpp>
#include <asio_retry/detail/support/backoff_parts.hpp>
#include <asio_retry/shared_function.hpp>
#include <asio_retry/time.hpp>

#include <concepts>
#include <cstdint>
#include <initializer_list>

namespace ASIO_RETRY_NAMESPACE {

class backoff;

namespace detail {
[[nodiscard]] const backoff_parts& get_parts(const backoff& delays) noexcept;
/// The parts must be valid.
[[nodiscard]] backoff backoff_from(const backoff_parts& parts);
} // namespace detail

/// The delays between attempts, for policy::backoff or an asio_retry::schedule.
///
/// Create one with constant(), linear(), exponential(), fibonacci(), decorrelated(), sequence() or custom(). It has
/// no cap and no jitter until they are added. Each member function returns a modified copy, and a later jitter
/// replaces an earlier one.
///
/// @code
/// const auto delays = asio_retry::exponential(100ms).cap(20s).full_jitter();
/// @endcode
///
/// @par Thread safety
/// It is immutable, cheap to copy and safe to share between threads.
class backoff {
public:
    /// Copies a backoff. A move also copies, so that no backoff is ever empty.
    backoff(const backoff&) = default;
    /// Replaces this backoff with a copy of another.
    backoff& operator=(const backoff&) = default;
    ~backoff() = default;

    /// Sets the maximum delay. A jitter range that would exceed it is scaled down to end there.
    /// @param longest The maximum. Only a `retry_after` can exceed it.
    /// @throws std::invalid_argument if `longest` is negative.
    [[nodiscard]] backoff cap(any_duration longest) const;

    /// Replaces each delay d with a uniform random value in [0, d].
    [[nodiscard]] backoff full_jitter() const;
    /// Replaces each delay d with a uniform random value in [d/2, d].
    [[nodiscard]] backoff equal_jitter() const;

    /// Replaces each delay d with a uniform random value in [d, d(1 + fraction)].
    /// @param fraction The maximum increase, relative to d.
    /// @throws std::invalid_argument if `fraction` is negative or not finite.
    [[nodiscard]] backoff additive_jitter(double fraction) const;

    /// Replaces each delay d with a uniform random value in [d(1 - fraction), d(1 + fraction)].
    /// @param fraction The maximum deviation, relative to d.
    /// @throws std::invalid_argument unless `fraction` is from 0 to 1.
    [[nodiscard]] backoff proportional_jitter(double fraction) const;

private:
    friend const detail::backoff_parts& detail::get_parts(const backoff&) noexcept;
    friend backoff detail::backoff_from(const detail::backoff_parts&);

    backoff() = default;
    [[nodiscard]] backoff jitter(detail::jitter_kind kind, double fraction = 0) const;

    detail::backoff_parts parts_;
};

/// Returns a backoff whose delays are all equal.
/// @param delay The delay. Even a zero delay yields to other handlers.
/// @throws std::invalid_argument if `delay` is negative.
[[nodiscard]] backoff constant(any_duration delay);

/// Returns a backoff whose delay before retry n is `first + (n - 1) * step`.
/// @param first The first delay.
/// @param step The increase for each retry.
/// @throws std::invalid_argument if `first` or `step` is negative.
[[nodiscard]] backoff linear(any_duration first, any_duration step);

/// Returns a backoff whose delay before retry n is `first * pow(factor, n - 1)`.
/// @param first The first delay.
/// @param factor The multiplier for each retry.
/// @throws std::invalid_argument if `first` is negative, or `factor` is less than 1 or not finite.
[[nodiscard]] backoff exponential(any_duration first, double factor = 2.0);

/// Returns a backoff whose delays follow the Fibonacci sequence: 1, 1, 2, 3 and 5 times `first`, and so on.
/// @param first The first delay.
/// @throws std::invalid_argument if `first` is negative.
[[nodiscard]] backoff fibonacci(any_duration first);

/// Returns a backoff with decorrelated jitter: each delay is uniform from `first` to three times the previous
/// delay.
/// @param first The minimum delay, which also stands for the previous delay at the first retry.
/// @throws std::invalid_argument if `first` is negative.
[[nodiscard]] backoff decorrelated(any_duration first);

/// Returns a backoff whose delays a function computes.
/// @param delay_of `delay_of(n)` returns the delay before retry `n`, counted from 1, as any duration type. Every
///     thread that uses the backoff invokes it. A negative result ends the call with `std::invalid_argument`.
/// @throws std::invalid_argument if `delay_of` is empty.
[[nodiscard]] backoff custom(const shared_function<any_duration(std::int64_t)>& delay_of);

namespace detail {
[[nodiscard]] backoff make_sequence_backoff(std::initializer_list<any_duration> delays);
} // namespace detail

/// Returns a backoff with a fixed list of delays, of which the last repeats.
/// @param first The first delay.
/// @param more The following delays, in order.
/// @throws std::invalid_argument if a delay is negative.
template <std::convertible_to<any_duration>... More>
[[nodiscard]] backoff sequence(any_duration first, More... more) {
    return detail::make_sequence_backoff({first, more...});
}

} // namespace ASIO_RETRY_NAMESPACE
