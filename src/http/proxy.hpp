#pragma once

#include <asio_retry/http/proxy_options.hpp>
#include <asio_retry/tcp.hpp>

#include <optional>
#include <string>
#include <string_view>

// The client's side of an HTTP proxy. No message from here contains the credentials.
namespace asio_retry::detail {

/// Returns `nullopt` if there is no proxy. Throws `std::invalid_argument` for an invalid member.
[[nodiscard]] std::optional<http::proxy_options> validate_proxy(std::optional<http::proxy_options> proxy);

/// The value of `Proxy-Authorization`, or an empty string if there are no credentials.
[[nodiscard]] std::string format_proxy_authorization(const http::proxy_options& proxy);

/// The `host:port` by which a proxy is asked for a server.
[[nodiscard]] std::string format_authority(std::string_view host, std::string_view service);

/// Throws a `system_error` with the code of a 407.
[[noreturn]] void throw_proxy_authentication_error(const http::proxy_options& proxy);

/// Connects to the proxy and, unless `authority` is empty, opens a tunnel to that. If the proxy cannot reach it,
/// throws `connection_refused`. `proxy` must outlive the operation.
[[nodiscard]] asio::awaitable<asio::ip::tcp::socket>
connect_proxy(socket_owner owner, const http::proxy_options& proxy, std::string authority);

} // namespace asio_retry::detail
