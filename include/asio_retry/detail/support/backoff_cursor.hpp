#pragma once

#include <asio_retry/backoff.hpp>

#include <cstdint>

namespace ASIO_RETRY_NAMESPACE::detail {

/// The iteration state of a backoff. Unless `seed` was called, it seeds itself at the first random draw.
class backoff_cursor {
public:
    void seed(std::uint64_t value) noexcept { random_ = value ^ 0xA5A5A5A5DEADBEEFU; } // so that 0 is a seed
    [[nodiscard]] bool is_seeded() const noexcept { return random_ != 0; }
    /// The next delay is the one that follows `retry_count` earlier ones.
    void reset(std::int32_t retry_count = 0) noexcept { retry_ = retry_count; }

    /// Returns the next delay, or `retry_after` if that is longer. Jitter on `retry_after` stays within
    /// `time_left`.
    [[nodiscard]] duration next(const backoff& delays, duration retry_after = {},
                                duration time_left = (duration::max)());

private:
    [[nodiscard]] duration uniform(duration low, duration high);

    duration previous_{};
    std::uint64_t random_ = 0; // zero until seeded
    std::int32_t retry_ = 0;   // saturates
};

} // namespace ASIO_RETRY_NAMESPACE::detail
