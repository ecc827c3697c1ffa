#pragma once

#include <asio_retry/detail/platform/build.hpp>

#include <span>
#include <string>
#include <string_view>

namespace ASIO_RETRY_NAMESPACE::detail {

/// Normalises `input` for comparison: lower-cases ASCII, maps the micro sign to `u` and no-break spaces to spaces,
/// and trims whitespace.
[[nodiscard]] std::string normalize_text(std::string_view input);

/// Returns the element of `known` with the smallest edit distance from `input`, preferring those that contain
/// `input`. `known` must not be empty.
[[nodiscard]] std::string_view find_nearest_word(std::string_view input, std::span<const std::string_view> known);

} // namespace ASIO_RETRY_NAMESPACE::detail
