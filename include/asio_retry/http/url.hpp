#pragma once

/// @file
/// An HTTP client from a URL. It needs the CMake target `asio_retry::url`, with Boost.URL and OpenSSL.

#include <asio_retry/http/client.hpp>

#include <boost/asio/ssl/context.hpp>

#include <string_view>

namespace asio_retry::http {

/// Returns a client for a base URL. For `https`, it verifies the server against the system's trust store.
///
/// It opens no connection until a request is awaited. See [Calling a public API](docs/public-api.md).
///
/// @param executor Unused: each connection belongs to the execution context of the call that opened it.
/// @param url `http://` or `https://`, a host, and optionally a port and a path. The path precedes each request's
///     target, with one slash between them. Surrounding whitespace, and the case of the scheme and the host, are
///     ignored.
/// @param options The client's settings. If `proxy` is unset, it is read from `https_proxy` or `http_proxy`,
///     `all_proxy` and `no_proxy`, as curl reads them. No other thread may modify the environment meanwhile.
/// @throws std::invalid_argument if the URL, the proxy variable or an option is invalid, or if the URL has
///     credentials, a query or a fragment. The message names the invalid part, and quotes no credential.
[[nodiscard]] client make_client(const executor_or_context& executor, std::string_view url,
                                 client_options options = {});

/// Returns a client for a base URL, with the caller's TLS settings. Otherwise it is the same as the other overload.
/// @param executor Unused: each connection belongs to the execution context of the call that opened it.
/// @param context Holds the trusted roots and any client certificate. It must outlive the requests.
/// @param url The base URL.
/// @param options The client's settings.
/// @throws std::invalid_argument if the URL, the proxy variable or an option is invalid.
[[nodiscard]] client make_client(const executor_or_context& executor, asio::ssl::context& context,
                                 std::string_view url, client_options options = {});

/// Parses the URL of a proxy, for `client_options::proxy`.
///
/// @param url `[http://][user[:password]@]host[:port]`, with percent-encoded credentials. The default port is 1080.
/// An empty string means a direct connection.
/// @throws std::invalid_argument if `url` is invalid. The message names the part, and quotes nothing.
[[nodiscard]] proxy_options parse_proxy(std::string_view url);

} // namespace asio_retry::http
