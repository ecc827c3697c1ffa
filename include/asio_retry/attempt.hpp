#pragma once

/// @file
/// The interface through which an operation inspects and annotates its attempt.

#include <asio_retry/any_duration.hpp>
#include <asio_retry/failure.hpp>
#include <asio_retry/party.hpp>
#include <asio_retry/shared_function.hpp>

#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

namespace ASIO_RETRY_NAMESPACE {

class attempt;

namespace detail {
struct attempt_state;
class call_state;
} // namespace detail

/// Owns a function registered with attempt::on_interrupt, and unregisters it when destroyed. It has no effect once
/// that attempt has ended.
class [[nodiscard]] interrupt_guard {
public:
    /// Constructs a guard that owns no function.
    interrupt_guard() noexcept = default;
    /// Takes over the function of another guard.
    interrupt_guard(interrupt_guard&&) noexcept = default;
    /// Unregisters this guard's function, and takes over that of another.
    interrupt_guard& operator=(interrupt_guard&&) noexcept = default;
    ~interrupt_guard() = default;

private:
    friend attempt;
    std::shared_ptr<void> hook_;
};

/// An operation's view of its current attempt. An operation receives it by declaring a parameter of type
/// `attempt&`.
///
/// @par Object lifetimes
/// The library owns it, and it is valid until that attempt completes.
///
/// @par Thread safety
/// Use it only on the call's executor. Work on another executor needs an asio_retry::context.
class attempt {
public:
    attempt(const attempt&) = delete;
    attempt& operator=(const attempt&) = delete;

    /// Returns the attempt's number in its call, from 1. It is never reset, even by progress().
    [[nodiscard]] std::int64_t number() const noexcept { return number_; }

    /// Returns the call's last failure when this attempt started, or null. It is valid until this attempt
    /// completes.
    [[nodiscard]] const failure* previous() const noexcept { return previous_; }

    /// Returns the earliest timeout or deadline of this attempt and the enclosing ones, for deadline propagation.
    /// It is empty if there is none.
    [[nodiscard]] std::optional<time_point> deadline() const noexcept;

    /// Returns a random UUID that is the same for all attempts of one call, so that a server can detect a
    /// duplicate.
    ///
    /// A new call would have a new key, so reading it commits the enclosing attempts, unless every attempt of this
    /// call fails to connect or the policy is idempotent. The reference is valid until the call completes.
    [[nodiscard]] const std::string& idempotency_key() const;

    /// Sets the minimum wait before the next attempt, as a server's `Retry-After` does.
    ///
    /// If the backoff has jitter, the wait is extended at random by up to 20%, but by no more than half of the time
    /// that would remain before the deadline. If the attempt has a replica, only that replica is paused, unless the
    /// attempt blames party::caller. A wait that applies to the whole call also pauses the policy's rate_limit.
    ///
    /// @param wait The minimum, which may exceed the backoff's cap. Of several, the longest applies. See also
    ///     policy::max_retry_after.
    void retry_after(any_duration wait) noexcept;

    /// Makes this attempt's failure retryable, whatever the policy lists. policy::give_up_on and a commit take
    /// precedence.
    void allow_retry() noexcept;

    /// Attributes this attempt's failure, which determines whose health it counts against and whether the call
    /// fails over.
    ///
    /// For a successful result that is a client error, such as a 404, pass party::caller. The attempt still
    /// succeeds, but is not a latency sample.
    ///
    /// @param at_fault The cause of the failure. The default is party::service.
    void blame(party at_fault) noexcept;

    /// Declares that side effects have begun, for at-most-once execution.
    ///
    /// No failure or timeout of this attempt is retried afterwards, and the call ends as end_reason::committed. The
    /// enclosing attempts are committed too, up to a call whose policy is idempotent. See
    /// [What is safe to retry](docs/safety.md).
    void commit() noexcept;

    /// Reverts this attempt's latest commit(), when the side effect is known not to have occurred. It has no effect
    /// if there was none.
    void uncommit() noexcept;

    /// Declares side effects that the server deduplicates by a key. It is for protocol adapters.
    ///
    /// This attempt stays retryable. The enclosing attempts are committed, up to that of the call whose
    /// idempotency_key() is part of `key`.
    ///
    /// @param key The key that this call sends in every attempt.
    void commit_enclosing(std::string_view key) noexcept;

    /// Returns this attempt's connection to its pool even if the attempt fails.
    ///
    /// Call it once the connection is ready for another request, as after a rollback. The failure is classified and
    /// retried as usual. It has no effect if the attempt is interrupted, or does not run through
    /// connection_pool::with or http::client::with.
    void keep_connection() noexcept;

    /// Reports progress in a long-running attempt, such as a session or a download.
    ///
    /// It restarts the attempt timeout and the backoff, and this attempt counts as the first toward `max_attempts`.
    /// The deadline is unchanged. The first progress of an attempt is a success for the guards and the replica.
    ///
    /// @throws ... An exception from a listener of a circuit breaker or a replica set, which also ends the call.
    void progress();

    /// Registers a function that aborts an operation which ignores cancellation, for example by closing its socket.
    ///
    /// While the guard exists and the attempt runs, `stop()` is invoked once when a timeout, the deadline or a
    /// cancellation interrupts the attempt. It runs on the call's executor, after the cancellation signal. If the
    /// attempt is already interrupted, it runs at once.
    ///
    /// @param stop A function with no parameters, which must not be a coroutine. An exception from it ends the call
    ///     once the attempt has finished.
    /// @return The guard that owns `stop`. Destroy it before anything that `stop` refers to.
    /// @throws std::invalid_argument if `stop` is an empty function.
    template <class F>
        requires std::invocable<std::decay_t<F>&> && std::constructible_from<std::decay_t<F>, F>
    [[nodiscard]] interrupt_guard on_interrupt(F&& stop) {
        detail::reject_coroutine<std::decay_t<F>>();
        if (detail::is_empty_function(stop)) detail::reject_empty_function("on_interrupt");
        return add_hook(std::make_shared<std::decay_t<F>>(std::forward<F>(stop)),
                        [](void* function) { std::invoke(*static_cast<std::decay_t<F>*>(function)); });
    }

    /// Returns whether the call's policy is idempotent.
    [[nodiscard]] bool is_idempotent() const noexcept;

    /// Returns whether policy::retry_on or policy::retry_only_on names an error code. Predicates are not consulted.
    /// @param code The code to test.
    [[nodiscard]] bool retries_on(error_code code) const;

    /// Returns whether policy::give_up_on or policy::give_up_if matches an error code.
    /// @param code The code to test.
    [[nodiscard]] bool gives_up_on(error_code code) const;

    /// Returns whether no attempt can follow this one, because of `max_attempts`, a commit, a stop request, the
    /// deadline or a `retry_after` that is too long. If it is false, a guard may still reject the next attempt.
    [[nodiscard]] bool is_last() const noexcept;

private:
    friend detail::attempt_state;
    friend detail::call_state;

    attempt() noexcept = default;
    ~attempt() = default;
    [[nodiscard]] interrupt_guard add_hook(std::shared_ptr<void> hook, void (*invoke)(void*));

    std::int64_t number_ = 0;
    const failure* previous_ = nullptr;
};

} // namespace ASIO_RETRY_NAMESPACE
