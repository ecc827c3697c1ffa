#pragma once

#include "../core/wait_queue.hpp"

#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <unordered_map>
#include <utility>
#include <vector>

namespace ASIO_RETRY_NAMESPACE::detail {

/// Limits a pool's concurrent attempts per replica, and queues the calls that find no free slot. Thread-safe.
///
/// A waiter is not bound to a replica, so a hung replica blocks no waiter. A release notifies the front waiter, and
/// new arrivals cannot select until it has tried. If it excludes every replica that is not full, the first waiter
/// that does not is notified next. The number of wake-ups per release is therefore independent of the queue length.
class connection_limiter {
public:
    struct request {
        asio_retry::priority priority = asio_retry::priority::normal;
        bool may_wait = true;
        bool may_exceed = false;                     // an enclosing attempt owns a slot, so waiting could deadlock
        std::span<const std::uint64_t> excluded_ids; // sorted: the replicas that the call has tried
    };

    struct usage {
        std::size_t in_use = 0;
        std::size_t max_open = 0; // for each replica
        std::size_t queue_length = 0;
    };

    explicit connection_limiter(int max_open) noexcept : max_open_{max_open} {}

    /// Acquires a slot on the replica whose id `choose(full_ids)` returns. On failure, a call with `may_wait`
    /// receives a `ticket` to pass to its next try.
    template <class Choose>
    [[nodiscard]] bool try_acquire_slot(permit& ticket, const request& slot_request, const Choose& choose) {
        const std::scoped_lock lock{mutex_};
        const bool may_select = notified_ticket_ == 0 || notified_ticket_ == ticket || slot_request.may_exceed;
        const std::span<const std::uint64_t> full{full_.data(), slot_request.may_exceed ? 0 : full_.size()};
        return record_selection(ticket, slot_request, may_select ? choose(full) : std::nullopt);
    }

    /// For a call that has a `ticket` and cannot start yet: whether `try_acquire_slot` would succeed, which it
    /// would if `can_choose(ids of the full ones)`. On false the call waits as it does after `try_acquire_slot`.
    template <class CanChoose>
    [[nodiscard]] bool check_capacity(permit ticket, const request& slot_request, const CanChoose& can_choose) {
        const std::scoped_lock lock{mutex_};
        return ((notified_ticket_ == 0 || notified_ticket_ == ticket) && can_choose(full_)) ||
               record_selection(ticket, slot_request, std::nullopt);
    }

    /// When the waiter must poll without a notification. Only the front waiter polls, since time alone can end a
    /// pause, or make a probe or a DNS refresh due.
    [[nodiscard]] time_point get_next_poll_time(permit ticket, time_point now);
    [[nodiscard]] usage get_usage();
    void wake_when_ready(permit ticket, const std::shared_ptr<waker>& call);
    void leave_queue(permit& ticket) noexcept;
    /// Acquires a second slot on `replica` for the holder of one, which is about to release the first.
    void share_slot(std::uint64_t replica);
    void release_slot(std::uint64_t replica) noexcept;
    /// Called when the replica list changes, since a new replica has free slots.
    void notify_front() noexcept;

private:
    /// The negated priority and the arrival number, so that the smallest is at the front of the queue.
    using queue_order = std::pair<int, std::uint64_t>;
    /// The tickets of the waiters, by their `excluded_ids`. No group is empty.
    using waiter_groups = std::map<std::vector<std::uint64_t>, std::map<queue_order, permit>>;

    struct waiter {
        queue_order order;
        std::optional<waiter_groups::iterator> group;
    };

    [[nodiscard]] bool record_selection(permit& ticket, const request& slot_request,
                                        std::optional<std::uint64_t> chosen);
    void add_slot(std::uint64_t replica);
    void join_group(permit ticket, std::span<const std::uint64_t> excluded_ids);
    void leave_group(permit ticket) noexcept;
    [[nodiscard]] permit find_next_candidate(permit ticket, std::span<const std::uint64_t> excluded_ids);
    void remove_waiter(permit& ticket) noexcept;
    void notify_waiter(permit ticket) noexcept;

    const int max_open_;
    std::mutex mutex_;
    std::unordered_map<std::uint64_t, int> slot_counts_;
    std::vector<std::uint64_t> full_; // sorted
    wait_queue<waiter, priorities> queue_;
    waiter_groups groups_;
    std::uint64_t arrival_count_ = 0;
    permit notified_ticket_ = 0;
    /// The replicas that are not full, and that every waiter has excluded since the front of the queue was woken.
    std::vector<std::uint64_t> unclaimed_ids_;
};

} // namespace ASIO_RETRY_NAMESPACE::detail
