#pragma once

#include "common.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace ASIO_RETRY_NAMESPACE::detail::concurrency {

/// The latency of one attempt. The guard constructs it before locking, to keep the logarithm out of the lock.
struct latency_sample {
    time_point started_at;
    double seconds;
    double log = std::log(seconds);
};

/// Moving averages of a service's responses.
///
/// 1. The round-trip time (RTT) is the mean latency of the last 4 * (limit + 4) responses, and 1 s before the
/// first.
/// 2. The recent log latency is the mean over the last limit + 4 responses, which is about one RTT.
/// 3. The latest latency is the mean of the last 4 responses that no later attempt overtook.
/// 4. The variance comes from differences of consecutive log latencies, so a change of level is not noise.
/// 5. The response interval is the mean time between responses. A gap counts as at most 1 s or 10 RTTs.
/// 6. The minimum RTT is the lowest RTT after warm-up. It rises by 0.1% per RTT, to follow a slower service.
/// 7. After a stall, the RTT is capped at 10 times the latest or the baseline latency.
class latency_estimator {
public:
    [[nodiscard]] bool has_samples() const noexcept { return sample_count_ > 0; }
    [[nodiscard]] bool is_warming_up() const noexcept { return sample_count_ < warm_up_samples; }
    [[nodiscard]] double rtt() const noexcept { return rtt_; }
    [[nodiscard]] double recent_log() const noexcept { return recent_log_; }
    [[nodiscard]] double latest() const noexcept { return latest_; }
    [[nodiscard]] double response_interval() const noexcept { return gap_sum_ / std::max(gap_count_, 1.0); }
    /// A latency above this probably includes queueing.
    [[nodiscard]] double max_unloaded_rtt() const noexcept { return 2 * min_rtt_; }
    /// Of the mean of `sample_count` log latencies.
    [[nodiscard]] double get_standard_error(double sample_count) const noexcept {
        return std::sqrt(variance_ / std::max(sample_count, 1.0));
    }

    /// `gap` is the time since the previous response.
    void record_sample(const latency_sample& sample, double gap, double limit) noexcept {
        const double difference = sample.log - std::exchange(previous_log_, sample.log);
        if (++sample_count_ > 1) update_mean(variance_, difference * difference / 2, variance_window);
        if (sample.started_at > latest_start_) update_mean(latest_, sample.seconds, min_count);
        latest_start_ = std::max(latest_start_, sample.started_at);
        update_mean(recent_log_, sample.log, limit + min_count);
        update_mean(rtt_, sample.seconds, min_count * (limit + min_count));

        const double max_gap = std::max(quota_period, outlier_ratio * (limit < 1 ? response_interval() : rtt_));
        gap = std::min(sample_count_ > 1 ? gap : sample.seconds, max_gap);
        const double time_constant = std::max(2 * quota_period, outlier_ratio * response_interval());
        const double decay = time_constant / (time_constant + gap);
        gap_sum_ = gap_sum_ * decay + gap;
        gap_count_ = gap_count_ * decay + 1;

        min_rtt_ *= 1 + std::min(gap / rtt_, outlier_ratio) / min_rtt_lifetime;
        if (sample_count_ <= warm_up_samples || rtt_ < min_rtt_) min_rtt_ = rtt_;
    }

    void discard_stall(double log_baseline) noexcept {
        if (rtt_ > outlier_ratio * latest_)
            rtt_ = std::min(rtt_, outlier_ratio * std::max(latest_, std::exp(log_baseline)));
    }

private:
    static constexpr double warm_up_samples = 8;
    static constexpr double variance_window = 200;
    static constexpr double quota_period = 1; // a server may send a whole second's responses at once
    static constexpr double outlier_ratio = 10;
    static constexpr double min_rtt_lifetime = 1000; // RTTs: longer than a queue takes to build at 1% overload

    void update_mean(double& mean, double value, double window) const noexcept {
        mean += (value - mean) / std::min(sample_count_, window);
    }

    double sample_count_ = 0;
    double previous_log_ = 0;
    double recent_log_ = 0;
    double variance_ = 1;
    double latest_ = 0;
    time_point latest_start_ = time_point::min();
    double rtt_ = 1;
    double min_rtt_ = 1;
    double gap_sum_ = quota_period;
    double gap_count_ = 0;
};

} // namespace ASIO_RETRY_NAMESPACE::detail::concurrency
