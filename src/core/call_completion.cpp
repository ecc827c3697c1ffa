// What a call reports to its parent, its observer and its caller when it ends.

#include "../support/error_conditions.hpp"
#include "../support/lazy_pointer.hpp"
#include "call_attachments.hpp"
#include "call_history.hpp"
#include "call_observer.hpp"
#include "nested_results.hpp"
#include "policy_data.hpp"

#include <asio_retry/detail/core/call_state.hpp>

#include <utility>

namespace ASIO_RETRY_NAMESPACE::detail {
namespace {

/// Returns the failures from a report that an observer has only read.
struct failure_restorer {
    ~failure_restorer() {
        if (history != nullptr) history->failures = std::move(ended.failures);
    }

    call_history* history;
    report& ended;
};

} // namespace

call_attachments& call_state::get_attachments() { return get_or_create(attachments_); }

void call_state::close() noexcept {
    release_reservation();
    end_retained_contexts();
    if (observer_ != nullptr) {
        notify_observer_of_end();
        observer_->release();
    }
    delete selector_;
    delete history_;
    delete attachments_.load(std::memory_order_acquire);
}

void call_state::end_retained_contexts() noexcept {
    while (retained_contexts_ != nullptr) {
        retained_contexts_->end_call();
        std::exchange(retained_contexts_, retained_contexts_->next)->release();
    }
}

void call_state::notify_of_end() {
    release_reservation();
    end_retained_contexts();
    if (parent_.node) report_to_parent();
    if (selector_ != nullptr) selector_->end_call(clock_.now());
    if (observer_ != nullptr) notify_observer_of_end();
    rethrow_callback_exception();
    if (get_policy().listeners.empty()) return;
    report ended = take_report();
    const failure_restorer restorer{history_, ended};
    emit_event({.kind = succeeded() ? event_kind::succeeded : event_kind::gave_up,
                .name = {},
                .elapsed = ended.elapsed,
                .failure = succeeded() ? nullptr : ended.last_failure(),
                .reason = reason_,
                .report = &ended});
}

void call_state::report_to_parent() {
    if (has_key_ && !get_policy().idempotent && !is_key_committed()) commit_ancestors(parent_, -1);
    const context_pin pin{parent_.node};
    if (pin.attempt == nullptr || !parent_.is_awaited) return;
    if (has_reached_server_) pin.attempt->reached_server.store(true, std::memory_order_relaxed);
    if (succeeded()) return;

    const failure* const last = get_last_failure();
    // The call may have propagated the failure of an inner retry layer.
    const bool gave_up = throws_retry_error(reason_) ? is_retry_layer() : last != nullptr && is_nested_call(*last);
    const error_conditions conditions = last != nullptr ? get_conditions(history_->failures) : error_conditions{};
    const end_cause* const end = history_ != nullptr ? history_->diagnostics.get() : nullptr;
    const failure* const last_attempt = end != nullptr && end->interrupted_attempt ? &*end->interrupted_attempt
                                        : was_cancelled()                          ? nullptr
                                                                                   : last;
    const nested_result result{.code = code(),
                               .cause = last != nullptr ? std::optional{*last} : std::nullopt,
                               .is_retry_layer = gave_up && !was_cancelled(),
                               .never_connected = !has_reached_server_ && state_machine_.attempt_count() > 0,
                               .lost_response =
                                   reason_ == end_reason::deadline_exceeded || conditions.has(response_lost),
                               .had_server_error = conditions.has(condition::server_error),
                               .has_reported_commit = has_side_effects(),
                               .reason = reason_,
                               .retry_after_end = state_machine_.get_retry_after_end(),
                               .replica = std::string{last_attempt != nullptr ? last_attempt->replica() : ""}};
    nested_results::add(*pin.attempt, result);
    if (last == nullptr || !last->code()) return;
    for_each_ancestor(parent_, [&](const context_pin& outer, const parent_context& link) {
        if (outer.attempt != nullptr && link.is_awaited) nested_results::add_to_history(*outer.attempt, result);
        return link.is_awaited;
    });
}

/// Whether this call retries, so that an enclosing call must not multiply its attempts.
bool call_state::is_retry_layer() const noexcept { return get_policy().max_attempts != 1 && !is_connect_; }

void call_state::emit_event(event what) const {
    what.name = get_policy().name;
    what.attempt = state_machine_.attempt_count();
    observer_->on_event(get_policy(), what);
}

// NOLINTNEXTLINE(bugprone-exception-escape): nothing can be done if memory runs out while a callback throws
void call_state::store_callback_exception() noexcept {
    std::exception_ptr& stored = get_attachments().callback_exception;
    if (!stored) stored = std::current_exception();
}

void call_state::rethrow_callback_exception() const {
    const call_attachments* const attachments = attachments_.load(std::memory_order_acquire);
    if (attachments != nullptr && attachments->callback_exception)
        std::rethrow_exception(attachments->callback_exception);
}

bool call_state::forbids_new_attempt() const noexcept {
    const call_attachments* const attachments = attachments_.load(std::memory_order_acquire);
    return commit_count_ > 0 || (attachments != nullptr && attachments->callback_exception);
}

void call_state::notify_observer_of_end() noexcept {
    if (!observer_->observes_attempts || std::exchange(has_reported_end_, true)) return;
    report ended = take_report();
    const failure_restorer restorer{history_, ended};
    observer_->on_call_end(ended);
}

error_code call_state::code() const noexcept { return get_end_code(reason_, get_last_failure()); }

report call_state::take_report() noexcept {
    report ended{.reason = reason_,
                 .attempts = state_machine_.attempt_count(),
                 .elapsed = clock_.now() - started_at_,
                 .failures = history_ != nullptr ? std::move(history_->failures) : std::vector<failure>{},
                 .committed = has_side_effects()};
    copy_diagnostics_to(ended);
    return ended;
}

error_details call_state::get_error_details() const {
    // A parent has received the commits directly, which is more precise than the exception's flag.
    return {.policy_name = get_policy().name,
            .carries_commit = !parent_.receives_commits() && has_side_effects(),
            .is_layer = is_retry_layer()};
}

void call_state::throw_failure() { detail::throw_failure(take_report(), get_error_details()); }

} // namespace ASIO_RETRY_NAMESPACE::detail
