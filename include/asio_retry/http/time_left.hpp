#pragma once

/// @file
/// The server's side of deadline propagation.

#include <asio_retry/time.hpp>

#include <optional>
#include <string_view>

namespace asio_retry::http {

/// Parses the remaining time that a client has sent in its client_options::deadline_header.
/// @param text Whole milliseconds, of any magnitude. Surrounding whitespace is ignored.
/// @return The time, which is zero for a negative number, or `std::nullopt` if `text` is malformed.
[[nodiscard]] std::optional<duration> parse_time_left(std::string_view text);

} // namespace asio_retry::http
