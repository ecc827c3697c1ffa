#pragma once

/// @file
/// Limits on an HTTP response.

#include <asio_retry/any_duration.hpp>

#include <chrono>
#include <cstdint>

namespace asio_retry::http {

/// The size limits and the inactivity timeout of an HTTP exchange. A response that exceeds a size limit is not
/// retried.
struct limits {
    /// The maximum size in bytes of the header and all interim responses together. A larger one fails with Beast's
    /// `header_limit`.
    std::uint32_t header = 32 * 1024;
    /// The maximum size in bytes of a buffered body. A larger one fails with Beast's `body_limit`.
    std::uint64_t body = std::uint64_t{8} * 1024 * 1024;

    /// The inactivity timeout: how long an attempt waits without sending or receiving a byte. It applies only if
    /// the call's own policy sets no time limit, and must be above zero.
    saturated_duration silence = std::chrono::seconds{60};
};

} // namespace asio_retry::http
