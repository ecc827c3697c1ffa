#pragma once

#include "latency_estimator.hpp"

#include <asio_retry/detail/support/saturating.hpp>

#include <bit>
#include <cstdint>

namespace ASIO_RETRY_NAMESPACE::detail::concurrency {

/// Maintains the baseline: the mean log latency of the service without a queue.
///
/// 1. While the limit is not saturated, the baseline is a moving average of the responses.
/// 2. In congestion avoidance, a probe lowers the limit for one interval in four. The interval is 2.5 RTTs, rounded
///    up to a power of two and counted from a shared epoch, so that clients probe together without coordination.
/// 3. The attempts that start during a probe are its samples. They are merged one interval after it ends.
/// 4. After n consistent probes, a probe has the weight 3 / (n + 3) and the depth 0.9 / (2n + 1), with n <= 16.
/// 5. A probe that differs from the baseline by over 3 standard errors replaces it, and resets n.
class min_rtt_probe {
public:
    [[nodiscard]] double baseline() const noexcept { return baseline_; }
    [[nodiscard]] double sample_count() const noexcept { return sample_count_; }
    [[nodiscard]] bool is_probing() const noexcept { return probe_end_ == never; }
    /// The queueing that the baseline may still include, as a log latency.
    [[nodiscard]] double depth() const noexcept { return max_depth / (2 * consistent_count_ + 1); }

    void record_unloaded_sample(double log_latency, double limit) noexcept {
        sample_count_ = std::min(sample_count_ + 1, min_count * (limit + 2 * min_count));
        baseline_ += (log_latency - baseline_) / sample_count_;
    }

    /// Returns false unless the attempt started during a probe. Selection by end time would favour fast responses.
    [[nodiscard]] bool try_record_probe_sample(double log_latency, time_point started_at, bool is_drop) noexcept {
        if (started_at < probe_start_ || started_at >= probe_end_) return false;
        sample_sum& total = is_drop ? drops_ : responses_;
        total = {total.sum + log_latency, total.count + 1};
        return true;
    }

    /// The next sample replaces the baseline.
    void reset_baseline() noexcept { sample_count_ = consistent_count_ = 0; }
    /// Responses have shown that the baseline includes no queueing, so probes can be shallow.
    void confirm_baseline() noexcept { consistent_count_ = std::max(consistent_count_, min_count); }
    void cap_baseline(double maximum) noexcept { baseline_ = std::min(baseline_, maximum); }
    void cancel_probe() noexcept {
        probe_end_ = probe_start_;
        responses_ = drops_ = {};
        is_collecting_ = false;
    }

    /// Returns true when a probe's samples have been merged.
    [[nodiscard]] bool advance_time(time_point now, time_point epoch, const latency_estimator& latency) noexcept {
        if (now < next_transition_) return false;
        const double seconds = std::clamp(interval_rtts * latency.rtt(), min_interval, max_interval);
        const duration interval = std::chrono::nanoseconds{
            static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(seconds * std::nano::den)))};
        const duration offset = (now - epoch) % (interval * intervals_per_cycle);
        next_transition_ = now + (interval - offset % interval);
        if (is_probing()) {
            probe_end_ = now;
        } else if (std::exchange(is_collecting_, false)) {
            if (responses_.count > 0) merge_samples(latency);
            responses_ = drops_ = {}; // later responses count toward the next probe
            return true;
        } else if (offset < interval) {
            probe_start_ = now;
            probe_end_ = never;
            is_collecting_ = true;
        }
        return false;
    }

private:
    struct sample_sum {
        double sum = 0;
        double count = 0;
    };

    static constexpr double interval_rtts = 2.5;
    static constexpr double min_interval = 0.008; // above the error of a synchronised clock
    static constexpr double max_interval = 3600;
    static constexpr int intervals_per_cycle = 4;
    static constexpr double max_depth = 0.9;
    static constexpr double max_standard_errors = 3;
    static constexpr double max_consistent_count = 16;

    void merge_samples(const latency_estimator& latency) noexcept {
        // More than one drop per four responses is not poison requests, and would raise the baseline without bound.
        const double drop_weight = std::min(responses_.count / min_count / std::max(drops_.count, 1.0), 1.0);
        const double count = responses_.count + drop_weight * drops_.count;
        const double difference = (responses_.sum + drop_weight * drops_.sum) / count - baseline_;
        const double error =
            std::hypot(latency.get_standard_error(count), latency.get_standard_error(sample_count_));
        if (std::abs(difference) > max_standard_errors * error) consistent_count_ = 0;
        // Not weighted by `count`: a baseline that is too low causes a small limit, and so few samples.
        const double weight = 3 / (consistent_count_ + 3);
        baseline_ += difference * weight;
        sample_count_ = count / weight;
        consistent_count_ = std::min(consistent_count_ + 1, max_consistent_count);
    }

    double baseline_ = 0;
    double sample_count_ = 0;
    double consistent_count_ = 0;
    sample_sum responses_;
    sample_sum drops_;
    bool is_collecting_ = false;
    time_point probe_start_;
    time_point probe_end_;
    time_point next_transition_ = time_point::min();
};

} // namespace ASIO_RETRY_NAMESPACE::detail::concurrency
