#pragma once

#include <asio_retry/detail/http/http_exchange.hpp>
#include <asio_retry/detail/pool/pooled_connection.hpp>
#include <asio_retry/host_service.hpp>
#include <asio_retry/http/client_options.hpp>
#include <asio_retry/http/response_error.hpp>
#include <asio_retry/shared_function.hpp>

#include <boost/beast/http/basic_dynamic_body.hpp>

#include <concepts>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

namespace asio_retry::detail {

ASIO_RETRY_DETAIL_COROUTINES_BEGIN

/// How a client reaches its server: over plain TCP, over TLS, or in memory.
struct transport {
    /// Creates a stream from a connected socket and the server's name.
    shared_function<asio::awaitable<std::unique_ptr<http_stream>>(asio::ip::tcp::socket&, const std::string&)> open;
    bool is_secure = false;
    /// If set, replaces both the socket and `open`.
    shared_function<std::unique_ptr<http_stream>()> open_in_memory{};
    /// Precedes each target. Empty, or with a slash at each end.
    std::string base_path{};
};

[[nodiscard]] transport make_plain_transport();

/// The bytes of a streamed body that have been received but not yet delivered.
using streamed_body = beast::http::basic_dynamic_body<beast::flat_buffer>;

/// What a client's connections share.
struct client_setup {
    http::client_options options;
    transport over;
};

/// The `Host` of a request to this server that has none.
[[nodiscard]] std::string host_field(const client_setup& client, const host_service& server);

/// The implementation of `http::connection`. Reconnects to the same replica if an attempt needs another exchange
/// after the server has closed the stream.
class client_connection {
public:
    client_connection(std::shared_ptr<const client_setup> client, host_service server);

    [[nodiscard]] asio::awaitable<void> connect();

    // For the pool.
    [[nodiscard]] bool is_idle_and_open() { return stream_->is_idle_and_open(); }
    void close();
    void begin_use(const lease_context& lease) noexcept;
    [[nodiscard]] connection_use end_use() noexcept;
    /// Discards the rest of a streamed body, up to 64 KiB. Returns whether the connection is then reusable.
    [[nodiscard]] asio::awaitable<bool> drain();

    /// The response stays in the connection until it is taken, since every move of one is costly.
    template <class ResponseBody, class Request>
    asio::awaitable<with_result<beast::http::response<ResponseBody>&>> send(Request& request, reading expected) {
        begin_operation();
        for (;;) {
            try {
                if (must_connect(request.traits(), expected)) co_await reconnect();
                request.rewind();
                auto writer = request.writer_for(channel_, origin_);
                auto& reader = reader_for<ResponseBody>(request.traits().method);
                operation_result ended =
                    co_await detail::exchange(channel_, writer, reader, request.traits(), expected);
                record_response(reader.header(), ended, expected);
                co_return with_result<beast::http::response<ResponseBody>&>{reader.parser().get(),
                                                                            std::move(ended)};
            } catch (const std::exception& thrown) {
                // A reused stream that fails before any byte is sent is replaced without consuming an attempt.
                if (has_served_response_ && channel_.end == exchange_end::lost_before_sending) continue;
                end_failed_operation(thrown);
                throw;
            }
        }
    }

    /// The same, for a request that this attempt has made. A status to retry is thrown.
    template <class ResponseBody, class Result, class Body, class Fields>
    asio::awaitable<Result> send_once(beast::http::request<Body, Fields> request, reading expected) {
        repeatable_request<Body, Fields> sendable{std::move(request), client_->options.trust_keys};
        sendable.traits().reached_server = call_reached_server_;
        const auto response = co_await send<ResponseBody>(sendable, expected);
        if (response.end.failed) {
            throw http::response_error{response.end.failed->code(), reader_->header(), reader_->copy_error_body()};
        }
        if constexpr (std::same_as<Result, beast::http::response_header<>>) {
            co_return response.value.base(); // a copy, since the parser reads on
        } else {
            co_return std::move(response.value);
        }
    }

    [[nodiscard]] asio::awaitable<std::size_t> read_body(asio::mutable_buffer space);

private:
    template <class Body>
    [[nodiscard]] response_reader_of<Body>& reader_for(beast::http::verb method) {
        if (dynamic_cast<response_reader_of<Body>*>(reader_.get()) == nullptr) {
            reader_ =
                std::make_unique<response_reader_of<Body>>(channel_.buffer, method, channel_.size_limits.header);
        }
        reader_->restart(method);
        return static_cast<response_reader_of<Body>&>(*reader_);
    }

    [[nodiscard]] asio::awaitable<std::unique_ptr<http_stream>> open_stream();
    /// Returns true if the rest of the body must still be received. Otherwise the response has ended.
    [[nodiscard]] bool discard_buffered_body() noexcept;
    void release_buffers() noexcept;
    void begin_operation();
    [[nodiscard]] bool must_connect(const request_traits& traits, reading expected);
    [[nodiscard]] asio::awaitable<void> reconnect();
    void record_response(const beast::http::response_header<>& header, const operation_result& ended,
                         reading expected);
    void end_failed_operation(const std::exception& thrown);

    std::shared_ptr<const client_setup> client_;
    host_service server_;
    std::string host_field_;
    std::string proxy_prefix_;
    request_origin origin_;
    std::unique_ptr<http_stream> stream_;
    http_channel channel_;
    std::unique_ptr<response_reader> reader_; // reused to avoid allocation
    duration max_idle_time_ = (duration::max)();
    bool is_busy_ = false;
    bool is_streaming_ = false;
    bool has_served_response_ = false; // the server has responded on this stream
    bool call_reached_server_ = false;
    bool has_delivered_body_ = false; // a byte of a body, in this attempt
};

ASIO_RETRY_DETAIL_COROUTINES_END

} // namespace asio_retry::detail
