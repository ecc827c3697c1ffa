#include "idle_timer.hpp"

#include "time_source.hpp"

#include <asio_retry/detail/runtime/call_executor.hpp>

#include ASIO_RETRY_DETAIL_ASIO(io_context.hpp)
#include ASIO_RETRY_DETAIL_ASIO(thread_pool.hpp)

#include <utility>

namespace ASIO_RETRY_NAMESPACE::detail {

namespace {

template <class Executor>
void count_work_as(const asio::any_io_executor& executor, bool counts) noexcept {
    if (executor.target_type() != typeid(Executor)) return;
    const Executor& known = *executor.target<Executor>();
    counts ? known.on_work_started() : known.on_work_finished();
}

void count_work(const asio::any_io_executor& executor, bool counts) noexcept {
    count_work_as<asio::io_context::executor_type>(executor, counts);
    count_work_as<asio::thread_pool::executor_type>(executor, counts);
}

} // namespace

idle_timer::idle_timer(const asio::any_io_executor& executor) {
    if (const auto plain = plain_executor_under(executor)) {
        executor_ = *plain;
        timer_.emplace(in_place{&asio::query(executor_, asio::execution::context)});
    }
}

void idle_timer::wait(time_point until, std::function<void()> on_time) {
    if (!timer_) return;
    if (time_source* const simulated = time_source::of(executor_)) {
        return simulated->wait_idly(until, executor_, [on_time = std::move(on_time)](error_code) { on_time(); });
    }
    timer_->expires_at(until);
    timer_->async_wait([executor = executor_, on_time = std::move(on_time)](error_code aborted) {
        count_work(executor, true); // the context decrements the count after each handler
        if (!aborted) on_time();
    });
    count_work(executor_, false);
}

} // namespace ASIO_RETRY_NAMESPACE::detail
