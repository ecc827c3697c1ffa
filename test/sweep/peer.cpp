#include "peer.hpp"

#include "certificate.hpp"

#include <openssl/err.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>

namespace sweep {
namespace {

constexpr std::size_t read_size = std::size_t{16} * 1024;
constexpr std::size_t flood_size = std::size_t{8} * 1024;

const self_signed_certificate& certificate() {
    static const self_signed_certificate instance{"IP:127.0.0.1"};
    return instance;
}

/// A session that reads from memory and writes to it, so that the peer decides what reaches the socket.
std::shared_ptr<SSL> new_session() {
    static const std::shared_ptr<SSL_CTX> context = [] {
        std::shared_ptr<SSL_CTX> made{SSL_CTX_new(TLS_server_method()), SSL_CTX_free};
        certificate().serve_from(made.get());
        SSL_CTX_set_mode(made.get(), SSL_MODE_NO_AUTO_CHAIN);
        // One ticket, which only names a session. Making those that hold one would take most of a run's time.
        SSL_CTX_set_options(made.get(), SSL_OP_NO_TICKET);
        SSL_CTX_set_num_tickets(made.get(), 1);
        return made;
    }();
    std::shared_ptr<SSL> session{SSL_new(context.get()), SSL_free};
    SSL_set_bio(session.get(), BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
    SSL_set_accept_state(session.get());
    return session;
}

std::string take_output(SSL* session) {
    std::string bytes(BIO_ctrl_pending(SSL_get_wbio(session)), '\0');
    BIO_read(SSL_get_wbio(session), bytes.data(), static_cast<int>(bytes.size()));
    ERR_clear_error(); // the client shares this thread's errors
    return bytes;
}

std::string decrypt(SSL* session) {
    std::string text;
    std::array<char, read_size> part;
    for (std::size_t size = 0; SSL_read_ex(session, part.data(), part.size(), &size) == 1;)
        text.append(part.data(), size);
    ERR_clear_error();
    return text;
}

std::string ok_with(const std::string& body) {
    return "HTTP/1.1 200 OK\r\nContent-Length: " + std::to_string(body.size()) + "\r\n\r\n" + body;
}

} // namespace

void trust_peer(SSL_CTX* client) { certificate().trust_in(client); }

peer::peer(const peer_script& script, bool tls, std::string_view request_body)
    : script_{&script}, tls_{tls}, request_body_{request_body} {
    while (accept_next()) {} // left by a run that failed
}

const peer::connection* peer::connection_of(const client_socket& client) const {
    const auto found = std::find_if(connections_.rbegin(), connections_.rend(),
                                    [&](const connection& one) { return one.client_port == client.port; });
    return client.connects_to != address::listening || found == connections_.rend() ? nullptr : &*found;
}

void peer::wait_for_delivery() {
    accept_all();
    for (const client_socket& client : clients_.open_sockets()) {
        if (client.connects_to == address::silent) continue;
        if (is_connecting(client.number)) wait_until_ready(client.number, POLLOUT);
        if (client.connects_to == address::refusing) continue;
        while (connection_of(client) == nullptr) {
            wait_for_connection();
            accept_all();
        }
        const descriptor& own = connection_of(client)->socket;
        if (own.is_open()) {
            wait_for_bytes(own.get(), client.number);
            wait_for_bytes(client.number, own.get());
        } else {
            wait_until_ready(client.number, POLLRDHUP);
        }
    }
}

bool peer::accept_all() {
    const std::size_t before = seen.connections;
    while (auto next = accept_next()) {
        connections_.emplace_back(std::move(*next));
        ++seen.connections;
    }
    return seen.connections > before;
}

bool peer::take_turn() {
    bool acted = accept_all();
    for (connection& one : connections_) {
        if (flush(one)) acted = true;
        if (one.pending != fault::none) {
            carry_out(one, std::exchange(one.pending, fault::none));
            acted = true;
        }
        while (one.reading() && receive(one)) acted = true;
    }
    return acted;
}

bool peer::receive(connection& from) {
    std::array<char, read_size> bytes;
    const ssize_t size = recv(from.socket.get(), bytes.data(), bytes.size(), 0);
    if (size <= 0) {
        from.at_end = size == 0 || errno != EAGAIN;
        return false;
    }
    if (tls_) {
        if (!from.session) from.session = new_session();
        BIO_write(SSL_get_rbio(from.session.get()), bytes.data(), static_cast<int>(size));
        if (SSL_is_init_finished(from.session.get()) == 0) shake_hands(from);
        if (SSL_is_init_finished(from.session.get()) == 1) from.received += decrypt(from.session.get());
    } else {
        from.received.append(bytes.data(), static_cast<std::size_t>(size));
    }
    serve_request(from);
    return true;
}

void peer::shake_hands(connection& with) {
    const bool first_flight = SSL_in_before(with.session.get()) == 1;
    if (first_flight && draining_) { // no request can follow
        with.at_end = true;
        return;
    }
    SSL_do_handshake(with.session.get());
    const std::string flight = take_output(with.session.get());
    if (script_->handshake_bytes && !seen.script_began) {
        seen.script_began = true;
        with.unsent = flight.substr(0, *script_->handshake_bytes);
        flush(with);
        begin_fault(with);
        return;
    }
    if (first_flight) ++seen.whole_handshakes;
    with.unsent += flight;
    flush(with);
}

void peer::serve_request(connection& from) {
    while (!from.received.empty()) {
        if (!from.in_request) {
            from.in_request = from.used = true;
            from.answered = false;
            from.scripted = ++seen.requests == 1 && !script_->handshake_bytes && !filling_pool_;
            if (!draining_) seen.answer.reset();
        }
        const std::size_t blank_line = from.received.find("\r\n\r\n");
        if (blank_line == std::string::npos) return;
        const std::size_t header = blank_line + 4;
        const bool whole = from.received.size() >= header + request_body_.size();
        if (!from.answered && !draining_ && (whole || (from.scripted && script_->early))) answer(from);
        if (!whole) return;

        ++seen.whole_requests;
        if (from.received.compare(header, request_body_.size(), request_body_) != 0) seen.damaged_request = true;
        from.received.erase(0, header + request_body_.size());
        from.in_request = false;
    }
}

void peer::answer(connection& to) {
    to.answered = true;
    if (!to.scripted) {
        seen.answer = response{200, "the answer to request " + std::to_string(seen.requests)};
        send(to, ok_with(seen.answer->body));
        return;
    }
    seen.script_began = true;
    if (script_->whole_body) seen.answer = response{script_->status, *script_->whole_body};
    to.reusable = script_->whole_body && script_->keeps_alive;
    send(to, script_->text);
    begin_fault(to);
}

void peer::begin_fault(connection& on) {
    if (script_->at_once) {
        carry_out(on, script_->then);
    } else {
        on.pending = script_->then;
    }
}

void peer::carry_out(connection& on, fault what) {
    on.suffering = what;
    if (what == fault::close && on.session && SSL_is_init_finished(on.session.get()) == 1) {
        SSL_shutdown(on.session.get());
        send(on, {});
    }
    if (what == fault::close || what == fault::truncate) on.socket.close();
    if (what == fault::reset) on.socket.reset();
}

bool peer::flood() {
    const auto flooded = std::ranges::find(connections_, fault::flood, &connection::suffering);
    if (flooded == connections_.end() || flooded->at_end) return false;
    flush(*flooded);
    if (flooded->unsent.empty()) {
        std::string block = script_->flood_unit;
        while (block.size() < flood_size) block += block;
        send(*flooded, block);
    }
    return true;
}

void peer::send(connection& to, std::string_view text) {
    if (to.session && SSL_is_init_finished(to.session.get()) == 1) {
        if (!text.empty()) SSL_write(to.session.get(), text.data(), static_cast<int>(text.size()));
        to.unsent += take_output(to.session.get());
    } else {
        to.unsent += text;
    }
    flush(to);
}

bool peer::flush(connection& to) {
    if (to.unsent.empty() || !to.socket.is_open()) return false;
    const ssize_t size = ::send(to.socket.get(), to.unsent.data(), to.unsent.size(), MSG_NOSIGNAL);
    if (size > 0) to.unsent.erase(0, static_cast<std::size_t>(size));
    if (size < 0 && errno != EAGAIN && to.suffering == fault::flood) to.suffering = fault::stall; // the client left
    return size > 0;
}

void peer::end_filling_pool(staleness how) {
    filling_pool_ = false;
    seen.requests = seen.whole_requests = 0;
    seen.answer.reset();
    for (connection& one : connections_) {
        one.used = false;
        one.reusable = how == staleness::healthy;
        if (how == staleness::closed) carry_out(one, fault::close);
        if (how == staleness::reset) carry_out(one, fault::reset);
        if (how == staleness::stray_response) send(one, ok_with("stray"));
        if (how == staleness::close_notify) {
            SSL_shutdown(one.session.get());
            send(one, {});
        }
    }
}

void peer::drain() {
    draining_ = true;
    accept_all();
    for (connection& one : connections_) {
        while (one.socket.is_open() && !one.at_end && receive(one)) {}
    }
}

std::string peer::unfit_connection() const {
    for (const client_socket& client : clients_.open_sockets()) {
        const connection* own = connection_of(client);
        if (own == nullptr) return "it never connected";
        if (tls_ && (!own->session || SSL_is_init_finished(own->session.get()) == 0))
            return "its handshake is unfinished";
        if (!own->used) continue; // whatever is wrong with it, it was found so
        if (own->in_request) return "it holds part of a request";
        if (!own->answered) return "its request is unanswered";
        if (!own->reusable) return "its response is unfinished, or was its last";
        if (own->socket.is_open() && unread_bytes(client.number) > 0) return "its response is unread";
    }
    return {};
}

} // namespace sweep
