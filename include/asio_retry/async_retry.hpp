#pragma once

/// @file
/// `async_retry`, in its three completion modes.

#include <asio_retry/detail/retry/diagnostics.hpp>
#include <asio_retry/detail/retry/retry_loop.hpp>
#include <asio_retry/detail/retry/token_form.hpp>
#include <asio_retry/outcome.hpp>
#include <asio_retry/policy.hpp>

#include <utility>

namespace ASIO_RETRY_NAMESPACE {

/// Invokes an operation until an attempt succeeds or the policy gives up.
///
/// The call starts when the result is awaited. It runs in the awaiting coroutine, and completes exactly once, when
/// no attempt is running. A success is returned even if it arrives after a timeout or a cancellation.
///
/// @param op Makes one attempt each time it is invoked. See asio_retry::operation.
/// @param retry_policy What to retry, how often and for how long. The default makes up to 4 attempts on transient
///     errors, with exponential backoff and no time limit.
/// @return The result of the successful attempt. If the result type holds an error code (see result_traits), a
///     failed call returns one that holds the call's code, unless the last attempt threw.
/// @throws retry_error if the policy gave up on a retryable failure, the deadline expired or a guard rejected the
///     call.
/// @throws system_error with `operation_aborted` after a cancellation.
/// @throws ... The attempt's own exception, or a `system_error` with its code, if the failure is not retryable or
///     follows a commit. An exception from a predicate, an observer or a listener ends the call and propagates too.
///
/// @par Cancellation
/// The call receives the cancellation types that the awaiting coroutine's filter passes, by default `terminal`
/// only. A `terminal` cancellation is forwarded to the running attempt, and the call waits for that attempt to
/// finish. A weaker type is forwarded only to a deferred operation that has not committed. Any type ends a wait,
/// and no attempt starts after it. See [Cancellation](docs/cancellation.md).
///
/// @par Object lifetimes
/// The call owns a decayed copy of `op`, and `retry_policy`. Whatever `op` refers to must stay alive until the call
/// completes.
///
/// @par Thread safety
/// Attempts, predicates and observers run on the awaiting coroutine's executor. If that may run on several threads
/// and the call can be interrupted or woken, they run on a strand over it, which the call creates.
template <operation Op>
[[nodiscard]] asio::awaitable<result_of_t<Op>, executor_of_t<Op>> async_retry(Op&& op, policy retry_policy = {}) {
    return detail::retry_driver{}(detail::plain_form{}, std::forward<Op>(op), std::move(retry_policy));
}

/// Invokes an operation until it succeeds or the policy gives up, and returns a failure instead of throwing it.
///
/// Cancellation, lifetimes and thread safety are those of the overload without `as_outcome`. If the awaiting
/// coroutine is already cancelled, Asio throws before the call starts.
///
/// @param op Makes one attempt each time it is invoked. See asio_retry::operation.
/// @param retry_policy What to retry, how often and for how long.
/// @return An asio_retry::outcome with the value or the failure, and the call's report, whatever the end_reason is.
/// @throws ... Only an exception from a callback, such as a predicate, an observer or a listener.
template <operation Op>
[[nodiscard]] asio::awaitable<outcome<result_of_t<Op>>, executor_of_t<Op>> async_retry(Op&& op, policy retry_policy,
                                                                                       as_outcome_t) {
    return detail::retry_driver{}(detail::outcome_form{}, std::forward<Op>(op), std::move(retry_policy));
}

/// Invokes an operation until it succeeds or the policy gives up, as an Asio operation with a completion token.
///
/// @param executor The executor or execution context on which attempts run, through a strand if necessary. If `op`
///     returns `awaitable<T, Ex>`, it must be of type `Ex`, or the call fails with `std::invalid_argument`.
/// @param op Makes one attempt each time it is invoked. Its result type must be `void` or default-constructible.
/// @param retry_policy What to retry, how often and for how long.
/// @param token Any Asio completion token.
///
/// @par Completion signature
/// `void(error_code, Ts...)` if `op` returns a deferred operation with that signature. An exception then reaches
/// the handler as an error code and afterwards propagates from `run()`, unless the call was cancelled. For any
/// other `op` it is `void(std::exception_ptr, R)`, without `R` if that is `void`, where the exception is the one
/// that the awaitable overload throws. Missing values are value-initialised.
///
/// The handler is invoked once, on its associated executor, and never from inside this function.
///
/// @par Cancellation
/// The handler's cancellation slot accepts every type, with the same effects as in the awaitable overload.
///
/// @par Object lifetimes
/// The call owns a decayed copy of `op`, and destroys it before the handler is invoked. Whatever `op` refers to
/// must stay alive until then.
template <detail::token_operation Op, asio::completion_token_for<detail::completion_signature_t<Op>> Token>
detail::initiated<detail::retry_driver, Op, Token> async_retry(const executor_or_context& executor, Op&& op,
                                                               policy retry_policy, Token&& token) {
    return detail::initiate<detail::retry_driver, Token>(executor, token, std::forward<Op>(op),
                                                         std::move(retry_policy));
}

ASIO_RETRY_DETAIL_DIAGNOSTIC_OVERLOADS(async_retry)

} // namespace ASIO_RETRY_NAMESPACE
