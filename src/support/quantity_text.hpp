#pragma once

// Locale-independent parsing and formatting of numbers and durations. Each parser takes the output of
// `normalize_text`, and round-trips exactly with its formatter.

#include <asio_retry/time.hpp>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace ASIO_RETRY_NAMESPACE::detail {

/// Parses a non-negative integer.
[[nodiscard]] std::optional<std::int64_t> parse_count(std::string_view text);

/// Parses a finite, non-negative number, such as `2`, `0.5` or `1e-3`.
[[nodiscard]] std::optional<double> parse_number(std::string_view text);
[[nodiscard]] std::string format_number(double value);

/// Like `parse_number`, divided by 100: `99.9` is 0.999.
[[nodiscard]] std::optional<double> parse_hundredths(std::string_view text);
[[nodiscard]] std::string format_hundredths(double value);

/// Parses numbers with units in descending order, such as `1.5 s` or `1h30m`. Saturates at `duration::max()`.
[[nodiscard]] std::optional<duration> parse_duration(std::string_view text);
[[nodiscard]] std::string format_duration_setting(duration length);

} // namespace ASIO_RETRY_NAMESPACE::detail
