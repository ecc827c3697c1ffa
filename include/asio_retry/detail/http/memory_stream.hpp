#pragma once

#include <asio_retry/detail/http/http_stream.hpp>
#include <asio_retry/shared_function.hpp>

#include ASIO_RETRY_DETAIL_ASIO(post.hpp)
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/core/ostream.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>

#include <limits>
#include <optional>
#include <string>
#include <utility>

namespace asio_retry::detail {
ASIO_RETRY_DETAIL_COROUTINES_BEGIN

/// A connection to a server that is a coroutine. A write is parsed as a request, and the next read runs the
/// handler.
class memory_stream final : public http_stream {
public:
    using request = beast::http::request<beast::http::string_body>;
    using response = beast::http::response<beast::http::string_body>;
    using handler = shared_function<asio::awaitable<response>(const request&)>;

    explicit memory_stream(handler handle_request) : handle_request_{std::move(handle_request)} {}

    [[nodiscard]] asio::awaitable<transferred> write_some(std::span<const asio::const_buffer> bytes) override {
        if (!parser_) {
            parser_.emplace();
            parser_->header_limit((std::numeric_limits<std::uint32_t>::max)());
            parser_->body_limit((std::numeric_limits<std::uint64_t>::max)());
            parser_->eager(true);
        }
        input_.commit(asio::buffer_copy(input_.prepare(asio::buffer_size(bytes)), bytes));
        error_code failed;
        while (!failed && input_.size() > 0) input_.consume(parser_->put(input_.data(), failed));
        if (failed && failed != beast::http::error::need_more) throw system_error{failed};
        co_return transferred{error_code{}, asio::buffer_size(bytes)};
    }

    [[nodiscard]] asio::awaitable<transferred> read_some(asio::mutable_buffer space) override {
        // A long request is written by another coroutine, which never blocks.
        while (is_open_ && output_.size() == 0) {
            co_await asio::post(asio::use_awaitable);
            if (!is_open_ || !parser_ || !parser_->is_done()) continue;
            const request received = parser_->release();
            parser_.reset();
            store_response(co_await handle_request_(received), received.method() == beast::http::verb::head);
        }
        const std::size_t size = asio::buffer_copy(space, output_.data());
        output_.consume(size);
        co_return transferred{size > 0 ? error_code{} : asio::error::eof, size};
    }

    void close() override { is_open_ = false; }
    [[nodiscard]] bool is_idle_and_open() override { return is_open_ && !has_bytes(); }
    [[nodiscard]] bool has_bytes() override { return output_.size() > 0; }
    [[nodiscard]] bool connects_on_read() const noexcept override { return true; }

private:
    /// A body that is shorter than its `Content-Length` is followed by the end of the stream.
    void store_response(response message, bool is_header_only) {
        if (!message.has_content_length() && !message.chunked()) message.prepare_payload();
        if (is_header_only) {
            beast::ostream(output_) << message.base();
            return;
        }
        beast::ostream(output_) << message;
        if (message.has_content_length() && message["Content-Length"] != std::to_string(message.body().size()))
            close();
    }

    handler handle_request_;
    std::optional<beast::http::request_parser<beast::http::string_body>> parser_;
    beast::flat_buffer input_;
    beast::flat_buffer output_;
    bool is_open_ = true;
};

ASIO_RETRY_DETAIL_COROUTINES_END
} // namespace asio_retry::detail
