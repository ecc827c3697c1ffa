#pragma once

#include <asio_retry/detail/pool/is_idle_and_open.hpp>
#include <asio_retry/detail/runtime/close_on_cancel.hpp>

#include ASIO_RETRY_DETAIL_ASIO(socket_base.hpp)
#include <boost/beast/core/stream_traits.hpp>

#include <concepts>
#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <tuple>
#include <type_traits>

namespace asio_retry::detail {

namespace beast = boost::beast;

template <class T>
concept async_stream = beast::is_async_stream<std::remove_reference_t<T>>::value;

using transferred = std::tuple<error_code, std::size_t>;

/// Any Beast stream, so that the exchange is compiled once. A cancellation always ends its operations.
class http_stream {
public:
    http_stream() = default;
    http_stream(const http_stream&) = delete;
    http_stream& operator=(const http_stream&) = delete;
    // Does not access a borrowed stream, since its pool may be destroyed before the context and its calls.
    virtual ~http_stream() = default;

    [[nodiscard]] virtual asio::awaitable<transferred> read_some(asio::mutable_buffer space) = 0;
    [[nodiscard]] virtual asio::awaitable<transferred> write_some(std::span<const asio::const_buffer> bytes) = 0;
    virtual void close() = 0;

    /// Requires that no request is outstanding. Whether the stream is open with no unread data; true if that cannot
    /// be determined.
    [[nodiscard]] virtual bool is_idle_and_open() = 0;
    /// Whether its socket has bytes to read.
    [[nodiscard]] virtual bool has_bytes() = 0;
    [[nodiscard]] bool was_closed() { return !is_idle_and_open() && !has_bytes(); }

    /// Called after the first response on this stream.
    virtual void on_first_response() {}
    /// Whether a read can report a failure to connect, which then means that nothing was sent.
    [[nodiscard]] virtual bool connects_on_read() const noexcept { return false; }
};

template <class T>
concept bare_socket = std::derived_from<T, asio::socket_base>;

template <class Stream>
concept closable = requires(beast::lowest_layer_type<Stream>& lowest) { beast_close_socket(lowest); } ||
                   bare_socket<beast::lowest_layer_type<Stream>>;

/// The socket under a stream, or `nullptr` if it has none.
template <class Stream>
[[nodiscard]] auto socket_under(Stream& stream) {
    auto& lowest = beast::get_lowest_layer(stream);
    if constexpr (bare_socket<beast::lowest_layer_type<Stream>>) {
        return &lowest;
    } else if constexpr (requires { lowest.socket().native_handle(); }) {
        return &lowest.socket();
    } else {
        return nullptr;
    }
}

template <class Stream>
concept has_socket = !std::is_null_pointer_v<decltype(socket_under(std::declval<Stream&>()))>;

/// Its bytes are its socket's, with no TLS or buffering between.
template <class Stream>
concept plain_stream = has_socket<Stream> && std::same_as<Stream, beast::lowest_layer_type<Stream>>;

template <async_stream Stream>
class http_stream_of : public http_stream {
public:
    explicit http_stream_of(Stream& stream) : stream_{&stream} {
        if constexpr (closes_on_cancel) closing_.emplace(closer{this});
    }
    explicit http_stream_of(std::shared_ptr<Stream> owned) : http_stream_of{*owned} { owned_ = std::move(owned); }

    [[nodiscard]] Stream& typed() noexcept { return *stream_; }

    [[nodiscard]] asio::awaitable<transferred> read_some(asio::mutable_buffer space) override {
        return run([this, space]<class Token>(Token&& token) {
            return stream_->async_read_some(space, std::forward<Token>(token));
        });
    }

    [[nodiscard]] asio::awaitable<transferred> write_some(std::span<const asio::const_buffer> bytes) override {
        return bytes.size() == 1 ? write(bytes.front()) : write(bytes); // one buffer takes a cheaper system call
    }

    void close() override {
        if constexpr (closable<Stream>) beast::close_socket(beast::get_lowest_layer(*stream_));
    }

    [[nodiscard]] bool is_idle_and_open() override {
        if constexpr (!has_socket<Stream>) {
            return true;
        } else if constexpr (plain_stream<Stream> || beast::is_sync_read_stream<Stream>::value) {
            return detail::is_idle_and_open(*stream_, *socket_under(*stream_));
        } else {
            return socket_under(*stream_)->is_open();
        }
    }

    [[nodiscard]] bool has_bytes() override {
        if constexpr (has_socket<Stream>) {
            error_code closed;
            return socket_under(*stream_)->available(closed) > 0;
        } else {
            return false;
        }
    }

private:
    static constexpr bool closes_on_cancel = closable<Stream> && !bare_socket<Stream>;

    struct closer {
        void operator()() const { stream->close(); }
        http_stream* stream;
    };

    template <class Buffers>
    [[nodiscard]] asio::awaitable<transferred> write(Buffers bytes) {
        return run([this, bytes]<class Token>(Token&& token) {
            return stream_->async_write_some(bytes, std::forward<Token>(token));
        });
    }

    template <class Start>
    [[nodiscard]] asio::awaitable<transferred> run(Start start) {
        if constexpr (closes_on_cancel) {
            return closing_->template async_run<void(error_code, std::size_t)>(start);
        } else {
            return start(asio::as_tuple(asio::use_awaitable));
        }
    }

    Stream* stream_;
    std::shared_ptr<Stream> owned_; // unless it is borrowed
    std::optional<close_on_cancel<closer>> closing_;
};

} // namespace asio_retry::detail
