#pragma once

// The two inferences that the breaker, the budget, the concurrency limit and the replicas share.

#include <asio_retry/detail/support/saturating.hpp>

#include <algorithm>
#include <chrono>

namespace ASIO_RETRY_NAMESPACE::detail {

/// A repeated failure suggests a poison request if another request has succeeded since the call's first failure.
/// `failing_since` is the time of that failure, or `never`.
[[nodiscard]] constexpr bool is_poison_request(time_point failing_since, time_point last_success) noexcept {
    return failing_since < last_success;
}

/// The latency of a server's recent successes, which distinguishes a short timeout from a hang.
///
/// 1. A timeout is short if it is below the mean latency, or below the peak of the last 2 to 4 seconds.
/// 2. Before the first success there is nothing to compare with. For the first second, a timeout is then short
///    while other attempts are running, since one of them may succeed.
class success_history {
public:
    void record_success(duration latency, time_point now) noexcept {
        mean_ += (latency - mean_) / (empty() ? 1 : 8);
        if (now >= period_end_) {
            previous_peak_ = get_peak(now);
            current_peak_ = {};
            period_end_ = add_saturating(now, peak_period);
        }
        current_peak_ = std::max(current_peak_, latency);
        last_success_ = now;
    }

    /// Records a timeout after `waited`, and returns whether it is short.
    [[nodiscard]] bool is_short_timeout(duration waited, time_point now, bool others_running) noexcept {
        if (!empty()) return waited < std::max(mean_, get_peak(now));
        first_start_ = std::min(first_start_, now - waited);
        return others_running && now < add_saturating(first_start_, warm_up);
    }

    [[nodiscard]] bool empty() const noexcept { return last_success_ == time_point::min(); }
    [[nodiscard]] time_point get_last_success_time() const noexcept { return last_success_; }
    /// Zero before the first success.
    [[nodiscard]] duration get_mean_latency() const noexcept { return mean_; }

private:
    /// The peak expires, or one slow response would mask a hang.
    static constexpr duration peak_period = std::chrono::seconds{2};
    static constexpr duration warm_up = std::chrono::seconds{1};

    [[nodiscard]] duration get_peak(time_point now) const noexcept {
        if (now < period_end_) return std::max(previous_peak_, current_peak_);
        return now < add_saturating(period_end_, peak_period) ? current_peak_ : duration::zero();
    }

    duration mean_{};
    duration previous_peak_{};
    duration current_peak_{};
    time_point period_end_{}; // of the period that `current_peak_` covers
    time_point last_success_ = time_point::min();
    time_point first_start_ = never; // of an attempt that timed out
};

} // namespace ASIO_RETRY_NAMESPACE::detail
