// Each caller has an echo server of its own, on the same thread.

#include "cases.hpp"

#include <asio_retry.hpp>
#include <asio_retry/connection_pool.hpp>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/read.hpp>
#include <boost/asio/write.hpp>

#include <array>

namespace bench {
namespace {

using namespace std::chrono_literals;
using asio::awaitable;
using asio::use_awaitable;
using asio::ip::tcp;
using message = std::array<char, 64>;

awaitable<void> serve(tcp::acceptor acceptor, int connections, int requests_each) {
    message data{};
    while (connections-- > 0) {
        tcp::socket peer = co_await acceptor.async_accept(use_awaitable);
        for (int i = 0; i < requests_each; ++i) {
            co_await asio::async_read(peer, asio::buffer(data), use_awaitable);
            co_await asio::async_write(peer, asio::buffer(data), use_awaitable);
        }
    }
}

/// Connects first unless the socket is open. After a failure it is not.
awaitable<int> request(tcp::socket& kept, tcp::endpoint server, bool keep_open) {
    tcp::socket socket = std::move(kept);
    if (!socket.is_open()) {
        co_await socket.async_connect(server, use_awaitable);
        socket.set_option(tcp::socket::linger{true, 0}); // or closed connections would use up the ports
    }
    message data{1};
    co_await asio::async_write(socket, asio::buffer(data), use_awaitable);
    co_await asio::async_read(socket, asio::buffer(data), use_awaitable);
    if (keep_open) kept = std::move(socket);
    co_return data[0];
}

template <bool KeepOpen, bool Retried>
awaitable<void> client(int calls) {
    static const auto policy = asio_retry::policy{}.attempt_timeout(1h);
    const auto executor = co_await asio::this_coro::executor;
    tcp::acceptor acceptor{executor, tcp::endpoint{asio::ip::address_v4::loopback(), 0}};
    const tcp::endpoint server = acceptor.local_endpoint();
    asio::co_spawn(executor, serve(std::move(acceptor), KeepOpen ? 1 : calls, KeepOpen ? calls : 1), rethrow);

    tcp::socket kept{executor};
    const auto op = [&] { return request(kept, server, KeepOpen); };
    while (calls-- > 0) {
        if constexpr (Retried) {
            expect(co_await asio_retry::async_retry(op, policy) == 1);
        } else {
            expect(co_await op() == 1);
        }
    }
}

awaitable<int> echo(tcp::socket& socket) {
    message data{1};
    co_await asio::async_write(socket, asio::buffer(data), use_awaitable);
    co_await asio::async_read(socket, asio::buffer(data), use_awaitable);
    co_return data[0];
}

awaitable<tcp::socket> open_socket(const tcp::endpoint& server) {
    tcp::socket socket{co_await asio::this_coro::executor};
    co_await socket.async_connect(server, use_awaitable);
    socket.set_option(tcp::socket::linger{true, 0});
    co_return socket;
}

awaitable<void> pooled_client(int calls) {
    const auto executor = co_await asio::this_coro::executor;
    tcp::acceptor acceptor{executor, tcp::endpoint{asio::ip::address_v4::loopback(), 0}};
    const asio_retry::connection_pool<tcp::socket, tcp::endpoint> pool{acceptor.local_endpoint(), open_socket};
    asio::co_spawn(executor, serve(std::move(acceptor), 1, calls), rethrow);
    while (calls-- > 0) expect(co_await asio_retry::async_retry(pool.with(echo)) == 1);
}

} // namespace

std::vector<named_case> tcp_cases() {
    return {{"tcp/baseline", client<false, false>, 20},
            {"tcp/library", client<false, true>, 20},
            {"tcp_open/baseline", client<true, false>, 100},
            {"tcp_open/library", client<true, true>, 100},
            {"tcp_open/pool", pooled_client, 100}};
}

} // namespace bench
