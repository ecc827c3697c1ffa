// The coroutines of a `stage_driver`.

#include "../support/causes.hpp"
#include "stage_driver.hpp"

#include <asio_retry/detail/runtime/spawn.hpp>

namespace ASIO_RETRY_NAMESPACE::detail {

// A worker has no cancellation state, since its call is cancelled through its `call_runtime`.
void stage_driver::wake(coroutine& target) {
    const asio::any_io_executor& executor = *runtime_->where().executor;
    if (target.parked) {
        asio::post(executor, *std::exchange(target.parked, std::nullopt));
    } else if (!std::exchange(target.is_spawned, true)) {
        ++spawned_count_;
        const bool is_worker = target.task != nullptr;
        const spawn_options options{.can_be_interrupted = !is_worker,
                                    .throws_if_cancelled = runtime_->caller_throws() || &target == sink_,
                                    .pace = cancellation_scope::repeats::each_second,
                                    .where = &runtime_->where()};
        spawn(executor, target.scope, options, is_worker ? run_worker(target) : run_source_or_sink(target),
              [this, resume = resume_](const std::exception_ptr& thrown) {
                  if (--spawned_count_ == 0 && is_finished_)
                      asio::post(*runtime_->where().executor, std::move(*resume));
                  if (thrown) std::rethrow_exception(thrown); // the user's exceptions have been caught
              });
    }
}

asio::awaitable<void> stage_driver::run_worker(coroutine& self) {
    for (unsigned call_count = 0; !is_finished_; ++call_count) {
        if (call_count % yield_interval == 0) co_await asio::post(asio::use_awaitable);
        while (self.task == nullptr && !is_finished_) co_await self.park();
        if (is_finished_) break;
        item_task& task = *self.task;
        try {
            auto call = work_->make_call(task, item_policy_);
            co_await std::move(call);
        } catch (...) {
            if (task.runtime != nullptr) store_exception(std::current_exception()); // a predicate's or a listener's
            work_->fail_task(task, end_reason::not_retryable, std::current_exception());
        }
        task.runtime = nullptr;
        self.task = nullptr;
        idle_workers_.push_back(&self);
        post_event({stage_event::kind::call_ended, &task});
    }
}

/// The source or the sink may complete on a thread of its own.
bool stage_driver::is_on_foreign_thread() const noexcept {
    return runtime_->where().runs_here != nullptr && !runtime_->where().is_current();
}

asio::awaitable<void> stage_driver::run_source_or_sink(coroutine& self) {
    const bool is_source = &self == source_;
    coroutine_fields fields{};
    co_await find_fields<>{&fields};
    for (unsigned call_count = 0; !is_finished_ && !self.scope.was_interrupted(); ++call_count) {
        if (is_source ? work_->report.taken % yield_interval == 0 : call_count == 0)
            co_await asio::post(asio::use_awaitable);
        while (!is_finished_ && (self.is_busy || !(is_source ? needs_item() : work_->has_item_for_sink)))
            co_await self.park();
        if (is_finished_) break;

        std::exception_ptr thrown;
        self.is_busy = true;
        if (!is_source && is_interrupted_)
            post_event({stage_event::kind::state_changed}); // starts the grace period
        try {
            auto call = is_source ? work_->async_read_items(*this) : work_->async_sink_item();
            co_await std::move(call);
        } catch (...) {
            thrown = std::current_exception();
        }
        if (is_on_foreign_thread()) { // atomic, since an interruption reads it
            const bool throws = std::atomic_ref{*fields.throws_if_cancelled}.exchange(false);
            co_await asio::post(asio::use_awaitable);
            *fields.throws_if_cancelled = throws;
        }
        if (thrown && !(self.scope.was_interrupted() && is_cancellation_error(failure{thrown}.code())))
            store_exception(thrown);
        if (self.is_busy) post_event({is_source ? stage_event::kind::read_ended : stage_event::kind::sink_ended});
    }
}

bool complete_read(stage_driver& stage) { return stage.complete_read(); }

bool stage_driver::complete_read() {
    if (is_on_foreign_thread() || !events_.empty() || source_->scope.was_interrupted()) return false;
    // The worker that gets the item is resumed here, which saves a post for each item.
    std::optional<stored_handler::handle> worker;
    if (task_size_ == 1 && !idle_workers_.empty()) worker.swap(idle_workers_.back()->parked);
    post_event({stage_event::kind::read_ended});
    if (worker) (*worker)();
    return source_->is_busy = needs_item() && work_->report.taken % yield_interval != 0;
}

} // namespace ASIO_RETRY_NAMESPACE::detail
