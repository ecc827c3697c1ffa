#pragma once

#include <asio_retry/detail/core/attempt_classification.hpp>
#include <asio_retry/failure.hpp>
#include <asio_retry/priority.hpp>

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

namespace ASIO_RETRY_NAMESPACE::detail {

class admission_controller;
class guard_chain;
struct guard_kind;
enum class admission_phase : std::uint8_t;

/// One guard's grant to one attempt, in that guard's own encoding. Zero means no grant.
using permit = std::uint32_t;

/// The permits of one attempt, one for each guard of a chain. The owner must pass them to `guard_chain::release`.
class permits {
public:
    static constexpr std::size_t capacity = 5;

    [[nodiscard]] bool any() const noexcept { return is_active_; }

private:
    friend guard_chain;

    std::array<permit, capacity> held_{}; // in the order of the chain
    bool is_active_ = false;
};

/// The permits of the attempts that await a call, nearest first. Valid only during `try_acquire`.
struct enclosing_permits {
    const guard_chain* chain;
    const permits* held;
    const enclosing_permits* next = nullptr;
};

struct admission_request {
    time_point now;
    time_point deadline;
    time_point epoch{};               // a reference time that all clients share, for synchronisation
    time_point failing_since = never; // the first of two or more failures that the request may have caused
    bool is_retry = false;            // or a hedge
    bool may_wait = true;             // false for a hedge
    bool is_timed_hedge = false;      // by `policy::hedge_after`, as opposed to the successor of a failure
    asio_retry::priority priority = asio_retry::priority::normal;
    float cost = 1; // see `policy::cost`
    const enclosing_permits* enclosing = nullptr;
};

struct admission {
    enum class kind : std::uint8_t { granted, wait, rejected };

    kind status = kind::granted;
    /// After `wait`, when to try again. After `rejected`, a time before which another try is useless.
    time_point until{};
    /// Unless it is granted: the reason with which this guard rejects calls.
    end_reason reason = end_reason::succeeded;
    const admission_controller* guard = nullptr; // set by the chain, unless it is granted

    [[nodiscard]] static admission make_rejection(end_reason reason, time_point until) noexcept {
        return {kind::rejected, until, reason};
    }
};

/// What the rest of the call shows about an attempt's result.
struct failure_attribution {
    const failure* cause = nullptr;       // null unless the server is unhealthy
    bool is_endpoint_failure = false;     // the call fails over, so the failure is not the service's
    bool follows_service_failure = false; // an earlier attempt failed, and did not fail over
    bool is_handled_as_overload = false;  // by a guard that is earlier in the chain
    bool is_progress = false;             // the attempt is still running
};

/// Ends one call's wait, from any thread.
class waker {
public:
    waker() = default;
    waker(const waker&) = delete;
    waker& operator=(const waker&) = delete;
    virtual ~waker() = default;

    virtual void wake() = 0;
    /// False if the call's context has no locking, so that only its own thread may call `wake`.
    [[nodiscard]] virtual bool is_thread_safe() { return true; }
};

/// A policy's guards, at most one of each kind, in the order in which they are consulted.
class guard_chain {
public:
    struct link {
        std::shared_ptr<admission_controller> shared;
        /// Set when a reload removes the guard from this chain's successor, so that no call keeps waiting for it.
        std::shared_ptr<std::atomic<bool>> is_removed{};
    };

    /// Replaces the guard of the same kind. `order` lists every kind.
    void insert(link added, std::span<const guard_kind* const> order);
    void remove(const guard_kind& kind);
    [[nodiscard]] link find(const guard_kind& kind) const noexcept;
    [[nodiscard]] bool has(const guard_kind& kind) const noexcept { return find(kind).shared != nullptr; }
    [[nodiscard]] const std::vector<link>& all() const noexcept { return guards_; }
    [[nodiscard]] bool empty() const noexcept { return guards_.empty(); }

    /// The part of `held` that `guard` granted, or zero.
    [[nodiscard]] permit find_permit(const permits& held, const admission_controller& guard) const noexcept;

    void record_call_start(time_point now) const;
    /// Before a backoff: returns a rejection that is already certain. It reserves nothing that blocks other calls.
    [[nodiscard]] admission reserve(permits& next, const admission_request& request) const;
    /// After a rejection, `next` holds nothing.
    [[nodiscard]] admission try_acquire(permits& next, const admission_request& request) const;
    /// Wakes `call` when a guard may grant `next`. Call it after `try_acquire` has returned `wait`.
    void wake_when_ready(const permits& next, const std::shared_ptr<waker>& call) const;

    void record_attempt_start(permits& running) const noexcept;
    void record_retry_after(const permits& running, time_point now, duration retry_after) const;
    /// Reaches every guard, even if a listener throws.
    void record_result(permits& running, const attempt_classification& result,
                       failure_attribution attribution) const;
    void release(permits& held) const noexcept;

private:
    [[nodiscard]] static admission consult(const link& guard, permit& held, const admission_request& request,
                                           admission_phase phase);
    /// The first rejection that is certain, with the latest `until` of all that are.
    [[nodiscard]] admission find_rejection(permits& next, const admission_request& request) const;
    [[nodiscard]] admission reject(permits& next, const admission_request& request, admission rejection) const;

    std::vector<link> guards_;
};

} // namespace ASIO_RETRY_NAMESPACE::detail
