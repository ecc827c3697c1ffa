// Linked into the README's program, to give it a server.

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>

#include <string>

/// A loopback port that refuses the first attempt, and listens from the second on.
const char* readme_port() {
    namespace asio = boost::asio;
    static asio::io_context io;
    static asio::ip::tcp::acceptor server{io, asio::ip::tcp::v4()};
    static std::string port;
    if (port.empty()) {
        server.bind({asio::ip::address_v4::loopback(), 0});
        port = std::to_string(server.local_endpoint().port());
    } else {
        server.listen();
    }
    return port.c_str();
}
