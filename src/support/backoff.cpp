#include "validation.hpp"

#include <asio_retry/backoff.hpp>
#include <asio_retry/detail/platform/entropy.hpp>
#include <asio_retry/detail/support/backoff_cursor.hpp>

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>
#include <vector>

namespace ASIO_RETRY_NAMESPACE {
namespace {

using detail::backoff_parts;
using detail::backoff_shape;
using detail::jitter_kind;

duration scale_duration(duration length, long double factor) {
    if (factor == 1 || length == duration::zero()) return length; // zero times infinity is NaN
    return detail::saturate(std::chrono::duration<long double, duration::period>{length} * factor);
}

duration add_clamped(duration a, duration b) { return a > duration::max() - b ? duration::max() : a + b; }

/// SplitMix64. Its state is 8 bytes, whereas a good standard engine would double the size of a waiting call.
std::uint64_t next_random(std::uint64_t& state) {
    std::uint64_t bits = state += 0x9E3779B97F4A7C15U;
    bits = (bits ^ (bits >> 30U)) * 0xBF58476D1CE4E5B9U;
    bits = (bits ^ (bits >> 27U)) * 0x94D049BB133111EBU;
    return bits ^ (bits >> 31U);
}

duration fibonacci_delay(duration first, std::int64_t retry) {
    constexpr std::int64_t saturated_by = 100; // the 93rd number no longer fits
    duration previous{};
    duration current = first;
    for (std::int64_t n = 1; n < std::min(retry, saturated_by); ++n) {
        previous = std::exchange(current, add_clamped(previous, current));
    }
    return current;
}

/// The delay before retry number `retry`, without the cap and the jitter.
duration nth_delay(const backoff_parts& parts, std::int64_t retry) {
    const auto previous_retry_count = static_cast<double>(retry - 1);
    switch (parts.shape) {
    case backoff_shape::linear:
        return add_clamped(parts.first, scale_duration(parts.linear_step(), previous_retry_count));
    case backoff_shape::exponential:
        return scale_duration(parts.first, std::pow(parts.factor, previous_retry_count));
    case backoff_shape::fibonacci: return fibonacci_delay(parts.first, retry);
    case backoff_shape::custom: return parts.custom(retry);
    case backoff_shape::constant:
    case backoff_shape::decorrelated: break;
    }
    return parts.first;
}

/// A delay d is drawn from [d * first, d * second].
std::pair<double, double> jitter_range(detail::backoff_jitter jitter) {
    switch (jitter.kind) {
    case jitter_kind::full: return {0, 1};
    case jitter_kind::equal: return {0.5, 1};
    case jitter_kind::additive: return {1, 1 + jitter.fraction};
    case jitter_kind::proportional: return {1 - jitter.fraction, 1 + jitter.fraction};
    case jitter_kind::none: break;
    }
    return {1, 1};
}

backoff_parts make_parts(backoff_shape shape, any_duration first, const char* setting) {
    return {.shape = shape, .first = detail::check_not_negative(first, setting)};
}

} // namespace

const backoff_parts& detail::get_parts(const backoff& delays) noexcept { return delays.parts_; }

backoff detail::backoff_from(const backoff_parts& parts) {
    backoff result;
    result.parts_ = parts;
    return result;
}

backoff backoff::cap(any_duration longest) const {
    backoff changed = *this;
    changed.parts_.cap = detail::check_not_negative(longest, "cap");
    return changed;
}

backoff backoff::jitter(jitter_kind kind, double fraction) const {
    backoff changed = *this;
    changed.parts_.jitter = {kind, fraction};
    return changed;
}

backoff backoff::full_jitter() const { return jitter(jitter_kind::full); }
backoff backoff::equal_jitter() const { return jitter(jitter_kind::equal); }

backoff backoff::additive_jitter(double fraction) const {
    return jitter(jitter_kind::additive, detail::check_at_least("additive_jitter", fraction, 0));
}

backoff backoff::proportional_jitter(double fraction) const {
    if (detail::check_at_least("proportional_jitter", fraction, 0) > 1) {
        detail::reject("proportional_jitter", "at most 1", fraction);
    }
    return jitter(jitter_kind::proportional, fraction);
}

backoff constant(any_duration delay) {
    return detail::backoff_from(make_parts(backoff_shape::constant, delay, "constant delay"));
}

backoff linear(any_duration first, any_duration step) {
    backoff_parts parts = make_parts(backoff_shape::linear, first, "linear first delay");
    parts.step = detail::check_not_negative(step, "linear step");
    return detail::backoff_from(parts);
}

backoff exponential(any_duration first, double factor) {
    backoff_parts parts = make_parts(backoff_shape::exponential, first, "exponential first delay");
    parts.factor = detail::check_at_least("exponential factor", factor, 1);
    return detail::backoff_from(parts);
}

backoff fibonacci(any_duration first) {
    return detail::backoff_from(make_parts(backoff_shape::fibonacci, first, "fibonacci first delay"));
}

backoff decorrelated(any_duration first) {
    return detail::backoff_from(make_parts(backoff_shape::decorrelated, first, "decorrelated first delay"));
}

backoff custom(const shared_function<any_duration(std::int64_t)>& delay_of) {
    const auto checked = [delay_of = detail::check_not_empty(delay_of, "custom")](std::int64_t retry) {
        return detail::check_not_negative(delay_of(retry), "custom delay");
    };
    return detail::backoff_from({.shape = backoff_shape::custom, .custom = checked});
}

namespace detail {

backoff make_sequence_backoff(std::initializer_list<any_duration> delays) {
    std::vector<duration> checked;
    for (const any_duration& delay : delays) checked.push_back(detail::check_not_negative(delay, "sequence delay"));
    const auto nth = [checked = std::move(checked)](std::int64_t retry) {
        return checked[std::min(static_cast<std::size_t>(retry), checked.size()) - 1];
    };
    return backoff_from({.shape = backoff_shape::custom, .custom = nth});
}

duration backoff_cursor::next(const backoff& delays, duration retry_after, duration time_left) {
    const backoff_parts& parts = get_parts(delays);
    const auto [min_factor, max_factor] = jitter_range(parts.jitter);
    const bool is_decorrelated = parts.shape == backoff_shape::decorrelated;

    // The longest delay whose whole jitter range fits under the cap.
    const duration ceiling = scale_duration(parts.cap, 1.0L / max_factor);

    if (retry_ < std::numeric_limits<std::int32_t>::max()) ++retry_;
    duration base = std::min(nth_delay(parts, retry_), ceiling);
    if (is_decorrelated) {
        const duration high = std::min(scale_duration(retry_ == 1 ? base : previous_, 3), ceiling);
        base = previous_ = uniform(base < ceiling ? base : ceiling / 3, high);
    }
    const duration delay =
        uniform(scale_duration(base, min_factor), std::min(scale_duration(base, max_factor), parts.cap));

    // Add jitter to `retry_after`, so that clients that received the same value do not retry simultaneously.
    const bool has_jitter = is_decorrelated || min_factor < max_factor;
    if (!has_jitter || retry_after == duration::zero() || retry_after >= time_left)
        return std::max(delay, retry_after);
    // At least half of `time_left - retry_after` is reserved for the attempt.
    return std::max(delay, uniform(retry_after, std::min(scale_duration(retry_after, 1.2L),
                                                         retry_after + (time_left - retry_after) / 2)));
}

duration backoff_cursor::uniform(duration low, duration high) {
    if (low >= high) return high;
    if (random_ == 0) random_ = generate_seed();
    // Not a standard distribution, whose results for one seed differ between libraries.
    const auto choices = static_cast<std::uint64_t>((high - low).count()) + 1;
    return low + duration{static_cast<duration::rep>(next_random(random_) % choices)};
}

} // namespace detail
} // namespace ASIO_RETRY_NAMESPACE
