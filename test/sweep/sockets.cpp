#include "sockets.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <stdexcept>
#include <system_error>

namespace sweep {
namespace {

/// Only a broken test waits this long.
constexpr int patience_ms = 60'000;

/// More than a run has open at once: its context's, and both ends of each connection.
constexpr int descriptors_of_a_run = 24;

constexpr int buffer_size = 16 * 1024;

int checked(int result, const char* what) {
    if (result < 0) throw std::system_error{errno, std::generic_category(), what};
    return result;
}

void set_option(int socket, int level, int name, int value) {
    checked(setsockopt(socket, level, name, &value, sizeof value), "setsockopt");
}

sockaddr* generic(sockaddr_in& where) { return reinterpret_cast<sockaddr*>(&where); }

sockaddr_in loopback(std::uint16_t port) {
    sockaddr_in where{};
    where.sin_family = AF_INET;
    where.sin_port = htons(port);
    where.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    return where;
}

std::uint16_t local_port(int socket) {
    sockaddr_in where{};
    socklen_t size = sizeof where;
    checked(getsockname(socket, generic(where), &size), "getsockname");
    return ntohs(where.sin_port);
}

bool poll_for(int socket, short events, int milliseconds) {
    pollfd watched{socket, events, 0};
    return checked(poll(&watched, 1, milliseconds), "poll") > 0;
}

struct bound_socket {
    bound_socket() {
        sockaddr_in any_port = loopback(0);
        checked(bind(socket.get(), generic(any_port), sizeof any_port), "bind");
        port = local_port(socket.get());
    }
    descriptor socket{checked(::socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0), "socket")};
    std::uint16_t port = 0;
};

struct own_ports {
    own_ports() {
        // Loopback's own segments are larger than these buffers, and would wait for the system's timers.
        set_option(listening.socket.get(), IPPROTO_TCP, TCP_MAXSEG, 1400);
        set_option(listening.socket.get(), SOL_SOCKET, SO_RCVBUF, buffer_size);
        set_option(listening.socket.get(), IPPROTO_TCP, TCP_NODELAY, 1);
        checked(listen(listening.socket.get(), 64), "listen");

        // A port whose backlog is full does not answer.
        checked(listen(silent.socket.get(), 0), "listen");
        sockaddr_in where = loopback(silent.port);
        checked(connect(filler.get(), generic(where), sizeof where), "connect");
        wait_until_ready(silent.socket.get(), POLLIN);
    }

    bound_socket listening;
    bound_socket refusing;
    bound_socket silent;
    descriptor filler{checked(socket(AF_INET, SOCK_STREAM, 0), "socket")};
};

const own_ports& ports() {
    static const own_ports instance;
    return instance;
}

int queued_bytes(int socket, unsigned long queue) {
    int bytes = 0;
    checked(ioctl(socket, queue, &bytes), "ioctl");
    return bytes;
}

} // namespace

void descriptor::close() {
    if (is_open()) ::close(std::exchange(number_, -1));
}

void descriptor::reset() {
    const linger not_at_all{1, 0};
    if (is_open()) setsockopt(number_, SOL_SOCKET, SO_LINGER, &not_at_all, sizeof not_at_all);
    close();
}

std::uint16_t port_of(address which) {
    if (which == address::listening) return ports().listening.port;
    return which == address::refusing ? ports().refusing.port : ports().silent.port;
}

std::optional<accepted> accept_next() {
    const int listener = ports().listening.socket.get();
    if (!is_ready(listener, POLLIN)) return std::nullopt;
    sockaddr_in from{};
    socklen_t size = sizeof from;
    const int socket = checked(accept4(listener, generic(from), &size, SOCK_NONBLOCK), "accept");
    return accepted{descriptor{socket}, ntohs(from.sin_port)};
}

void wait_for_connection() { wait_until_ready(ports().listening.socket.get(), POLLIN); }

// A new descriptor always has the lowest free number.
client_finder::client_finder() : first_{checked(dup(ports().refusing.socket.get()), "dup")} { ::close(first_); }

std::vector<client_socket> client_finder::open_sockets() const {
    std::vector<client_socket> found;
    for (int number = first_; number < first_ + descriptors_of_a_run; ++number) {
        // Unlike getpeername, this answers while the socket is connecting and after it is reset.
        sockaddr_in to{};
        socklen_t size = sizeof to;
        if (getsockopt(number, SOL_SOCKET, SO_PEERNAME, &to, &size) != 0 || to.sin_family != AF_INET) continue;
        for (const address which : {address::listening, address::refusing, address::silent}) {
            if (ntohs(to.sin_port) == port_of(which)) found.push_back({number, local_port(number), which});
        }
    }
    return found;
}

bool is_ready(int socket, short events) { return poll_for(socket, events, 0); }

void wait_until_ready(int socket, short events) {
    if (!poll_for(socket, events, patience_ms)) throw std::runtime_error{"a loopback socket never became ready"};
}

bool is_connecting(int socket) {
    tcp_info info{};
    socklen_t size = sizeof info;
    checked(getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &size), "getsockopt");
    return info.tcpi_state == TCP_SYN_SENT;
}

int unread_bytes(int socket) { return queued_bytes(socket, FIONREAD); }

void shrink_send_buffer(int socket) {
    int current = 0;
    socklen_t size = sizeof current;
    checked(getsockopt(socket, SOL_SOCKET, SO_SNDBUF, &current, &size), "getsockopt");
    // Linux doubles the figure. Setting it again would wake the reactor, and so add a handler.
    if (current != 2 * buffer_size) set_option(socket, SOL_SOCKET, SO_SNDBUF, buffer_size);
}

void wait_for_bytes(int from, int to) {
    const auto on_their_way = [&] {
        return queued_bytes(from, TIOCOUTQ) > 0 && unread_bytes(to) == 0 && !is_ready(from, 0);
    };
    for (int waited_ms = 0; on_their_way(); ++waited_ms) {
        if (waited_ms == patience_ms) throw std::runtime_error{"bytes sent on loopback never arrived"};
        set_option(to, IPPROTO_TCP, TCP_QUICKACK, 1); // sends an acknowledgement that was being delayed
        if (on_their_way()) poll(nullptr, 0, 1);
    }
}

} // namespace sweep
