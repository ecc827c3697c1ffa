#pragma once

/// @file
/// Virtual time and fault injection, for testing code that retries.

#include <asio_retry/any_duration.hpp>
#include <asio_retry/detail/platform/asio.hpp>
#include <asio_retry/now.hpp>
#include <asio_retry/testing/async_sleep.hpp>
#include <asio_retry/testing/inject_faults.hpp>

#include ASIO_RETRY_DETAIL_ASIO(io_context.hpp)

namespace ASIO_RETRY_NAMESPACE {

namespace detail {
class simulation;
} // namespace detail

/// Virtual time and fault injection, for tests.
namespace testing {

/// A simulated clock for all calls on one `io_context`, so that a test of a long backoff takes no real time.
///
/// While it exists, backoffs, timeouts, deadlines, guards, hedge delays and async_sleep() use the simulated clock.
/// Asio's own timers and sockets stay on real time, and the simulated clock does not wait for them. See
/// [Testing](docs/testing.md).
///
/// @par Thread safety
/// Use it and its `io_context` from one thread only.
class virtual_time {
public:
    /// Replaces the clock of an `io_context`.
    /// @param io The context, which must outlive this object.
    /// @throws std::logic_error if `io` already has a virtual_time.
    explicit virtual_time(asio::io_context& io);
    virtual_time(const virtual_time&) = delete;
    virtual_time& operator=(const virtual_time&) = delete;
    /// Restores the real clock.
    ~virtual_time();

    /// Runs handlers until none is ready and no simulated timer is pending. Call it instead of `io.run()`.
    ///
    /// Whenever no handler is ready, the clock advances to the next expiry. A timer that never expires does not
    /// count as pending. An exception from a handler propagates.
    void run();

    /// Advances the clock by an exact amount, and runs every handler that becomes ready on the way.
    /// @param distance The amount of simulated time.
    /// @throws std::invalid_argument if `distance` is negative.
    void advance(any_duration distance);

    /// Runs one handler or, if none is ready, advances the clock to the next expiry.
    /// @return False if there was neither a ready handler nor a pending timer.
    bool step();

    /// Advances the clock without running a handler, as if the thread had been blocked.
    /// @param distance The amount of simulated time.
    /// @throws std::invalid_argument if `distance` is negative.
    void stall(any_duration distance);

    /// Returns the simulated time since construction.
    [[nodiscard]] duration elapsed() const noexcept;

private:
    [[nodiscard]] bool step_until(time_point limit);

    asio::io_context* io_;
    detail::simulation* simulation_;
    time_point origin_;
};

} // namespace testing
} // namespace ASIO_RETRY_NAMESPACE
