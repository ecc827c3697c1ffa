#pragma once

#include "peer_script.hpp"
#include "sockets.hpp"

#include <openssl/ssl.h>

#include <list>
#include <memory>
#include <string_view>

namespace sweep {

/// Makes a client trust the peer's certificate, which is for 127.0.0.1.
void trust_peer(SSL_CTX* client);

/// An HTTP server, plain or TLS, that does nothing until the test gives it a turn.
class peer {
public:
    /// `request_body` is what every request must carry.
    peer(const peer_script& script, bool tls, std::string_view request_body);

    /// Waits until whatever either side has sent has reached the other.
    void wait_for_delivery();

    /// Accepts, reads and answers what it can, or carries out its fault. False if there was nothing to do.
    bool take_turn();

    /// Sends some more of a flood. False if there is none.
    bool flood();

    /// Between these two it serves well, and afterwards forgets those requests. `how` is then done to every
    /// connection.
    void begin_filling_pool() { filling_pool_ = true; }
    void end_filling_pool(staleness how);

    /// Reads all that is left without answering, so that `seen` is complete.
    void drain();

    /// Why a socket that the client still has open could not carry another request, or empty if all could.
    [[nodiscard]] std::string unfit_connection() const;

    [[nodiscard]] std::vector<client_socket> client_sockets() const { return clients_.open_sockets(); }

    struct record {
        bool script_began = false;
        std::size_t connections = 0;
        std::size_t whole_handshakes = 0;
        /// Requests of which any byte came.
        std::size_t requests = 0;
        std::size_t whole_requests = 0;
        bool damaged_request = false;
        /// The answer to the latest request, if all of it was sent.
        std::optional<response> answer;
    };
    record seen;

private:
    struct connection {
        explicit connection(accepted from) : socket{std::move(from.socket)}, client_port{from.client_port} {}

        descriptor socket;
        std::uint16_t client_port;
        std::shared_ptr<SSL> session;
        std::string received; // of the current request, decrypted
        std::string unsent;   // as it goes on the wire
        bool in_request = false;
        bool answered = false;
        bool scripted = false;
        bool used = false;
        bool reusable = true;
        bool at_end = false;
        fault pending = fault::none;
        fault suffering = fault::none;

        [[nodiscard]] bool reading() const {
            return socket.is_open() && !at_end && pending == fault::none && suffering == fault::none;
        }
    };

    bool accept_all();
    bool receive(connection& from);
    void shake_hands(connection& with);
    void serve_request(connection& from);
    void answer(connection& to);
    void begin_fault(connection& on);
    static void carry_out(connection& on, fault what);
    static void send(connection& to, std::string_view text);
    static bool flush(connection& to);
    [[nodiscard]] const connection* connection_of(const client_socket& client) const;

    const peer_script* script_;
    bool tls_;
    std::string_view request_body_;
    client_finder clients_;
    std::list<connection> connections_;
    bool filling_pool_ = false;
    bool draining_ = false;
};

} // namespace sweep
