// Runs the README's block for each of the three uses, against a server on loopback.

#include "readme_uses.hpp"

#include <sstream>
#include <stdexcept>

namespace {

using asio::awaitable;
using asio::use_awaitable;
using asio::ip::tcp;

std::string port;
int connections = 0;

/// Gives the length of each line as its price, and hangs up on the line "bad".
awaitable<void> quote(tcp::socket client) {
    for (std::string line;; line.clear()) {
        co_await asio::async_read_until(client, asio::dynamic_buffer(line), '\n', use_awaitable);
        if (line == "bad\n") co_return;
        line = std::to_string(line.size() - 1) + '\n';
        co_await asio::async_write(client, asio::buffer(line), use_awaitable);
    }
}

/// Drops its first connection.
awaitable<void> serve(tcp::acceptor& acceptor) {
    for (;;) {
        tcp::socket client = co_await acceptor.async_accept(use_awaitable);
        if (++connections > 1) asio::co_spawn(acceptor.get_executor(), quote(std::move(client)), asio::detached);
    }
}

void expect(bool passed, const std::string& use) {
    if (!passed) throw std::runtime_error{use + ": failed"};
    std::cout << use << ": passed\n";
}

awaitable<void> use_sockets() {
    std::string prices = co_await get_price("pear");
    prices += co_await get_price("fig");
    expect(prices == "43" && connections == 2, "sockets");
}

awaitable<void> use_servers() {
    int payments = 0;
    const auto pay = [&](retry::attempt& attempt) {
        attempt.commit();
        ++payments;
    };
    const std::function<awaitable<std::string>()> place_order = [&]() -> awaitable<std::string> {
        co_await retry::async_retry(pay);
        co_return co_await get_price("bad");
    };
    const std::string late = co_await handle_checkout(place_order, 0s);
    const std::string failed = co_await handle_checkout(place_order, 20s);
    expect(late == "not charged" && failed == "may have been charged" && payments == 1, "servers");
}

awaitable<void> use_pipelines() {
    std::vector<std::string> skus{"pear", "bad"};
    skus.emplace_back("fig");
    const std::ostringstream printed;
    auto* const terminal = std::cout.rdbuf(printed.rdbuf());
    co_await print_prices(skus);
    std::cout.rdbuf(terminal);
    expect(printed.str() == "pear 4\nbad ?\nfig 3\n", "pipelines");
}

awaitable<void> use_each() {
    co_await use_sockets();
    co_await use_servers();
    co_await use_pipelines();
}

} // namespace

const char* prices_port() { return port.c_str(); }

awaitable<std::string> send_request(tcp::socket& server, std::string request) {
    request += '\n';
    co_await asio::async_write(server, asio::buffer(request), use_awaitable);
    std::string line;
    line.resize(co_await asio::async_read_until(server, asio::dynamic_buffer(line), '\n', use_awaitable) - 1);
    co_return line;
}

int main() try {
    asio::io_context io;
    tcp::acceptor acceptor{io, {asio::ip::address_v4::loopback(), 0}};
    port = std::to_string(acceptor.local_endpoint().port());
    asio::co_spawn(io, serve(acceptor), asio::detached);
    asio::co_spawn(io, use_each(), [&](const std::exception_ptr& error) {
        if (error) std::rethrow_exception(error);
        io.stop();
    });
    io.run();
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
