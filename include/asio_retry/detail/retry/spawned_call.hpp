#pragma once

#include <asio_retry/detail/runtime/cancellation_scope.hpp>

#include <atomic>
#include <exception>
#include <memory>

namespace ASIO_RETRY_NAMESPACE::detail {

/// A call in the token form: a coroutine of its own, cancelled through a slot that may be on another executor.
class spawned_call {
public:
    spawned_call(asio::any_io_executor executor, parent_context parent)
        : executor_{std::move(executor)},
          work_{asio::prefer(executor_, asio::execution::outstanding_work_t::tracked)}, scope_{std::move(parent)} {}
    spawned_call(const spawned_call&) = delete;
    spawned_call& operator=(const spawned_call&) = delete;
    virtual ~spawned_call() = default;

    static void launch(const std::shared_ptr<spawned_call>& self, asio::cancellation_slot slot,
                       asio::awaitable<void> body);

    /// The emitted cancellation types, visible before they have been dispatched to the call's executor.
    [[nodiscard]] asio::cancellation_type cancelled() const noexcept {
        return static_cast<asio::cancellation_type>(cancelled_.load(std::memory_order_relaxed));
    }

protected:
    /// Rethrows from `run()` an exception that the handler's signature cannot carry. Does nothing if `thrown` is
    /// null.
    class rethrower {
    public:
        rethrower(const asio::any_io_executor& executor, std::exception_ptr thrown);
        void operator()();

    private:
        std::shared_ptr<std::pair<asio::any_io_executor, std::exception_ptr>> pending_;
    };

    /// The error code that the handler receives instead of `thrown`.
    [[nodiscard]] static error_code to_error_code(const std::exception_ptr& thrown) noexcept;

    [[nodiscard]] const asio::any_io_executor& executor() const noexcept { return executor_; }

private:
    virtual void complete(std::exception_ptr thrown) = 0;

    asio::any_io_executor executor_;
    asio::any_io_executor work_;
    spawned_scope scope_;
    std::atomic<unsigned> cancelled_ = 0;
};

} // namespace ASIO_RETRY_NAMESPACE::detail
