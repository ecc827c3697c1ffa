#pragma once

/// @file
/// The parser of `Retry-After`.

#include <asio_retry/time.hpp>

#include <chrono>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

namespace asio_retry {

namespace http {

/// Parses a `Retry-After` value into a delay.
/// @param text Seconds, of any magnitude and with an optional fraction, or a date in any of the three formats of
///     RFC 9110. Case and surrounding whitespace are ignored.
/// @param now The time against which a date is measured.
/// @return The delay, which is zero for a date that is not after `now`, or `std::nullopt` if `text` is malformed.
[[nodiscard]] std::optional<duration> parse_retry_after(std::string_view text,
                                                        std::chrono::system_clock::time_point now);

} // namespace http

namespace detail {

/// The same, measured against a response's `Date` if that is valid, else against the system clock.
[[nodiscard]] std::optional<duration> retry_after_since(std::string_view text, std::string_view date);

/// What the status and the fields of a response say about a retry.
struct retry_hints {
    unsigned status = 0;                // 429 for a 403 that has a `wait`
    std::optional<duration> wait{};     // from the first valid one of the fields that give a delay
    std::optional<bool> should_retry{}; // from `x-should-retry`
};

/// The name and the value of each field line.
using field_views = std::vector<std::pair<std::string_view, std::string_view>>;

/// Ignores malformed values. Of a repeated field, the longest delay applies, and `false` overrides `true`.
[[nodiscard]] retry_hints parse_retry_hints(unsigned status, const field_views& fields);

} // namespace detail
} // namespace asio_retry
