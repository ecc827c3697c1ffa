#pragma once

#include <asio_retry/detail/platform/build.hpp>

#include <cstdint>

namespace ASIO_RETRY_NAMESPACE::detail {

/// What an attempt is waiting for, as its adapter reports it. The message of a timeout names it.
enum class attempt_phase : std::uint8_t { unknown, lookup, connect, tls_handshake, response };

} // namespace ASIO_RETRY_NAMESPACE::detail
