// What a call records of its waits, of the origins of its failures and of the cause of its end.

#include "admission_controller.hpp"
#include "call_history.hpp"
#include "nested_results.hpp"
#include "policy_data.hpp"

#include <asio_retry/detail/core/call_state.hpp>

#include ASIO_RETRY_DETAIL_ASIO(error.hpp)

#include <algorithm>
#include <utility>

namespace ASIO_RETRY_NAMESPACE::detail {
namespace {

/// The earlier of the deadline of `call` and the timeout of `running`, which may be null.
time_limit get_own_limit(const call_state& call, const attempt_state* running, const char* default_timeout_name) {
    const time_point timeout_at = running != nullptr ? running->timeout_at.load() : never;
    if (call.own_deadline() <= timeout_at) return {.expires_at = call.own_deadline()};
    const duration length = call.get_policy().attempt_timeout;
    return length != duration::max() ? time_limit{timeout_at, "attempt_timeout", length}
                                     : time_limit{timeout_at, default_timeout_name};
}

} // namespace

void phase_scope::set_phase(attempt_phase phase) const noexcept {
    for_each_ancestor(parent_, [&](const context_pin& outer, const parent_context& link) {
        if (link.is_awaited && outer.attempt != nullptr) outer.attempt->set_phase(phase);
        return link.is_awaited;
    });
}

void call_state::name_side_effect(const char* name) noexcept {
    side_effect_.store(name, std::memory_order_relaxed);
    if (!parent_.node) return;
    if (const context_pin outer{parent_.node}; outer.call != nullptr) outer.call->name_side_effect(name);
}

call_history& call_state::get_history() { return *(history_ != nullptr ? history_ : history_ = new call_history); }

std::vector<failure>& call_state::get_failures() { return get_history().failures; }

const failure* call_state::get_last_failure() const noexcept {
    return history_ == nullptr || history_->failures.empty() ? nullptr : &history_->failures.back();
}

time_point call_state::get_failing_since() const noexcept {
    return history_ != nullptr ? history_->failing_since : never;
}

void call_state::copy_diagnostics_to(report& ended) const noexcept {
    if (history_ == nullptr) return;
    std::ranges::transform(ended.wait_times, history_->wait_times, ended.wait_times.begin(), std::plus{});
    ended.diagnostics = history_->diagnostics;
}

void call_state::record_expired_limit(const char* name, time_point now) {
    get_history().get_diagnostics().limit = time_limit{now, name};
}

void call_state::begin_wait(wait_cause cause, time_point now) {
    end_wait(now);
    get_history().waiting_for = cause;
    history_->waiting_since = now;
}

void call_state::end_wait(time_point now) {
    if (history_ == nullptr || history_->waiting_since == never) return;
    auto& wait_times = history_->wait_times;
    time_point since = std::min(std::exchange(history_->waiting_since, never), now);
    if (history_->waiting_for == wait_cause::backoff) { // which includes the call's own `Retry-After`
        const time_point retry_after_end = std::clamp(state_machine_.get_retry_after_end(), since, now);
        wait_times[std::to_underlying(wait_cause::retry_after)] += retry_after_end - since;
        since = retry_after_end;
    }
    wait_times[std::to_underlying(history_->waiting_for)] += now - since;
}

time_limit call_state::find_earliest_limit(const attempt_state* running) const {
    const attempt_phase phase = running != nullptr ? running->phase.load() : attempt_phase::unknown;
    const bool is_opening = (phase != attempt_phase::unknown && phase != attempt_phase::response) ||
                            (running != nullptr && running->annotations.is_opening);
    time_limit earliest = get_own_limit(*this, running, is_opening ? "open_timeout" : "limits.silence");
    for_each_ancestor(parent_, [&](const context_pin& outer, const parent_context& link) {
        if (!link.inherits_time_limit || outer.attempt == nullptr) return false;
        time_limit limit = get_own_limit(*outer.call, outer.attempt, "the default timeout");
        if (limit.expires_at == never || limit.expires_at > earliest.expires_at) return true;
        if (limit.expires_at == outer.call->own_deadline())
            limit.length = limit.expires_at - outer.call->started_at();
        limit.enclosing_policy = outer.call->get_policy().name;
        earliest = std::move(limit);
        return true;
    });
    return earliest;
}

/// Gives `failed` its replica, and the limit that interrupted it. The own error of an aborted attempt is not
/// reported, so that attempt gets a timeout in the diagnostics.
void call_state::record_origin(const attempt_state& done, const attempt_classification& result, failure& failed) {
    failure_origin origin{.replica = std::string{done.lease != nullptr ? done.lease->name : ""}};
    if (done.lease == nullptr) {
        const auto is_cause = [&](const nested_result& nested) {
            return done.interrupted != interruption::none ? nested.reason == end_reason::cancelled
                                                          : nested.matches(failed);
        };
        if (const nested_result* const nested = nested_results::find(done, is_cause))
            origin.replica = nested->replica;
    }
    if (done.interrupted != interruption::none && (result.is_aborted() || !failed.exception())) {
        if (time_limit limit = find_earliest_limit(&done); limit.expires_at <= result.ended_at) {
            origin.expired_limit = std::move(limit);
            origin.phase = done.phase;
        }
    }
    if (result.is_aborted() && origin.expired_limit) {
        end_cause& diagnostics = get_history().get_diagnostics();
        if (done.annotations.is_opening) selector_->record_blocker(diagnostics);
        set_origin(diagnostics.interrupted_attempt.emplace(asio::error::timed_out), std::move(origin));
    } else if (!origin.replica.empty() || origin.expired_limit) {
        set_origin(failed, std::move(origin));
    }
}

/// For a call that has failed, while it is still in the queue of whatever it was waiting for.
void call_state::record_end_cause(time_point now) {
    if (reason_ == end_reason::attempts_exhausted || reason_ == end_reason::not_retryable ||
        reason_ == end_reason::stopped)
        return;
    const bool is_deadline =
        reason_ == end_reason::deadline_exceeded || reason_ == end_reason::retry_after_too_long;
    time_limit limit =
        is_deadline || reason_ == end_reason::cancelled ? find_earliest_limit(nullptr) : time_limit{};
    if (reason_ == end_reason::cancelled && (!limit.enclosing_policy || now < limit.expires_at)) return;

    end_cause& diagnostics = get_history().get_diagnostics();
    diagnostics.ended_at = now;
    diagnostics.side_effect = side_effect_.load(std::memory_order_relaxed);
    if (limit.expires_at != never) diagnostics.limit = std::move(limit);

    const admission& blocker = history_->blocker;
    if (blocker.guard != nullptr) {
        diagnostics.blocker = blocker.guard->get_status(now);
        diagnostics.blocker_error = blocker.guard->latest_error.get();
    } else if (blocker.status == admission::kind::wait) {
        selector_->record_blocker(diagnostics);
    } else if (is_deadline) {
        const std::optional<endpoint_pause> pause =
            selector_ != nullptr ? selector_->find_pause(now) : std::nullopt;
        const time_point until =
            std::max(state_machine_.get_retry_after_end(), pause ? pause->requested_until : now);
        if (until >= state_machine_.deadline() || reason_ == end_reason::retry_after_too_long)
            diagnostics.retry_after = std::max(until, now) - now;
        diagnostics.max_retry_after = get_policy().max_retry_after;
    }
    if (blocker.status == admission::kind::wait) {
        const bool is_timed = blocker.guard != nullptr || selector_->is_waiting_for_connection();
        diagnostics.blocked_for =
            is_timed ? history_->wait_times[std::to_underlying(history_->waiting_for)] : now - started_at_;
    } else if (blocker.reason == end_reason::overloaded || blocker.reason == end_reason::rate_limited) {
        diagnostics.blocker_prefix = "rejected by ";
    }
}

} // namespace ASIO_RETRY_NAMESPACE::detail
