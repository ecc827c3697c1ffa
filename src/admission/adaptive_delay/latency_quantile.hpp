#pragma once

#include <asio_retry/time.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <chrono>
#include <cmath>
#include <cstddef>
#include <cstdint>

namespace ASIO_RETRY_NAMESPACE::detail {

/// A quantile of the latest latencies, in fixed memory. It is rounded up, by at most 1 part in 64 or a microsecond.
class latency_quantile {
public:
    explicit latency_quantile(double quantile) noexcept { set_quantile(quantile); }

    /// Keeps the samples.
    void set_quantile(double quantile) noexcept {
        quantile_ = quantile;
        window_ = samples_for(50);
        min_samples_ = samples_for(2);
        while (size_ > window_) drop_oldest();
        update_quantile_bucket();
    }

    void add(duration latency) noexcept {
        if (size_ == window_) drop_oldest();
        const std::uint16_t bucket = bucket_of(latency);
        samples_[(oldest_ + size_++) % samples_.size()] = bucket;
        ++counts_[bucket];
        if (bucket < at_) ++below_;
        update_quantile_bucket();
    }

    [[nodiscard]] bool has_min_samples() const noexcept { return size_ >= min_samples_; }

    [[nodiscard]] duration value() const noexcept {
        const std::size_t shift = std::max<std::size_t>(at_ / steps, 1) - 1;
        return std::chrono::microseconds{static_cast<std::int64_t>(at_ - shift * steps + 1) << shift};
    }

    /// Whether a latency is as long as the quantile, as far as the rounding can show.
    [[nodiscard]] bool is_reached_by(duration latency) const noexcept { return bucket_of(latency) >= at_; }

private:
    static constexpr std::size_t steps = 64; // buckets for each doubling
    static constexpr int longest_bits = 37;  // of microseconds: 38 hours
    static constexpr std::size_t max_samples = 4096;

    [[nodiscard]] static std::uint16_t bucket_of(duration latency) noexcept {
        const std::int64_t whole = std::chrono::duration_cast<std::chrono::microseconds>(latency).count();
        const auto micros =
            static_cast<std::uint64_t>(std::clamp<std::int64_t>(whole, 0, (std::int64_t{1} << longest_bits) - 1));
        const auto shift = static_cast<std::uint64_t>(std::bit_width(micros / (2 * steps)));
        return static_cast<std::uint16_t>(shift * steps + (micros >> shift));
    }

    /// How many samples it takes for `beyond` of them to lie on the rarer side of the quantile.
    [[nodiscard]] std::size_t samples_for(double beyond) const noexcept {
        const double needed = std::round(beyond / std::min(quantile_, 1 - quantile_));
        return static_cast<std::size_t>(std::clamp<double>(needed, 10 * beyond, max_samples));
    }

    void drop_oldest() noexcept {
        const std::uint16_t bucket = samples_[oldest_++ % samples_.size()];
        --size_;
        --counts_[bucket];
        if (bucket < at_) --below_;
    }

    /// Moves `at_` to the bucket that holds the quantile, which is seldom far.
    void update_quantile_bucket() noexcept {
        if (size_ == 0) return;
        const auto rank = std::min(static_cast<std::size_t>(quantile_ * static_cast<double>(size_)), size_ - 1);
        while (below_ > rank) below_ -= counts_[--at_];
        while (below_ + counts_[at_] <= rank) below_ += counts_[at_++];
    }

    double quantile_ = 0;
    std::size_t window_ = 0;
    std::size_t min_samples_ = 0;
    std::array<std::uint16_t, max_samples> samples_{}; // a circular buffer of bucket indices
    std::size_t oldest_ = 0;
    std::size_t size_ = 0;
    std::array<std::uint16_t, (longest_bits - 5) * steps> counts_{};
    std::size_t at_ = 0;
    std::size_t below_ = 0; // samples in the buckets before `at_`
};

} // namespace ASIO_RETRY_NAMESPACE::detail
