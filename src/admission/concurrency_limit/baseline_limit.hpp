#pragma once

#include "common.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace ASIO_RETRY_NAMESPACE::detail::concurrency {

/// The concurrency of this client while the service had spare capacity. It is a safe limit after either an outage
/// or a surge, which cannot always be distinguished.
///
/// 1. It is the mean count of other attempts in flight, over the last 100 responses that no call waited for.
/// 2. After a decrease, 3 consecutive responses within the target latency restore mean + 2 * sqrt(mean), once. The
///    first restoration is to at least 1.
/// 3. A restoration halves the mean, in case capacity has fallen. Other responses within the target reduce it by
/// 1%.
class baseline_limit {
public:
    void record_concurrency(int other_attempt_count) noexcept {
        mean_ += (other_attempt_count - mean_) / std::min(++sample_count_, window);
        min_limit_ = 1;
    }

    void record_decrease() noexcept { remaining_responses_ = required_responses; }

    /// Returns the limit to restore, or zero.
    [[nodiscard]] double record_response(bool is_within_target) noexcept {
        if (remaining_responses_ == 0) {
            if (is_within_target) mean_ -= mean_ / window;
            return 0;
        }
        remaining_responses_ = is_within_target ? remaining_responses_ - 1 : required_responses;
        if (remaining_responses_ > 0) return 0;
        const double mean = std::exchange(mean_, mean_ / 2);
        return std::max(mean + 2 * std::sqrt(mean), std::exchange(min_limit_, 0));
    }

private:
    static constexpr double window = 100;
    static constexpr int required_responses = 3;

    double mean_ = 0;
    double min_limit_ = 0;
    double sample_count_ = 0;
    int remaining_responses_ = 0;
};

} // namespace ASIO_RETRY_NAMESPACE::detail::concurrency
