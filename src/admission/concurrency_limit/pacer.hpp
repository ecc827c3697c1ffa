#pragma once

#include "latency_estimator.hpp"

#include <asio_retry/detail/support/saturating.hpp>

namespace ASIO_RETRY_NAMESPACE::detail::concurrency {

/// Spaces attempts in time while the limit is below 1.
///
/// 1. Attempts start RTT / limit apart. A slot that was not used does not delay the next attempt.
/// 2. The nth consecutive drop multiplies the limit by exp(-0.05 n). The first after a response does not delay the
///    next attempt, since it may have been only slightly early for a quota.
/// 3. The nth consecutive response multiplies it by exp(0.01 n) in congestion avoidance, and otherwise by
///    exp(0.01 n * n / 30), which is slower at first because each rejection by a quota may cost a retry.
/// 4. The spacing is at most 6 RTTs, so that a recovery is detected soon. After a timeout, those are unloaded RTTs.
///    After a rejection, it may reach 2 response intervals, to follow a quota.
class pacer {
public:
    [[nodiscard]] time_point get_next_start(double rtt, double limit) const noexcept {
        return limit < 1 ? add_saturating(last_start_, saturate(float_seconds{rtt / limit})) : time_point::min();
    }

    /// The limit at the maximum spacing. It is at most 1.
    [[nodiscard]] static double get_min_limit(const latency_estimator& latency, bool is_after_timeout) noexcept {
        const double limit = latency.has_samples() ? 1 / max_spacing_rtts : 1;
        if (is_after_timeout) return std::clamp(limit * latency.rtt() / latency.max_unloaded_rtt(), limit, 1.0);
        return std::min(limit, latency.rtt() / (max_spacing_intervals * latency.response_interval()));
    }

    void record_start(time_point now) noexcept { previous_start_ = std::exchange(last_start_, now); }
    void refund_start() noexcept { last_start_ = previous_start_; }
    void reset_streak() noexcept { streak_ = 0; }

    /// Returns the factor for the limit.
    [[nodiscard]] double record_drop() noexcept {
        if (streak_ > 0) refund_start();
        streak_ = std::min(streak_, 0.0) - 1;
        return std::exp(decrease_rate * streak_);
    }

    /// Returns the factor for the limit.
    [[nodiscard]] double record_response(bool is_congested) noexcept {
        streak_ = std::max(streak_, 0.0) + 1;
        return std::exp(increase_rate * streak_ * (is_congested ? 1 : streak_ / ramp_responses));
    }

private:
    static constexpr double max_spacing_rtts = 6;
    static constexpr double max_spacing_intervals = 2;
    static constexpr double increase_rate = 0.01;
    static constexpr double decrease_rate = 0.05;
    static constexpr double ramp_responses = 30;

    time_point last_start_;
    time_point previous_start_;
    double streak_ = 0; // consecutive responses or, if negative, drops
};

} // namespace ASIO_RETRY_NAMESPACE::detail::concurrency
