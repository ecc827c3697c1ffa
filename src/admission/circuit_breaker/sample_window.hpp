#pragma once

#include <asio_retry/detail/support/saturating.hpp>

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <utility>

namespace ASIO_RETRY_NAMESPACE::detail {

/// Counts samples and failures over a sliding window, in fixed space. They expire a tenth of the window at a time.
class sample_window {
public:
    struct counts {
        std::int64_t samples = 0;
        std::int64_t failures = 0;
    };

    explicit sample_window(duration length) noexcept { resize(length); }

    /// Keeps the counts, which from now on expire at the new rate.
    void resize(duration length) noexcept {
        bucket_length_ = std::max<duration>(length / std::ssize(buckets_), duration{1});
    }

    void add(bool is_failure, time_point now) noexcept {
        expire_buckets(now);
        for (counts* const sum : {&buckets_[newest_], &total_}) {
            ++sum->samples;
            sum->failures += is_failure ? 1 : 0;
        }
    }

    void clear() noexcept {
        if (total_.samples != 0) buckets_ = {};
        total_ = {};
    }

    [[nodiscard]] counts get_total(time_point now) noexcept {
        expire_buckets(now);
        return total_;
    }

private:
    void expire_buckets(time_point now) noexcept {
        const std::int64_t elapsed_count =
            std::max<std::int64_t>((now - bucket_start_.value_or(now)) / bucket_length_, 0);
        bucket_start_ = bucket_start_.value_or(now) + elapsed_count * bucket_length_;
        for (auto count = std::min<std::int64_t>(elapsed_count, std::ssize(buckets_)); count > 0; --count) {
            newest_ = (newest_ + 1) % buckets_.size();
            const counts expired = std::exchange(buckets_[newest_], {});
            total_.samples -= expired.samples;
            total_.failures -= expired.failures;
        }
    }

    std::array<counts, 10> buckets_{};
    counts total_;
    duration bucket_length_{};
    std::optional<time_point> bucket_start_; // of the newest bucket; unset until the first use
    std::size_t newest_ = 0;
};

} // namespace ASIO_RETRY_NAMESPACE::detail
