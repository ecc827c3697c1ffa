#pragma once

#include "min_rtt_probe.hpp"

namespace ASIO_RETRY_NAMESPACE::detail::concurrency {

/// In slow start, lets a waiting call exceed the limit to meet its deadline, if the service has spare capacity. The
/// arrivals are a burst if none came in the last half RTT. An error about a burst costs only its calls.
///
/// 1. There is no spare capacity after overload in this slow start, if it began at a limit below 4, or while the
///    recent log latency exceeds the baseline by 0.15 plus one standard error.
/// 2. Otherwise there is some if log concurrency has risen more than log latency, by 6 standard errors, or by 2 for
///    a burst. Until the first overload, a burst may reach 5 times the limit without that evidence.
/// 3. The call starts 1.5 RTTs before its deadline, plus 2.5 standard deviations of latency, or 5 for a burst.
class early_admission {
public:
    void begin_slow_start(double limit) noexcept {
        initial_limit_ = limit;
        concurrency_rise_ = 0;
        is_disabled_ = limit < min_count;
    }

    void record_overload() noexcept { is_disabled_ = was_ever_overloaded_ = true; }
    void record_call_over_limit(time_point now) noexcept { last_arrival_ = now; }

    void record_response(int in_flight_at_start, double limit) noexcept {
        const double rise = std::log(std::max(in_flight_at_start / initial_limit_, 1.0));
        concurrency_rise_ += (rise - concurrency_rise_) / (limit + min_count);
    }

    /// Returns `never` without spare capacity. `utilization` is the in-flight count divided by the limit.
    [[nodiscard]] time_point get_start_time(time_point deadline, double utilization,
                                            const latency_estimator& latency,
                                            const min_rtt_probe& probe) const noexcept {
        const double latency_rise = std::max(latency.recent_log() - probe.baseline(), 0.0);
        const double error = latency.get_standard_error(probe.sample_count());
        if (is_disabled_ || latency_rise > target_margin + error) return never;
        const auto subtract_lead_time = [&](double deviations) {
            const double rtts = lead_rtts + deviations * latency.get_standard_error(1);
            return deadline - saturate(float_seconds{rtts * latency.rtt()});
        };
        const double evidence = concurrency_rise_ - latency_rise;
        const bool admits_burst =
            evidence > 2 * error || (!was_ever_overloaded_ && utilization < max_unproven_burst);
        if (!admits_burst) return never;
        const time_point burst_end = add_saturating(last_arrival_, saturate(float_seconds{latency.rtt() / 2}));
        return std::min(evidence > 6 * error ? subtract_lead_time(2.5) : never,
                        std::max(subtract_lead_time(5), burst_end));
    }

private:
    static constexpr double lead_rtts = 1.5;
    static constexpr double max_unproven_burst = 5;

    double initial_limit_ = 1;
    double concurrency_rise_ = 0; // the recent mean of log(in_flight / initial_limit_)
    time_point last_arrival_;
    bool is_disabled_ = false;
    bool was_ever_overloaded_ = false;
};

} // namespace ASIO_RETRY_NAMESPACE::detail::concurrency
