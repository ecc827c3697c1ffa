#pragma once

#include "item.hpp"

#include <utility>

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/use_awaitable.hpp>

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <filesystem>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <system_error>

namespace example {

/// Reads lines that end in LF, CRLF or CR, and drops a UTF-8 byte order mark from the start of each.
class line_reader {
public:
    line_reader(boost::asio::io_context& io, std::string path)
        : path_{std::move(path)}, input_{io, open_input(path_)} {}

    [[nodiscard]] int descriptor() { return input_.native_handle(); }

    /// Nothing once the input has ended, been stopped or failed.
    boost::asio::awaitable<std::optional<item>> next() {
        namespace asio = boost::asio;
        while (!has_line() && !ended_) {
            const std::size_t size = co_await input_.async_read_some(
                asio::buffer(block_), asio::redirect_error(asio::use_awaitable, ended_));
            buffer_.append(block_.data(), size);
            const bool was_stopped = ended_ == asio::error::operation_aborted || !input_.is_open();
            if (ended_ && ended_ != asio::error::eof && !was_stopped) failure_ = ended_.message();
        }
        co_return take_line();
    }

    /// The same, but it reads no further.
    [[nodiscard]] std::optional<item> next_buffered() {
        static_cast<void>(has_line());
        return take_line();
    }

    [[nodiscard]] std::int64_t lines() const noexcept { return lines_; }
    [[nodiscard]] bool is_file() const {
        return std::filesystem::is_regular_file(path_ == "-" ? "/dev/stdin" : path_);
    }

    /// What has been read already still comes out of `next()`.
    void stop() { input_.close(); }

    /// Throws if the input ended for any reason but its end or a stop.
    void check() const {
        if (!failure_.empty()) throw std::runtime_error{"cannot read " + path_ + ": " + failure_};
    }

private:
    static constexpr std::size_t longest_line = std::size_t{64} * 1024;
    static constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

    [[nodiscard]] static int open_input(const std::string& path) {
        int descriptor = -1;
        if (path != "-" && path != "/dev/stdin") {
            descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
        } else if (std::filesystem::is_regular_file("/dev/stdin") || std::filesystem::is_socket("/dev/stdin")) {
            descriptor = dup(STDIN_FILENO); // opening would rewind the one, and fails for the other
        } else {
            // Asio makes it non-blocking, which must not reach others who share the pipe or terminal.
            descriptor = open("/dev/stdin", O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        }
        if (descriptor < 0) throw std::system_error{errno, std::generic_category(), "cannot read " + path};
        return descriptor;
    }

    /// Also true when there is enough to know that the line is too long.
    [[nodiscard]] bool has_line() {
        if (!buffer_.empty() && std::exchange(after_cr_, false) && buffer_.front() == '\n') buffer_.erase(0, 1);
        return buffer_.find_first_of("\r\n") != std::string::npos ||
               buffer_.size() > byte_order_mark.size() + longest_line;
    }

    [[nodiscard]] std::optional<item> take_line() {
        if (buffer_.starts_with(byte_order_mark)) buffer_.erase(0, byte_order_mark.size());
        if (buffer_.empty()) return std::nullopt;
        const std::size_t end = std::min(buffer_.find_first_of("\r\n"), buffer_.size());
        const bool is_whole = end < buffer_.size() || ended_ == boost::asio::error::eof;
        item taken{++lines_, buffer_.substr(0, end), is_whole ? "" : "incomplete_line", {}};
        after_cr_ = buffer_[end] == '\r';
        buffer_.erase(0, end + 1);

        const std::string& text = taken.text;
        if (text.size() > longest_line) {
            fail("line " + std::to_string(lines_) + " is over 64 KiB");
            taken.defect = "incomplete_line";
        } else if (is_whole && (!is_utf8(text) || text.find('\0') != std::string::npos)) {
            if (lines_ == 1) { // the rest is likely in another encoding, of which a fragment might pass for text
                fail("it is not UTF-8 text; convert it, for instance with iconv");
                return std::nullopt;
            }
            taken.defect = "not_text";
        }
        return taken;
    }

    void fail(std::string why) {
        failure_ = std::move(why);
        ended_ = boost::asio::error::eof;
        buffer_.clear();
    }

    std::string path_;
    boost::asio::posix::stream_descriptor input_;
    std::array<char, 4096> block_{};
    std::string buffer_;
    bool after_cr_ = false;
    std::int64_t lines_ = 0;
    boost::system::error_code ended_;
    std::string failure_;
};

} // namespace example
