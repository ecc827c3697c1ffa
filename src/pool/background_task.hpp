#pragma once

#include <asio_retry/detail/pool/pooled_connection.hpp>
#include <asio_retry/detail/runtime/cancellation_scope.hpp>

#include <memory>

namespace ASIO_RETRY_NAMESPACE::detail {

/// A coroutine that opens or drains one connection, and that may outlive the attempt that started it.
///
/// 1. It owns the connection, and its executor carries no context.
/// 2. While an attempt awaits it, its calls are nested in that attempt, but inherit no time limit.
/// 3. Once detached it counts toward `max_open`. Its time limit, the removal of its replica or the destruction of
///    the pool aborts it.
/// 4. If it succeeds and was not aborted, the connection goes to the attempt, or else becomes idle.
class background_task final : public cancellation_scope {
public:
    /// `executor` must be serial.
    background_task(const asio::any_io_executor& executor, leased_resource::pointer connection);
    ~background_task() override { clear(); }

    /// Runs `connect` for `waiting`, which leases `connection` if it succeeds. If a time limit of `waiting` expires
    /// before `expires_at`, throws at once and leaves `connect` running. Any other interruption aborts `connect`.
    [[nodiscard]] static asio::awaitable<void> async_open(attempt_state& waiting,
                                                          leased_resource::pointer connection,
                                                          asio::awaitable<void> connect, time_point expires_at);
    /// Starts to drain `connection` on the context of `executor`, or closes it if the pool accepts no further task.
    static void start_drain(const asio::any_io_executor& executor, leased_resource::pointer connection);

private:
    static void start(const std::shared_ptr<background_task>& task, asio::awaitable<void> body);
    [[nodiscard]] pooled_connection& get_connection() const noexcept {
        return static_cast<pooled_connection&>(*connection_);
    }
    /// Returns false if the replica already has `max_task_count` detached tasks.
    [[nodiscard]] bool try_detach(time_point expires_at, int max_task_count);
    void complete(std::exception_ptr thrown);

    [[nodiscard]] parent_context get_child_context() override { return parent_; }
    void share_context() override {}
    void after_signal() noexcept override { connection_->on_interrupt(); }
    [[nodiscard]] time_point next_limit() const noexcept override {
        return was_interrupted() ? never : expires_at_;
    }
    void on_expiry() override;

    const asio::any_io_executor executor_;
    const call_executor where_ = call_executor::of(executor_);
    leased_resource::pointer connection_;
    parent_context parent_;
    call_runtime* waiter_ = nullptr;
    time_point expires_at_ = never;
    std::exception_ptr thrown_;
    bool is_complete_ = false;
};

} // namespace ASIO_RETRY_NAMESPACE::detail
