#pragma once

#include <asio_retry/detail/platform/build.hpp>

#include <cstdint>

namespace ASIO_RETRY_NAMESPACE::detail {

#ifdef _WIN32
using native_socket = std::uintptr_t;
#else
using native_socket = int;
#endif

/// Whether a read would complete at once: with bytes, the end of the stream or an error. It never waits.
[[nodiscard]] bool is_readable(native_socket socket) noexcept;

} // namespace ASIO_RETRY_NAMESPACE::detail
