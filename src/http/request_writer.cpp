#include <asio_retry/detail/http/request_framing.hpp>
#include <asio_retry/detail/http/request_writer.hpp>

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

namespace asio_retry::detail {

request_writer::request_writer(std::string_view method, const request_origin& origin, std::string_view target,
                               unsigned version, std::optional<std::uint64_t> length, std::string& memory)
    : before_piece_{memory}, length_left_{length} {
    constexpr std::size_t initial_header_capacity = 256;
    const bool has_prefix = !origin.base_path.empty() || !origin.proxy_prefix.empty();
    if (has_prefix && !target.starts_with('/') && target.substr(0, target.find('?')).contains("://"))
        reject_request("the target must be a path, and not a whole URL");
    before_piece_.reserve(initial_header_capacity);
    before_piece_.assign(method).append(" ");
    before_piece_ += origin.proxy_prefix;
    if (origin.proxy_prefix.empty() || target != "*") origin.append_path(before_piece_, target); // RFC 9112, 3.2.4
    before_piece_.append(version == 10 ? " HTTP/1.0" : " HTTP/1.1");
}

void request_writer::add_field(std::string_view name, std::string_view value) {
    before_piece_.append("\r\n").append(name).append(": ").append(value);
}

std::span<const asio::const_buffer> request_writer::next() {
    if (unwritten_.empty() && body_has_more_) refill();
    return unwritten_;
}

void request_writer::consume(std::size_t written) {
    while (!unwritten_.empty() && written >= unwritten_.front().size()) {
        written -= unwritten_.front().size();
        unwritten_ = unwritten_.subspan(1);
    }
    if (!unwritten_.empty()) unwritten_.front() += written;
}

void request_writer::refill() {
    if (std::exchange(is_header_pending_, false)) {
        before_piece_ += "\r\n\r\n";
    } else {
        before_piece_.clear();
    }
    std::size_t size = 0;
    while (size == 0 && body_has_more_) { // an empty chunk would be the last
        buffers_.assign(1, {});           // for what comes before the piece
        body_has_more_ = read_piece(buffers_);
        size = asio::buffer_size(buffers_);
    }
    const std::string_view after_piece = frame_piece(size);
    buffers_.front() = asio::buffer(before_piece_);
    buffers_.emplace_back(after_piece.data(), after_piece.size());
    const auto end = std::remove_if(buffers_.begin(), buffers_.end(), [](auto one) { return one.size() == 0; });
    unwritten_ = {buffers_.data(), static_cast<std::size_t>(end - buffers_.begin())};
}

/// Adds what must come before a piece of this size, and returns what must come after it.
std::string_view request_writer::frame_piece(std::size_t size) {
    if (length_left_) {
        if (size > *length_left_ || (size < *length_left_ && !body_has_more_))
            reject_request("the body is not of the size that it gave when the call began");
        *length_left_ -= size;
        return {};
    }
    if (size == 0) return "0\r\n\r\n";
    std::array<char, 2 * sizeof(std::size_t)> digits{};
    char* const end = std::to_chars(digits.data(), digits.data() + digits.size(), size, 16).ptr;
    before_piece_.append(digits.data(), end).append("\r\n");
    return body_has_more_ ? "\r\n" : "\r\n0\r\n\r\n";
}

} // namespace asio_retry::detail
