#pragma once

#include "common.hpp"

#include <algorithm>

namespace ASIO_RETRY_NAMESPACE::detail::concurrency {

/// The limit as a real number, and the formulas that change it. A step is min(limit / 4, 1). `headroom` is a target
/// log latency minus a measured one.
///
/// 1. In slow start, a response adds 0.6 * step * clamp(headroom / 0.8, 0, 1).
/// 2. In congestion avoidance, a sample adds 0.14 * headroom. Between probes, that at most halves the limit, since
///    the service may only have become slower, and never takes it below 1.
/// 3. Neither increases a limit of 1.5 * in_flight + 4 or more, because nothing would test the increase.
/// 4. A decrease for a drop sets it one step below min(limit, in_flight). From 1 down, the pacer scales it instead.
class limit_update {
public:
    explicit limit_update(double initial) noexcept : value_{initial} {}

    [[nodiscard]] double value() const noexcept { return value_; }
    [[nodiscard]] bool is_paced() const noexcept { return value_ < 1; }
    [[nodiscard]] bool is_utilized(int in_flight) const noexcept { return value_ < 1.5 * in_flight + min_count; }
    /// The target log latency above the baseline. A small limit gets more, which equalises the shares of clients.
    [[nodiscard]] double margin() const noexcept { return target_margin + fairness_margin / (value_ + 1); }

    void set_value(double value) noexcept { value_ = value; }
    /// Makes the present value the reference for the minimum of rule 2.
    void reset_floor() noexcept { floor_ = value_ / 2; }

    void apply_slow_start(double headroom) noexcept {
        value_ += slow_start_gain * get_step() * std::clamp(headroom / full_gain_headroom, 0.0, 1.0);
    }

    /// `value()` must be at least 1.
    void apply_congestion_avoidance(double headroom, bool may_increase) noexcept {
        if (may_increase || headroom < 0)
            value_ = std::max(value_ + congestion_gain * headroom, std::clamp(floor_, 1.0, value_));
    }

    void apply_drop(int in_flight, double pacing_factor) noexcept {
        value_ = std::min<double>(value_, in_flight);
        value_ = value_ > 1 ? value_ - get_step() : value_ * pacing_factor;
    }

private:
    static constexpr double slow_start_gain = 0.6; // more overshoots, since queueing shows one RTT later
    static constexpr double full_gain_headroom = 0.8;
    static constexpr double congestion_gain = 0.14;
    static constexpr double fairness_margin = 0.55;

    [[nodiscard]] double get_step() const noexcept { return std::min(value_ / min_count, 1.0); }

    double value_;
    double floor_ = 0;
};

} // namespace ASIO_RETRY_NAMESPACE::detail::concurrency
