#pragma once

/// @file
/// `async_hedge`, in its three completion modes.

#include <asio_retry/detail/hedging/hedged_call.hpp>
#include <asio_retry/detail/retry/diagnostics.hpp>
#include <asio_retry/detail/retry/token_form.hpp>
#include <asio_retry/outcome.hpp>
#include <asio_retry/policy.hpp>

#include <utility>

namespace ASIO_RETRY_NAMESPACE {

/// Like async_retry(), but sends hedged requests: starts another attempt while earlier ones are still running.
///
/// Calling it declares that attempts may overlap on one `op`, so settings alone can enable or disable hedging.
/// Without policy::hedge_after it only retries.
///
/// - Another attempt starts each time the hedge delay has elapsed since the last start, up to `max_running` at
///   once.
/// - The first success or non-retryable failure ends the call. The other attempts are cancelled and awaited.
/// - If a retryable failure leaves no attempt running, the backoff applies.
/// - No hedge starts after a stop request or a commit, or before a `retry_after` has elapsed.
/// - A hedge never waits in a guard's queue. If a guard rejects it, the running attempts continue, and it is tried
///   again after another delay.
///
/// Errors, cancellation and lifetimes are those of async_retry().
///
/// @param op Makes one attempt each time it is invoked. It must be safe to run more than once, and concurrently.
/// @param retry_policy The retry settings and the hedge delay. Hedges count toward `max_attempts`.
/// @return The result of the first successful attempt.
///
/// @par Thread safety
/// All attempts of a call run on one strand, so they interleave but never run in parallel.
template <operation Op>
[[nodiscard]] asio::awaitable<result_of_t<Op>, executor_of_t<Op>> async_hedge(Op&& op, policy retry_policy = {}) {
    return detail::hedge_driver{}(detail::plain_form{}, std::forward<Op>(op), std::move(retry_policy));
}

/// Sends hedged requests, and returns a failure instead of throwing it.
///
/// @param op Makes one attempt each time it is invoked. It must be safe to run more than once, and concurrently.
/// @param retry_policy The retry settings and the hedge delay.
/// @return An asio_retry::outcome, as from async_retry() with `as_outcome`.
template <operation Op>
[[nodiscard]] asio::awaitable<outcome<result_of_t<Op>>, executor_of_t<Op>> async_hedge(Op&& op, policy retry_policy,
                                                                                       as_outcome_t) {
    return detail::hedge_driver{}(detail::outcome_form{}, std::forward<Op>(op), std::move(retry_policy));
}

/// Sends hedged requests, as an Asio operation with a completion token.
///
/// The completion signature, cancellation and lifetimes are those of async_retry() with a token.
///
/// @param executor The executor or execution context on which attempts run, through a strand if necessary.
/// @param op Makes one attempt each time it is invoked. It must be safe to run more than once, and concurrently.
/// @param retry_policy The retry settings and the hedge delay.
/// @param token Any Asio completion token.
template <detail::token_operation Op, asio::completion_token_for<detail::completion_signature_t<Op>> Token>
detail::initiated<detail::hedge_driver, Op, Token> async_hedge(const executor_or_context& executor, Op&& op,
                                                               policy retry_policy, Token&& token) {
    return detail::initiate<detail::hedge_driver, Token>(executor, token, std::forward<Op>(op),
                                                         std::move(retry_policy));
}

ASIO_RETRY_DETAIL_DIAGNOSTIC_OVERLOADS(async_hedge)

} // namespace ASIO_RETRY_NAMESPACE
