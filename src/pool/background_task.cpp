#include "background_task.hpp"

#include "connection_store.hpp"

#include <asio_retry/context.hpp>
#include <asio_retry/detail/runtime/call_runtime.hpp>
#include <asio_retry/detail/runtime/spawn.hpp>
#include <asio_retry/now.hpp>

#include <limits>

namespace ASIO_RETRY_NAMESPACE::detail {
namespace {

/// For each replica. It bounds the descriptors that an unresponsive replica can hold.
constexpr int max_background_connects = 8;
constexpr duration drain_timeout = std::chrono::seconds{1};
/// At `max_open`, where calls may be waiting for the connection's slot.
constexpr duration short_drain_timeout = std::chrono::milliseconds{50};

asio::awaitable<void> drain_or_throw(asio::awaitable<bool> drain) {
    const bool is_reusable = co_await std::move(drain);
    if (!is_reusable) throw system_error{asio::error::not_connected};
}

} // namespace

background_task::background_task(const asio::any_io_executor& executor, leased_resource::pointer connection)
    : executor_{bind_context({}, executor)}, connection_{std::move(connection)} {}

asio::awaitable<void> background_task::async_open(attempt_state& waiting, leased_resource::pointer connection,
                                                  asio::awaitable<void> connect, time_point expires_at) {
    call_runtime runtime;
    co_await runtime.attach();
    co_await runtime.async_take_over();
    const auto task = std::make_shared<background_task>(*runtime.fields().executor, std::move(connection));
    task->parent_ = runtime.find_parent();
    task->parent_.inherits_time_limit = false;
    task->waiter_ = &runtime;
    const std::unique_ptr<background_task, void (*)(background_task*)> unlink{
        task.get(), [](background_task* awaited) { awaited->waiter_ = nullptr; }};
    start(task, std::move(connect));

    while (!task->is_complete_) {
        if (waiting.interrupted != interruption::none && !task->was_interrupted() && !task->finished()) {
            const time_point now = waiting.owner->now();
            const bool has_timed_out = now >= waiting.deadline().value_or(never);
            if (has_timed_out && now < expires_at && task->try_detach(expires_at, max_background_connects))
                throw system_error{asio::error::operation_aborted};
            task->cancel(asio::cancellation_type::terminal);
        }
        runtime.plan_wait(never);
        co_await runtime.pause();
    }
    if (task->thrown_) std::rethrow_exception(task->thrown_);
    if (waiting.interrupted != interruption::none) throw system_error{asio::error::operation_aborted};
    task->get_connection().is_reusable_ = false; // until the attempt has ended
    waiting.lease->resource = std::move(task->connection_);
}

void background_task::start_drain(const asio::any_io_executor& executor, leased_resource::pointer connection) {
    const auto task = std::make_shared<background_task>(
        on_strand_if_needed(plain_executor_under(executor).value_or(executor), true), std::move(connection));
    const time_point time = now(executor);
    pooled_connection& draining = task->get_connection();
    const duration timeout = draining.owner_->is_at_max_open(draining) ? short_drain_timeout : drain_timeout;
    if (!task->try_detach(add_saturating(time, timeout), std::numeric_limits<int>::max())) return;
    draining.owner_->record_drain_start(draining, time);
    start(task, drain_or_throw(draining.drain()));
}

void background_task::start(const std::shared_ptr<background_task>& task, asio::awaitable<void> body) {
    spawn(task->executor_, *task, {.pace = repeats::each_second, .where = &task->where_}, std::move(body),
          [task](std::exception_ptr thrown) { task->complete(std::move(thrown)); });
}

bool background_task::try_detach(time_point expires_at, int max_task_count) {
    parent_ = {};
    expires_at_ = expires_at;
    set(where_, expires_at);
    return get_connection().owner_->try_add_task(get_connection(), get_waker(), max_task_count);
}

void background_task::complete(std::exception_ptr thrown) {
    pooled_connection& connection = get_connection();
    const time_point time = now(executor_);
    is_complete_ = true;
    thrown_ = std::move(thrown);
    if (!thrown_ && !was_interrupted()) connection.mark_reusable(time);
    if (waiter_ != nullptr) return waiter_->wake();
    if (thrown_ && !connection.is_open()) {
        if (!was_interrupted()) connection.owner_->record_connect_error(failure{thrown_}, time);
        if (time >= expires_at_) connection.owner_->record_connect_error(failure{asio::error::timed_out}, time);
    }
    connection_.reset();
}

// The first expiry is the time limit, or a wake from the store. Later ones repeat the signal.
void background_task::on_expiry() {
    was_interrupted() ? cancellation_scope::on_expiry() : cancel(asio::cancellation_type::terminal);
}

} // namespace ASIO_RETRY_NAMESPACE::detail
