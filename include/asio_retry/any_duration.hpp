#pragma once

/// @file
/// Duration types that convert from any `std::chrono::duration` without overflow.

#include <asio_retry/detail/support/saturating.hpp>
#include <asio_retry/time.hpp>

#include <chrono>

namespace ASIO_RETRY_NAMESPACE {

class any_duration;

namespace detail {
[[nodiscard]] constexpr duration unchecked(any_duration given) noexcept;
[[nodiscard]] constexpr double to_seconds(any_duration given) noexcept;
} // namespace detail

/// A parameter type that accepts any `std::chrono::duration`. A value that overflows asio_retry::duration
/// saturates, and means no limit.
class any_duration {
public:
    /// Converts implicitly.
    /// @param given A duration of any period, with an integer or floating-point representation.
    template <class Rep, class Period>
    constexpr any_duration(std::chrono::duration<Rep, Period> given) noexcept
        : value_{detail::saturate(given)}, seconds_{std::chrono::duration<double>{given}.count()} {}

private:
    friend constexpr duration detail::unchecked(any_duration) noexcept;
    friend constexpr double detail::to_seconds(any_duration) noexcept;

    duration value_;
    double seconds_; // as given, for an error message
};

/// The type of a duration in an options struct. It is an asio_retry::duration that converts from any other without
/// overflow: a value that is too large saturates, and means no limit.
struct saturated_duration : duration {
    /// Converts implicitly.
    /// @param given A duration of any period, with an integer or floating-point representation.
    template <class Rep, class Period>
    constexpr saturated_duration(std::chrono::duration<Rep, Period> given) noexcept
        : duration{detail::saturate(given)} {}
};

constexpr duration detail::unchecked(any_duration given) noexcept { return given.value_; }
constexpr double detail::to_seconds(any_duration given) noexcept { return given.seconds_; }

} // namespace ASIO_RETRY_NAMESPACE
