#pragma once

// Loopback sockets without Asio, so that the peer adds no handlers to the context under test. Linux only.

#include "peer_script.hpp"

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

namespace sweep {

class descriptor {
public:
    explicit descriptor(int number = -1) : number_{number} {}
    descriptor(descriptor&& other) noexcept : number_{std::exchange(other.number_, -1)} {}
    descriptor& operator=(descriptor&&) = delete;
    ~descriptor() { reset(); }

    [[nodiscard]] int get() const { return number_; }
    [[nodiscard]] bool is_open() const { return number_ >= 0; }
    void close();
    void reset();

private:
    int number_;
};

/// The port on 127.0.0.1. All three belong to this process and serve every run, so that no ports are used up.
[[nodiscard]] std::uint16_t port_of(address which);

struct accepted {
    descriptor socket;
    std::uint16_t client_port;
};

/// The next connection to the listening port, if one is waiting.
[[nodiscard]] std::optional<accepted> accept_next();
void wait_for_connection();

/// A socket of the code under test.
struct client_socket {
    int number;
    std::uint16_t port;
    address connects_to;
};

/// Finds the sockets that have been opened to those ports since it was made, whoever holds them.
class client_finder {
public:
    client_finder();
    [[nodiscard]] std::vector<client_socket> open_sockets() const;

private:
    int first_;
};

/// Whether any of poll's `events` has happened, or the connection has failed.
[[nodiscard]] bool is_ready(int socket, short events);
/// Waits until it has. Throws if it never does.
void wait_until_ready(int socket, short events);
[[nodiscard]] bool is_connecting(int socket);
[[nodiscard]] int unread_bytes(int socket);
/// Stops the system from growing it, so that a modest request fills it.
void shrink_send_buffer(int socket);

/// Waits until `to` has something to read, or `from` knows that all that it wrote has arrived.
void wait_for_bytes(int from, int to);

} // namespace sweep
