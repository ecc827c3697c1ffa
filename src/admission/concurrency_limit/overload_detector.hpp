#pragma once

#include "common.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

namespace ASIO_RETRY_NAMESPACE::detail::concurrency {

/// Decides whether the service is overloaded, so that calls over the limit are rejected instead of queued. A drop
/// is an attempt that timed out, or that the service rejected as overloaded.
///
/// 1. The drop rate is a moving average over 20 + limit / 2 attempts. It is high above 40%; less may be poison
///    requests.
/// 2. The wait queue is checked after each 2 * (limit + 4) responses, or once that period has timed out. It is a
///    standing queue if it was never empty, calls arrived as fast as they completed, and growth has ended: the
///    limit grew by under 10%, or the period timed out and throughput grew by under 25%.
/// 3. Overload begins with a decrease of the limit for drops, or with a standing queue of at least `limit` calls.
/// 4. Overload lasts while a virtual queue is not empty. It starts at its maximum of 2 * (limit + 4) calls. Each
/// call
///    over the limit adds one, and each unused slot removes one per RTT.
class overload_detector {
public:
    [[nodiscard]] bool is_overloaded() const noexcept { return virtual_queue_ > 0; }
    [[nodiscard]] bool is_drop_rate_high() const noexcept { return drop_rate_ > high_drop_rate; }

    /// The attempt counts `weight` times.
    void record_attempt(bool is_drop, double limit, double weight = 1) noexcept {
        const double window = std::min(++attempt_count_ + min_count, min_drop_window + limit / 2);
        drop_rate_ += weight * ((is_drop ? 1 : 0) - drop_rate_) / window;
    }
    /// Lowers the drop rate to at most `fraction` of the high rate.
    void cap_drop_rate(double fraction) noexcept { drop_rate_ = std::min(drop_rate_, fraction * high_drop_rate); }

    void begin_overload(double limit) noexcept { virtual_queue_ = get_max_virtual_queue(limit); }
    void end_overload() noexcept { virtual_queue_ = 0; }
    void drain_virtual_queue(double call_count) noexcept { virtual_queue_ -= call_count; }

    void record_call_over_limit(double limit) noexcept {
        if (is_overloaded()) virtual_queue_ = std::min(virtual_queue_ + 1, get_max_virtual_queue(limit));
        ++period_.arrival_count;
    }

    /// Must be called for each response while the limit is saturated. `gap` is the time since the previous
    /// response, and `timeout` is that of the period. For a standing queue, returns an upper bound for the limit:
    /// after a timeout, the concurrency that the throughput needs at `unloaded_rtt` (Little's law).
    [[nodiscard]] std::optional<double> check_queue(int queue_length, double limit, double gap, double timeout,
                                                    double unloaded_rtt) noexcept {
        if (period_.initial_limit == 0) period_.initial_limit = limit;
        period_.elapsed += gap;
        period_.was_never_empty = period_.was_never_empty && queue_length > 0;
        const bool has_timed_out = ++period_.response_count >= 2 * min_count && period_.elapsed > timeout;
        // A period that grew with the limit would time out on a healthy service.
        const double window = (std::isinf(timeout) ? limit : period_.initial_limit) + min_count;
        if (period_.response_count < period_rtts * window && !has_timed_out) return std::nullopt;

        const double throughput = period_.response_count / std::max(period_.elapsed, min_latency);
        const check_period ended = std::exchange(period_, {limit, throughput, queue_length > 0});
        const bool has_growth_ended =
            limit < min_limit_growth * ended.initial_limit ||
            (has_timed_out && throughput < min_throughput_growth * ended.previous_throughput);
        if (!ended.was_never_empty || ended.arrival_count < ended.response_count || !has_growth_ended)
            return std::nullopt;
        if (queue_length >= limit) begin_overload(limit);
        return has_timed_out ? std::clamp(throughput * unloaded_rtt, 1.0, limit) : limit;
    }
    void reset_queue_check() noexcept { period_ = {}; }

private:
    static constexpr double high_drop_rate = 0.4;
    static constexpr double min_drop_window = 20;
    static constexpr double period_rtts = 2;
    static constexpr double min_limit_growth = 1.1;
    static constexpr double min_throughput_growth = 1.25;

    [[nodiscard]] static double get_max_virtual_queue(double limit) noexcept {
        return limit < 1 ? 1 : 2 * (limit + min_count);
    }

    double drop_rate_ = 0;
    double attempt_count_ = 0;
    double virtual_queue_ = 0;
    struct check_period {
        double initial_limit = 0; // zero until the first response
        double previous_throughput = 0;
        bool was_never_empty = false;
        double elapsed = 0;
        double arrival_count = 0;
        double response_count = 0;
    } period_;
};

} // namespace ASIO_RETRY_NAMESPACE::detail::concurrency
