// Each caller has a server of its own, on the same thread, which parses nothing so as to add as little as it can.

#include "cases.hpp"

#include <asio_retry/http/client.hpp>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/http/empty_body.hpp>

#include <array>

namespace bench {
namespace {

namespace http = boost::beast::http;
using asio::awaitable;
using asio::use_awaitable;
using asio::ip::tcp;

constexpr std::size_t body_size = 200;

awaitable<void> serve_http(tcp::acceptor acceptor, int requests) {
    const std::string response =
        "HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nContent-Length: " + std::to_string(body_size) + "\r\n\r\n" +
        std::string(body_size, 'x');
    tcp::socket peer = co_await acceptor.async_accept(use_awaitable);
    std::array<char, 512> request{};
    while (requests-- > 0) {
        co_await peer.async_read_some(asio::buffer(request), use_awaitable);
        co_await asio::async_write(peer, asio::buffer(response), use_awaitable);
    }
}

tcp::endpoint start_server(const asio::any_io_executor& executor, int requests) {
    tcp::acceptor acceptor{executor, tcp::endpoint{asio::ip::address_v4::loopback(), 0}};
    tcp::endpoint address = acceptor.local_endpoint();
    asio::co_spawn(executor, serve_http(std::move(acceptor), requests), rethrow);
    return address;
}

awaitable<void> http_by_hand(int calls) {
    tcp::socket socket{co_await asio::this_coro::executor};
    const tcp::endpoint server = start_server(socket.get_executor(), calls);
    co_await socket.async_connect(server, use_awaitable);
    boost::beast::flat_buffer buffer;
    while (calls-- > 0) {
        http::request<http::empty_body> request{http::verb::get, "/", 11};
        request.set(http::field::host, "127.0.0.1");
        co_await http::async_write(socket, request, use_awaitable);
        http::response<http::string_body> response;
        co_await http::async_read(socket, buffer, response, use_awaitable);
        expect(response.body().size() == body_size);
    }
}

awaitable<void> http_in_library(int calls) {
    const auto executor = co_await asio::this_coro::executor;
    const asio_retry::host_service server{"127.0.0.1", std::to_string(start_server(executor, calls).port())};
    const asio_retry::http::client client{executor, server};
    while (calls-- > 0) {
        http::request<http::empty_body> request{http::verb::get, "/", 11};
        const auto response = co_await client.async_request(std::move(request));
        expect(response.body().size() == body_size);
    }
}

} // namespace

std::vector<named_case> http_cases() {
    return {{"http/baseline", http_by_hand, 100}, {"http/library", http_in_library, 100}};
}

} // namespace bench
