#pragma once

#include "../support/diagnostics.hpp"

#include <asio_retry/detail/core/guard_chain.hpp>

namespace ASIO_RETRY_NAMESPACE::detail {

/// What `try_acquire` may do. In every phase it returns a rejection that is certain.
enum class admission_phase : std::uint8_t {
    check,   // it acquires nothing
    reserve, // before a backoff: it acquires nothing that blocks other calls
    queue,   // it may make the call wait
    start,   // every guard has granted `queue`, so what it grants now cannot go stale in a long wait
};

/// A guard: state that calls share, and that decides whether an attempt may start. It is thread-safe, does no I/O
/// and reads no clock. The members after `try_acquire` are called only with a permit, and in the order listed.
class admission_controller {
public:
    explicit admission_controller(const guard_kind& kind) noexcept : kind_{&kind} {}
    admission_controller(const admission_controller&) = delete;
    admission_controller& operator=(const admission_controller&) = delete;
    virtual ~admission_controller() = default;

    [[nodiscard]] const guard_kind& kind() const noexcept { return *kind_; }

    /// The delay before a hedge, if this guard determines it.
    [[nodiscard]] virtual std::optional<duration> get_hedge_delay() const { return std::nullopt; }

    /// For the message of a call that this guard has rejected, or has delayed until the call's end.
    [[nodiscard]] virtual status_snapshot get_status(time_point /*now*/) const { return {}; }

    virtual void record_call_start(time_point /*now*/) {}

    /// After any guard's `wait`, it is called again on all of them, each with the permit that it granted.
    [[nodiscard]] virtual admission try_acquire(permit& held, const admission_request& request,
                                                admission_phase phase) = 0;

    /// For a wait that something other than time can end. It may have ended already.
    virtual void wake_when_ready(permit /*held*/, const std::shared_ptr<waker>& /*call*/) {}

    virtual void record_attempt_start(permit& /*held*/) noexcept {}

    /// A `Retry-After` that applies to the whole service, limited to `max_retry_after`.
    virtual void record_retry_after(time_point /*now*/, duration /*retry_after*/) {}

    /// Once, at the attempt's first progress or at its end. Returns true if it handles the result as a signal of
    /// overload. A listener may throw. It may release the permit, and then sets `held` to zero.
    virtual bool record_result(permit& /*held*/, const attempt_classification& /*result*/,
                               failure_attribution /*attribution*/) {
        return false;
    }

    /// If the attempt never started, this refunds what was acquired.
    virtual void release(permit held) noexcept = 0;

    last_error latest_error; // the chain records it

private:
    const guard_kind* kind_;
};

} // namespace ASIO_RETRY_NAMESPACE::detail
