#pragma once

#include <asio_retry/detail/core/attempt_state.hpp>
#include <asio_retry/detail/runtime/intrusive_timer.hpp>

#include ASIO_RETRY_DETAIL_ASIO(cancellation_signal.hpp)

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

namespace ASIO_RETRY_NAMESPACE::detail {

class executor_node;

/// A receiver of the cancellations that a call forwards from its caller.
class cancel_target {
public:
    virtual void cancel(asio::cancellation_type type) = 0;

protected:
    ~cancel_target() = default;
};

/// A region of a coroutine that the library controls: an attempt, or the body of a spawned coroutine.
/// `coroutine_fields::link` points to it, which is how a nested call finds its enclosing attempt.
///
/// After `install_state` it has its own cancellation state, so it can be interrupted, and changes to that state do
/// not affect the caller. A composed operation drops a signal that arrives between two of its steps, so the signal
/// is repeated.
class cancellation_scope : protected intrusive_timer, public cancel_target {
public:
    enum class repeats : std::uint8_t {
        on_request,
        each_second,
        doubling, // for a chain of deferred operations, which has no clean-up to disturb and no record of a signal
    };

    cancellation_scope() noexcept {} // NOLINT(modernize-use-equals-default): `install_state` sets most members
    ASIO_RETRY_DETAIL_INLINE virtual ~cancellation_scope() { leave(); }

    /// Converts a `coroutine_fields::link`, which may be null.
    [[nodiscard]] static cancellation_scope* at(void* link) noexcept {
        return static_cast<cancellation_scope*>(link);
    }
    /// The parent of a call that starts now, in this scope.
    [[nodiscard]] virtual parent_context get_child_context() = 0;

    /// False during a clean-up: after an interruption, or once the coroutine has reset its cancellation state.
    [[nodiscard]] bool passes_time_limit() noexcept { return !was_interrupted() && !has_reset_state(); }
    /// After `enter`: puts the context in the coroutine's executor until `leave`, so that spawned coroutines have
    /// it.
    virtual void share_context() = 0;

    /// Call it inside the coroutine. `fields` must remain valid until `leave`.
    void enter(const coroutine_fields& fields) noexcept {
        fields_ = &fields;
        outer_link_ = fields.link();
        fields.set_link(this);
    }
    /// Installs a cancellation state, and emits any signal that is pending. Call it after `enter`, in a coroutine
    /// that has no cancellation state. `where` may be null if `interval` is `on_request` and there is no time
    /// limit.
    void install_state(const call_executor* where, bool throws_if_cancelled, repeats interval);

    /// Marks the scope as finished. If it returns true, the coroutine must be posted before `leave`: it may be on a
    /// foreign thread, or inside an `interrupt` that still uses this object.
    [[nodiscard]] bool finish() noexcept { return has_state() && finish_state(); }
    ASIO_RETRY_DETAIL_INLINE void leave() noexcept {
        if (fields_ == nullptr) return;
        if (is_tagged_) untag_executor();
        if (has_state()) destroy_state();
        std::exchange(fields_, nullptr)->set_link(outer_link_);
    }

    /// Emits `type`. If `type` was emitted before, this requests a repeat.
    void cancel(asio::cancellation_type type) override;

    [[nodiscard]] bool was_interrupted() const noexcept { return requested_ != 0; }
    /// True between `install_state` and `finish`.
    [[nodiscard]] bool running() const noexcept { return phase_.load(std::memory_order_relaxed) == phase::running; }
    [[nodiscard]] bool finished() const noexcept {
        return phase_.load(std::memory_order_relaxed) == phase::finished;
    }

    /// Whether it has turned `throw_if_cancelled` off since it was interrupted, and so has seen the signal.
    [[nodiscard]] bool is_cleaning_up() const noexcept { return threw_when_interrupted_ && !*throws_; }

    /// The call that created this scope's strand. Null if there is none, and before `install_state`.
    [[nodiscard]] call_runtime* strand_owner() const noexcept {
        return has_state() && where_ != nullptr ? where_->strand_owner : nullptr;
    }

    /// Tracks `throw_if_cancelled` from address `from` to `to`, since a nested call saves the flag while it runs.
    void relocate_throw_flag(const bool* from, const bool* to) noexcept {
        if (has_state() && throws_ == from) throws_ = to;
    }

protected:
    [[nodiscard]] bool has_state() const noexcept { return signal_state_ != nullptr; }
    /// Null if the coroutine has another executor type.
    [[nodiscard]] const asio::any_io_executor* get_executor() const noexcept { return fields_->executor; }
    [[nodiscard]] bool is_on_serial_executor() const noexcept { return has_state() && where_ != nullptr; }
    void tag_executor(executor_node& node) noexcept;

    /// Emits `type`, or repeats the last signal if `type` is `none`. The coroutine may finish inside this call.
    void interrupt(asio::cancellation_type type);
    void update_timer();
    void on_expiry() override;

private:
    struct inline_slot;
    enum class phase : std::uint8_t { before, running, finished };

    [[nodiscard]] virtual time_point next_limit() const noexcept { return never; }
    virtual void after_signal() noexcept {}

    [[nodiscard]] bool has_reset_state() noexcept { return after_reset_.slot().has_handler(); }
    [[nodiscard]] bool finish_state() noexcept;
    void destroy_state() noexcept;
    void untag_executor() noexcept;

    std::atomic<phase> phase_ = phase::before; // it may finish on a foreign thread
    bool is_tagged_ = false;
    bool interrupting_ = false;
    bool threw_when_interrupted_ = false;
    std::uint8_t requested_ = 0; // all the types so far, since Asio records only the latest
    repeats interval_;
    std::uint16_t repeat_count_;
    const coroutine_fields* fields_ = nullptr;
    void* outer_link_;
    executor_node* outer_tag_;
    /// Emits `type` to `state`, or destroys `state` if `type` is `none`.
    void (*signal_state_)(void* state, asio::cancellation_type type) = nullptr;
    alignas(void*) std::array<std::byte, 2 * sizeof(void*)> state_;
    asio::cancellation_signal after_reset_; // gains a handler if the coroutine resets its state
    const call_executor* where_;
    const bool* throws_;
    time_point repeat_at_;
};

/// The scope of a coroutine that the library has spawned, and that is no attempt.
class spawned_scope final : public cancellation_scope {
public:
    explicit spawned_scope(parent_context parent = {}) noexcept : parent_{std::move(parent)} {}

    [[nodiscard]] parent_context get_child_context() override {
        parent_context context = parent_;
        context.inherits_time_limit = context.inherits_time_limit && passes_time_limit();
        return context;
    }
    void share_context() override;

private:
    parent_context parent_;
};

/// The parent of a call that runs on `executor`, in a coroutine or with a handler that `has_slot` for cancellation.
[[nodiscard]] parent_context find_executor_context(const asio::any_io_executor& executor, bool has_slot);

/// The parent of a call that starts now, in the coroutine that has these fields.
[[nodiscard]] parent_context find_parent_context(const coroutine_fields& fields);

/// The cancellation that applies to an operation that the coroutine starts now. It is `none` during a clean-up,
/// which the signal that caused it must not cancel.
[[nodiscard]] inline asio::cancellation_type get_effective_cancellation(const coroutine_fields& fields) noexcept {
    const asio::cancellation_type recorded = fields.state->cancelled();
    if (recorded == asio::cancellation_type::none) return recorded;
    const cancellation_scope* const inside = cancellation_scope::at(fields.link());
    return inside != nullptr && inside->is_cleaning_up() ? asio::cancellation_type::none : recorded;
}

} // namespace ASIO_RETRY_NAMESPACE::detail
