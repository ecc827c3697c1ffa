#pragma once

#include <asio_retry/detail/http/client_connection.hpp>
#include <asio_retry/detail/http/tls_session_expiry.hpp>
#include <asio_retry/now.hpp>
#include <asio_retry/ssl.hpp>

#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

namespace asio_retry::detail {
ASIO_RETRY_DETAIL_COROUTINES_BEGIN

/// One client's latest TLS session per server, for resumption. Sessions are copied, since OpenSSL invalidates the
/// session of a connection that ends abruptly.
class tls_sessions {
public:
    /// The name that was verified, and where.
    using server = std::pair<std::string, asio::ip::tcp::endpoint>;

    struct entry {
        tls_session session;
        tls_session_expiry expiry;
    };

    /// The entry is empty if no session with that server may be resumed at `now`.
    [[nodiscard]] entry find(const server& peer, time_point now) const {
        const std::scoped_lock lock{mutex_};
        const auto found = sessions_.find(peer);
        if (found == sessions_.end() || found->second.expiry.has_expired(now)) return {};
        return {.session = tls_session{SSL_SESSION_dup(found->second.session.get())},
                .expiry = found->second.expiry};
    }

    void store(const server& peer, SSL_SESSION* session, tls_session_expiry expiry) {
        if (session == nullptr || SSL_SESSION_is_resumable(session) != 1) return;
        tls_session copy{SSL_SESSION_dup(session)};
        if (!copy) return;
        const std::scoped_lock lock{mutex_};
        if (sessions_.size() == max_server_count && !sessions_.contains(peer))
            sessions_.clear(); // evicts servers that no longer exist
        sessions_[peer] = {.session = std::move(copy), .expiry = expiry};
    }

private:
    static constexpr std::size_t max_server_count = 2048;

    mutable std::mutex mutex_;
    std::map<server, entry> sessions_;
};

class tls_client_stream final : public http_stream_of<tls_stream> {
public:
    tls_client_stream(tls_stream stream, std::shared_ptr<tls_sessions> sessions, tls_sessions::server peer,
                      tls_session_expiry expiry)
        : http_stream_of{std::make_shared<tls_stream>(std::move(stream))}, sessions_{std::move(sessions)},
          server_{std::move(peer)}, expiry_{expiry} {
        error_code ignored_error; // the first write will report that
        // NOLINTNEXTLINE(bugprone-unused-return-value): the error is also in `ignored_error`
        typed().next_layer().non_blocking(true, ignored_error);
    }

    /// Sends `close_notify` if the socket takes it at once, and waits for none in return.
    ~tls_client_stream() override {
        if (!typed().next_layer().is_open() || !typed().next_layer().non_blocking()) return;
        SSL_set_shutdown(typed().native_handle(), SSL_RECEIVED_SHUTDOWN);
        error_code ignored;
        typed().shutdown(ignored); // NOLINT(bugprone-unused-return-value): it is also in `ignored`
    }

    /// TLS 1.3 gives a session only after the handshake.
    void on_first_response() override {
        sessions_->store(server_, SSL_get_session(typed().native_handle()), expiry_);
    }

    [[nodiscard]] static asio::awaitable<std::unique_ptr<http_stream>>
    open(asio::ip::tcp::socket& socket, SSL_CTX* context, std::string name,
         std::shared_ptr<tls_sessions> sessions) {
        error_code ignored_error; // the handshake will report that
        tls_sessions::server peer{name, socket.remote_endpoint(ignored_error)};
        tls_sessions::entry cached = sessions->find(peer, asio_retry::now(socket.get_executor()));
        tls_stream stream =
            co_await async_tls_handshake(std::move(socket), context, std::move(name), std::move(cached.session));
        const tls_session_expiry expiry =
            SSL_session_reused(stream.native_handle()) == 1
                ? cached.expiry
                : tls_session_expiry{*stream.native_handle(), asio_retry::now(stream.get_executor())};
        co_return std::make_unique<tls_client_stream>(std::move(stream), std::move(sessions), std::move(peer),
                                                      expiry);
    }

private:
    std::shared_ptr<tls_sessions> sessions_;
    tls_sessions::server server_;
    tls_session_expiry expiry_;
};

/// Shares ownership of the handle of `context`, since a connect may continue after its request has ended.
[[nodiscard]] inline transport tls_transport(asio::ssl::context& context) {
    SSL_CTX_up_ref(context.native_handle());
    const std::shared_ptr<SSL_CTX> handle{context.native_handle(), SSL_CTX_free};
    const auto open = [handle, sessions = std::make_shared<tls_sessions>()](asio::ip::tcp::socket& socket,
                                                                            const std::string& name) {
        return tls_client_stream::open(socket, handle.get(), name, sessions);
    };
    return {open, true};
}

ASIO_RETRY_DETAIL_COROUTINES_END
} // namespace asio_retry::detail
