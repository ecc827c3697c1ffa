#pragma once

/// @file
/// Context propagation to work on another executor.

#include <asio_retry/detail/core/context_node.hpp>
#include <asio_retry/executor_or_context.hpp>

namespace ASIO_RETRY_NAMESPACE {

class context;

/// Returns the context that an executor carries.
///
/// @param executor An attempt's `co_await this_coro::executor`, a strand over that, or a result of `bind_context`.
/// For any other, the result is empty.
[[nodiscard]] context get_context(const asio::any_io_executor& executor);

/// Returns an executor whose calls are nested in an attempt, for work on another executor or behind a channel.
///
/// A call that runs on the result inherits the whole context, even without a cancellation slot, and enforces the
/// time limit itself.
///
/// @param parent The attempt's context, which replaces any that `executor` carries. An empty one detaches the
///     result.
/// @param executor The executor or execution context on which the work runs. The result compares equal to its
///     executor.
[[nodiscard]] asio::any_io_executor bind_context(const context& parent, const executor_or_context& executor);

/// A handle to an attempt's commits, time limits, priority, concurrency permit and trace parent.
///
/// Once the call has ended it has no effect. [What is safe to retry](docs/safety.md) has the propagation rules.
///
/// @par Thread safety
/// It may be copied, used and destroyed on any thread, and may outlive the call and its execution context.
class context {
public:
    /// Constructs an empty context.
    context() noexcept = default;

private:
    friend context get_context(const asio::any_io_executor&);
    friend asio::any_io_executor bind_context(const context&, const executor_or_context&);

    detail::context_pointer node_;
};

} // namespace ASIO_RETRY_NAMESPACE
