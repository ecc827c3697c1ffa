#pragma once

#include <asio_retry/detail/platform/build.hpp>

#include <cstddef>
#include <filesystem>
#include <string_view>
#include <vector>

namespace ASIO_RETRY_NAMESPACE::detail {

struct toml_segment {
    std::string_view text;
    std::size_t lines_before;
};

/// Throws `policy_file_error` for text that is not TOML. `line` counts from the start of the piece.
[[noreturn]] void reject_toml(const std::filesystem::path& file, const toml_segment& segment, std::size_t line,
                              std::string_view reason);

/// Makes a document safe to give to toml++, which recurses once for each part of a dotted key, without a limit, and
/// takes time that grows with the square of the number of dotted keys. Version 3.3 also has undefined behaviour
/// wherever it asks whether a character beyond ASCII is a space.
///
/// Throws `policy_file_error` for excessive nesting and for such a character, and cuts a large document between
/// tables. Any other is one piece.
[[nodiscard]] std::vector<toml_segment> split_document(const std::filesystem::path& file, std::string_view text);

} // namespace ASIO_RETRY_NAMESPACE::detail
