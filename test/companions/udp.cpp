// udp_recipe PORT LABEL...: asks a DNS server for the IPv4 address of each LABEL.test in turn, and prints it.

#include "program.hpp"

#include <manual/udp.hpp>

namespace {

awaitable<std::string> look_up(asio::ip::udp::endpoint server, char id, std::string label) {
    using namespace std::string_literals;
    const std::string header = id + "!\1\0\0\1\0\0\0\0\0\0"s;
    const std::string question = static_cast<char>(label.size()) + label + "\4test\0\0\1\0\1"s;
    const std::string reply = co_await ask(server, header + question);
    asio::ip::address_v4::bytes_type address{};
    std::ranges::copy(reply.substr(reply.size() - address.size()), address.begin()); // the only record is the last
    co_return asio::ip::address_v4{address}.to_string();
}

} // namespace

int main(int argc, char** argv) try {
    const asio::ip::udp::endpoint server{asio::ip::address_v4::loopback(),
                                         static_cast<unsigned short>(std::stoi(argv[1]))};
    asio::io_context io;
    for (int next = 2; next < argc; ++next) print_result(io, look_up(server, static_cast<char>(next), argv[next]));
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
