#pragma once

#include "harness.hpp"

#include ASIO_RETRY_DETAIL_ASIO(ip/tcp.hpp)

#include <string>

using asio::use_awaitable;
using asio::ip::tcp;

/// A loopback port of the test's own. It refuses connections until `listen` is called.
class port {
public:
    explicit port(asio::io_context& io, const asio::ip::address& address = asio::ip::address_v4::loopback())
        : acceptor{io} {
        const tcp::endpoint any_port{address, 0};
        acceptor.open(any_port.protocol());
        acceptor.bind(any_port);
    }

    void listen() { acceptor.listen(); }
    [[nodiscard]] tcp::endpoint endpoint() const { return acceptor.local_endpoint(); }
    [[nodiscard]] std::string service() const { return std::to_string(endpoint().port()); }

    tcp::acceptor acceptor;
};

/// Retries that take next to no real time.
inline retry::policy quickly(int attempts = 4) { return every_second(attempts).backoff(retry::constant(1ms)); }

inline void reset_connection(tcp::socket& socket) {
    socket.set_option(tcp::socket::linger{true, 0});
    socket.close();
}
