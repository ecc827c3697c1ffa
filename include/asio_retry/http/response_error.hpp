#pragma once

/// @file
/// The exception for a retryable HTTP status.

#include <asio_retry/retry_error.hpp>

#include <boost/beast/http/fields.hpp>
#include <boost/beast/http/message.hpp>

#include <memory>
#include <string>
#include <utility>

namespace asio_retry::http {

/// The exception that connection::async_send and connection::async_open throw for a retryable status.
///
/// `what()` contains no header field and no part of the body. If the call gives up with a retry_error,
/// `report().last_failure()->as<response_error>()` returns this exception.
///
/// @par Thread safety
/// Copies share one immutable response, which any thread may read.
class response_error : public system_error, public detail::copyable_exception {
public:
    /// Constructs the exception.
    /// @param code The status_error() of the response.
    /// @param header The status line and the fields.
    /// @param body The beginning of the body.
    response_error(error_code code, boost::beast::http::response_header<> header, std::string body);

    /// Returns the status line and the fields, which are valid while this exception or a copy exists.
    [[nodiscard]] const boost::beast::http::response_header<>& header() const noexcept { return response_->first; }

    /// Returns the first 64 KiB of the body, or as much as arrived in time. It is valid while this exception or a
    /// copy exists.
    [[nodiscard]] const std::string& body() const noexcept { return response_->second; }

private:
    using header_and_body = std::pair<boost::beast::http::response_header<>, std::string>;

    void throw_copy(bool carries_commit) const override;

    std::shared_ptr<const header_and_body> response_; // so that copying cannot throw
};

} // namespace asio_retry::http
