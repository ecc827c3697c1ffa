#include "../core/classify_attempt.hpp"
#include "../support/diagnostics.hpp"
#include "classify_failure.hpp"
#include "stage_driver.hpp"

#include <algorithm>
#include <format>
#include <stdexcept>

namespace ASIO_RETRY_NAMESPACE::detail {
namespace {

constexpr next_action wait_for_scheduler{.action = next_action::kind::wait, .until = never};

/// `max_attempts(1)` means at most once, even during an outage.
bool allows_repeat(const policy_data& retry_policy, delivery result) noexcept {
    return retry_policy.max_attempts != 1 || result == delivery::unsent || result == delivery::throttled;
}

/// Records each item's result, and returns the first retryable failure, or null. `kind` gets the greatest kind.
const failure* record_item_results(item_task& task, const attempt_state& done, const policy_data& retry_policy,
                                   failure_kind& kind) {
    const failure* first_retryable = nullptr;
    for (auto& [index, item_report, result, is_done] : task.batch->members) {
        std::optional<failure>& failed = result.failed;
        if (failed && done.lease != nullptr) set_origin(*failed, {.replica = std::string{done.lease->name}});
        is_done = !failed || retry_policy.is_final(*failed) ||
                  !(done.is_retry_allowed(*failed) || retry_policy.is_listed(*failed));
        const bool has_succeeded = !failed || (is_done && result.type == operation_result::kind::user_error);
        ++item_report.attempts;
        item_report.reason = has_succeeded ? end_reason::succeeded : end_reason::not_retryable;
        if (!has_succeeded) add_failure(item_report.failures, failure{*failed});
        task.size -= is_done ? 1 : 0;
        if (is_done) continue;
        if (first_retryable == nullptr) first_retryable = &*failed;
        kind = std::max(kind, get_failure_kind(*failed));
    }
    return first_retryable;
}

} // namespace

item_call::item_call(const policy& retry_policy, item_task& task, call_runtime& runtime)
    : call_{retry_policy, runtime.time(), runtime.find_parent()}, task_{&task} {
    task.runtime = &runtime;
    runtime.take_over_for(task.stage->runtime());
    if (batch_state* const batch = task.batch) {
        batch->started_at = std::min(batch->started_at, call_.started_at());
        if (batch->state_machine) call_.get_state_machine() = *std::exchange(batch->state_machine, std::nullopt);
        call_.get_failures() = batch->members.front().item_report.failures;
    }
    // The task's own deadline runs only during its attempts and backoffs.
    if (call_.has_time_limit()) call_.set_deadline(task.stage->deadline());
}

next_action item_call::admit_attempt(attempt_state& next, cancellation /*cancelled*/) {
    item_task& task = *task_;
    stage_driver& stage = *task.stage;
    const time_point now = call_.has_waited() ? call_.now() : call_.started_at();
    if (now >= stage.deadline()) stage.tasks.close(end_reason::deadline_exceeded);
    if (const auto& reason = stage.tasks.get_end_reason()) return end_call(*reason);
    if (!task.is_running) return call_.begin_action(wait_for_scheduler, now);
    if (call_.has_late_commit()) return end_call(end_reason::committed);
    if (task.is_probe && task.can_split()) return end_call(end_reason::not_retryable, false);

    const next_action planned = call_.admit_attempt(next, cancellation::none);
    if (planned.action == next_action::kind::end || planned.action == next_action::kind::back_off) {
        if (planned.reason == end_reason::committed) return end_call(planned.reason);
        if (!stage.last_failure) stage.last_failure.emplace(get_end_code(planned.reason, nullptr));
        return apply_decision({.kind = failure_kind::blocked}, planned, now);
    }
    if (planned.action != next_action::kind::attempt) return planned;
    ++stage.attempt_count;
    if (task.time_left <= duration::zero()) task.time_left = get_relative_deadline(stage.item_policy());
    if (call_.has_time_limit()) call_.set_deadline(std::min(add_saturating(now, task.time_left), stage.deadline()));
    return planned;
}

next_action item_call::complete_attempt(attempt_state& done, operation_result& result, cancellation cancelled) {
    call_.end_context(done);
    if (result.type == operation_result::kind::unknown_transfer) result.type = operation_result::kind::plain;
    if (!result.failed && task_->status != 0) fail_with_nested_response(done, result, task_->status);
    if (result.failed) return complete_failure(done, result, cancelled);
    if (task_->batch != nullptr) return complete_items(done, result, cancelled);
    const next_action next = call_.complete_attempt(done, result, cancelled);
    task_->stage->tasks.record_success(*task_);
    return next;
}

next_action item_call::complete_items(attempt_state& done, operation_result& result, cancellation cancelled) {
    item_task& task = *task_;
    batch_state& batch = *task.batch;
    if (batch.result_count != task.size) {
        done.commit(); // the server has responded, and it is unknown which items it applied
        result.failed.emplace(std::make_exception_ptr(std::length_error{
            std::format("asio_retry: a batch gave {} results for {} items", batch.result_count, task.size)}));
        return complete_failure(done, result, cancelled);
    }

    failure_kind kind = failure_kind::error;
    const failure* const failed = record_item_results(task, done, call_.get_policy(), kind);
    const bool has_success = std::ranges::contains(batch.members, end_reason::succeeded,
                                                   [](const auto& member) { return member.item_report.reason; });
    delivery delivered = kind == failure_kind::throttled ? delivery::throttled : delivery::rejected;
    if (!has_success && failed != nullptr && is_request_failure(done, *failed)) {
        batch.splitter.record_delivery(delivered = classify_delivery(done, *failed), call_.is_keyed());
    } else {
        batch.splitter.record_item_results();
    }
    task.is_splittable = false;
    if (task.size == batch.members.size()) {
        result.failed = *failed;
        return complete_failure(done, result, cancelled, item_failures{kind, delivered});
    }

    // To the guards and the replica, this response is a success.
    static_cast<void>(call_.complete_attempt(done, result, cancelled));
    if (has_success) task.stage->tasks.record_success(task);
    if (failed == nullptr) return end_call(end_reason::succeeded);
    const duration retry_after = std::min(done.annotations.retry_after, call_.get_policy().max_retry_after);
    const bool is_repeatable = !done.is_committed() && allows_repeat(call_.get_policy(), delivered) &&
                               batch.splitter.allows_split(call_.get_policy().idempotent);
    const bool has_used_attempts = call_.get_state_machine().is_last_attempt();
    const end_reason reason = has_used_attempts ? end_reason::attempts_exhausted : end_reason::cancelled;
    task.stage->last_failure = call_.get_failures().emplace_back(*failed);
    return apply_decision({.kind = retry_after > duration::zero() ? failure_kind::throttled : kind,
                           .latency = call_.now() - done.started_at,
                           .retry_after = retry_after,
                           .has_used_attempts = has_used_attempts,
                           .is_repeatable = is_repeatable},
                          {.reason = is_repeatable ? reason : end_reason::committed}, call_.now());
}

next_action item_call::complete_failure(attempt_state& done, operation_result& result, cancellation cancelled,
                                        std::optional<item_failures> items) {
    item_task& task = *task_;
    const policy_data& retry_policy = call_.get_policy();
    const bool never_connected = result.failed->code() && failed_to_connect(done, *result.failed);
    const delivery delivered = items ? items->delivered : classify_delivery(done, *result.failed);
    const attempt_classification classified = call_.classify(done, result, cancelled);
    next_action planned = call_.apply(done, classified, cancelled);
    if (classified.is_success()) { // an error of the user's own type is a response
        task.stage->tasks.record_success(task);
        return planned;
    }

    const time_point now = classified.ended_at;
    const failure failed = classified.is_aborted() ? failure{asio::error::timed_out} : *call_.get_last_failure();
    if (task.batch != nullptr && !items) {
        task.batch->splitter.record_delivery(delivered, call_.is_keyed());
        task.is_splittable = task.batch->splitter.allows_split(retry_policy.idempotent);
        for (auto& member : task.batch->members) {
            ++member.item_report.attempts;
            if (!classified.is_aborted()) add_failure(member.item_report.failures, failure{failed});
        }
    }
    // A server would replay its response for the same key.
    if (items && !task.batch->splitter.may_be_applied()) call_.discard_idempotency_key();

    const bool is_repeatable = !classified.is_committed && allows_repeat(retry_policy, delivered);
    const bool is_end = planned.action == next_action::kind::end;
    if (!is_repeatable && (!is_end || is_guard_rejection(planned.reason)))
        planned = {.reason = end_reason::committed};
    if (planned.is_failover) { // the failure of one replica says little about the service
        task.time_left = call_.own_deadline() - now;
        return planned;
    }

    const auto nested = find_nested_cause(done, failed);
    const duration retry_after = std::max({classified.retry_after, classified.endpoint_retry_after,
                                           nested ? std::max(nested->retry_after_end, now) - now : duration{}});
    const bool is_retryable = classified.is_retryable || classified.is_aborted() ||
                              (classified.is_endpoint_fault && planned.reason != end_reason::not_retryable) ||
                              ((nested || never_connected) && !retry_policy.is_final(failed));
    failure_kind kind = items ? items->kind : get_failure_kind(failed);
    if (never_connected) kind = std::max(kind, failure_kind::unavailable);
    if (retry_after > duration::zero()) kind = failure_kind::throttled;
    if (nested && !nested->cause && is_guard_rejection(nested->reason)) kind = failure_kind::blocked;
    if (is_retryable && classified.status != attempt_status::cancelled) task.stage->last_failure = failed;

    return apply_decision({.kind = is_retryable ? kind : failure_kind::final,
                           .latency = classified.latency,
                           .retry_after = std::min(retry_after, retry_policy.max_retry_after),
                           .retry_time = is_end ? std::nullopt : std::optional{planned.until},
                           .has_used_attempts = planned.reason == end_reason::attempts_exhausted ||
                                                planned.reason == end_reason::not_retryable,
                           .is_past_deadline = planned.reason == end_reason::deadline_exceeded,
                           .is_repeatable = is_repeatable},
                          planned, now);
}

/// Passes `failed` to the scheduler, and carries its decision out. `planned` is what the policy alone would do.
next_action item_call::apply_decision(const task_failure& failed, next_action planned, time_point now) {
    item_task& task = *task_;
    stage_driver& stage = *task.stage;
    const bool is_end = planned.action == next_action::kind::end;
    if (const auto& reason = stage.tasks.get_end_reason()) {
        const bool is_own_end =
            is_end && planned.reason != end_reason::cancelled && !is_guard_rejection(planned.reason);
        return end_call(is_own_end ? planned.reason : *reason);
    }
    const task_decision decision = stage.tasks.record_failure(task, failed, stage.is_input_blocked(), now);
    if (decision == task_decision::fail) return end_call(planned.reason);
    has_timed_out_ = decision == task_decision::time_out;
    if (has_timed_out_) return end_call(stage.tasks.get_timeout_reason());

    // A failure that does not count against the task costs it none of its deadline.
    const bool keeps_deadline = task.history.is_last_counted && decision == task_decision::retry;
    task.time_left = keeps_deadline ? call_.own_deadline() - std::max(task.retry_time, now) : duration{};
    if (call_.has_time_limit()) call_.set_deadline(stage.deadline());
    task.needs_bisection = decision == task_decision::bisect;
    if (task.needs_bisection) return end_call(end_reason::not_retryable, false);
    if (task.batch != nullptr && task.size < task.batch->members.size()) {
        task.batch->state_machine = std::move(call_.get_state_machine());
        return end_call(end_reason::succeeded, false);
    }

    if (is_end && failed.kind != failure_kind::blocked)
        static_cast<void>(
            call_.begin_action({.action = next_action::kind::back_off, .until = task.retry_time}, now));
    stage.post_event({stage_event::kind::state_changed});
    const bool is_due = task.is_running || stage.tasks.get_end_reason();
    return call_.begin_action({.action = next_action::kind::wait, .until = is_due ? next_action::at_once : never},
                              now);
}

next_action item_call::end_call(end_reason reason, bool ends_items) {
    const time_point now = call_.now();
    const next_action end = call_.begin_action({.reason = reason}, now);
    const bool is_stage_timeout = has_timed_out_ || task_->stage->tasks.get_end_reason() == reason;
    if (reason == end_reason::deadline_exceeded && is_stage_timeout && now < task_->stage->deadline())
        call_.record_expired_limit("patience", now);
    if (batch_state* const batch = task_->batch) {
        for (auto& member : batch->members) {
            call_.copy_diagnostics_to(member.item_report);
            if (member.is_done || !ends_items) member.item_report.diagnostics.reset();
            if (ends_items && !std::exchange(member.is_done, true)) member.item_report.reason = reason;
            member.item_report.elapsed = now - batch->started_at;
            member.item_report.committed = member.item_report.committed || call_.has_side_effects();
        }
    }
    return end;
}

} // namespace ASIO_RETRY_NAMESPACE::detail
