#pragma once

#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <random>
#include <span>
#include <stdexcept>
#include <string>
#include <system_error>

namespace example {

/// A file that is written beside its destination, and replaces it only when whole.
class partial_file {
public:
    explicit partial_file(const std::filesystem::path& destination)
        : destination_{weakly_canonical(destination)}, // so that a symbolic link stays one
          path_{temporary_beside(destination_)} {
        if (destination.empty() || (exists(destination_) && !is_regular_file(destination_))) {
            throw std::invalid_argument{"'" + destination.string() + "' is not a regular file"};
        }
        file_.reset(std::fopen(path_.c_str(), "wbx"));
        check(file_ != nullptr, "create");
        if (exists(destination_)) permissions(path_, status(destination_).permissions());
    }
    partial_file(const partial_file&) = delete;
    partial_file& operator=(const partial_file&) = delete;
    ~partial_file() {
        std::error_code already_renamed;
        remove(path_, already_renamed);
    }

    [[nodiscard]] const std::filesystem::path& destination() const noexcept { return destination_; }
    [[nodiscard]] std::uint64_t size() const noexcept { return size_; }

    void append(std::span<const char> bytes) {
        check(std::fwrite(bytes.data(), 1, bytes.size(), file_.get()) == bytes.size(), "write");
        size_ += bytes.size();
    }

    void truncate(std::uint64_t size) {
        const auto offset = static_cast<off_t>(size);
        check(fseeko(file_.get(), offset, SEEK_SET) == 0 && ftruncate(fileno(file_.get()), offset) == 0, "rewind");
        size_ = size;
    }

    void finish() {
        check(std::fflush(file_.get()) == 0 && fsync(fileno(file_.get())) == 0, "write");
        rename(path_, destination_);
    }

private:
    struct closer {
        void operator()(std::FILE* file) const noexcept { static_cast<void>(std::fclose(file)); }
    };

    /// Short enough for any file system, and not one that a killed run has left behind.
    [[nodiscard]] static std::filesystem::path temporary_beside(const std::filesystem::path& file) {
        const std::string name = file.filename().string().substr(0, 200);
        return file.parent_path() / (name + '.' + std::to_string(std::random_device{}()) + ".part");
    }

    void check(bool done, const std::string& action) const {
        if (!done)
            throw std::system_error{errno, std::generic_category(), "cannot " + action + ' ' + path_.string()};
    }

    std::filesystem::path destination_;
    std::filesystem::path path_;
    std::unique_ptr<std::FILE, closer> file_;
    std::uint64_t size_ = 0;
};

} // namespace example
