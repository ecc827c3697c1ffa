#pragma once

#include "../../core/wait_queue.hpp"

#include <set>
#include <tuple>

namespace ASIO_RETRY_NAMESPACE::detail::concurrency {

/// The call that owns a permit.
struct permit_request {
    time_point queued_at{};
    time_point deadline = never;
    priority level = priority::normal;
    bool is_nested = false; // in an attempt that has a slot
    int in_flight_at_start = 0;
};

/// The wait queue of a concurrency limit, and the owners of its slots. All links are between tickets, so attempts
/// may end in any order.
///
/// 1. Calls are served by priority and then in FIFO order. Within a priority, nested calls come first.
/// 2. An attempt leases its slot to one nested call at a time. When that ends, the next nested call gets the lease.
/// 3. A slot is free once its owner and every lessee have ended.
/// 4. Load shedding rejects the newest calls of a priority. Nested calls are neither counted nor rejected.
/// 5. An attempt gives one sample, unless it has leased its slot: its latency is then that of other attempts.
class permit_queue {
public:
    [[nodiscard]] int in_flight() const noexcept { return in_flight_; }
    /// The number of waiting calls of at least `min_level`, without nested calls.
    [[nodiscard]] int get_length(priority min_level = priority::low) const noexcept {
        std::size_t count = 0;
        for (std::size_t index = get_queue_index(min_level); index < queue_count; index += 2)
            count += calls_.size(index);
        return static_cast<int>(count);
    }
    /// The call that is to be served next, or zero.
    [[nodiscard]] permit front() const noexcept { return calls_.empty() ? 0 : calls_.front(); }
    /// The waiting call with the earliest deadline that is not before `min_deadline`, or zero.
    [[nodiscard]] permit find_earliest_deadline(time_point min_deadline) const noexcept {
        const auto next = deadlines_.lower_bound({min_deadline, {}, 0});
        return next != deadlines_.end() ? std::get<2>(*next) : 0;
    }
    [[nodiscard]] const permit_request& get_request(permit ticket) noexcept { return at(ticket).request; }
    [[nodiscard]] bool can_lease(permit owner) noexcept { return at(owner).lessee == 0; }

    /// Grants the slot of `lessor`, or a free slot if that is zero.
    [[nodiscard]] permit acquire(const permit_request& request, permit lessor = 0) {
        const permit ticket = calls_.grant({.request = request});
        assign_slot(ticket, lessor);
        return ticket;
    }

    /// The call waits for a free slot, and also for that of `lessor` unless that is zero.
    [[nodiscard]] permit enqueue(const permit_request& request, permit lessor = 0) {
        const std::size_t index = get_queue_index(request.level);
        const rank order{queue_count - index, ++arrival_count_};
        const permit ticket =
            calls_.enqueue(index + (lessor != 0 ? 1 : 0), {.lessor = lessor, .order = order, .request = request});
        try {
            if (request.deadline != never) deadlines_.emplace(request.deadline, order, ticket);
            if (lessor != 0) lease_requests_.emplace(lessor, order, ticket);
        } catch (...) {
            release(ticket);
            throw;
        }
        return ticket;
    }

    [[nodiscard]] admission::kind poll(permit ticket) noexcept { return calls_.poll(ticket); }
    void wake(permit ticket) noexcept { calls_.wake(ticket); }
    void wake_all() noexcept { calls_.wake_all(); }
    void wake_when_ready(permit ticket, const std::shared_ptr<waker>& call) noexcept {
        calls_.wake_when_ready(ticket, call);
    }

    /// Gives a waiting call the slot of `lessor`, or a free slot if that is zero.
    void admit(permit ticket, permit lessor = 0) noexcept {
        remove_from_indexes(ticket);
        assign_slot(ticket, lessor);
        calls_.resolve(ticket, admission::kind::granted);
    }

    void reject(permit ticket) noexcept {
        remove_from_indexes(ticket);
        calls_.resolve(ticket, admission::kind::rejected);
    }

    /// Rejects calls of `level` while `get_length(level)` exceeds `max_length`.
    void reject_excess(priority level, int max_length) noexcept {
        const std::size_t index = get_queue_index(level);
        while (calls_.size(index) > 0 && get_length(level) > max_length) reject(calls_.back(index));
    }

    [[nodiscard]] bool consume_sample(permit ticket) noexcept {
        return std::exchange(at(ticket).has_sample, false);
    }

    void release(permit ticket) noexcept {
        if (calls_.poll(ticket) == admission::kind::wait) remove_from_indexes(ticket);
        while (const permit orphan = find_lease_request(ticket)) cancel_lease_request(orphan);
        const permit lessor = at(ticket).lessor;
        const permit lessee = at(ticket).lessee;
        if (calls_.release(ticket) != admission::kind::granted) return;

        if (lessor != 0) at(lessor).lessee = lessee;
        if (lessee != 0) { // as when a context is destroyed from the outside in
            at(lessee).lessor = lessor;
        } else if (lessor == 0) {
            --in_flight_;
        } else if (const permit next = find_lease_request(lessor)) {
            admit(next, lessor);
        }
    }

private:
    /// Each priority has a queue, and a higher one for nested calls, whose enclosing calls arrived earlier.
    static constexpr std::size_t queue_count = 2 * priorities;
    [[nodiscard]] static std::size_t get_queue_index(priority level) noexcept {
        return 2 * static_cast<std::size_t>(level);
    }

    using rank = std::pair<std::size_t, std::uint64_t>; // by priority, and then by arrival

    struct permit_state {
        permit lessor = 0; // the owner of the slot that it uses or waits for
        permit lessee = 0;
        rank order{};
        permit_request request{};
        bool has_sample = true;
    };

    [[nodiscard]] permit_state& at(permit ticket) noexcept { return calls_.get_payload(ticket); }

    void assign_slot(permit ticket, permit lessor) noexcept {
        at(ticket).lessor = lessor;
        if (lessor == 0) {
            at(ticket).request.in_flight_at_start = ++in_flight_;
        } else {
            at(lessor).lessee = ticket;
            at(lessor).has_sample = false;
        }
    }

    [[nodiscard]] permit find_lease_request(permit lessor) const noexcept {
        const auto first = lease_requests_.lower_bound({lessor, {}, 0});
        return first != lease_requests_.end() && std::get<0>(*first) == lessor ? std::get<2>(*first) : 0;
    }

    void cancel_lease_request(permit ticket) noexcept {
        lease_requests_.erase({std::exchange(at(ticket).lessor, 0), at(ticket).order, ticket});
    }

    void remove_from_indexes(permit ticket) noexcept {
        cancel_lease_request(ticket);
        deadlines_.erase({at(ticket).request.deadline, at(ticket).order, ticket});
    }

    wait_queue<permit_state, queue_count> calls_;
    int in_flight_ = 0;
    std::uint64_t arrival_count_ = 0;
    std::set<std::tuple<time_point, rank, permit>> deadlines_;  // of the waiting calls
    std::set<std::tuple<permit, rank, permit>> lease_requests_; // the lessor, and the waiting call
};

} // namespace ASIO_RETRY_NAMESPACE::detail::concurrency
