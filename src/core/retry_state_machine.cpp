#include "../support/recycled.hpp"
#include "policy_data.hpp"

#include <asio_retry/detail/core/retry_state_machine.hpp>
#include <asio_retry/detail/support/backoff_cursor.hpp>

#include <algorithm>

namespace ASIO_RETRY_NAMESPACE::detail {
namespace {

/// The shortest delay where nothing else bounds the attempts, so that a zero backoff cannot spin.
constexpr duration min_unbounded_delay = std::chrono::milliseconds{1};

/// How long a call waits for a probe to end a pause that it cannot wait out. A probe starts each second.
constexpr duration probe_timeout = std::chrono::milliseconds{3500};

next_action make_end(end_reason reason) noexcept { return {.action = next_action::kind::end, .reason = reason}; }

next_action make_backoff(time_point now, duration delay) noexcept {
    return {.action = next_action::kind::back_off,
            .until = delay == duration::zero() ? next_action::at_once : add_saturating(now, delay)};
}

} // namespace

struct retry_state_machine::backoff_state : recycled<backoff_state> {
    time_point not_before{}; // the end of the server's `Retry-After`
    std::int64_t refund_count = 0;
    [[no_unique_address]] backoff_cursor delays; // the flags fit in its padding
    bool has_backed_off = false;
    bool is_retry_after_too_long = false;
};

void retry_state_machine::backoff_deleter::operator()(backoff_state* state) const noexcept { delete state; }

retry_state_machine::backoff_state& retry_state_machine::get_backoff() {
    if (!backoff_) backoff_.reset(new backoff_state);
    return *backoff_;
}

time_point retry_state_machine::get_retry_after_end() const noexcept {
    return backoff_ ? backoff_->not_before : time_point{};
}

std::int64_t retry_state_machine::get_counted_attempts() const noexcept {
    return attempt_count_ - (backoff_ ? backoff_->refund_count : 0);
}

void retry_state_machine::refund_attempt() {
    if (get_counted_attempts() > 0) ++get_backoff().refund_count;
}

next_action retry_state_machine::before_attempt(time_point now, cancellation cancelled) const noexcept {
    if (cancelled != cancellation::none) return make_end(end_reason::cancelled);
    if (now >= deadline_) return make_end(end_reason::deadline_exceeded);
    if (backoff_ && backoff_->has_backed_off && retry_policy_->stop.stop_requested())
        return make_end(end_reason::stopped);
    return {.action = next_action::kind::attempt};
}

next_action retry_state_machine::during_pause(const endpoint_pause& pause, time_point since,
                                              time_point now) const noexcept {
    time_point wait_limit = deadline_;
    if (pause.requested_until > add_saturating(now, retry_policy_->max_retry_after) ||
        is_past_deadline(pause.until)) {
        // The pause exceeds `max_retry_after` or the deadline, so wait only for the result of a probe.
        wait_limit =
            std::min(deadline_, add_saturating(since, std::min(retry_policy_->max_retry_after, probe_timeout)));
        const bool expects_probe = pause.next_probe != never && (pause.is_probed || pause.next_probe < wait_limit);
        if (!expects_probe || now >= wait_limit) return make_end(end_reason::retry_after_too_long);
    }
    return {.action = pause.next_probe == never ? next_action::kind::wait : next_action::kind::wait_for_guard,
            .until = std::min({pause.until, pause.next_probe, wait_limit})};
}

next_action retry_state_machine::after_rejection(const admission& rejection, time_point now) {
    if (ends_call(rejection)) return make_end(rejection.reason);
    if (retry_policy_->stop.stop_requested()) return make_end(end_reason::stopped);

    next_action next = make_backoff(now, std::max(draw_delay(now), min_unbounded_delay));
    if (is_past_deadline(std::max(next.until, rejection.until))) return make_end(end_reason::deadline_exceeded);
    backoff_->has_backed_off = true;
    next.reason = rejection.reason;
    return next;
}

// The order of the tests is the precedence of the reasons.
next_action retry_state_machine::after_failure(std::int64_t attempt_number, const attempt_classification& result,
                                               const failure_context& context) {
    const time_point now = result.ended_at;
    const failover_advice& failover = context.failover;
    // A weak cancellation promises that there was no side effect, so it does not apply to a committed attempt.
    const bool is_cancelled = context.cancelled == cancellation::terminal ||
                              (context.cancelled == cancellation::weak && !result.is_committed);
    if (is_cancelled || now >= deadline_) {
        if (context.others_running)
            return {.action = next_action::kind::wait, .until = never}; // one may yet succeed
        return make_end(is_cancelled ? end_reason::cancelled : end_reason::deadline_exceeded);
    }
    if (result.is_committed) return make_end(end_reason::committed);
    const bool has_other_endpoint = failover.can_fail_over || failover.is_worth_retrying || context.others_running;
    if (!result.is_retryable && !(result.is_endpoint_fault && has_other_endpoint))
        return make_end(end_reason::not_retryable);

    backoff_state& backoff = get_backoff();
    if (result.resets_attempt_count) {
        backoff.refund_count = std::max(backoff.refund_count, attempt_number - 1);
        backoff.delays.reset();
    }
    backoff.is_retry_after_too_long =
        backoff.is_retry_after_too_long || result.retry_after > retry_policy_->max_retry_after;
    backoff.not_before = std::max(backoff.not_before, add_saturating(now, result.retry_after));

    if (context.others_running) {
        // Without a delay, unlimited hedges beside one slow attempt would fail in a busy loop.
        const bool needs_delay = !failover.can_fail_over && !retry_policy_->max_attempts;
        const duration delay = needs_delay ? std::max(draw_delay(now), min_unbounded_delay) : duration::zero();
        return {.action = next_action::kind::wait,
                .is_failover = failover.can_fail_over,
                .until = add_saturating(now, delay)};
    }

    bool is_failover = failover.can_fail_over && backoff.not_before <= now;
    backoff.is_retry_after_too_long =
        backoff.is_retry_after_too_long ||
        failover.pause.requested_until > add_saturating(now, retry_policy_->max_retry_after);
    backoff.not_before = std::max(backoff.not_before, failover.pause.until);
    if (const auto reason = find_reason_to_stop()) return make_end(*reason);

    next_action next = make_backoff(now, is_failover ? duration::zero() : draw_delay(now));
    if (is_past_deadline(next.until)) {
        is_failover = failover.has_untried && backoff.not_before <= now;
        if (!is_failover) return make_end(end_reason::deadline_exceeded);
        next = make_backoff(now, duration::zero());
    }
    backoff.has_backed_off = true;
    next.is_failover = is_failover;
    return next;
}

std::optional<next_action> retry_state_machine::before_backoff(const admission& rejection) const {
    if (ends_call(rejection)) return make_end(rejection.reason);
    if (is_past_deadline(rejection.until)) return make_end(end_reason::deadline_exceeded);
    return std::nullopt;
}

bool retry_state_machine::is_last_attempt() const noexcept {
    return retry_policy_->max_attempts && get_counted_attempts() >= *retry_policy_->max_attempts;
}

time_point retry_state_machine::get_earliest_attempt_time() const noexcept {
    return find_reason_to_stop() ? never : get_retry_after_end();
}

/// With unlimited attempts a rejection only delays the call, unless it is `overloaded` or `rate_limited` and
/// `give_up` matches that code.
bool retry_state_machine::ends_call(const admission& rejection) const {
    if (retry_policy_->max_attempts) return true;
    if (rejection.reason == end_reason::overloaded) return retry_policy_->is_final(failure{errc::overloaded});
    return rejection.reason == end_reason::rate_limited && retry_policy_->is_final(failure{errc::rate_limited});
}

std::optional<end_reason> retry_state_machine::find_reason_to_stop() const noexcept {
    if (retry_policy_->stop.stop_requested()) return end_reason::stopped;
    if (is_last_attempt()) return end_reason::attempts_exhausted;
    if (backoff_ && backoff_->is_retry_after_too_long) return end_reason::retry_after_too_long;
    return std::nullopt;
}

duration retry_state_machine::draw_delay(time_point now) {
    backoff_state& backoff = get_backoff();
    if (retry_policy_->seed && !backoff.delays.is_seeded()) backoff.delays.seed(*retry_policy_->seed);
    const duration time_left = deadline_ == never ? duration::max() : deadline_ - now;
    return backoff.delays.next(retry_policy_->delays, std::max(backoff.not_before, now) - now, time_left);
}

bool retry_state_machine::is_past_deadline(time_point start) const noexcept {
    return deadline_ != never && start >= deadline_;
}

} // namespace ASIO_RETRY_NAMESPACE::detail
