#pragma once

/// @file
/// A sleep that follows virtual time.

#include <asio_retry/any_duration.hpp>
#include <asio_retry/detail/platform/asio.hpp>

namespace ASIO_RETRY_NAMESPACE::testing {

/// Waits on the clock that calls use, which is simulated while a virtual_time exists.
/// @param length How long to wait.
/// @throws std::invalid_argument at once, if `length` is negative.
/// @throws system_error with `operation_aborted` if it is cancelled before it expires.
[[nodiscard]] asio::awaitable<void> async_sleep(any_duration length);

} // namespace ASIO_RETRY_NAMESPACE::testing
