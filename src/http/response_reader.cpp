#include <asio_retry/detail/http/response_reader.hpp>
#include <asio_retry/detail/runtime/forward_cancellation.hpp>
#include <asio_retry/detail/support/field_lines.hpp>

#include <boost/beast/core/read_size.hpp>
#include <boost/beast/http/error.hpp>
#include <boost/beast/http/rfc7230.hpp>

#include <algorithm>
#include <limits>
#include <stdexcept>

namespace asio_retry::detail {
namespace {

namespace beast_http = beast::http;

constexpr std::size_t max_read_size = std::size_t{64} * 1024;

constexpr std::size_t header_read_size = std::size_t{4} * 1024;
constexpr std::size_t body_read_size = std::size_t{16} * 1024;

/// Parses `buffer` up to the end of the header or of the message. Returns the number of bytes consumed.
std::size_t parse_buffered(beast_http::basic_parser<false>& parser, beast::flat_buffer& buffer) {
    if (buffer.size() == 0) return 0;
    error_code failed;
    std::size_t used = 0;
    try {
        used = parser.put(buffer.data(), failed);
    } catch (const std::length_error&) { // a field of over 64 KiB, on an older Beast
        failed = beast_http::error::header_limit;
    }
    buffer.consume(used);
    if (failed && failed != beast_http::error::need_more) throw system_error{failed};
    return used;
}

/// Beast merges trailers into the header, where a server could pass anything off as a field (RFC 9110, 6.5).
void keep_only_announced_trailers(beast_http::fields& merged, beast_http::fields header) {
    const std::string announced = get_list_field(header, "Trailer");
    for (const auto name : beast_http::token_list{announced}) {
        if (header.count(name) > 0) continue;
        for (auto [field, end] = merged.equal_range(name); field != end; ++field) {
            header.insert(field->name_string(), field->value());
        }
    }
    merged = std::move(header);
}

} // namespace

bool response_reader::parse_header() {
    constexpr std::size_t status_at = std::string_view{"HTTP/1.1 "}.size();
    for (;; has_parser_ = false) {
        if (!has_parser_) {
            // A 2xx to CONNECT has no body, which the parser must know before it starts.
            const bool is_connect = method_ == beast_http::verb::connect;
            if (buffer_->size() <= (is_connect ? status_at : 0)) return false;
            new_parser();
            has_parser_ = true;
            parser().header_limit(header_limit_);
            parser().body_limit(std::numeric_limits<std::uint64_t>::max());
            parser().skip(is_connect ? static_cast<const char*>(buffer_->data().data())[status_at] == '2'
                                     : method_ == beast_http::verb::head);
        }
        header_size_ += parse_buffered(parser(), *buffer_);
        if (!parser().is_header_done()) return false;
        if (header_size_ > header_limit_) throw system_error{beast_http::error::header_limit};
        if (const unsigned status = header().result_int(); status / 100 != 1 || status == 101) return true;
    }
}

void response_reader::limit_body(std::uint64_t max_size) {
    if (!parser().is_done() && parser().content_length().value_or(0) > max_size) {
        throw system_error{beast_http::error::body_limit};
    }
    parser().body_limit(max_size);
}

bool response_reader::parse_body() {
    beast_http::basic_parser<false>& body = parser();
    if (!body.is_done() && !body.eager()) {
        if (body.chunked()) before_trailers_ = std::make_unique<beast_http::fields>(header());
        body.eager(true);
    }
    while (!body.is_done()) {
        if (parse_buffered(body, *buffer_) == 0) return false;
    }
    if (const auto before = std::move(before_trailers_)) keep_only_announced_trailers(header(), std::move(*before));
    return true;
}

asio::awaitable<transferred> response_reader::read_more(http_stream& stream, asio::cancellation_state caller) {
    if (is_cancelled(caller)) throw system_error{asio::error::operation_aborted};
    const std::size_t preferred_size = has_parser_ && parser().is_header_done() ? body_read_size : header_read_size;
    if (buffer_->capacity() < preferred_size) buffer_->reserve(std::min(preferred_size, buffer_->max_size()));
    const std::size_t size = beast::read_size(*buffer_, max_read_size);
    if (size == 0) throw system_error{beast_http::error::buffer_overflow};
    return stream.read_some(buffer_->prepare(size));
}

// The end of the stream may be the end of the message.
void response_reader::record_read(const transferred& read) {
    auto [failed, size] = read;
    buffer_->commit(size);
    got_some_ = got_some_ || size > 0;
    if (failed == asio::error::eof) {
        failed = beast_http::error::end_of_stream;
        if (has_parser_ && parser().got_some()) parser().put_eof(failed);
    }
    if (failed) throw system_error{failed};
}

} // namespace asio_retry::detail
