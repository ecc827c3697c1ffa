#pragma once

/// @file
/// The clock that calls use.

#include <asio_retry/detail/platform/asio.hpp>
#include <asio_retry/detail/support/clock.hpp>
#include <asio_retry/time.hpp>

namespace ASIO_RETRY_NAMESPACE {

namespace detail {

/// False outside tests, and then no call needs its executor to find its clock.
[[nodiscard]] bool is_any_time_simulated() noexcept;
[[nodiscard]] clock get_executor_clock(const asio::any_io_executor& executor);

} // namespace detail

/// Returns the current time of the clock that calls use: `steady_clock`, unless a testing::virtual_time replaces
/// it.
/// @param executor Selects the clock, since virtual time applies to one `io_context`.
[[nodiscard]] inline time_point now(const asio::any_io_executor& executor) {
    return detail::get_executor_clock(executor).now();
}

} // namespace ASIO_RETRY_NAMESPACE
