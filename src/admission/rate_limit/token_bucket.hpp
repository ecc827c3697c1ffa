#pragma once

#include <asio_retry/detail/support/saturating.hpp>

#include <algorithm>
#include <chrono>
#include <optional>
#include <utility>

namespace ASIO_RETRY_NAMESPACE::detail {

/// A token bucket that can be paused. It holds up to `burst` tokens, or up to the `demand` of a waiter that needs
/// more.
class token_bucket {
public:
    token_bucket(double per_second, double burst) noexcept
        : per_second_{per_second}, burst_{burst}, tokens_{burst} {}

    /// When `amount` tokens will have been available, if none is taken before `from`.
    [[nodiscard]] time_point token_time(time_point from, double amount) const noexcept {
        from = std::max({from, paused_until_, counted_.value_or(from)});
        const double missing = amount - tokens_at(from);
        return missing <= 0 ? from : add_saturating(from, time_for(missing));
    }

    [[nodiscard]] duration time_for(double tokens) const noexcept {
        return saturate(seconds{tokens / per_second_});
    }
    [[nodiscard]] double burst() const noexcept { return burst_; }
    [[nodiscard]] time_point paused_until() const noexcept { return paused_until_; }

    void take(time_point when, double amount) noexcept {
        tokens_ = tokens_at(when) - amount;
        counted_ = std::max(when, counted_.value_or(when));
    }

    void refund(double amount) noexcept { tokens_ = std::min(tokens_ + amount, capacity()); }

    /// No effect unless `burst` is larger. The added capacity is full.
    void raise_burst(double burst) noexcept {
        if (burst > burst_) tokens_ += burst - std::exchange(burst_, burst);
    }

    /// It applies since the latest `take`.
    void set_demand(double amount) noexcept {
        demand_ = amount;
        tokens_ = std::min(tokens_, capacity());
    }

    void pause(time_point until) noexcept { paused_until_ = std::max(paused_until_, until); }

    void change(double per_second, double burst) noexcept {
        per_second_ = per_second;
        burst_ = burst;
        tokens_ = counted_ ? std::min(tokens_, capacity()) : burst;
    }

private:
    using seconds = std::chrono::duration<double>;

    [[nodiscard]] double capacity() const noexcept { return std::max(burst_, demand_); }

    [[nodiscard]] double tokens_at(time_point when) const noexcept {
        if (!counted_ || when <= *counted_) return tokens_; // threads read the clock before they lock
        return std::min(tokens_ + per_second_ * seconds{when - *counted_}.count(), capacity());
    }

    double per_second_;
    double burst_;
    double tokens_;
    double demand_ = 0;
    std::optional<time_point> counted_; // the time at which `tokens_` was computed; unset until the first call
    time_point paused_until_ = time_point::min();
};

} // namespace ASIO_RETRY_NAMESPACE::detail
