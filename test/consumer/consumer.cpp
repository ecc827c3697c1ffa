// Retries a real connection until its server starts to listen.

#include <asio_retry.hpp>
#include <asio_retry/tcp.hpp>

#if defined(BOOST_BEAST_VERSION) || defined(BOOST_BEAST_CORE_DETAIL_CONFIG_HPP) || defined(OPENSSL_VERSION_NUMBER)
#error "the core must include neither Beast nor OpenSSL"
#endif

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>

#include <iostream>

namespace asio = boost::asio;
namespace retry = asio_retry;
using asio::ip::tcp;

int main() try {
    asio::io_context io;
    tcp::acceptor server{io, tcp::v4()};
    server.bind({asio::ip::address_v4::loopback(), 0});

    const auto policy = retry::policy{}.on_event(retry::log_to(std::cout)).on_event([&](const retry::event& event) {
        if (event.attempt == 2) server.listen();
    });
    const auto connect = [&] { return retry::connect_tcp({server.local_endpoint()}); };
    int status = 1;
    asio::co_spawn(io, retry::async_retry(connect, policy, retry::as_outcome),
                   [&](const std::exception_ptr&, const retry::outcome<tcp::socket>& outcome) {
                       if (outcome && outcome.report().attempts == 3) status = 0;
                   });
    io.run();
    return status;
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
