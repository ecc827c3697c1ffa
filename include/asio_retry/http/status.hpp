#pragma once

/// @file
/// The classification of HTTP statuses and errors.

#include <asio_retry/attempt.hpp>
#include <asio_retry/failure.hpp>
#include <asio_retry/http/retry_after.hpp>

#include <boost/beast/http/field.hpp>
#include <boost/beast/http/message.hpp>
#include <boost/beast/http/status.hpp>

#include <optional>
#include <string_view>

namespace asio_retry::http {

/// Returns whether a status is retried by default: 408, 429, 500, 502, 503, 504, or a 5xx that is not in IANA's
/// registry, such as 520 or 529.
/// @param status The status code.
[[nodiscard]] bool is_retryable(unsigned status) noexcept;

/// Returns whether a status is retried by default, as the overload for a number does.
/// @param status The status.
[[nodiscard]] bool is_retryable(boost::beast::http::status status) noexcept;

/// Converts a status to an `error_code`, for policy::retry_on, policy::give_up_on or a `system_error`.
/// @param status The status code, which becomes the result's `value()`.
[[nodiscard]] error_code status_error(unsigned status) noexcept;

/// Converts a status to an `error_code`, as the overload for a number does.
/// @param status The status.
[[nodiscard]] error_code status_error(boost::beast::http::status status) noexcept;

/// Returns whether a failure of an HTTP exchange is usually temporary.
///
/// It accepts what asio_retry::is_transient does, a connection that closed before the end of the response, with or
/// without TLS, Beast's timeout, and the status_error() of a retryable status.
///
/// @param failed The failure to test.
[[nodiscard]] bool is_transient(const failure& failed) noexcept;

} // namespace asio_retry::http

namespace asio_retry::detail {

/// Whether the peer has closed or reset the connection.
[[nodiscard]] bool is_lost_connection(const error_code& code) noexcept;

/// Returns `nullopt`, without reading a field, for a status below 400 that the policy does not list.
template <class Fields>
[[nodiscard]] std::optional<retry_hints>
get_retry_hints(const boost::beast::http::response_header<Fields>& response, const attempt& current) {
    const unsigned status = response.result_int();
    if (status < 400 && !current.retries_on(http::status_error(status))) return std::nullopt;
    field_views fields;
    for (const auto& line : response) fields.emplace_back(line.name_string(), line.value());
    return parse_retry_hints(status, fields);
}

/// Whether a response with these hints is retried, unless a `classify_response` overrides that.
[[nodiscard]] bool should_retry(const retry_hints& hints, const attempt& current);

/// The implementation of `http::check_status`.
[[nodiscard]] error_code apply_retry_hints(const retry_hints& hints, attempt& current);

} // namespace asio_retry::detail

namespace asio_retry::http {

/// Classifies the response of an exchange that you write yourself, by its status and its retry headers.
///
/// @param response The final header.
/// @param current If the response is to be retried, receives the delay that the server asks for.
/// @return The `status_error` of a status that is retryable or that the policy lists, and otherwise a clear code.
/// `x-should-retry` overrides both. A 403 that asks for a delay gives the code of a 429.
template <class Fields>
    requires boost::beast::http::is_fields<Fields>::value
[[nodiscard]] error_code check_status(const boost::beast::http::response_header<Fields>& response,
                                      attempt& current) {
    const std::optional<detail::retry_hints> hints = detail::get_retry_hints(response, current);
    return hints ? detail::apply_retry_hints(*hints, current) : error_code{};
}

} // namespace asio_retry::http
