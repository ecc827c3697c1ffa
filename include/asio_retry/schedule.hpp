#pragma once

/// @file
/// Backoff delays for a hand-written retry loop.

#include <asio_retry/backoff.hpp>
#include <asio_retry/detail/support/backoff_cursor.hpp>

#include <cstdint>

namespace ASIO_RETRY_NAMESPACE {

/// Generates the delays of a backoff, for a hand-written retry loop.
///
/// @par Thread safety
/// Distinct objects: safe. Shared objects: unsafe.
class schedule {
public:
    /// Constructs a schedule whose jitter is seeded from the system.
    /// @param delays The backoff, which is copied.
    explicit schedule(const backoff& delays) noexcept : delays_{delays} {}

    /// Constructs a schedule whose jitter is reproducible.
    /// @param delays The backoff, which is copied.
    /// @param seed The same seed produces the same delays on every platform.
    schedule(const backoff& delays, std::uint64_t seed) noexcept : delays_{delays} { cursor_.seed(seed); }

    /// Returns the next delay, with the cap and the jitter applied.
    /// @throws ... For a custom() backoff, whatever its function throws, or `std::invalid_argument` for a negative
    ///     delay.
    [[nodiscard]] duration next() { return cursor_.next(delays_); }

    /// Restarts at the first delay, with new jitter.
    void reset() noexcept { cursor_.reset(); }

private:
    backoff delays_;
    detail::backoff_cursor cursor_;
};

} // namespace ASIO_RETRY_NAMESPACE
