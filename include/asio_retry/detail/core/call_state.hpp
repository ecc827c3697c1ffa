#pragma once

#include <asio_retry/detail/core/attempt_state.hpp>
#include <asio_retry/detail/core/operation_result.hpp>
#include <asio_retry/detail/core/retry_state_machine.hpp>
#include <asio_retry/detail/support/clock.hpp>
#include <asio_retry/policy.hpp>
#include <asio_retry/report.hpp>

#include <atomic>
#include <memory>
#include <optional>
#include <string_view>

namespace ASIO_RETRY_NAMESPACE::detail {

class call_observer;
struct call_attachments;
struct call_history;
struct time_limit;

/// One call, without its I/O. It passes each attempt through the state machine, the guards, the endpoint selector
/// and the observer, in that order, and makes no retry decision itself.
///
/// The policy must outlive it, and it must outlive its attempts' states. A nested call may be on another thread, so
/// every member that one uses is atomic, has a mutex, or is constant while an attempt runs.
class call_state {
public:
    call_state(const policy& retry_policy, clock time, parent_context&& parent);
    call_state(const call_state&) = delete;
    call_state& operator=(const call_state&) = delete;
    ASIO_RETRY_DETAIL_INLINE ~call_state() {
        if (needs_close_ || history_ != nullptr || attachments_.load(std::memory_order_relaxed) != nullptr) close();
    }

    // Set-up, before the first attempt.

    void set_selector(std::unique_ptr<endpoint_selector> selector) noexcept;
    /// Lets an adapter use a `default_timeout`.
    void allow_default_timeouts() noexcept { has_time_limit_ = true; }

    // The attempt cycle, in call_state.cpp.

    /// With no attempt running: starts `next`, or returns the wait or the end.
    [[nodiscard]] next_action admit_attempt(attempt_state& next, cancellation cancelled);
    /// With attempts running: starts `next` if the guards and the selector allow that at once.
    [[nodiscard]] bool try_admit_hedge(attempt_state& next, time_point now, bool is_timed_by_policy);
    /// Whether a commit, or an exception from a callback, forbids another attempt.
    [[nodiscard]] bool forbids_new_attempt() const noexcept;

    /// `classify`, then `apply`. Afterwards `result` has a failure, moved from, only if the attempt counts as
    /// failed.
    [[nodiscard]] next_action complete_attempt(attempt_state& done, operation_result& result,
                                               cancellation cancelled);
    /// Classifies the attempt, and records its failure. An exception from it is a callback's.
    [[nodiscard]] attempt_classification classify(attempt_state& done, operation_result& result,
                                                  cancellation cancelled);
    /// Passes `result` to the selector, the guards and the state machine, and releases what the attempt holds.
    [[nodiscard]] next_action apply(attempt_state& done, const attempt_classification& result,
                                    cancellation cancelled, bool others_running = false);
    /// For an attempt that ended after the call was decided, or that never ended.
    void discard_attempt(attempt_state& done, const failure* failed) noexcept;
    void record_progress(attempt_state& running);

    /// Records the end reason of `next`, or emits its backoff event. Every action but `attempt` must pass through
    /// it.
    [[nodiscard]] next_action begin_action(const next_action& next, time_point now);
    /// Registers `call` with the guards and the selector, for the action `wait_for_guard`.
    void wake_when_ready(const std::shared_ptr<waker>& call) const;
    /// Releases the permits that were reserved for the next attempt.
    void release_reservation() noexcept;

    // The end of the call, in call_completion.cpp.

    /// Notifies the parent and the observer, once no attempt is running.
    ASIO_RETRY_DETAIL_INLINE void complete_call() {
        if (needs_close_ || attachments_.load(std::memory_order_relaxed) != nullptr) notify_of_end();
    }
    /// Inside a `catch`: the exception is a callback's, and ends the call once the attempt has ended.
    void store_callback_exception() noexcept;

    [[nodiscard]] bool succeeded() const noexcept { return reason_ == end_reason::succeeded; }
    [[nodiscard]] bool was_cancelled() const noexcept { return reason_ == end_reason::cancelled; }
    [[nodiscard]] bool last_attempt_threw() const noexcept { return last_attempt_threw_; }
    [[nodiscard]] error_code code() const noexcept;
    [[nodiscard]] error_details get_error_details() const;
    [[nodiscard]] report take_report() noexcept;
    /// Adds this call's wait times to those of `ended`, and replaces its diagnostics.
    void copy_diagnostics_to(report& ended) const noexcept;
    /// After the call's end: names a limit of its controller, rather than of its policy, as the cause.
    void record_expired_limit(const char* name, time_point now);
    [[noreturn]] void throw_failure();

    // Commits and keys, in call_commits.cpp.

    /// Adds `change` to the commits of this call and of `running`, which is null for an attempt that has ended.
    /// They reach the enclosing attempts as `commit_ancestors` describes.
    void add_commits(attempt_state* running, int change, std::string_view key = {}) noexcept;
    /// A nested call has committed, but could report that only in its exception.
    void record_nested_commit(attempt_state& running) noexcept;
    /// Commits the enclosing attempts, up to that of the call whose idempotency key is in `key`.
    void record_keyed_effect(std::string_view key) noexcept;
    /// Names the latest commit, such as "POST", for the messages of this call and the enclosing ones. `name` has
    /// static storage duration, or is null.
    void name_side_effect(const char* name) noexcept;
    [[nodiscard]] const std::string& get_idempotency_key();
    /// The next attempt gets a new key.
    void discard_idempotency_key() noexcept;
    [[nodiscard]] bool is_keyed() const noexcept { return has_key_ || has_keyed_effect_; }
    [[nodiscard]] bool has_key_in(std::string_view text) const noexcept;
    /// Whether nested work has committed after its attempt had ended.
    [[nodiscard]] bool has_late_commit() const noexcept {
        return late_commit_count_.load(std::memory_order_acquire) > 0;
    }
    /// Whether running this call again could repeat a side effect.
    [[nodiscard]] bool has_side_effects() const noexcept;

    // State.

    [[nodiscard]] const policy_data& get_policy() const noexcept { return state_machine_.get_policy(); }
    [[nodiscard]] retry_state_machine& get_state_machine() noexcept { return state_machine_; }
    /// Oldest first, as in `report::failures`.
    [[nodiscard]] std::vector<failure>& get_failures();
    [[nodiscard]] const failure* get_last_failure() const noexcept;
    [[nodiscard]] const parent_context& get_parent() const noexcept { return parent_; }
    [[nodiscard]] endpoint_selector* get_selector() const noexcept { return selector_; }
    [[nodiscard]] call_observer* get_observer() const noexcept { return observer_; }
    /// Creates the attachments on first use. Thread-safe.
    [[nodiscard]] call_attachments& get_attachments();
    [[nodiscard]] clock get_clock() const noexcept { return clock_; }
    [[nodiscard]] time_point now() const noexcept { return clock_.now(); }
    [[nodiscard]] time_point started_at() const noexcept { return started_at_; }
    [[nodiscard]] bool has_waited() const noexcept { return has_waited_; }
    /// The deadline that this call enforces. An inherited one is enforced by the attempt that has it.
    [[nodiscard]] time_point own_deadline() const noexcept { return own_deadline_; }
    void set_deadline(time_point deadline) noexcept { state_machine_.set_deadline(own_deadline_ = deadline); }
    [[nodiscard]] bool has_time_limit() const noexcept { return has_time_limit_; }
    /// Whether an attempt that has ended got further than failing to connect.
    [[nodiscard]] bool has_reached_server() const noexcept { return has_reached_server_; }

    /// Detaches `done` from its context node. Afterwards its nested work reaches only this call.
    void end_context(attempt_state& done) noexcept;

private:
    void inherit_from_parent(const policy& retry_policy);
    [[nodiscard]] next_action admit_checked(attempt_state& next, cancellation cancelled);
    [[nodiscard]] std::optional<next_action> wait_for_pause(const next_action& otherwise, time_point now);
    [[nodiscard]] admission_request make_request(time_point now) const noexcept;
    [[nodiscard]] admission acquire_permits(admission_request request);
    [[nodiscard]] next_action start_attempt(attempt_state& next, time_point now);
    [[nodiscard]] failover_advice release_attempt(attempt_state& done, const attempt_classification& result);
    void record_for_guards(attempt_state& done, const attempt_classification& result,
                           const failure_attribution& attribution);
    void emit_retry_event(time_point until, end_reason rejected_by, time_point now) const;

    // Waits, and the causes of failures, in call_diagnostics.cpp.
    [[nodiscard]] call_history& get_history();
    [[nodiscard]] time_point get_failing_since() const noexcept;
    void begin_wait(wait_cause cause, time_point now);
    void end_wait(time_point now);
    [[nodiscard]] time_limit find_earliest_limit(const attempt_state* running) const;
    void record_origin(const attempt_state& done, const attempt_classification& result, failure& failed);
    void record_end_cause(time_point now);

    void close() noexcept;
    void notify_of_end();
    void end_retained_contexts() noexcept;
    void report_to_parent();
    void notify_observer_of_end() noexcept;
    void emit_event(event what) const;
    void rethrow_callback_exception() const;
    [[nodiscard]] bool is_key_committed() const noexcept;
    [[nodiscard]] bool is_retry_layer() const noexcept;

    clock clock_;
    time_point started_at_;
    time_point own_deadline_;
    retry_state_machine state_machine_;
    call_history* history_ = nullptr; // owned
    std::atomic<const char*> side_effect_ = nullptr;
    permits reserved_;                      // for the next attempt
    endpoint_selector* selector_ = nullptr; // owned
    call_observer* observer_ = nullptr;
    context_node* retained_contexts_ = nullptr;            // of ended attempts, each with one reference
    std::atomic<call_attachments*> attachments_ = nullptr; // owned
    [[no_unique_address]] parent_context parent_;
    std::atomic<std::int32_t> commit_count_ = 0; // of all its attempts
    std::atomic<std::int32_t> late_commit_count_ = 0;
    float cost_;
    end_reason reason_ = end_reason::cancelled;
    priority priority_;
    bool was_committed_ = false; // in a way that the counts do not show
    bool has_time_limit_;
    bool needs_close_ = false;      // it has a parent, a guard, a selector, an observer or a retained context
    bool has_reported_end_ = false; // to the observer
    bool has_waited_ = false;
    bool last_attempt_threw_ = false;
    bool has_reached_server_ = false;
    bool is_connect_ = false;
    std::atomic<bool> has_key_ = false;
    bool has_keyed_effect_ = false; // which this call can repeat safely, and an enclosing one cannot
};

/// Commits the attempts that enclose a call, up to an idempotent one, or one whose idempotency key is in `key`.
void commit_ancestors(const parent_context& parent, int change, std::string_view key = {}) noexcept;

/// The deadline that a call under `parent` inherits, or `never`.
[[nodiscard]] time_point get_inherited_deadline(const parent_context& parent) noexcept;

/// Calls `visit(pin, link)` for each running call that encloses a call, nearest first, until it returns false.
/// `link` is the `parent_context` that refers to the pinned node.
template <class Visit>
void for_each_ancestor(const parent_context& parent, const Visit& visit) {
    const context_pin pin{parent.node};
    if (pin.call != nullptr && visit(pin, parent)) detail::for_each_ancestor(pin.call->get_parent(), visit);
}

} // namespace ASIO_RETRY_NAMESPACE::detail
