#pragma once

#include <asio_retry/detail/core/guard_chain.hpp>

#include <utility>

namespace ASIO_RETRY_NAMESPACE::detail {

inline constexpr std::size_t priorities = static_cast<std::size_t>(priority::high) + 1;

/// The calls that wait for one guard, each with a `Payload` and a ticket, which counts from 1. Higher levels are
/// served first, and each level in FIFO order. Every operation but `wake_all` takes amortised constant time.
///
/// The guard's lock must be held, also while a call is woken: a call that is being destroyed takes that lock to
/// release its ticket, so its context cannot be destroyed during a wake.
template <class Payload, std::size_t LevelCount>
class wait_queue {
public:
    using status = admission::kind;

    wait_queue() { entries_.reserve(initial_capacity); }

    /// The number of calls that are waiting at `level`.
    [[nodiscard]] std::size_t size(std::size_t level) const noexcept { return levels_[level].size; }
    [[nodiscard]] bool empty() const noexcept { return waiting_count_ == 0; }

    /// The first ticket in the levels lower than `below`, or zero.
    [[nodiscard]] permit front(std::size_t below = LevelCount) const noexcept {
        while (below > 0 && levels_[below - 1].front == 0) --below;
        return below > 0 ? levels_[below - 1].front : 0;
    }
    [[nodiscard]] permit back(std::size_t level) const noexcept { return levels_[level].back; }
    [[nodiscard]] permit get_next(permit ticket) noexcept {
        return at(ticket).next != 0 ? at(ticket).next : front(at(ticket).level);
    }

    [[nodiscard]] Payload& get_payload(permit ticket) noexcept { return at(ticket).payload; }

    /// Returns a ticket whose status is `granted`, without queueing it.
    [[nodiscard]] permit grant(const Payload& payload) {
        if (free_ == 0) {
            entries_.emplace_back();
            free_ = static_cast<permit>(entries_.size());
        }
        const permit ticket = std::exchange(free_, at(free_).next);
        at(ticket) = {.call = nullptr, .payload = payload};
        ++ticket_count_;
        return ticket;
    }

    [[nodiscard]] permit enqueue(std::size_t level, const Payload& payload) {
        const permit ticket = grant(payload);
        level_list& list = levels_[level];
        at(ticket).result = status::wait;
        at(ticket).level = static_cast<std::uint8_t>(level);
        at(ticket).previous = list.back;
        (list.back != 0 ? at(list.back).next : list.front) = ticket;
        list.back = ticket;
        ++list.size;
        ++waiting_count_;
        return ticket;
    }

    /// Dequeues `ticket`, sets its status to `result` and wakes its call. The ticket stays valid until `release`.
    void resolve(permit ticket, status result) noexcept {
        unlink(ticket);
        at(ticket).result = result;
        wake(ticket);
    }

    /// Returns the status of `ticket`, and discards its waker and any pending wake.
    [[nodiscard]] status poll(permit ticket) noexcept {
        entry& polled = at(ticket);
        polled.call = nullptr;
        polled.woken = false;
        return polled.result;
    }

    /// Frees `ticket`, and returns its last status.
    status release(permit ticket) noexcept {
        const status result = poll(ticket);
        if (result == status::wait) unlink(ticket);
        at(ticket).next = std::exchange(free_, ticket);
        if (--ticket_count_ == 0 && entries_.size() > max_idle_capacity) {
            entries_ = std::vector<entry>{};
            free_ = 0;
        }
        return result;
    }

    void wake(permit ticket) noexcept {
        at(ticket).woken = true;
        if (const auto call = std::exchange(at(ticket).call, nullptr)) call->wake();
    }

    void wake_all() noexcept {
        for (permit ticket = front(); ticket != 0; ticket = get_next(ticket)) wake(ticket);
    }

    void wake_when_ready(permit ticket, const std::shared_ptr<waker>& call) noexcept {
        if (at(ticket).result == status::wait || at(ticket).woken) at(ticket).call = call;
        if (at(ticket).woken) wake(ticket);
        at(ticket).woken = false; // once only: another guard may delay the call's next `poll`
    }

private:
    static constexpr std::size_t initial_capacity = 32;
    static constexpr std::size_t max_idle_capacity = 1024;

    struct entry {
        std::shared_ptr<waker> call;
        permit previous = 0;
        permit next = 0; // or the next free entry
        status result = status::granted;
        bool woken = false;
        std::uint8_t level = 0;
        Payload payload{};
    };

    struct level_list {
        permit front = 0;
        permit back = 0;
        std::size_t size = 0;
    };

    [[nodiscard]] entry& at(permit ticket) noexcept { return entries_[ticket - 1]; }

    void unlink(permit ticket) noexcept {
        const entry& removed = at(ticket);
        level_list& list = levels_[removed.level];
        (removed.previous != 0 ? at(removed.previous).next : list.front) = removed.next;
        (removed.next != 0 ? at(removed.next).previous : list.back) = removed.previous;
        --list.size;
        --waiting_count_;
    }

    std::vector<entry> entries_;
    std::array<level_list, LevelCount> levels_{};
    permit free_ = 0;
    std::size_t waiting_count_ = 0;
    std::size_t ticket_count_ = 0;
};

} // namespace ASIO_RETRY_NAMESPACE::detail
