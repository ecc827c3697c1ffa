#pragma once

#include <asio_retry/detail/platform/build.hpp>

#include <atomic>

namespace ASIO_RETRY_NAMESPACE::detail {

/// A mutex for rarely contended locks. A `std::mutex` would be a tenth of the cost of a time limit.
class light_mutex {
public:
    void lock() noexcept {
        int expected = unlocked;
        if (state_.compare_exchange_strong(expected, locked, std::memory_order_acquire)) return;
        while (state_.exchange(awaited, std::memory_order_acquire) != unlocked) state_.wait(awaited);
    }
    void unlock() noexcept {
        if (state_.exchange(unlocked) == awaited) state_.notify_one();
    }

private:
    static constexpr int unlocked = 0;
    static constexpr int locked = 1;
    static constexpr int awaited = 2;

    std::atomic<int> state_ = unlocked;
};

} // namespace ASIO_RETRY_NAMESPACE::detail
