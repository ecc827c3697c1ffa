#pragma once

/// @file
/// TCP connections, with Happy Eyeballs and a cancellable name look-up.

#include <asio_retry/detail/platform/asio.hpp>

#include ASIO_RETRY_DETAIL_ASIO(ip/tcp.hpp)

#include <optional>
#include <string_view>
#include <vector>

namespace ASIO_RETRY_NAMESPACE {

/// Makes one attempt to open a TCP connection: looks up the name, and tries each address on a new socket.
///
/// The address families alternate, and the next address starts after 250 ms, or as soon as an earlier one has
/// failed (Happy Eyeballs, RFC 8305). Inside a call, the addresses that its earlier attempts used are tried last.
///
/// @param host A host name or an IP address. It is copied.
/// @param service A port number or a service name. It is copied.
/// @return The first socket to connect, on the awaiting coroutine's executor. TCP keep-alive is on, with an idle
///     time of 60 s where the system allows it.
/// @throws system_error if the look-up fails or no address connects. A transient code is preferred to a final one.
/// @throws std::invalid_argument at once, if `host` or `service` is empty or contains a NUL, or the port is outside
///     0 to 65535.
///
/// @par Cancellation
/// A cancellation throws `operation_aborted` at once, even during the look-up.
[[nodiscard]] asio::awaitable<asio::ip::tcp::socket> connect_tcp(std::string_view host, std::string_view service);

/// Makes one attempt to open a TCP connection to known addresses. Otherwise it is the same as the overload with a
/// name.
/// @param addresses The addresses, in order of preference.
/// @throws system_error if no address connects. The code is `host_not_found` if `addresses` is empty.
[[nodiscard]] asio::awaitable<asio::ip::tcp::socket> connect_tcp(std::vector<asio::ip::tcp::endpoint> addresses);

namespace detail {

using addresses = std::vector<asio::ip::tcp::endpoint>;

/// The executor of a new socket. Empty means the awaiting coroutine's.
using socket_owner = std::optional<asio::any_io_executor>;

[[nodiscard]] asio::awaitable<asio::ip::tcp::socket> connect_tcp_on(socket_owner owner, std::string_view host,
                                                                    std::string_view service);

} // namespace detail
} // namespace ASIO_RETRY_NAMESPACE
