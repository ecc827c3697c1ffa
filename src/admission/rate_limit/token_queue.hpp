#pragma once

#include "../../core/wait_queue.hpp"
#include "token_bucket.hpp"

#include <asio_retry/rate_limit.hpp>

#include <algorithm>
#include <array>
#include <numeric>

namespace ASIO_RETRY_NAMESPACE::detail {

/// The calls that wait for tokens from one bucket, ordered by priority and then by arrival.
///
/// Tokens are not reserved. The front waiter takes its cost when that is available, so a departure, a pause or a
/// rate change affects all later waiters. Only the front waiter's timer has to be exact. While a cost above `burst`
/// is at the front of its priority the bucket fills up to that cost, so cheaper calls cannot starve it.
class token_queue {
public:
    explicit token_queue(const rate_options& options)
        : max_wait_{options.max_wait}, bucket_{options.per_second, options.burst} {}

    [[nodiscard]] static admission make_rejection(time_point until) noexcept {
        return admission::make_rejection(end_reason::rate_limited, until);
    }

    [[nodiscard]] time_point paused_until() const noexcept { return bucket_.paused_until(); }

    void raise_burst(double burst) noexcept { bucket_.raise_burst(burst); }

    [[nodiscard]] std::size_t size() const noexcept {
        std::size_t count = 0;
        for (std::size_t queue_index = 0; queue_index < priorities; ++queue_index)
            count += waiting_.size(queue_index);
        return count;
    }

    /// `ticket` is nonzero only while the call waits.
    [[nodiscard]] admission ask(permit& ticket, const admission_request& request, double cost) {
        latest_ = std::max(latest_, request.now);
        const bool granted_others = serve();
        if (ticket == 0) return arrive(ticket, request, cost, granted_others);

        if (waiting_.poll(ticket) == admission::kind::wait) {
            const waiting_call& call = waiting_.get_payload(ticket);
            const double overtaking_cost = get_cost_from(call.queue_index + 1);
            if (overtaking_cost == 0 ||
                !is_too_late(bucket_.token_time(latest_, overtaking_cost + call.cost), call))
                return wait(ticket, granted_others);
            resolve(ticket, admission::kind::rejected);
        }
        if (waiting_.release(std::exchange(ticket, 0)) != admission::kind::granted)
            return make_rejection(request.now);
        return latest_ >= paused_until() ? admission{} : arrive(ticket, request, cost, granted_others);
    }

    void wake_when_ready(permit ticket, const std::shared_ptr<waker>& call) noexcept {
        waiting_.wake_when_ready(ticket, call);
    }

    /// For a call that will not start. A zero `ticket` means that it owns its `cost`, which is refunded only if the
    /// queue is empty: whatever rejected this call would immediately reject every later waiter too.
    void leave(permit ticket, double cost) noexcept {
        if (ticket != 0 && waiting_.poll(ticket) == admission::kind::wait)
            resolve(ticket, admission::kind::rejected);
        if (ticket != 0 ? waiting_.release(ticket) == admission::kind::granted : waiting_.empty())
            bucket_.refund(cost);
        wake_front_if_it_would_be_late();
    }

    void pause(time_point now, time_point until) noexcept {
        if (until <= paused_until()) return;
        latest_ = std::max(latest_, now);
        bucket_.pause(until);
        reject_late_waiters();
    }

    void change(const rate_options& options) noexcept {
        max_wait_ = options.max_wait;
        bucket_.change(options.per_second, options.burst);
        reject_late_waiters();
        waiting_.wake_all();
    }

private:
    struct waiting_call {
        time_point arrived;
        time_point deadline;
        time_point polls_at;
        std::size_t queue_index = 0;
        double cost = 1;
        double offset = 0; // the `arrived_cost_` of its queue before it arrived
    };

    /// The summed cost of the waiters in the queue `queue_index` and in those of a higher priority.
    [[nodiscard]] double get_cost_from(std::size_t queue_index) const noexcept {
        return std::reduce(queued_cost_.begin() + static_cast<std::ptrdiff_t>(queue_index), queued_cost_.end());
    }

    /// When the front waiter can start, if not before `from`. The result may be in the past.
    [[nodiscard]] time_point get_front_time(time_point from = time_point::min()) noexcept {
        return bucket_.token_time(from, waiting_.get_payload(waiting_.front()).cost);
    }

    void resolve(permit ticket, admission::kind result) noexcept {
        const waiting_call& call = waiting_.get_payload(ticket);
        waiting_.resolve(ticket, result);
        queued_cost_[call.queue_index] -= call.cost;
        if (waiting_.size(call.queue_index) == 0) // so that rounding errors do not accumulate
            queued_cost_[call.queue_index] = arrived_cost_[call.queue_index] = 0;
        update_demand();
    }

    void update_demand() noexcept {
        double demand = 0;
        for (std::size_t below = 1; below <= priorities; ++below) {
            if (const permit front = waiting_.front(below))
                demand = std::max(demand, waiting_.get_payload(front).cost);
        }
        bucket_.set_demand(demand);
    }

    /// A cost above `burst` never finds its tokens ready, so it may always wait for as long as they take to accrue.
    [[nodiscard]] duration get_max_wait(double cost) const noexcept {
        return cost > bucket_.burst() ? std::max(max_wait_, bucket_.time_for(cost)) : max_wait_;
    }

    [[nodiscard]] bool is_too_late(time_point token_time, const waiting_call& call) const noexcept {
        return (call.deadline != never && token_time >= call.deadline) ||
               token_time > add_saturating(call.arrived, get_max_wait(call.cost));
    }

    [[nodiscard]] admission arrive(permit& ticket, const admission_request& request, double cost,
                                   bool granted_others) {
        const auto queue_index = static_cast<std::size_t>(request.priority);
        const time_point token_time = bucket_.token_time(latest_, get_cost_from(queue_index) + cost);
        if (waiting_.empty() && token_time <= latest_) {
            bucket_.take(latest_, cost);
            return {};
        }
        const waiting_call call{latest_, request.deadline,          token_time, queue_index,
                                cost,    arrived_cost_[queue_index]};
        if (!request.may_wait || is_too_late(token_time, call)) {
            // A retry cannot succeed until its own cost is within `max_wait_`. Waiters are ignored, since they
            // may leave.
            const time_point first = bucket_.token_time(latest_, cost);
            if (first >= request.deadline) return make_rejection(first);
            return make_rejection(add_saturating(latest_, first - latest_ - get_max_wait(cost)));
        }
        ticket = waiting_.enqueue(queue_index, call);
        queued_cost_[queue_index] += cost;
        arrived_cost_[queue_index] += cost;
        if (cost > bucket_.burst())
            bucket_.take(latest_, 0); // the time before its arrival adds nothing above `burst`
        update_demand();
        reject_last_below(queue_index);
        return wait(ticket, granted_others);
    }

    /// A call that has granted tokens to others also polls with the front waiter, in case their context is not
    /// running.
    [[nodiscard]] admission wait(permit ticket, bool granted_others) noexcept {
        waiting_call& call = waiting_.get_payload(ticket);
        const double max_cost_ahead =
            call.offset - waiting_.get_payload(waiting_.front(call.queue_index + 1)).offset;
        const double amount = get_cost_from(call.queue_index + 1) +
                              std::min(max_cost_ahead + call.cost, queued_cost_[call.queue_index]);
        call.polls_at = std::max(granted_others ? get_front_time(latest_) : bucket_.token_time(latest_, amount),
                                 add_saturating(latest_, duration{1}));
        return {admission::kind::wait, call.polls_at, end_reason::rate_limited};
    }

    /// Grants the available tokens to waiters. Returns true if any was granted.
    bool serve() noexcept {
        if (waiting_.empty()) return false;
        const std::size_t size_before = size();
        while (!waiting_.empty()) {
            const time_point token_time = get_front_time();
            if (token_time > latest_) break;
            const double cost = waiting_.get_payload(waiting_.front()).cost;
            // Timers are always a little late, which must not lower the rate. After a stall there is no catching
            // up.
            const duration slack = std::max<duration>(bucket_.time_for(cost) / 2, std::chrono::milliseconds{4});
            bucket_.take(add_saturating(token_time, slack) >= latest_ ? token_time : latest_, cost);
            resolve(waiting_.front(), admission::kind::granted);
        }
        wake_front_if_it_would_be_late();
        return size() < size_before;
    }

    void wake_front_if_it_would_be_late() noexcept {
        if (waiting_.empty()) return;
        if (waiting_.get_payload(waiting_.front()).polls_at > get_front_time()) waiting_.wake(waiting_.front());
    }

    /// Called after the token times have changed.
    void reject_late_waiters() noexcept {
        double cost_ahead = 0;
        for (permit ticket = waiting_.front(); ticket != 0;) {
            const permit call = std::exchange(ticket, waiting_.get_next(ticket));
            const waiting_call& waiter = waiting_.get_payload(call);
            if (is_too_late(bucket_.token_time(latest_, cost_ahead + waiter.cost), waiter)) {
                resolve(call, admission::kind::rejected);
            } else {
                cost_ahead += waiter.cost;
            }
        }
        wake_front_if_it_would_be_late();
    }

    /// Called after a higher-priority call is queued. Other waiters that it delays too far are rejected when they
    /// poll.
    void reject_last_below(std::size_t queue_index) noexcept {
        while (queue_index-- > 0) {
            const permit last = waiting_.back(queue_index);
            if (last != 0 &&
                is_too_late(bucket_.token_time(latest_, get_cost_from(queue_index)), waiting_.get_payload(last))) {
                resolve(last, admission::kind::rejected);
            }
        }
    }

    duration max_wait_;
    token_bucket bucket_;
    wait_queue<waiting_call, priorities> waiting_;
    time_point latest_ =
        time_point::min(); // the maximum time supplied by any call, since threads read the clock before they lock
    std::array<double, priorities> queued_cost_{};
    std::array<double, priorities> arrived_cost_{}; // since each queue was last empty
};

} // namespace ASIO_RETRY_NAMESPACE::detail
