#pragma once

#include <asio_retry/detail/runtime/call_executor.hpp>
#include <asio_retry/time.hpp>

#include <exception>
#include <memory>

namespace ASIO_RETRY_NAMESPACE::detail {

/// A coroutine that runs concurrently with the one that starts it. Either may finish first. If the executor needs a
/// strand, both run on one until this object is destroyed.
class side_task {
public:
    [[nodiscard]] asio::awaitable<void> async_start(asio::awaitable<void> body);

    [[nodiscard]] bool started() const noexcept { return state_ != nullptr; }
    [[nodiscard]] bool finished() const noexcept;

    /// Emits a terminal cancellation to the task.
    void interrupt();

    /// Resumes when it has finished, at `until`, or when the awaiting coroutine is cancelled.
    [[nodiscard]] asio::awaitable<void> async_wait(time_point until);

    /// Interrupts it, and resumes only when it has finished. Await it with `throw_if_cancelled` off.
    [[nodiscard]] asio::awaitable<void> async_stop();

    /// The task's exception, or null.
    [[nodiscard]] std::exception_ptr thrown() const noexcept;

private:
    struct state;
    strand_scope strand_;
    std::shared_ptr<state> state_;
};

} // namespace ASIO_RETRY_NAMESPACE::detail
