#pragma once

#include <asio_retry/detail/support/utf8.hpp>

#include <string>
#include <string_view>

namespace ASIO_RETRY_NAMESPACE::detail {

/// Returns `address` without the parts of a URL or a connection string that may be secret: the user information,
/// the query, and everything from "password=" on. It is empty if those parts are ambiguous.
[[nodiscard]] std::string remove_credentials(std::string address);

/// Returns `text` escaped and in quotes for an error message, truncated to 80 bytes.
[[nodiscard]] std::string quote_text(std::string_view text);

} // namespace ASIO_RETRY_NAMESPACE::detail
