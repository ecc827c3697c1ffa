#pragma once

#include <asio_retry/time.hpp>

#include <chrono>
#include <type_traits>

namespace ASIO_RETRY_NAMESPACE::detail {

inline constexpr time_point never = (time_point::max)();

/// Converts any duration without overflow. NaN becomes zero.
template <class Rep, class Period>
[[nodiscard]] constexpr duration saturate(std::chrono::duration<Rep, Period> given) noexcept {
    if constexpr (std::is_same_v<decltype(given), duration>) {
        return given;
    } else {
        const long double ticks = std::chrono::duration<long double, duration::period>{given}.count();
        if (ticks >= static_cast<long double>((duration::max)().count())) return (duration::max)();
        if (ticks <= static_cast<long double>((duration::min)().count())) return (duration::min)();
        // NOLINTBEGIN(bugprone-incorrect-roundings): each sign has its case, and llround is not constexpr
        if (ticks > 0) return duration{static_cast<duration::rep>(ticks + 0.5L)};
        if (ticks < 0) return duration{static_cast<duration::rep>(ticks - 0.5L)};
        // NOLINTEND(bugprone-incorrect-roundings)
        return duration::zero();
    }
}

/// `from + wait`, or `never` if that would overflow. A negative `wait` is treated as zero.
[[nodiscard]] constexpr time_point add_saturating(time_point from, duration wait) noexcept {
    if (wait <= duration::zero()) return from;
    return wait == (duration::max)() || from >= never - wait ? never : from + wait;
}

} // namespace ASIO_RETRY_NAMESPACE::detail
