#pragma once

/// @file
/// An HTTPS client. It is header-only, so that only a program that includes it links OpenSSL.

#include <asio_retry/detail/http/tls_client_stream.hpp>
#include <asio_retry/http/client.hpp>
#include <asio_retry/ssl.hpp>

#include <utility>
#include <vector>

namespace asio_retry::http {

/// An http::client that connects over TLS, and verifies the server as ssl::connect_tls does.
class tls_client : public client {
public:
    /// Constructs an HTTPS client for a set of replicas. It opens no connection until a request needs one.
    /// @param executor Unused: each connection belongs to the execution context of the call that opened it.
    /// @param context Holds the trusted roots and any client certificate. It must outlive the requests.
    /// @param replicas The set, whose handle is copied.
    /// @param options The client's settings. `host` overrides the name that TLS verifies.
    /// @throws std::invalid_argument for an invalid option.
    tls_client(const executor_or_context& /*executor*/, asio::ssl::context& context,
               const replica_set<host_service>& replicas, client_options options = {})
        : client{replicas, std::move(options), detail::tls_transport(context)} {}

    /// Constructs an HTTPS client for one server.
    /// @param executor Unused: each connection belongs to the execution context of the call that opened it.
    /// @param context Holds the trusted roots and any client certificate. It must outlive the requests.
    /// @param server The server.
    /// @param options The client's settings. `host` overrides the name that TLS verifies.
    /// @throws std::invalid_argument for an invalid option.
    tls_client(const executor_or_context& executor, asio::ssl::context& context, const host_service& server,
               client_options options = {})
        // With an initializer list here, GCC 16 gives a false -Wfree-nonheap-object at -O2.
        : tls_client{executor, context, replica_set<host_service>{std::vector(1, server)}, std::move(options)} {}
};

} // namespace asio_retry::http
