#pragma once

/// @file
/// The address of a server, as text.

#include <asio_retry/tcp.hpp>

#include <cstddef>
#include <functional>
#include <iosfwd>
#include <string>
#include <string_view>

namespace ASIO_RETRY_NAMESPACE {

/// A server's host name or IP address, and its port or service name. It is the usual type of a replica.
struct host_service {
    /// Validates and stores an address. Surrounding whitespace is removed, and so are the brackets of an IPv6
    /// address.
    /// @param host_name A host name or an IP address, without a port.
    /// @param service_name A port number or a service name.
    /// @throws std::invalid_argument if either is empty or contains a space, a control character or a URL
    ///     delimiter, if `host_name` has a port, or if the port is outside 0 to 65535.
    host_service(std::string_view host_name, std::string_view service_name);

    /// The host name or IP address.
    std::string host;
    /// The port number or service name.
    std::string service;
    /// The name that resolved to `host`, used for the `Host` field and TLS verification. If empty, `host` is used.
    std::string name;
};

/// Compares `host`, `service` and `name`, ignoring case.
[[nodiscard]] bool operator==(const host_service& a, const host_service& b) noexcept;

/// Writes `server` to `out` as `host:service`, with brackets around an IPv6 address.
std::ostream& operator<<(std::ostream& out, const host_service& server);

/// Makes one attempt to open a TCP connection, as `connect_tcp(server.host, server.service)` does.
/// @param server The server, which is copied.
[[nodiscard]] inline asio::awaitable<asio::ip::tcp::socket> connect_tcp(const host_service& server) {
    return connect_tcp(server.host, server.service);
}

} // namespace ASIO_RETRY_NAMESPACE

/// Lets a host_service be the key of an unordered container.
template <>
struct std::hash<asio_retry::host_service> {
    /// Returns a hash of the host and service of `server`, ignoring case.
    [[nodiscard]] std::size_t operator()(const asio_retry::host_service& server) const;
};
