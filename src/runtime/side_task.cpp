#include <asio_retry/detail/runtime/call_runtime.hpp>
#include <asio_retry/detail/runtime/side_task.hpp>
#include <asio_retry/detail/runtime/spawn.hpp>

namespace ASIO_RETRY_NAMESPACE::detail {

struct side_task::state {
    spawned_scope scope;
    call_runtime* waiting = nullptr;
    std::exception_ptr thrown;
    bool finished = false;
};

asio::awaitable<void> side_task::async_start(asio::awaitable<void> body) {
    coroutine_fields fields{};
    co_await find_fields<>{&fields};
    if (call_executor where = call_executor::of(*fields.executor); where.needs_strand) {
        if (strand_.replace(*fields.executor, where)) {
            co_await strand_.entry();
        } else {
            co_await asio::post(asio::use_awaitable);
        }
    }
    state_ = std::make_shared<state>();
    spawn(*fields.executor, state_->scope, {}, std::move(body), [shared = state_](std::exception_ptr thrown) {
        shared->thrown = std::move(thrown);
        shared->finished = true;
        if (shared->waiting != nullptr) shared->waiting->wake();
    });
}

bool side_task::finished() const noexcept { return state_->finished; }

void side_task::interrupt() { state_->scope.cancel(asio::cancellation_type::terminal); }

asio::awaitable<void> side_task::async_wait(time_point until) {
    call_runtime runtime;
    co_await runtime.attach();
    co_await runtime.async_take_over();
    if (finished()) co_return;
    state_->waiting = &runtime;
    const std::unique_ptr<state, void (*)(state*)> waits{state_.get(), [](state* one) { one->waiting = nullptr; }};
    runtime.plan_wait(until);
    co_await runtime.pause();
}

asio::awaitable<void> side_task::async_stop() {
    interrupt();
    while (!finished()) co_await async_wait(never);
}

std::exception_ptr side_task::thrown() const noexcept { return state_->thrown; }

} // namespace ASIO_RETRY_NAMESPACE::detail
