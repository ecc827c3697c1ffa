#pragma once

/// @file
/// TLS connections. It is header-only, so that only a program that includes it links OpenSSL.

#include <asio_retry/detail/core/attempt_state.hpp>
#include <asio_retry/detail/net/address_text.hpp>
#include <asio_retry/detail/runtime/cancellation_scope.hpp>
#include <asio_retry/detail/runtime/close_on_cancel.hpp>
#include <asio_retry/failure.hpp>
#include <asio_retry/host_service.hpp>
#include <asio_retry/tcp.hpp>

#include ASIO_RETRY_DETAIL_ASIO(redirect_error.hpp)
#include ASIO_RETRY_DETAIL_ASIO(ssl/context.hpp)
#include ASIO_RETRY_DETAIL_ASIO(ssl/error.hpp)
#include ASIO_RETRY_DETAIL_ASIO(ssl/stream.hpp)
#include ASIO_RETRY_DETAIL_ASIO(this_coro.hpp)
#include ASIO_RETRY_DETAIL_ASIO(use_awaitable.hpp)

#include <openssl/x509v3.h>

#include <memory>
#include <new>
#include <stdexcept>
#include <string>
#include <string_view>

namespace ASIO_RETRY_NAMESPACE {

namespace detail {
ASIO_RETRY_DETAIL_COROUTINES_BEGIN

using tls_stream = asio::ssl::stream<asio::ip::tcp::socket>;

struct free_tls_session {
    void operator()(SSL_SESSION* session) const noexcept { SSL_SESSION_free(session); }
};
using tls_session = std::unique_ptr<SSL_SESSION, free_tls_session>;

inline void configure_host_verification(tls_stream& stream, std::string host) {
    // A name's final dot and an address's zone are for the resolver. Certificates have neither.
    if (host.ends_with('.')) host.pop_back();
    if (host.find(':') != std::string::npos) host = host.substr(0, host.find('%'));

    stream.set_verify_mode(asio::ssl::verify_peer);
    SSL* const session = stream.native_handle();
    X509_VERIFY_PARAM* const verify_params = SSL_get0_param(session);
    // An address is checked as one, and is never sent as a server name (RFC 6066).
    if (X509_VERIFY_PARAM_set1_ip_asc(verify_params, host.c_str()) == 1) return;

    // A wildcard stands for a whole label (RFC 9525).
    X509_VERIFY_PARAM_set_hostflags(verify_params, X509_VERIFY_PARAM_get_hostflags(verify_params) |
                                                       X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    // To OpenSSL, an empty name means any host, and a leading dot any host under it.
    if (host.empty() || host.starts_with('.') ||
        X509_VERIFY_PARAM_set1_host(verify_params, host.data(), host.size()) != 1 ||
        SSL_set_tlsext_host_name(session, host.c_str()) != 1) {
        throw std::invalid_argument{"asio_retry: the host is not a valid TLS server name"};
    }
}

struct socket_closer {
    void operator()() const {
        error_code ignored;
        socket->close(ignored); // NOLINT(bugprone-unused-return-value): it is also in `ignored`
    }
    asio::ip::tcp::socket* socket;
};

/// Performs the client handshake and verifies `host`. Any cancellation type closes the socket.
inline asio::awaitable<tls_stream> async_tls_handshake(asio::ip::tcp::socket socket, SSL_CTX* context,
                                                       std::string host, tls_session to_resume = {}) {
    SSL* const handle = SSL_new(context);
    if (handle == nullptr) throw std::bad_alloc{};
    tls_stream stream{std::move(socket), handle};
    configure_host_verification(stream, host);
    if (to_resume) SSL_set_session(stream.native_handle(), to_resume.get());

    coroutine_fields caller{};
    co_await find_fields<>{&caller};
    if (get_effective_cancellation(caller) != asio::cancellation_type::none)
        throw system_error{asio::error::operation_aborted};
    const phase_scope handshaking{find_parent_context(caller), attempt_phase::tls_handshake};
    const close_on_cancel<socket_closer> closing{socket_closer{&stream.next_layer()}};
    const auto handshake = [&stream](auto done) { stream.async_handshake(tls_stream::client, std::move(done)); };
    error_code failed = std::get<0>(co_await closing.async_run<void(error_code)>(handshake));
    if (!stream.next_layer().is_open()) failed = asio::error::operation_aborted;
    if (!failed) co_return stream;

    std::string description = "TLS handshake with " + host;
    if (const long verify_result = SSL_get_verify_result(stream.native_handle()); verify_result != X509_V_OK) {
        description = description + " (" + X509_verify_cert_error_string(verify_result) + ')';
    }
    throw system_error{failed, description};
}

inline asio::awaitable<tls_stream> async_tls_handshake(asio::awaitable<asio::ip::tcp::socket> connecting,
                                                       asio::ssl::context& context, std::string host) {
    asio::ip::tcp::socket socket = co_await std::move(connecting);
    auto securing = async_tls_handshake(std::move(socket), context.native_handle(), std::move(host));
    co_return co_await std::move(securing);
}

ASIO_RETRY_DETAIL_COROUTINES_END
} // namespace detail

/// TLS connections, on OpenSSL.
namespace ssl {

/// Returns whether asio_retry::is_transient accepts a failure, or it is a truncated TLS stream. A certificate
/// failure is never transient.
/// @param failed The failure to test.
[[nodiscard]] inline bool is_transient(const failure& failed) noexcept {
    return asio_retry::is_transient(failed) ||
           (failed.code() == asio::ssl::error::stream_truncated && !detail::is_nested_call(failed));
}

/// Makes one attempt to open a TLS connection: connect_tcp(), and then a client handshake.
///
/// The handshake verifies the certificate chain and that the certificate matches `host`, whatever verify mode
/// `context` has. A host name is sent as the server name (SNI), and an IP address is not.
///
/// @param context Holds the trusted root certificates. It must stay alive until the operation completes.
/// @param host A host name or an IP address. It is copied.
/// @param service A port number or a service name. It is copied.
/// @return The stream, after its handshake.
/// @throws system_error if the look-up, the connection or the handshake fails. The message names the cause of a
///     certificate failure.
/// @throws std::invalid_argument as connect_tcp() does, or if `host` is not a valid TLS server name.
///
/// @par Cancellation
/// A cancellation closes the socket and throws `operation_aborted` at once.
[[nodiscard]] inline asio::awaitable<asio::ssl::stream<asio::ip::tcp::socket>>
connect_tls(asio::ssl::context& context, std::string_view host, std::string_view service) {
    return detail::async_tls_handshake(connect_tcp(host, service), context, detail::normalize_host(host));
}

/// Makes one attempt to open a TLS connection to a host_service. Otherwise it is the same as the other overload.
///
/// @param context Holds the trusted root certificates. It must stay alive until the operation completes.
/// @param server The server, which is copied. The certificate must match its `name`, or its `host` if `name` is
///     empty.
[[nodiscard]] inline asio::awaitable<asio::ssl::stream<asio::ip::tcp::socket>>
connect_tls(asio::ssl::context& context, const host_service& server) {
    return detail::async_tls_handshake(connect_tcp(server), context,
                                       detail::normalize_host(server.name.empty() ? server.host : server.name));
}

} // namespace ssl
} // namespace ASIO_RETRY_NAMESPACE
