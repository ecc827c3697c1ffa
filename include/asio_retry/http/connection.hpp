#pragma once

/// @file
/// The connection that an HTTP client leases to an attempt.

#include <asio_retry/detail/http/client_connection.hpp>

#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/message.hpp>
#include <boost/beast/http/string_body.hpp>

#include <cstddef>
#include <memory>
#include <utility>

namespace asio_retry::http {

/// The HTTP connection that client::with leases to one attempt.
///
/// Its functions follow the rules of client::async_request. They commit the attempt if a replay would be unsafe,
/// and make the failures that http::is_transient accepts retryable. If the operation catches an error and fails
/// with another code, the policy alone decides whether that is retried. If the server closes the connection between
/// two requests, it is reopened.
///
/// @par Cancellation
/// A timeout or a cancellation closes the connection, and ends the pending operation at once.
///
/// @par Thread safety
/// Use it only in that attempt's coroutine, for one operation at a time.
class connection {
public:
    /// Sends a request and reads the whole response.
    /// @tparam ResponseBody The Beast body type of the response.
    /// @param request The request, which the operation owns.
    /// @return The response, if its status is not retryable.
    /// @throws response_error for a retryable status, after its retry headers have been applied to the attempt.
    /// @throws system_error for a transport or protocol error, or a response that exceeds the limits.
    /// @throws std::invalid_argument if the request is malformed.
    /// @throws std::logic_error if another operation is pending.
    template <class ResponseBody = boost::beast::http::string_body, class Body, class Fields>
        requires boost::beast::http::is_body_reader<ResponseBody>::value
    [[nodiscard]] asio::awaitable<boost::beast::http::response<ResponseBody>>
    async_send(boost::beast::http::request<Body, Fields> request) {
        return state_->send_once<ResponseBody, boost::beast::http::response<ResponseBody>>(
            std::move(request), detail::reading::body_unless_retried);
    }

    /// Sends a request and reads only the final header, so that async_read_body() can stream the body.
    ///
    /// If the attempt ends before the body does, the rest is drained in the background so that the connection can
    /// be reused. After 64 KiB or 1 s, or 50 ms at `max_open`, it is closed instead.
    ///
    /// @param request The request, which the operation owns.
    /// @return The header, if its status is not retryable.
    /// @throws ... What async_send() throws.
    template <class Body, class Fields>
    [[nodiscard]] asio::awaitable<boost::beast::http::response_header<>>
    async_open(boost::beast::http::request<Body, Fields> request) {
        return state_->send_once<detail::streamed_body, boost::beast::http::response_header<>>(
            std::move(request), detail::reading::header);
    }

    /// Reads the next bytes of the body, after async_open(). The body's size is not limited.
    ///
    /// The first byte commits the attempt, unless the policy is idempotent.
    ///
    /// @param space The buffer to fill, which must stay valid until the operation completes.
    /// @return The number of bytes read, or 0 at the end of the body.
    /// @throws system_error for a transport or protocol error, including a truncated body.
    /// @throws std::invalid_argument if `space` is empty.
    /// @throws std::logic_error if another operation is pending, or async_open() has not returned a response.
    [[nodiscard]] asio::awaitable<std::size_t> async_read_body(asio::mutable_buffer space) {
        return state_->read_body(space);
    }

private:
    friend detail::connection_traits<connection>;

    explicit connection(std::unique_ptr<detail::client_connection> state) noexcept : state_{std::move(state)} {}

    std::unique_ptr<detail::client_connection> state_;
};

} // namespace asio_retry::http

/// @cond
template <>
struct asio_retry::detail::connection_traits<asio_retry::http::connection> {
    [[nodiscard]] static asio::awaitable<http::connection> open(std::shared_ptr<const client_setup> client,
                                                                const host_service& server);
    [[nodiscard]] static client_connection& state(http::connection& any) noexcept { return *any.state_; }

    [[nodiscard]] static bool is_idle_and_open(http::connection& idle) { return state(idle).is_idle_and_open(); }
    static void close(http::connection& leased) noexcept { state(leased).close(); }
    static void open_failed(const std::exception& thrown, attempt& current) { retry_if_transient(thrown, current); }
    [[nodiscard]] static asio::awaitable<bool> drain(http::connection& unread) { return state(unread).drain(); }
    static void begin_use(http::connection& leased, const lease_context& lease) noexcept {
        state(leased).begin_use(lease);
    }
    [[nodiscard]] static connection_use end_use(http::connection& leased) noexcept {
        return state(leased).end_use();
    }
};
/// @endcond
