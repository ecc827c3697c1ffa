#pragma once

#include <asio_retry/detail/core/call_state.hpp>
#include <asio_retry/detail/runtime/attempt_scope.hpp>
#include <asio_retry/detail/runtime/stored_handler.hpp>
#include <asio_retry/now.hpp>

#include ASIO_RETRY_DETAIL_ASIO(async_result.hpp)
#include ASIO_RETRY_DETAIL_ASIO(deferred.hpp)

#include <atomic>
#include <cstdint>
#include <utility>

namespace ASIO_RETRY_NAMESPACE::detail {
ASIO_RETRY_DETAIL_COROUTINES_BEGIN

/// The non-template part of a call's coroutine, which implements its waits. If anything can interrupt or wake the
/// call, it first takes over the coroutine's cancellation state: it intercepts the caller's cancellations, and
/// moves the coroutine to a strand if one is needed. The destructor restores both.
///
/// Nothing that is awaited here throws for a cancellation.
class call_runtime {
public:
    // NOLINTNEXTLINE(modernize-use-equals-default): most members are set by `take_over`
    ASIO_RETRY_DETAIL_INLINE call_runtime() noexcept {}
    ASIO_RETRY_DETAIL_INLINE ~call_runtime() {
        if (waiter_ != nullptr) destroy_waiter();
        if (taken_over_) restore_caller_state();
    }
    call_runtime(const call_runtime&) = delete;
    call_runtime& operator=(const call_runtime&) = delete;

    /// Await this first.
    template <class Executor = asio::any_io_executor>
    [[nodiscard]] find_fields<Executor> attach() noexcept {
        return {&fields_};
    }
    /// Call this after `attach` if the coroutine has a concrete executor type. `executor` must outlive this object.
    void use_executor(const asio::any_io_executor& executor) { where_ = call_executor::of(executor); }

    [[nodiscard]] const coroutine_fields& fields() const noexcept { return fields_; }
    [[nodiscard]] parent_context find_parent() const { return find_parent_context(fields_); }
    [[nodiscard]] bool has_cancellable_caller() const noexcept { return fields_.state->slot().is_connected(); }
    [[nodiscard]] clock time() const { return is_any_time_simulated() ? get_executor_clock(executor()) : clock{}; }

    /// Takes over the cancellation state. If it returns true, await `strand_entry()` immediately. In both cases,
    /// then await `pause()` while `must_pause()` is true.
    [[nodiscard]] bool take_over();
    [[nodiscard]] strand_scope::strand_entry_type strand_entry() const noexcept { return strand_.entry(); }
    /// `take_over` and the awaits that it requires, at the cost of one coroutine frame.
    [[nodiscard]] asio::awaitable<void> async_take_over();

    /// Replaces `take_over` in a coroutine that has no cancellation state and runs on the executor of `owner`.
    /// Cancellations must then be delivered through `cancel`, on that executor.
    void take_over_for(const call_runtime& owner) noexcept {
        where_ = owner.where_;
        caller_throws_ = owner.caller_throws_;
        taken_over_ = true;
    }
    void cancel(asio::cancellation_type type) {
        cancelled_.fetch_or(static_cast<std::uint8_t>(type), std::memory_order_release);
        forward_cancellations();
    }

    [[nodiscard]] bool taken_over() const noexcept { return taken_over_; }
    /// `where` and `caller_throws` are valid after `take_over`.
    [[nodiscard]] const call_executor& where() const noexcept { return where_; }
    [[nodiscard]] bool caller_throws() const noexcept { return caller_throws_; }

    /// The cancellation types that the caller has emitted. `reset_cancellation_state` does not clear them.
    [[nodiscard]] asio::cancellation_type cancelled() const noexcept {
        return static_cast<asio::cancellation_type>(cancelled_.load(std::memory_order_acquire));
    }
    /// Forwards any cancellation from outside the strand whose handler is still queued. Call it before an attempt.
    void catch_up() const {
        if (where_.strand_owner != nullptr) where_.strand_owner->forward_cancellations();
    }
    /// Sets the receiver of cancellations, which may be null. Each type is forwarded once, and ends the current
    /// wait.
    void forward_cancellations_to(cancel_target* target) noexcept { target_ = target; }

    /// Enters `scope`, so that the next awaited operation is the attempt. Returns false if the call was cancelled
    /// during admission.
    [[nodiscard]] ASIO_RETRY_DETAIL_INLINE bool start(attempt_scope& scope, bool is_async) {
        scope.enter(fields_);
        if ((taken_over_ || (is_async && scope.holds_permit())) && !start_cancellable(scope)) return false;
        if (is_async) scope.share_context();
        return true;
    }
    /// Ends the attempt. If it returns true, await `pause()` before `scope` is destroyed.
    [[nodiscard]] bool finish(attempt_scope& scope) noexcept {
        if (!taken_over_) return false;
        return posts_ = scope.finish();
    }

    /// Makes the next `pause` last until `until`, a cancellation or a `wake`.
    void plan_wait(time_point until);
    /// Plans the wait `next`, which a stop request or a guard may also end. Returns true if that requires
    /// `take_over`.
    [[nodiscard]] bool plan_wait(const call_state& waiting, const next_action& next);
    /// On the executor. Ends the current wait, if there is one, but not inline.
    void wake();

    [[nodiscard]] bool must_pause() const noexcept { return posts_ || waits_; }
    [[nodiscard]] auto pause() {
        const auto initiation = [this](auto handler) { begin_pause(std::move(handler)); };
        return asio::async_initiate<const asio::deferred_t&, void()>(initiation, asio::deferred);
    }
    /// Calls `handler` when the pause ends, or destroys it if the context is destroyed first.
    template <class Handler>
    void begin_pause(Handler handler) {
        get_handler().hold(std::move(handler));
        begin_pause();
    }

    /// `pause` in its own coroutine frame, so that a rare pause does not enlarge the caller's frame.
    template <class Executor>
    [[nodiscard]] asio::awaitable<void, Executor> async_pause() {
        co_await pause();
    }

    /// Suspends the coroutine, and passes `begin` the handle that owns and resumes it.
    template <class Begin>
    [[nodiscard]] auto suspend(Begin& begin) {
        const auto initiation = [this, &begin](auto handler) {
            get_handler().hold(std::move(handler));
            begin(stored_handler::handle{get_handler()});
        };
        return asio::async_initiate<const asio::deferred_t&, void()>(initiation, asio::deferred);
    }

private:
    class listener;
    class waiter; // NOLINT(cppcoreguidelines-virtual-class-destructor): it is final

    [[nodiscard]] const asio::any_io_executor& executor() const noexcept {
        return fields_.executor != nullptr ? *fields_.executor : *where_.executor;
    }
    [[nodiscard]] bool start_cancellable(attempt_scope& scope);
    void restore_caller_state() noexcept;
    void forward_cancellations();
    void begin_pause();
    [[nodiscard]] waiter& get_waiter();
    [[nodiscard]] stored_handler& get_handler();
    void destroy_waiter() noexcept;

    coroutine_fields fields_;
    call_executor where_;
    strand_scope strand_;

    asio::cancellation_slot caller_parent_slot_;
    asio::cancellation_state caller_state_;
    listener* listener_ = nullptr; // in the caller's slot
    cancel_target* target_ = nullptr;

    waiter* waiter_ = nullptr; // owned. Allocated at the first pause, to keep it out of the frame

    std::atomic<std::uint8_t> cancelled_ = 0; // an emit may come from outside the strand
    std::uint8_t forwarded_ = 0;
    bool taken_over_ = false;
    bool caller_throws_ = true;
    bool posts_ = false;
    bool waits_ = false;
};

/// The strongest cancellation that the caller has emitted, through its coroutine or through the completion mode
/// `form`.
template <class Form>
[[nodiscard]] ASIO_RETRY_DETAIL_INLINE inline cancellation get_cancellation(const call_runtime& runtime,
                                                                            const Form& form) noexcept {
    const asio::cancellation_type types = runtime.cancelled() | form.cancelled();
    if (types == asio::cancellation_type::none) return cancellation::none;
    return (types & asio::cancellation_type::terminal) != asio::cancellation_type::none ? cancellation::terminal
                                                                                        : cancellation::weak;
}

ASIO_RETRY_DETAIL_COROUTINES_END
} // namespace ASIO_RETRY_NAMESPACE::detail
