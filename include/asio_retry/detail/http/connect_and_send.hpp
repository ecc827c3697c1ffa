#pragma once

#include <asio_retry/detail/http/http_exchange.hpp>
#include <asio_retry/detail/retry/operation/make_attempt.hpp>
#include <asio_retry/pool_options.hpp>

#include ASIO_RETRY_DETAIL_ASIO(error.hpp)

#include <type_traits>
#include <utility>

// The operation of `http::async_request`, which obtains a usable connection from the user's `connect`.
namespace asio_retry::detail {
ASIO_RETRY_DETAIL_COROUTINES_BEGIN

/// What `connect()` returns: a stream, or a handle to one that is borrowed from a pool.
template <class Connection>
concept connection = async_stream<Connection> || requires(Connection& handle) {
    { *handle } -> async_stream;
} || requires(Connection& handle) {
    { handle.get() } -> async_stream;
};

template <connection Connection>
[[nodiscard]] auto& stream_of(Connection& given) {
    if constexpr (async_stream<Connection>) {
        return given;
    } else if constexpr (requires { *given; }) {
        return *given;
    } else {
        return given.get();
    }
}

/// Rejects borrowed connections that the server has closed, or that have unread bytes which would be parsed as the
/// response. Closes them, so that the user's pool supplies another.
class borrowed_connections {
public:
    /// Throws `eof` if `connect` returns the same closed socket twice, or after `max_rejected_count` rejections.
    [[nodiscard]] bool accept(http_stream& stream, const auto& socket) {
        const bool is_only_one = std::exchange(last_, &socket) == &socket && !socket.is_open();
        if (stream.is_idle_and_open()) return true;
        stream.close();
        if (!is_only_one && ++rejected_count_ <= max_rejected_count) return false;
        throw system_error{asio::error::eof, "the borrowed connection was closed, or held unread bytes"};
    }

private:
    static constexpr int max_rejected_count = 64;

    const void* last_ = nullptr;
    int rejected_count_ = 0;
};

template <class ResponseBody, class Connect, class Request>
class connect_and_send {
    using result = with_result<beast::http::response<ResponseBody>>;
    using connection_type = result_of_t<Connect>;
    using stream_type = std::remove_reference_t<decltype(stream_of(std::declval<connection_type&>()))>;

public:
    connect_and_send(Connect connect, Request request, const http::limits& size_limits)
        : connect_{std::move(connect)}, request_{std::move(request)}, size_limits_{size_limits} {}

    asio::awaitable<result> operator()(attempt& current) {
        coroutine_fields fields{};
        co_await find_fields<>{&fields};
        http_channel channel{size_limits_};
        channel.current = &current;
        channel.limit = default_timeout{fields};
        channel.limit.start(pool_options{}.open_timeout);
        const request_origin origin{.is_secure = has_socket<stream_type> && !plain_stream<stream_type>};
        request_.describe(current, origin);
        try {
            request_.rewind(); // first, so that a file that cannot be sent costs no connection
            // `connect` may reset the cancellation state, and with it Asio's record.
            bool interrupted = false;
            const interrupt_guard interrupt_registration = current.on_interrupt([&] { interrupted = true; });
            for ([[maybe_unused]] borrowed_connections borrowed;;) {
                connection_type connected = co_await start(connect_, current);
                if (interrupted) throw system_error{asio::error::operation_aborted};
                http_stream_of<stream_type> erased{stream_of(connected)};
                if constexpr (async_stream<connection_type>) {
                    // Writing to a connection that the server has closed succeeds, and would forbid a replay.
                    if (!request_.traits().may_replay(current) && erased.was_closed()) {
                        throw system_error{asio::error::eof};
                    }
                } else if constexpr (has_socket<stream_type>) {
                    if (!borrowed.accept(erased, *socket_under(stream_of(connected)))) continue;
                }
                channel.stream = &erased;
                auto writer = request_.writer_for(channel, origin);
                response_reader_of<ResponseBody> reader{channel.buffer, request_.traits().method,
                                                        size_limits_.header};
                operation_result ended =
                    co_await detail::exchange(channel, writer, reader, request_.traits(), reading::everything);
                co_return result{std::move(reader.parser().get()), std::move(ended)};
            }
        } catch (const std::exception& thrown) {
            retry_if_transient(thrown, current);
            throw;
        }
    }

private:
    friend invoker<connect_and_send>;

    Connect connect_;
    Request request_;
    http::limits size_limits_;
};

/// Passes the start of the call on to `connect`, which may be a `failover`.
template <class ResponseBody, class Connect, class Request>
struct invoker<connect_and_send<ResponseBody, Connect, Request>> {
    using op_type = connect_and_send<ResponseBody, Connect, Request>;

    static auto call(op_type& op, attempt& current) { return op(current); }
    [[nodiscard]] static bool accepts(op_type& /*op*/, const auto& /*response*/) noexcept { return true; }
    static void begin_call(op_type& op, auto& call) {
        detail::begin_call(op.connect_, call);
        call.allow_default_timeouts();
    }
};

ASIO_RETRY_DETAIL_COROUTINES_END
} // namespace asio_retry::detail
