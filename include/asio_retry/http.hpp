#pragma once

/// @file
/// HTTP requests with retries, on a stream that the caller opens. For pooled connections, see http/client.hpp.

#include <asio_retry/async_retry.hpp>
#include <asio_retry/detail/http/connect_and_send.hpp>
#include <asio_retry/detail/http/request_call.hpp>
#include <asio_retry/http/limits.hpp>
#include <asio_retry/http/read_header.hpp>
#include <asio_retry/http/retry_after.hpp>
#include <asio_retry/http/status.hpp>
#include <asio_retry/http/time_left.hpp>
#include <asio_retry/policy.hpp>

#include <boost/beast/http/message.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp> // for an exchange that you write yourself

#include <concepts>
#include <exception>
#include <type_traits>
#include <utility>

namespace asio_retry::detail {

template <class ResponseBody, class Form, class Connect, class Body, class Fields>
[[nodiscard]] auto retry_request(Form form, Connect connect, beast::http::request<Body, Fields> request,
                                 policy retry_policy, http::limits size_limits) {
    try {
        connect_and_send<ResponseBody, Connect, repeatable_request<Body, Fields>> op{
            std::move(connect), {std::move(request), true}, validate_limits(size_limits)};
        return retry_loop(form, std::move(op), std::move(retry_policy));
    } catch (...) {
        return refused_call<beast::http::response<ResponseBody>>(form, std::current_exception());
    }
}

} // namespace asio_retry::detail

/// An HTTP/1.1 client on Boost.Beast, and the classification of HTTP errors.
namespace asio_retry::http {

/// An operation whose awaitable returns a stream, or a pointer, a `std::ref` or another handle to a borrowed
/// stream. It may be the result of failover().
template <class Connect>
concept connector = operation<Connect> && detail::is_awaitable<detail::returned_by<std::decay_t<Connect>>> &&
                    detail::connection<result_of_t<Connect>> && !detail::is_polled<std::decay_t<Connect>>;

/// Sends an HTTP request and reads the response, with retries. Each attempt gets its stream from `connect`.
///
/// In addition to what the policy lists, it retries what http::is_transient accepts, and waits as `Retry-After` and
/// similar fields request. A request that may have been applied is replayed only if its method or the policy is
/// idempotent, it has an `Idempotency-Key`, or the server permits it. It never hedges. [HTTP](docs/http.md) has the
/// exact rules.
///
/// @tparam ResponseBody The Beast body type of the response.
/// @param connect Returns a connected stream for each attempt. A borrowed stream is closed unless it can be reused.
/// @param request The request. The length that is sent is that of its body, so `prepare_payload()` is not needed.
/// @param retry_policy What to retry, how often and for how long.
/// @param size_limits The maximum response size, and the inactivity timeout.
/// @return The response, whatever its status. That includes a retryable status on which the call gave up.
/// @throws std::invalid_argument when awaited, and without an attempt, if the request is malformed or `size_limits`
///     is invalid.
/// @throws ... What async_retry() throws, for any other failure.
///
/// @par Cancellation
/// A cancellation closes the connection and ends the call at once.
///
/// @par Object lifetimes
/// The call owns its arguments. A stream that `connect` returns by pointer or reference must outlive the attempt.
template <class ResponseBody = boost::beast::http::string_body, connector Connect, class Body, class Fields>
[[nodiscard]] asio::awaitable<boost::beast::http::response<ResponseBody>>
async_request(Connect&& connect, boost::beast::http::request<Body, Fields> request, policy retry_policy = {},
              limits size_limits = {}) {
    return detail::retry_request<ResponseBody>(detail::response_form{}, std::forward<Connect>(connect),
                                               std::move(request), std::move(retry_policy), size_limits);
}

/// Sends an HTTP request with retries and the default limits, and returns a failure instead of throwing it.
/// @param connect Returns a connected stream for each attempt.
/// @param request The request.
/// @param retry_policy What to retry, how often and for how long.
/// @return The outcome. Giving up on a retryable status is a failure, and outcome::last_result holds that response.
template <class ResponseBody = boost::beast::http::string_body, connector Connect, class Body, class Fields>
[[nodiscard]] asio::awaitable<outcome<boost::beast::http::response<ResponseBody>>>
async_request(Connect&& connect, boost::beast::http::request<Body, Fields> request, policy retry_policy,
              as_outcome_t) {
    return detail::retry_request<ResponseBody>(detail::outcome_form{}, std::forward<Connect>(connect),
                                               std::move(request), std::move(retry_policy), {});
}

/// Sends an HTTP request with retries and the given limits, and returns a failure instead of throwing it.
/// @param connect Returns a connected stream for each attempt.
/// @param request The request.
/// @param retry_policy What to retry, how often and for how long.
/// @param size_limits The maximum response size, and the inactivity timeout.
/// @return The outcome. Giving up on a retryable status is a failure, and outcome::last_result holds that response.
template <class ResponseBody = boost::beast::http::string_body, connector Connect, class Body, class Fields>
[[nodiscard]] asio::awaitable<outcome<boost::beast::http::response<ResponseBody>>>
async_request(Connect&& connect, boost::beast::http::request<Body, Fields> request, policy retry_policy,
              limits size_limits, as_outcome_t) {
    return detail::retry_request<ResponseBody>(detail::outcome_form{}, std::forward<Connect>(connect),
                                               std::move(request), std::move(retry_policy), size_limits);
}

/// @cond
// Explains why something that does give a connection is no `connector`.
template <class ResponseBody = boost::beast::http::string_body, operation Connect, class... Rest>
    requires detail::connection<result_of_t<Connect>> && (!connector<Connect>)
asio::awaitable<std::conditional_t<(std::same_as<std::decay_t<Rest>, as_outcome_t> || ...),
                                   outcome<boost::beast::http::response<ResponseBody>>,
                                   boost::beast::http::response<ResponseBody>>>
async_request(Connect&& /*connect*/, Rest&&... /*rest*/) {
    static_assert(false,
                  "asio_retry: connect must return an asio::awaitable of a stream, or be a failover of such a "
                  "function. Put poll_until or inject_faults around an operation that makes the whole request");
    return {};
}
/// @endcond

} // namespace asio_retry::http
