#include "../core/admission_controller.hpp"
#include "../core/policy_data.hpp"
#include "hedge_schedule.hpp"

#include <asio_retry/detail/hedging/hedged_call.hpp>
#include <asio_retry/detail/runtime/spawn.hpp>

#include <list>

namespace ASIO_RETRY_NAMESPACE::detail {
namespace {

/// The attempts of one hedged call.
///
/// They refer to the caller's frames, so each shares ownership of the caller's coroutine while that is suspended.
/// If the context is destroyed, the caller is then destroyed after the last of them.
class attempt_set final : public cancel_target {
public:
    explicit attempt_set(call_runtime& runtime) noexcept : runtime_{&runtime} {
        runtime.forward_cancellations_to(this);
    }
    attempt_set(const attempt_set&) = delete;
    attempt_set& operator=(const attempt_set&) = delete;
    ~attempt_set() { runtime_->forward_cancellations_to(nullptr); }

    /// Use this in place of `call_runtime::pause`.
    [[nodiscard]] auto pause() {
        const auto initiation = [this](auto handler) {
            caller_handler_.hold(std::move(handler));
            auto caller = share_caller();
            caller->emplace(caller_handler_);
            runtime_->begin_pause([caller = std::move(caller)] { (*std::exchange(*caller, std::nullopt))(); });
        };
        return asio::async_initiate<const asio::deferred_t&, void()>(initiation, asio::deferred);
    }

    void start(std::unique_ptr<hedged_attempt> next) {
        next->state.is_tracked = true; // a discarded attempt may have reached the server, or committed
        next->state.copy_previous_to(next->previous);
        hedged_attempt& started = *next;
        const auto added = running_.insert(running_.end(), std::move(next));
        // A breaker's listener may have cancelled the call while the attempt was admitted.
        if (const auto types = runtime_->cancelled(); types != asio::cancellation_type::none)
            started.scope.cancel(types);

        const spawn_options options{.throws_if_cancelled = runtime_->caller_throws(),
                                    .pace = started.scope.pace(),
                                    .where = &runtime_->where()};
        spawn(*runtime_->where().executor, started.scope, options, started.run(),
              [this, added, caller = share_caller()](const std::exception_ptr& initiation_error) {
                  if (initiation_error) (*added)->result.failed.emplace(asio::error::operation_aborted);
                  finished_.splice(finished_.end(), running_, added);
                  runtime_->wake();
              });
    }

    /// The attempt that finished first, or null.
    [[nodiscard]] std::unique_ptr<hedged_attempt> take_finished() {
        if (finished_.empty()) return nullptr;
        auto done = std::move(finished_.front());
        finished_.pop_front();
        return done;
    }

    [[nodiscard]] std::size_t size() const noexcept { return running_.size() + finished_.size(); }
    [[nodiscard]] bool empty() const noexcept { return size() == 0; }
    [[nodiscard]] bool has_finished() const noexcept { return !finished_.empty(); }

    /// Whether the latest attempt finished without suspending, so that its completion handler is still queued.
    [[nodiscard]] bool is_result_pending() const noexcept {
        return !running_.empty() && running_.back()->scope.finished();
    }

    void cancel(asio::cancellation_type type) override {
        // A copy, since interrupting one attempt may finish another. Only the loop destroys them.
        std::vector<attempt_scope*> scopes;
        scopes.reserve(running_.size());
        for (const auto& running : running_) scopes.push_back(&running->scope);
        for (attempt_scope* const scope : scopes) scope->cancel(type);
    }

private:
    /// Empty while the caller is running.
    using suspended_caller = std::optional<stored_handler::handle>;

    [[nodiscard]] std::shared_ptr<suspended_caller> share_caller() {
        auto shared = caller_.lock();
        if (!shared) caller_ = shared = std::make_shared<suspended_caller>();
        return shared;
    }

    call_runtime* runtime_;
    stored_handler caller_handler_;
    std::weak_ptr<suspended_caller> caller_; // weak, because this object is in the caller's frame
    std::list<std::unique_ptr<hedged_attempt>> running_;
    std::list<std::unique_ptr<hedged_attempt>> finished_;
};

/// Decides when the attempts of one hedged call start.
class hedge_controller {
public:
    hedge_controller(call_runtime& runtime, hedged_call& hedged, attempt_set& attempts) noexcept
        : runtime_{&runtime}, hedged_{&hedged}, call_{&hedged.call}, attempts_{&attempts} {}

    /// Completes the attempts that have finished, and starts one if it is due. Returns the wait, or the end.
    [[nodiscard]] next_action advance() {
        while (const auto done = attempts_->take_finished()) {
            const next_action next = done->complete(get_cancellation(*runtime_, *hedged_), !attempts_->empty());
            if (next.action == next_action::kind::end || attempts_->empty()) return next;
            schedule_.record_failure(next.is_failover, next.until);
        }
        return attempts_->is_result_pending() ? make_wait(never) : start_attempt();
    }

private:
    [[nodiscard]] static next_action make_wait(time_point until) noexcept {
        return {.action = next_action::kind::wait, .until = until};
    }

    [[nodiscard]] next_action start_attempt() {
        runtime_->catch_up();
        const cancellation cancelled = get_cancellation(*runtime_, *hedged_);
        auto next = hedged_->make_attempt();
        next->state.is_hedge = !attempts_->empty();
        if (next->state.is_hedge) {
            const time_point now = call_->now();
            if (cancelled != cancellation::none || now >= call_->get_state_machine().deadline())
                return make_wait(never);
            if (now < get_due_time()) return make_wait(get_due_time());
            if (!call_->try_admit_hedge(next->state, now, !schedule_.has_pending_failover())) {
                schedule_.record_rejection(now);
                return wait_for_hedge();
            }
        } else if (const next_action given = call_->admit_attempt(next->state, cancelled);
                   given.action != next_action::kind::attempt) {
            return given;
        }
        schedule_.record_start(next->state.started_at, get_hedge_delay());
        attempts_->start(std::move(next));
        return wait_for_hedge();
    }

    [[nodiscard]] next_action wait_for_hedge() const noexcept {
        const time_point due = get_due_time();
        return make_wait(due <= schedule_.last_start() ? next_action::at_once : due);
    }

    [[nodiscard]] time_point get_due_time() const noexcept {
        if (call_->forbids_new_attempt() ||
            std::cmp_greater_equal(attempts_->size(), call_->get_policy().hedge_max_running))
            return never;
        return std::max(schedule_.get_due_time(), call_->get_state_machine().get_earliest_attempt_time());
    }

    [[nodiscard]] duration get_hedge_delay() const {
        for (const guard_chain::link& guard : call_->get_policy().guards.all()) {
            if (const std::optional<duration> adaptive = guard.shared->get_hedge_delay()) return *adaptive;
        }
        return *call_->get_policy().hedge_after;
    }

    call_runtime* runtime_;
    hedged_call* hedged_;
    call_state* call_;
    attempt_set* attempts_;
    hedge_schedule schedule_;
};

} // namespace

bool permits_hedging(const policy& retry_policy) { return get_data(retry_policy).hedge_after.has_value(); }

/// - Results are handled in the order of their arrival, and all of them before another attempt starts.
/// - Every start is followed by a wait, so other handlers run even if the hedge delay is zero.
/// - The loop is never resumed inline, and only the loop destroys an attempt.
/// - It returns or throws only when no attempt is running. Results that arrive after the decision are discarded.
asio::awaitable<void> hedge_loop(call_runtime& runtime, hedged_call& hedged) {
    attempt_set attempts{runtime};
    std::exception_ptr thrown; // by a predicate or an observer
    try {
        hedge_controller controller{runtime, hedged, attempts};
        for (next_action next = controller.advance(); next.action != next_action::kind::end;
             next = controller.advance()) {
            if (get_cancellation(runtime, hedged) != cancellation::none && attempts.empty()) continue;
            if (attempts.has_finished()) next.until = next_action::at_once;
            static_cast<void>(runtime.plan_wait(hedged.call, next));
            co_await attempts.pause();
        }
    } catch (...) {
        thrown = std::current_exception();
    }

    attempts.cancel(asio::cancellation_type::terminal);
    while (!attempts.empty()) {
        if (const auto late = attempts.take_finished()) {
            hedged.call.discard_attempt(late->state, late->result.failed ? &*late->result.failed : nullptr);
        } else {
            runtime.plan_wait(never);
            co_await attempts.pause();
        }
    }

    if (thrown) std::rethrow_exception(thrown);
    hedged.call.complete_call();
}

} // namespace ASIO_RETRY_NAMESPACE::detail
