#pragma once

#include <asio_retry/detail/support/saturating.hpp>

#include <algorithm>

namespace ASIO_RETRY_NAMESPACE::detail {

/// When a hedged call's next attempt is due, while others are running.
class hedge_schedule {
public:
    /// Whether an attempt has failed whose successor goes to another endpoint, and so is due at once.
    [[nodiscard]] bool has_pending_failover() const noexcept { return pending_failover_count_ > 0; }
    [[nodiscard]] time_point last_start() const noexcept { return last_start_; }
    [[nodiscard]] time_point get_due_time() const noexcept { return has_pending_failover() ? last_start_ : due_; }

    void record_start(time_point now, duration delay) noexcept {
        last_start_ = now;
        delay_ = delay;
        restart(now, delay);
    }

    /// A rejection does not affect the running attempts. The next try is after another delay, which is never zero.
    void record_rejection(time_point now) noexcept {
        restart(now, std::max<duration>(delay_, std::chrono::milliseconds{1}));
    }

    void record_failure(bool is_failover, time_point not_before) noexcept {
        if (is_failover) ++pending_failover_count_;
        if (!is_failover) due_ = std::max(due_, not_before);
    }

private:
    void restart(time_point now, duration delay) noexcept {
        due_ = add_saturating(now, delay);
        if (has_pending_failover()) --pending_failover_count_;
    }

    duration delay_{};
    time_point last_start_;
    time_point due_;
    int pending_failover_count_ = 0;
};

} // namespace ASIO_RETRY_NAMESPACE::detail
