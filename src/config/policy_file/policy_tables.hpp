#pragma once

#include "../setting_keys.hpp"

#include <cstddef>
#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace ASIO_RETRY_NAMESPACE::detail {

/// One setting in a file. Its value has been checked.
struct file_setting {
    const setting_key* key;
    std::string value;
    std::string written_as; // with its table
    std::size_t line;
};

/// Keyed by table name.
using policy_tables = std::map<std::string, std::vector<file_setting>, std::less<>>;

inline constexpr std::string_view default_table = "default";

/// Throws `policy_file_error`, which is all that `file` is used for.
[[nodiscard]] policy_tables parse_policy_tables(const std::filesystem::path& file, std::string_view text);

} // namespace ASIO_RETRY_NAMESPACE::detail
