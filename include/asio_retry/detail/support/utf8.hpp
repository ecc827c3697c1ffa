#pragma once

#include <asio_retry/detail/platform/build.hpp>

#include <cstddef>
#include <string>
#include <string_view>

namespace ASIO_RETRY_NAMESPACE::detail {

/// The bytes of a name or another short text that a message or a label shows.
inline constexpr std::size_t max_text_length = 256;

/// Returns `text` with each byte that is not valid UTF-8 written as `\xNN`. Beyond `max_length` bytes, the rest is
/// replaced by "...".
[[nodiscard]] std::string escape_invalid_utf8(std::string_view text, std::size_t max_length = max_text_length);

/// `escape_invalid_utf8`, with control characters escaped too, so that the text cannot start a line or drive a
/// terminal.
[[nodiscard]] std::string escape_text(std::string_view text, std::size_t max_length = max_text_length);

} // namespace ASIO_RETRY_NAMESPACE::detail
