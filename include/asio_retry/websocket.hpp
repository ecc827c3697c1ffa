#pragma once

/// @file
/// Classification of WebSocket errors, for a client that reconnects.

#include <asio_retry/attempt.hpp>
#include <asio_retry/failure.hpp>
#include <asio_retry/http/status.hpp>

#include <boost/beast/websocket/rfc6455.hpp>

#include <cstdint>

/// Classification of the errors of a Boost.Beast WebSocket stream.
namespace asio_retry::websocket {

/// Converts a WebSocket close code to an `error_code`, for policy::retry_on or a `system_error`.
/// @param close_code The close code, which becomes the result's `value()`.
[[nodiscard]] error_code close_error(std::uint16_t close_code) noexcept;

/// Returns whether a WebSocket failure is usually temporary.
///
/// It accepts what http::is_transient does, which includes a dropped connection, an idle timeout and a retryable
/// status, and the close codes 1001, 1006 and 1011 to 1014. Beast reports 1014 as `bad_close_code`, so it accepts
/// that too.
///
/// @param failed The failure to test.
[[nodiscard]] bool is_transient(const failure& failed) noexcept;

/// Converts the response to a WebSocket handshake to an error code.
///
/// Call it only if the handshake's error matches `condition::handshake_failed`. After any other error no response
/// was received, and Beast reports a status of 500.
///
/// @param response The handshake's response.
/// @param current The attempt, which receives `Retry-After` if the status is retryable or the policy lists it.
/// @return A clear code for status 101, and otherwise the http::status_error of the status.
template <class Fields>
    requires boost::beast::http::is_fields<Fields>::value
[[nodiscard]] error_code check_upgrade(const boost::beast::http::response_header<Fields>& response,
                                       attempt& current) {
    if (response.result() == boost::beast::http::status::switching_protocols) return {};
    if (const error_code retryable = http::check_status(response, current)) return retryable;
    return http::status_error(response.result_int());
}

/// Converts the close frame of a WebSocket stream to an error code.
/// @param reason The stream's `reason()`, after a read has failed.
/// @return A clear code if the peer closed normally or sent no close code, and otherwise its close_error().
[[nodiscard]] error_code check_close(const boost::beast::websocket::close_reason& reason) noexcept;

} // namespace asio_retry::websocket
