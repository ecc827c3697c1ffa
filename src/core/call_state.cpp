// The admission of an attempt, and the path of its result.

#include "call_history.hpp"
#include "call_observer.hpp"
#include "classify_attempt.hpp"
#include "nested_results.hpp"
#include "policy_data.hpp"

#include <asio_retry/detail/core/call_state.hpp>

#include <algorithm>
#include <utility>

namespace ASIO_RETRY_NAMESPACE::detail {
namespace {

/// Calls `acquire` after appending to `*tail` the permits of the attempts that await a call. They are pinned
/// meanwhile.
template <class Acquire>
admission with_enclosing_permits(const parent_context& parent, const enclosing_permits** tail,
                                 const Acquire& acquire) {
    if (!parent.node || !parent.is_awaited) return acquire();
    const context_pin pin{parent.node};
    if (pin.attempt == nullptr) return acquire();
    enclosing_permits entry{&pin.call->get_policy().guards, &pin.attempt->granted};
    *tail = &entry;
    return with_enclosing_permits(pin.call->get_parent(), &entry.next, acquire);
}

} // namespace

ASIO_RETRY_DETAIL_HOT call_state::call_state(const policy& retry_policy, clock time, parent_context&& parent)
    : clock_{time}, started_at_{time.now()},
      own_deadline_{std::min(add_saturating(started_at_, get_relative_deadline(retry_policy)),
                             get_absolute_deadline(retry_policy))},
      state_machine_{get_data(retry_policy), own_deadline_}, parent_{std::move(parent)},
      cost_{get_cost(retry_policy)}, priority_{get_priority(retry_policy).value_or(priority::normal)} {
    const policy_data& settings = get_policy();
    if (parent_.node) inherit_from_parent(retry_policy);
    has_time_limit_ = own_deadline_ != never || settings.attempt_timeout != duration::max();
    if (!settings.guards.empty()) {
        needs_close_ = true;
        settings.guards.record_call_start(started_at_);
    }
    if (settings.make_observer != nullptr) {
        needs_close_ = true;
        observer_ = settings.make_observer(*this);
    }
}

time_point get_inherited_deadline(const parent_context& parent) noexcept {
    if (!parent.inherits_time_limit) return never;
    const context_pin pin{parent.node};
    if (pin.attempt == nullptr) return never;
    return parent.enforces_time_limit ? pin.attempt->deadline().value_or(never)
                                      : pin.call->get_state_machine().deadline();
}

ASIO_RETRY_DETAIL_COLD void call_state::inherit_from_parent(const policy& retry_policy) {
    const parent_context parent = std::exchange(parent_, {});
    const context_pin pin{parent.node};
    if (pin.call == nullptr) return;
    parent_ = parent;
    needs_close_ = true;
    // A call that starts after an interruption is a clean-up.
    if (pin.attempt != nullptr && pin.attempt->interrupted != interruption::none)
        parent_.inherits_time_limit = false;
    priority_ = get_priority(retry_policy).value_or(pin.call->priority_);
    const time_point inherited = get_inherited_deadline(parent_);
    if (parent_.enforces_time_limit) own_deadline_ = std::min(own_deadline_, inherited);
    state_machine_.set_deadline(std::min(own_deadline_, inherited));
    nested_results::begin_call(parent_);
}

void call_state::set_selector(std::unique_ptr<endpoint_selector> selector) noexcept {
    selector_ = selector.release();
    needs_close_ = true;
}

ASIO_RETRY_DETAIL_HOT next_action call_state::admit_attempt(attempt_state& next, cancellation cancelled) {
    const bool is_plain_start =
        !needs_close_ && !has_waited_ && cancelled == cancellation::none && started_at_ < own_deadline_;
    return is_plain_start ? start_attempt(next, started_at_) : admit_checked(next, cancelled);
}

ASIO_RETRY_DETAIL_COLD next_action call_state::admit_checked(attempt_state& next, cancellation cancelled) {
    const policy_data& settings = get_policy();
    // Reading the clock is a large part of the cost of a retry, and a plain policy does not need it here.
    const auto needs_time = [&] {
        return has_time_limit_ || needs_close_ || settings.reset_after != duration::max() || settings.hedge_after ||
               (history_ != nullptr && history_->waiting_since != never);
    };
    const time_point now = has_waited_ && needs_time() ? clock_.now() : started_at_;
    end_wait(now);
    next_action first = state_machine_.before_attempt(now, cancelled);
    if (!needs_close_ && first.action == next_action::kind::attempt) return start_attempt(next, now);

    if (first.action == next_action::kind::attempt && has_late_commit()) first = {.reason = end_reason::committed};
    if (selector_ != nullptr) {
        if (const std::optional<next_action> paused = wait_for_pause(first, now)) return begin_action(*paused, now);
    }
    if (first.action == next_action::kind::end) return begin_action(first, now);

    const admission_request request = make_request(now);
    const admission given = acquire_permits(request);
    if (given.status != admission::kind::granted) get_history().blocker = given;
    if (given.status == admission::kind::rejected)
        return begin_action(state_machine_.after_rejection(given, now), now);
    const auto wait_until = [this](time_point until) {
        return next_action{.action = next_action::kind::wait_for_guard,
                           .until = std::min(until, state_machine_.deadline())};
    };
    const bool is_granted = given.status == admission::kind::granted;
    if (selector_ != nullptr) {
        if (const auto until =
                is_granted ? selector_->try_acquire_lease(request, next.lease) : selector_->continue_wait(now)) {
            // A call that is nested in the holder of a lease could otherwise wait for these permits: a deadlock.
            release_reservation();
            has_waited_ = true;
            get_history().blocker = {.status = admission::kind::wait};
            if (selector_->is_waiting_for_connection()) begin_wait(wait_cause::connection_pool, now);
            return wait_until(*until);
        }
    }
    if (is_granted) return start_attempt(next, now);
    begin_wait(given.reason == end_reason::rate_limited ? wait_cause::rate_limit : wait_cause::concurrency_limit,
               now);
    return begin_action(wait_until(given.until), now);
}

std::optional<next_action> call_state::wait_for_pause(const next_action& otherwise, time_point now) {
    const bool was_waiting = selector_->paused_since != never;
    const bool has_timed_out = was_waiting && otherwise.reason == end_reason::deadline_exceeded;
    if (otherwise.action == next_action::kind::end && !has_timed_out) return std::nullopt;
    const std::optional<endpoint_pause> pause = selector_->find_pause(now);
    if (!pause || pause->next_probe <= now) {
        selector_->paused_since = never;
        return has_timed_out ? std::optional<next_action>{{.reason = end_reason::retry_after_too_long}}
                             : std::nullopt;
    }

    release_reservation();
    get_history().blocker = {};
    begin_wait(wait_cause::retry_after, now);
    selector_->paused_since = std::min(selector_->paused_since, now);
    const next_action next = state_machine_.during_pause(*pause, selector_->paused_since, now);
    if (!was_waiting && next.action != next_action::kind::end)
        emit_retry_event(next.until, end_reason::retry_after_too_long, now);
    return next;
}

bool call_state::try_admit_hedge(attempt_state& next, time_point now, bool is_timed_by_policy) {
    if (selector_ != nullptr && selector_->find_pause(now)) return false;
    admission_request request = make_request(now);
    request.may_wait = false;
    request.is_timed_hedge = is_timed_by_policy;
    if (acquire_permits(request).status != admission::kind::granted) return false;
    if (selector_ != nullptr && selector_->try_acquire_lease(request, next.lease)) {
        release_reservation();
        return false;
    }
    static_cast<void>(start_attempt(next, now));
    return true;
}

admission_request call_state::make_request(time_point now) const noexcept {
    return {.now = now,
            .deadline = state_machine_.deadline(),
            .epoch = clock_.epoch(),
            .failing_since = history_ != nullptr && history_->has_failed_again ? history_->failing_since : never,
            .is_retry = state_machine_.attempt_count() > 0 &&
                        (selector_ == nullptr || selector_->pending_refund_count == 0),
            .priority = priority_,
            .cost = cost_};
}

admission call_state::acquire_permits(admission_request request) {
    const guard_chain& guards = get_policy().guards;
    if (guards.empty()) return {};
    return with_enclosing_permits(parent_, &request.enclosing,
                                  [&] { return guards.try_acquire(reserved_, request); });
}

void call_state::release_reservation() noexcept {
    if (reserved_.any()) get_policy().guards.release(reserved_);
}

void call_state::wake_when_ready(const std::shared_ptr<waker>& call) const {
    get_policy().guards.wake_when_ready(reserved_, call);
    if (selector_ != nullptr) selector_->wake_when_ready(call);
}

next_action call_state::start_attempt(attempt_state& next, time_point now) {
    next.owner = this;
    next.number_ = state_machine_.count_attempt();
    next.previous_ = get_last_failure();
    if (history_ != nullptr) {
        history_->blocker = {};
        history_->diagnostics.reset(); // an item of a pipeline may go on after its call has given up
    }
    next.started_at = now;
    next.is_last_allowed = state_machine_.is_last_attempt();
    if (has_time_limit_)
        next.timeout_at.store(add_saturating(now, get_policy().attempt_timeout), std::memory_order_relaxed);
    if (needs_close_) {
        const bool is_observed = observer_ != nullptr && observer_->observes_attempts;
        next.is_tracked = is_observed || selector_ != nullptr || reserved_.any();
        if (reserved_.any()) get_policy().guards.record_attempt_start(next.granted = std::exchange(reserved_, {}));
        if (is_observed) observer_->on_attempt_start(next);
    }
    return {.action = next_action::kind::attempt};
}

void call_state::end_context(attempt_state& done) noexcept {
    context_node* const node = std::exchange(done.node, nullptr);
    if (node == nullptr) return;
    if (!node->is_shared()) return node->release();

    node->end_attempt();
    // A call that reconnects indefinitely must not keep a node for each attempt.
    for (context_node** link = &retained_contexts_; *link != nullptr;) {
        if ((*link)->is_shared()) {
            link = &(*link)->next;
        } else {
            std::exchange(*link, (*link)->next)->release();
        }
    }
    node->next = std::exchange(retained_contexts_, node);
    needs_close_ = true;
}

ASIO_RETRY_DETAIL_HOT next_action call_state::complete_attempt(attempt_state& done, operation_result& result,
                                                               cancellation cancelled) {
    if (result.failed || done.is_tracked || attachments_.load(std::memory_order_relaxed) != nullptr) {
        return apply(done, classify(done, result, cancelled), cancelled);
    }
    end_context(done);
    is_connect_ = done.annotations.is_connect;
    has_reached_server_ = true;
    reason_ = end_reason::succeeded;
    return {};
}

ASIO_RETRY_DETAIL_COLD attempt_classification call_state::classify(attempt_state& done, operation_result& result,
                                                                   cancellation cancelled) {
    end_context(done);
    rethrow_callback_exception();
    if (done.lease != nullptr && done.lease->resource) done.lease->resource->on_attempt_end(done, result);
    is_connect_ = done.annotations.is_connect;
    const bool tracks_contact = needs_close_ || has_key_;
    has_reached_server_ =
        has_reached_server_ || !result.failed || (tracks_contact && !failed_to_connect(done, *result.failed));

    if (result.failed && result.type == operation_result::kind::partial_transfer) add_commits(&done, 1);
    if (result.failed && follows_commit(*result.failed) &&
        !nested_results::has_match(done, *result.failed, &nested_result::has_reported_commit))
        record_nested_commit(done);
    last_attempt_threw_ =
        result.failed && result.failed->exception() && result.type != operation_result::kind::user_error;

    try {
        const attempt_classification classified =
            classify_attempt(get_policy(), done, result, clock_.now(), get_failing_since());
        was_committed_ = was_committed_ || (classified.is_committed && !done.is_committed());
        if (result.failed &&
            (done.lease != nullptr || done.nested != nullptr || done.interrupted != interruption::none))
            record_origin(done, classified, *result.failed);
        const failure* failed = nullptr;
        if (result.failed &&
            (!classified.is_aborted() || (classified.is_committed && cancelled == cancellation::weak))) {
            // A second slot saves an allocation, which is worth the memory only for a failure as cheap as a code.
            std::vector<failure>& failures = get_failures();
            if (failures.empty() && !last_attempt_threw_) failures.reserve(2);
            failed = &add_failure(failures, std::move(*result.failed));
        }
        if (observer_ != nullptr && done.is_tracked) observer_->on_attempt_end(done, classified, failed);
        done.has_reported_end = true;
        return classified;
    } catch (...) {
        discard_attempt(done, &*result.failed);
        throw;
    }
}

ASIO_RETRY_DETAIL_COLD next_action call_state::apply(attempt_state& done, const attempt_classification& result,
                                                     cancellation cancelled, bool others_running) {
    failure_context context{cancelled, others_running, release_attempt(done, result)};
    if (result.is_success()) return begin_action({}, result.ended_at);

    // Without a selector, the operation itself gives each concurrent attempt an endpoint.
    if (selector_ == nullptr) context.failover.can_fail_over = result.is_endpoint_fault && others_running;
    next_action next = state_machine_.after_failure(done.number(), result, context);
    if (next.action == next_action::kind::back_off) {
        if (!next.is_failover && selector_ != nullptr) selector_->end_round(result.ended_at);
        if (const guard_chain& guards = get_policy().guards; !guards.empty()) {
            const admission given = guards.reserve(reserved_, make_request(result.ended_at));
            if (given.status == admission::kind::rejected)
                next = state_machine_.before_backoff(given).value_or(next);
            if (next.action == next_action::kind::end) get_history().blocker = given;
        }
    }
    if (next.action != next_action::kind::end) rethrow_callback_exception(); // from a replica set's listener
    return begin_action(next, result.ended_at);
}

/// Records `result` with the selector and the guards. Nothing of theirs is held during a backoff.
failover_advice call_state::release_attempt(attempt_state& done, const attempt_classification& result) {
    if (!done.is_tracked) return {};
    failure_attribution attribution{.follows_service_failure =
                                        history_ != nullptr && history_->has_service_failure};
    if (result.is_healthy == false) {
        const std::optional<failure>* const interrupted =
            result.is_aborted() ? &get_history().get_diagnostics().interrupted_attempt : nullptr;
        attribution.cause = interrupted != nullptr && *interrupted ? &**interrupted : get_last_failure();
    }
    const failover_advice advice = done.lease != nullptr
                                       ? selector_->record_result(*done.lease, result, attribution.cause)
                                       : failover_advice{};
    if (advice.refunds_attempt) state_machine_.refund_attempt();
    attribution.is_endpoint_failure = advice.has_untried && state_machine_.get_earliest_attempt_time() != never &&
                                      result.ended_at < state_machine_.deadline();
    // First, so that the next holder of a permit finds the connection.
    if (done.lease != nullptr) std::exchange(done.lease, nullptr)->release();
    if (done.granted.any()) record_for_guards(done, result, attribution);

    if (history_ != nullptr && (result.is_healthy == true || result.resets_attempt_count)) {
        history_->failing_since = never;
        history_->has_failed_again = history_->has_service_failure = false;
    } else if (history_ != nullptr && result.is_healthy == false) {
        history_->has_service_failure = history_->has_service_failure || !attribution.is_endpoint_failure;
        if (!result.was_connecting || result.is_timeout()) {
            history_->has_failed_again = result.is_repeated_failure();
            history_->failing_since = std::min(history_->failing_since, result.ended_at);
        }
    }

    done.is_tracked = false;
    if (done.granted.any()) get_policy().guards.release(done.granted);
    return advice;
}

void call_state::record_for_guards(attempt_state& done, const attempt_classification& result,
                                   const failure_attribution& attribution) {
    const policy_data& settings = get_policy();
    const duration retry_after = std::min(result.retry_after, settings.max_retry_after);
    if (retry_after > duration::zero())
        settings.guards.record_retry_after(done.granted, result.ended_at, retry_after);
    // Once an attempt has made progress, that was its result.
    if (!done.annotations.has_progressed) settings.guards.record_result(done.granted, result, attribution);
}

void call_state::discard_attempt(attempt_state& done, const failure* failed) noexcept {
    end_context(done);
    if (!done.is_tracked) return;
    if (failed != nullptr && follows_commit(*failed)) record_nested_commit(done);
    const attempt_classification result = classify_unfinished_attempt(done, clock_.now(), get_failing_since());
    has_reached_server_ = has_reached_server_ || !done.annotations.is_connect;
    if (observer_ != nullptr && !std::exchange(done.has_reported_end, true)) {
        observer_->on_attempt_end(done, result, done.interrupted == interruption::none ? failed : nullptr);
    }
    // The result has no evidence of health, so no guard calls a listener. A selector catches its own listeners'
    // exceptions.
    static_cast<void>(release_attempt(done, result));
}

/// An attempt's first progress counts as its result. A long session would otherwise give no evidence until it
/// failed.
void call_state::record_progress(attempt_state& running) {
    const attempt_classification result =
        classify_as(attempt_status::succeeded, running, clock_.now(), get_failing_since());
    if (running.interrupted == interruption::none) {
        running.timeout_at.store(add_saturating(result.ended_at, get_policy().attempt_timeout),
                                 std::memory_order_relaxed);
    }
    try {
        if (running.lease != nullptr) selector_->record_progress(*running.lease, result);
        if (running.granted.any()) record_for_guards(running, result, {.is_progress = true});
    } catch (...) {
        store_callback_exception(); // or it would be taken for the attempt's own failure
        throw;
    }
}

next_action call_state::begin_action(const next_action& next, time_point now) {
    const bool is_end = next.action == next_action::kind::end;
    const bool is_backoff = next.action == next_action::kind::back_off;
    if (is_end) {
        reason_ = next.reason;
        end_wait(now);
        if (!succeeded()) record_end_cause(now);
    }
    if (is_backoff && next.until > now) begin_wait(wait_cause::backoff, now);
    if (selector_ != nullptr) {
        const bool ends_round = is_end ? next.reason != end_reason::succeeded : is_backoff && !next.is_failover;
        const failure* const last = ends_round ? get_last_failure() : nullptr;
        selector_->end_wait(now, last != nullptr && is_transient(*last));
    }
    has_waited_ = has_waited_ || !is_end;
    if (is_backoff) emit_retry_event(next.until, next.reason, now);
    return next;
}

void call_state::emit_retry_event(time_point until, end_reason rejected_by, time_point now) const {
    if (observer_ == nullptr) return;
    const failure rejection{get_end_code(rejected_by, nullptr)};
    emit_event({.kind = event_kind::retrying,
                .name = {},
                .delay = until == never ? duration::max() : std::max(until, now) - now,
                .elapsed = now - started_at_,
                .failure = rejected_by == end_reason::succeeded ? get_last_failure() : &rejection,
                .reason = rejected_by});
}

} // namespace ASIO_RETRY_NAMESPACE::detail
