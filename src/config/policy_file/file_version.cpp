#include "file_version.hpp"

#include <array>
#include <cerrno>
#include <cstddef>
#include <fstream>
#include <system_error>

namespace ASIO_RETRY_NAMESPACE::detail {

file_version read_file_version(const std::filesystem::path& path) {
    constexpr std::size_t max_file_size = std::size_t{1024} * 1024;
    const auto unreadable = [](const std::string& reason) {
        return file_version{{}, "the file cannot be read: " + reason};
    };

    std::error_code error;
    const std::filesystem::file_status status = std::filesystem::status(path, error);
    if (error) return unreadable(error.message());
    if (!std::filesystem::is_regular_file(status))
        return unreadable("it is not a regular file"); // a pipe would block

    std::ifstream in{path, std::ios::binary};
    if (!in) return unreadable(std::generic_category().message(errno));

    file_version read;
    std::array<char, 4096> block{};
    while (in.read(block.data(), block.size()).gcount() > 0) {
        read.bytes.append(block.data(), static_cast<std::size_t>(in.gcount()));
        if (read.bytes.size() > max_file_size) return {{}, "the file is larger than the limit of 1 MiB"};
    }
    return in.bad() ? unreadable("an input error") : read;
}

} // namespace ASIO_RETRY_NAMESPACE::detail
