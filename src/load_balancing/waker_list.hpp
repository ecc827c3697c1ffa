#pragma once

#include <asio_retry/detail/core/guard_chain.hpp>

#include <algorithm>
#include <memory>
#include <vector>

namespace ASIO_RETRY_NAMESPACE::detail {

/// Weak references to the waiters for one event. The owner synchronises access.
class waker_list {
public:
    void add(const std::shared_ptr<waker>& waiter) {
        if (waiters_.size() == waiters_.capacity()) {
            std::erase_if(waiters_, [](const auto& weak) { return weak.expired(); });
            waiters_.reserve(waiters_.size() * 2); // keeps the cost of the scan amortised constant
        }
        waiters_.push_back(waiter);
    }

    [[nodiscard]] bool is_abandoned() const noexcept {
        return std::ranges::all_of(waiters_, [](const auto& weak) { return weak.expired(); });
    }

    void wake_all() const {
        for (const auto& weak : waiters_) {
            if (const auto waiter = weak.lock()) waiter->wake();
        }
    }

private:
    std::vector<std::weak_ptr<waker>> waiters_;
};

} // namespace ASIO_RETRY_NAMESPACE::detail
