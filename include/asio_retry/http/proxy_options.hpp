#pragma once

/// @file
/// The options of an HTTP proxy.

#include <asio_retry/detail/platform/build.hpp>

#include <string>

namespace asio_retry::http {

/// An HTTP proxy. TLS goes through a CONNECT tunnel, and the proxy forwards plain requests. parse_proxy() creates
/// one from a URL.
struct proxy_options {
    /// A host name or an IP address. If it is empty, the client connects directly.
    std::string host{};
    /// The port, from 1 to 65535. The default is curl's.
    int port = 1080;

    /// The user name for Basic authentication, which must not contain a colon. Credentials are sent only to the
    /// proxy, and not at all if both `user` and `password` are empty.
    std::string user{};
    /// The password for Basic authentication.
    std::string password{};
};

} // namespace asio_retry::http
