#pragma once

#include <asio_retry/detail/platform/asio.hpp>
#include <asio_retry/detail/support/clock.hpp>
#include <asio_retry/error.hpp>

#include ASIO_RETRY_DETAIL_ASIO(any_completion_handler.hpp)
#include ASIO_RETRY_DETAIL_ASIO(execution_context.hpp)

#include <cstdint>
#include <utility>

namespace ASIO_RETRY_NAMESPACE::detail {

/// A clock and its timers, which a context may have in place of `steady_clock`.
class time_source {
public:
    using handler = asio::any_completion_handler<void(error_code)>;
    using ticket = std::pair<time_point, std::uint64_t>; // waits that tie end in the order they began

    time_source() = default;
    time_source(const time_source&) = delete;
    time_source& operator=(const time_source&) = delete;
    virtual ~time_source() = default;

    /// Returns the time source of the context of `executor`, or null.
    [[nodiscard]] static time_source* of(const asio::any_io_executor& executor);
    /// Installs `source`, or restores `steady_clock` if it is null. Returns false if that would replace another
    /// source, or if there is none to remove.
    static bool set(asio::execution_context& context, time_source* source);

    [[nodiscard]] virtual clock view() const noexcept = 0;
    [[nodiscard]] virtual ticket wait(time_point until, const asio::any_io_executor& executor, handler on_wake) = 0;
    /// Like `wait`, but the simulation does not advance the clock for this wait alone.
    virtual void wait_idly(time_point until, const asio::any_io_executor& executor, handler on_wake) = 0;
    virtual void cancel(ticket waiting) = 0;
};

} // namespace ASIO_RETRY_NAMESPACE::detail
