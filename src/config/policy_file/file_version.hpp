#pragma once

#include <asio_retry/detail/platform/build.hpp>

#include <filesystem>
#include <string>

namespace ASIO_RETRY_NAMESPACE::detail {

/// The contents of a file, or the error from reading it.
struct file_version {
    std::string bytes;
    std::string read_error; // why it could not be read, or empty

    bool operator==(const file_version&) const = default;
};

[[nodiscard]] file_version read_file_version(const std::filesystem::path& path);

} // namespace ASIO_RETRY_NAMESPACE::detail
