#pragma once

#include <asio_retry/detail/platform/entropy.hpp>
#include <asio_retry/time.hpp>

#include <cstdint>

namespace ASIO_RETRY_NAMESPACE::detail {

struct simulated_time {
    time_point now;
    time_point began;
    mutable std::uint64_t seeds = 0; // the number of seeds drawn
};

/// A read-only view of `steady_clock` or of a `simulated_time`.
class clock {
public:
    constexpr clock() noexcept = default;
    constexpr explicit clock(const simulated_time& simulated) noexcept : simulated_{&simulated} {}

    [[nodiscard]] time_point now() const noexcept {
        return simulated_ != nullptr ? simulated_->now : std::chrono::steady_clock::now();
    }

    /// The epoch of `system_clock`, which all hosts share, or the start of the simulation.
    [[nodiscard]] time_point epoch() const noexcept {
        if (simulated_ != nullptr) return simulated_->began;
        static const time_point real =
            now() - std::chrono::duration_cast<duration>(std::chrono::system_clock::now().time_since_epoch());
        return real;
    }

    /// Returns a random seed. In a simulation the sequence is deterministic.
    [[nodiscard]] std::uint64_t new_seed() const {
        return simulated_ != nullptr ? simulated_->seeds++ : generate_seed();
    }

private:
    const simulated_time* simulated_ = nullptr;
};

} // namespace ASIO_RETRY_NAMESPACE::detail
