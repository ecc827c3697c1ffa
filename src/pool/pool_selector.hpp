#pragma once

#include "../load_balancing/replica_selector.hpp"
#include "connection_limiter.hpp"

#include <algorithm>
#include <format>

namespace ASIO_RETRY_NAMESPACE::detail {

/// Adds a pool's `max_open` to the choice of a replica: an attempt needs a connection slot, and queues for one.
class pool_selector final : public replica_selector {
public:
    pool_selector(call_state& call, std::shared_ptr<replica_table> table, duration list_timeout,
                  std::shared_ptr<connection_limiter> limiter) noexcept
        : replica_selector{call, std::move(table), list_timeout}, limiter_{std::move(limiter)} {}
    ~pool_selector() override { leave_queue(); }

    /// Leaving the queue wakes the next waiter, so the whole queue would move to the guard and back for each
    /// release.
    [[nodiscard]] std::optional<time_point> continue_wait(time_point now) override {
        if (ticket_ == 0) return std::nullopt;
        const auto can_choose = [&](std::span<const std::uint64_t> full) { return can_acquire(now, full); };
        if (limiter_->check_capacity(ticket_, {.excluded_ids = get_excluded_ids(now)}, can_choose))
            return std::nullopt;
        return limiter_->get_next_poll_time(ticket_, now);
    }

    void wake_when_ready(const std::shared_ptr<waker>& call) override {
        replica_selector::wake_when_ready(call);
        if (ticket_ != 0) limiter_->wake_when_ready(ticket_, call);
    }

    [[nodiscard]] bool is_waiting_for_connection() const noexcept override { return ticket_ != 0; }

    void record_blocker(end_cause& cause) const override {
        replica_selector::record_blocker(cause);
        if (ticket_ == 0) return;
        cause.blocker = [replicas = get_table().get_first_and_count(),
                         usage = limiter_->get_usage()]() -> component_status {
            const auto& [first, count] = replicas;
            return {"the connection pool of " + (count == 1 ? first->name : std::format("{} replicas", count)),
                    std::format("{} of {} in use, {} waiting", usage.in_use, usage.max_open * count,
                                usage.queue_length)};
        };
    }

    void end_wait(time_point now, bool is_unreachable) override {
        leave_queue();
        replica_selector::end_wait(now, is_unreachable);
    }

private:
    [[nodiscard]] std::optional<time_point> acquire_replica(const admission_request& request,
                                                            endpoint_lease*& lease) override {
        connection_limiter::request slot_request{.priority = request.priority,
                                                 .may_wait = request.may_wait,
                                                 .excluded_ids = get_excluded_ids(request.now)};
        slot_request.may_exceed = request.may_wait && is_awaited_by_slot_holder();
        const auto choose = [&](std::span<const std::uint64_t> full) {
            replica_lease* const chosen = acquire(request.now, full);
            lease = chosen;
            return chosen != nullptr ? std::optional{chosen->replica().id} : std::nullopt;
        };
        if (limiter_->try_acquire_slot(ticket_, slot_request, choose)) return std::nullopt;
        return ticket_ != 0 ? limiter_->get_next_poll_time(ticket_, request.now) : never;
    }

    void on_release(std::uint64_t replica_id) noexcept override { limiter_->release_slot(replica_id); }

    [[nodiscard]] bool is_awaited_by_slot_holder() const {
        bool is_found = false;
        for_each_ancestor(get_call().get_parent(), [&](const context_pin& outer, const parent_context& link) {
            if (!link.is_awaited || outer.attempt == nullptr) return false;
            const auto* const selector = dynamic_cast<const pool_selector*>(outer.call->get_selector());
            is_found = selector != nullptr && selector->limiter_ == limiter_ && outer.attempt->lease != nullptr;
            return !is_found;
        });
        return is_found;
    }

    void leave_queue() noexcept {
        if (ticket_ != 0) limiter_->leave_queue(ticket_);
    }

    std::shared_ptr<connection_limiter> limiter_;
    permit ticket_ = 0;
};

} // namespace ASIO_RETRY_NAMESPACE::detail
