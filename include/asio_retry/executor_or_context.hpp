#pragma once

/// @file
/// A parameter type for an executor or an execution context.

#include <asio_retry/detail/platform/asio.hpp>

#include ASIO_RETRY_DETAIL_ASIO(execution_context.hpp)

#include <concepts>

namespace ASIO_RETRY_NAMESPACE {

/// A parameter type that accepts an executor or an execution context, as `co_spawn` does.
class executor_or_context {
public:
    /// Converts from an executor.
    /// @param executor The executor, which is copied.
    template <std::convertible_to<asio::any_io_executor> Executor>
    executor_or_context(const Executor& executor) : executor_{executor} {}

    /// Converts from an execution context.
    /// @param context An `io_context`, a `thread_pool` or similar, whose `get_executor()` is stored.
    template <std::derived_from<asio::execution_context> Context>
    executor_or_context(Context& context) : executor_{context.get_executor()} {}

    /// Returns the executor.
    [[nodiscard]] const asio::any_io_executor& get() const noexcept { return executor_; }

private:
    asio::any_io_executor executor_;
};

} // namespace ASIO_RETRY_NAMESPACE
