#include "connection_limiter.hpp"

#include <asio_retry/detail/support/saturating.hpp>

#include <algorithm>

namespace ASIO_RETRY_NAMESPACE::detail {

bool connection_limiter::record_selection(permit& ticket, const request& slot_request,
                                          std::optional<std::uint64_t> chosen) {
    if (chosen) {
        add_slot(*chosen);
        if (ticket != 0) remove_waiter(ticket);
        return true;
    }
    if (ticket != 0) {
        static_cast<void>(queue_.poll(ticket));
        join_group(ticket, slot_request.excluded_ids);
        if (notified_ticket_ == ticket) notify_waiter(find_next_candidate(ticket, slot_request.excluded_ids));
    } else if (slot_request.may_wait) {
        ticket =
            queue_.enqueue(static_cast<std::size_t>(slot_request.priority),
                           {.order = {-static_cast<int>(slot_request.priority), ++arrival_count_}, .group = {}});
        join_group(ticket, slot_request.excluded_ids);
        if (notified_ticket_ != 0)
            notify_waiter(
                queue_.front()); // the new waiter has not tried to select, and may precede the notified one
    }
    return false;
}

void connection_limiter::add_slot(std::uint64_t replica) {
    if (++slot_counts_[replica] == max_open_) full_.insert(std::ranges::lower_bound(full_, replica), replica);
}

void connection_limiter::share_slot(std::uint64_t replica) {
    const std::scoped_lock lock{mutex_};
    add_slot(replica);
}

void connection_limiter::join_group(permit ticket, std::span<const std::uint64_t> excluded_ids) {
    waiter& entry = queue_.get_payload(ticket);
    if (entry.group && std::ranges::equal((*entry.group)->first, excluded_ids)) return;
    leave_group(ticket);
    waiter_groups::mapped_type members{{entry.order, ticket}}; // allocated first, so that no group is left empty
    entry.group = groups_.try_emplace({excluded_ids.begin(), excluded_ids.end()}).first;
    (*entry.group)->second.merge(members);
}

void connection_limiter::leave_group(permit ticket) noexcept {
    waiter& entry = queue_.get_payload(ticket);
    const auto group = std::exchange(entry.group, std::nullopt);
    if (!group) return;
    (*group)->second.erase(entry.order);
    if ((*group)->second.empty()) groups_.erase(*group);
}

/// After the waiter with `ticket` has found no replica: the first waiter that might find one, or zero. A replica
/// that it did not exclude is full, ejected or paused, and so is unavailable to the others too.
permit connection_limiter::find_next_candidate(permit ticket, std::span<const std::uint64_t> excluded_ids) {
    if (ticket == queue_.front()) unclaimed_ids_.assign(excluded_ids.begin(), excluded_ids.end());
    std::erase_if(unclaimed_ids_, [&](std::uint64_t id) {
        return std::ranges::contains(full_, id) || !std::ranges::binary_search(excluded_ids, id);
    });
    if (unclaimed_ids_.empty()) return 0;

    const std::pair<const queue_order, permit>* first = nullptr;
    for (const auto& [group_ids, members] : groups_) {
        if (std::ranges::includes(group_ids, unclaimed_ids_)) continue;
        if (first == nullptr || *members.begin() < *first) first = &*members.begin();
    }
    return first != nullptr ? first->second : 0;
}

time_point connection_limiter::get_next_poll_time(permit ticket, time_point now) {
    const std::scoped_lock lock{mutex_};
    return ticket == queue_.front() ? add_saturating(now, std::chrono::seconds{1}) : never;
}

connection_limiter::usage connection_limiter::get_usage() {
    const std::scoped_lock lock{mutex_};
    usage total{.max_open = static_cast<std::size_t>(max_open_)};
    for (const auto& [id, count] : slot_counts_) total.in_use += static_cast<std::size_t>(count);
    for (std::size_t level = 0; level < priorities; ++level) total.queue_length += queue_.size(level);
    return total;
}

void connection_limiter::wake_when_ready(permit ticket, const std::shared_ptr<waker>& call) {
    const std::scoped_lock lock{mutex_};
    queue_.wake_when_ready(ticket, call);
}

void connection_limiter::leave_queue(permit& ticket) noexcept {
    const std::scoped_lock lock{mutex_};
    remove_waiter(ticket);
}

void connection_limiter::release_slot(std::uint64_t replica) noexcept {
    const std::scoped_lock lock{mutex_};
    const auto count = slot_counts_.find(replica);
    if (count->second-- == max_open_) std::erase(full_, replica);
    if (count->second == 0) slot_counts_.erase(count);
    notify_waiter(queue_.front());
}

void connection_limiter::notify_front() noexcept {
    const std::scoped_lock lock{mutex_};
    notify_waiter(queue_.front());
}

/// Several slots may have been released, so the notification passes to the next waiter. So does the periodic poll
/// of the front waiter.
void connection_limiter::remove_waiter(permit& ticket) noexcept {
    const bool notifies_next = ticket == notified_ticket_ || ticket == queue_.front();
    leave_group(ticket);
    queue_.release(std::exchange(ticket, 0));
    if (notifies_next) notify_waiter(queue_.front());
}

void connection_limiter::notify_waiter(permit ticket) noexcept {
    notified_ticket_ = ticket;
    if (ticket != 0) queue_.wake(ticket);
}

} // namespace ASIO_RETRY_NAMESPACE::detail
