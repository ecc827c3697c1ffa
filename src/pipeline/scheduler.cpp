#include "scheduler.hpp"

#include <utility>

namespace ASIO_RETRY_NAMESPACE::detail {

scheduler::scheduler(int concurrency, duration timeout, const policy_data& retry_policy)
    : retry_policy_{&retry_policy}, concurrency_{concurrency}, timeout_{timeout} {
    if (retry_policy.seed) delays_.seed(*retry_policy.seed);
}

void scheduler::add_task(task_state& task) {
    untried_.push_back(&task);
    needs_probe_item_ = false;
}

// A half that inherited the failures of its batch could fail as poison if an outage began during the bisection.
void scheduler::add_part(task_state& part, task_state& whole) {
    const failure_history history = std::exchange(whole.history, {});
    if (whole.is_probe) {
        part.history = history;
        part.sequence = whole.sequence;
    } else {
        unlink_task(whole);
        make_ready(whole);
    }
    make_ready(part);
}

void scheduler::remove_task(task_state& task) {
    unlink_task(task);
    // Idle time is no outage.
    if (is_idle() && !is_final_round()) outage_start_ = never;
}

task_state* scheduler::start_next_task(time_point now) {
    if (outage_start_ != never && !end_reason_) update_final_round(now);
    if (!is_final_round() || end_reason_) move_due_tasks(end_reason_ ? never : now);
    if (!has_ready_task()) return nullptr;
    const int limit = flow_.get_limit();
    const bool may_probe = running_count_ == 0 && now >= probe_time_ && !is_final_round();
    if (running_count_ >= limit && !may_probe && !end_reason_) return nullptr;

    // A probe is the task least likely to be poison. Otherwise the oldest item goes first.
    const bool is_probe = (limit < 1 || is_final_round()) && !end_reason_;
    const bool takes_oldest = !is_probe || (is_final_round() && !has_retried_oldest_);
    task_state* task = nullptr;
    if (untried_.empty() ||
        (takes_oldest && !ready_.empty() && (*ready_.begin())->index < untried_.front()->index)) {
        task = takes_oldest ? *ready_.begin() : *probe_order_.begin();
        unlink_task(*task);
    } else {
        task = takes_oldest ? untried_.front() : untried_.back();
        takes_oldest ? untried_.pop_front() : untried_.pop_back();
    }
    task->is_running = true;
    task->is_probe = is_probe;
    task->sequence = ++last_sequence_;
    ++running_count_;
    return task;
}

void scheduler::record_success(task_state& task) noexcept {
    estimator_.record_success(task);
    flow_.record_success();
    task.history.failing_time = {};
    outage_start_ = final_round_end_ = never;
    failed_item_count_ = 0;
    probe_count_ = 0;
    probe_time_ = {};
    needs_probe_item_ = has_retried_oldest_ = false;
}

task_decision scheduler::record_failure(task_state& task, const task_failure& failed, bool is_input_blocked,
                                        time_point now) {
    using enum task_decision;
    const bool can_bisect = task.can_split() && failed.is_repeatable;
    task.is_probe = false;
    if (failed.kind == failure_kind::final) return can_bisect ? bisect : fail;

    const std::size_t new_item_count = estimator_.has_failed_since_success(task) ? 0 : task.size;
    if (failed.kind != failure_kind::error) flow_.record_overload(task.sequence, last_sequence_);
    if (estimator_.record_failure(task, failed.kind, is_input_blocked))
        record_service_failure(new_item_count, failed.retry_after, now);
    if (!failed.is_repeatable) return fail;

    failure_history& history = task.history;
    const bool is_timed = failed.kind != failure_kind::blocked && !flow_.is_probing();
    if (is_timed) history.failing_time += failed.latency;

    const double likelihood = history.is_last_counted ? estimator_.get_likelihood(task) : 1;
    const bool is_poison = (failed.has_used_attempts && likelihood < poison_likelihood) ||
                           (failed.is_past_deadline && history.is_last_counted);
    const bool has_timed_out = history.failing_time >= timeout_ || (is_final_round() && new_item_count == 0);
    if (can_bisect && (is_poison || has_timed_out || likelihood < bisection_likelihood)) return bisect;
    if (is_poison || has_timed_out) return is_poison ? fail : time_out;

    // The backoff stops growing after `max_attempts`, and ends in time for a last attempt.
    const std::int64_t retry_number =
        std::min<std::int64_t>(history.failure_count, retry_policy_->max_attempts.value_or(INT64_MAX));
    const time_point retry_time =
        failed.retry_time ? *failed.retry_time : add_saturating(now, draw_delay(retry_number, failed.retry_after));
    unlink_task(task);
    task.retry_time = std::clamp(retry_time, now, add_saturating(now, timeout_ - history.failing_time));
    if (is_timed) history.failing_time += task.retry_time - now;
    delayed_.insert(&task);
    return retry;
}

void scheduler::request_stop(time_point now) {
    timeout_ = std::min(timeout_, stop_timeout);
    timeout_reason_ = end_reason::stopped;
    has_retried_oldest_ = true; // no new item could take their slots
    probe_time_ = std::min(probe_time_, now + timeout_);
    for (task_state* const task : std::exchange(delayed_, {})) {
        task->retry_time = std::min(task->retry_time, now + timeout_);
        delayed_.insert(task);
    }
}

time_point scheduler::get_next_time() const noexcept {
    if (end_reason_ || !needs_time()) return never;
    if (is_final_round()) return final_round_end_;
    return std::min({delayed_.empty() ? never : (*delayed_.begin())->retry_time,
                     running_count_ == 0 && has_ready_task() ? probe_time_ : never,
                     add_saturating(outage_start_, timeout_)});
}

void scheduler::make_ready(task_state& task) {
    ready_.insert(&task);
    probe_order_.insert(&task);
}

/// For a task that is not in `untried_`.
void scheduler::unlink_task(task_state& task) {
    if (std::exchange(task.is_running, false)) {
        --running_count_;
    } else if (delayed_.erase(&task) == 0) {
        ready_.erase(&task);
        probe_order_.erase(&task);
    }
}

void scheduler::move_due_tasks(time_point now) {
    while (!delayed_.empty() && (*delayed_.begin())->retry_time <= now)
        make_ready(*delayed_.extract(delayed_.begin()).value());
}

/// Rule 5. Two rounds at full concurrency precede the end, so that no outage shorter than `timeout_` is missed.
/// The first retries the oldest items, which leave the window if they fail. The second probes with new items.
void scheduler::update_final_round(time_point now) {
    if (!is_final_round() && now >= add_saturating(outage_start_, timeout_)) {
        final_round_end_ = now + std::max(timeout_ / 10, stop_timeout);
        flow_ = flow_control{concurrency_};
        move_due_tasks(never);
    }
    const bool has_finished = running_count_ == 0 && (flow_.is_probing() || !has_ready_task());
    if (!is_final_round() || (!has_finished && now < final_round_end_)) return;
    final_round_end_ = never;
    has_retried_oldest_ = !has_retried_oldest_ && !is_idle();
    if (has_retried_oldest_) {
        outage_start_ = now - timeout_ + std::min(timeout_ / 10, refill_time);
        return;
    }
    if (std::cmp_greater_equal(failed_item_count_, outage_failure_count)) close(timeout_reason_);
    outage_start_ = is_idle() ? never : now;
}

void scheduler::record_service_failure(std::size_t new_item_count, duration retry_after, time_point now) {
    flow_.record_service_failure();
    failed_item_count_ += new_item_count;
    outage_start_ = std::min(outage_start_, now);
    probe_time_ = std::max(probe_time_, add_saturating(now, retry_after));
    if (!flow_.is_probing() || running_count_ > 1) return;
    probe_time_ = std::max(probe_time_, add_saturating(now, draw_delay(++probe_count_, retry_after)));
    needs_probe_item_ = true;
}

/// At least 1 ms, so that a zero backoff cannot spin.
duration scheduler::draw_delay(std::int64_t retry_number, duration retry_after) {
    delays_.reset(static_cast<std::int32_t>(std::min<std::int64_t>(retry_number - 1, INT32_MAX)));
    return std::max<duration>(delays_.next(retry_policy_->delays, retry_after), std::chrono::milliseconds{1});
}

} // namespace ASIO_RETRY_NAMESPACE::detail
