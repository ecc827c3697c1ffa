#pragma once

#include <asio_retry/detail/platform/socket_probe.hpp>

#include <chrono>

namespace ASIO_RETRY_NAMESPACE::detail {

/// Sets how long a TCP connection is idle before its first keep-alive probe. No effect if the system refuses.
void set_keep_alive_idle_time(native_socket socket, std::chrono::seconds idle_time) noexcept;

} // namespace ASIO_RETRY_NAMESPACE::detail
