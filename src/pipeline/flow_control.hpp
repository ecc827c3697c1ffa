#pragma once

#include "failure_estimator.hpp"

#include <algorithm>

namespace ASIO_RETRY_NAMESPACE::detail {

/// Rule 3 of `scheduler`: how many requests may run at once.
///
/// Overload halves a limit, at most once per round trip, and each success adds `1 / limit` to it. After an outage
/// each success adds 1, until the next overload. Separately, each service failure removes one slot until the next
/// success. With no slot left, the stage only probes.
class flow_control {
public:
    explicit flow_control(int concurrency) noexcept : concurrency_{concurrency} {}

    [[nodiscard]] int get_limit() const noexcept {
        const int min_slot_count = failure_count_ < outage_failure_count ? 1 : 0;
        return std::min(static_cast<int>(overload_limit_), std::max(concurrency_ - failure_count_, min_slot_count));
    }
    [[nodiscard]] bool is_probing() const noexcept { return get_limit() < 1; }

    void record_success() noexcept {
        is_slow_start_ = is_slow_start_ || is_probing();
        failure_count_ = 0;
        if (overload_limit_ < concurrency_)
            overload_limit_ =
                std::min<double>(overload_limit_ + (is_slow_start_ ? 1 : 1 / overload_limit_), concurrency_);
    }

    /// `sequence` is the failed request's, and `last_sequence` that of the latest request to start.
    void record_overload(std::uint64_t sequence, std::uint64_t last_sequence) noexcept {
        if (sequence <= decrease_sequence_ || is_probing()) return;
        overload_limit_ /= 2;
        decrease_sequence_ = last_sequence;
        is_slow_start_ = false;
    }

    void record_service_failure() noexcept { failure_count_ += is_probing() ? 0 : 1; }

private:
    int concurrency_;
    double overload_limit_ = concurrency_;
    int failure_count_ = 0;
    std::uint64_t decrease_sequence_ = 0;
    bool is_slow_start_ = false;
};

} // namespace ASIO_RETRY_NAMESPACE::detail
