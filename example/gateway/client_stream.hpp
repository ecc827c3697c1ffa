#pragma once

#include <utility>

#include <boost/asio/as_tuple.hpp>
#include <boost/asio/cancellation_signal.hpp>
#include <boost/asio/deferred.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/beast/core/error.hpp>
#include <boost/beast/core/flat_buffer.hpp>

#include <algorithm>
#include <chrono>
#include <memory>
#include <string_view>
#include <tuple>

namespace example {

namespace asio = boost::asio;
namespace beast = boost::beast;
using asio::ip::tcp;

/// A client's socket, with what has come from it and how long it has left. Use it only on the socket's executor.
///
/// One timer serves every time limit, since starting and cancelling one for each request would cost too much.
class client_stream : public std::enable_shared_from_this<client_stream> {
public:
    using clock = std::chrono::steady_clock;

    explicit client_stream(tcp::socket socket) : socket_{std::move(socket)}, timer_{socket_.get_executor()} {
        socket_.non_blocking(true);
        beast::error_code gone;                        // the first read will report that
        socket_.set_option(tcp::no_delay{true}, gone); // NOLINT(bugprone-unused-return-value): it is in `gone`
    }

    [[nodiscard]] tcp::socket& socket() noexcept { return socket_; }

    [[nodiscard]] std::string_view unread() const noexcept {
        return {static_cast<const char*>(buffer_.data().data()), buffer_.size()};
    }
    void consume(std::size_t size) noexcept { buffer_.consume(size); }

    /// Nothing more is read until some is consumed.
    [[nodiscard]] bool is_full() const noexcept { return buffer_.size() == most_unread; }
    /// The client has closed its side, the connection has failed, or time has run out.
    [[nodiscard]] bool has_ended() const noexcept { return ended_; }

    /// While it is neither full nor ended: await this, and pass on what it gives.
    [[nodiscard]] auto read_more() {
        return socket_.async_read_some(buffer_.prepare(room()), asio::as_tuple(asio::deferred));
    }
    void received(const std::tuple<beast::error_code, std::size_t>& read) {
        const auto& [error, size] = read;
        buffer_.commit(size);
        ended_ = error && error != asio::error::would_block;
    }

    /// The socket is closed after that time, unless a later call moves it.
    void expires_after(clock::duration length) {
        limit_ = clock::now() + length;
        if (limit_ < timer_due_) start_timer();
    }

    /// While the client waits for an answer it has no time limit, and `on_leaving` is emitted if it leaves. Most
    /// answers come too soon for that to be worth a system call, so the watch begins after a moment.
    void start_watching() {
        awaits_answer_ = true;
        expires_after(std::chrono::milliseconds{50});
    }
    void stop_watching() {
        awaits_answer_ = false;
        if (std::exchange(is_watched_, false)) socket_.cancel();
    }
    [[nodiscard]] asio::cancellation_slot on_leaving() noexcept { return leaving_.slot(); }

    void close() {
        awaits_answer_ = false;
        beast::error_code gone;
        socket_.close(gone); // NOLINT(bugprone-unused-return-value): it is in `gone`
        limit_ = never;
        timer_.cancel();
    }

private:
    static constexpr clock::time_point never = clock::time_point::max();
    static constexpr std::size_t most_unread = 65'536; // keeps a trailer within what Beast can store
    static constexpr std::size_t largest_read = 8192;

    [[nodiscard]] std::size_t room() const noexcept { return std::min(largest_read, most_unread - buffer_.size()); }

    /// An orderly close comes behind the client's next requests, and cannot be seen once they fill the buffer.
    void watch() {
        is_watched_ = true;
        const auto look = [self = shared_from_this(), was_full = is_full()](beast::error_code error) {
            if (error || !self->awaits_answer_) return;
            const std::size_t size = self->socket_.read_some(self->buffer_.prepare(self->room()), error);
            self->received({error, size});
            was_full || self->ended_ ? self->leaving_.emit(asio::cancellation_type::terminal) : self->watch();
        };
        socket_.async_wait(is_full() ? tcp::socket::wait_error : tcp::socket::wait_read, look);
    }

    void start_timer() {
        timer_due_ = limit_;
        if (limit_ == never) return;
        timer_.expires_at(limit_);
        timer_.async_wait([self = shared_from_this()](beast::error_code cancelled) {
            if (cancelled) return;
            if (clock::now() < self->limit_) return self->start_timer();
            self->limit_ = self->timer_due_ = never;
            self->awaits_answer_ ? self->watch() : self->close();
        });
    }

    tcp::socket socket_;
    asio::steady_timer timer_;
    clock::time_point limit_ = never;
    clock::time_point timer_due_ = never; // never later than `limit_`
    beast::flat_buffer buffer_{most_unread};
    asio::cancellation_signal leaving_;
    bool ended_ = false;
    bool awaits_answer_ = false;
    bool is_watched_ = false;
};

} // namespace example
