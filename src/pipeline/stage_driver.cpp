#include "stage_driver.hpp"

#include "../support/validation.hpp"

#include ASIO_RETRY_DETAIL_ASIO(post.hpp)

#include <algorithm>

namespace ASIO_RETRY_NAMESPACE::detail {
namespace {

parent_context make_concurrent(parent_context parent, bool inherits_time_limit) noexcept {
    parent.inherits_time_limit = parent.inherits_time_limit && inherits_time_limit;
    parent.is_concurrent = true;
    return parent;
}

asio::awaitable<for_each_report> run_valid_stage(std::unique_ptr<stage_work> work, policy retry_policy,
                                                 batch_options options) {
    call_runtime runtime;
    co_await runtime.attach();
    co_await runtime.async_take_over();
    stage_driver stage{*work, retry_policy, options, runtime};
    auto start = [&](stored_handler::handle resume) { stage.start(std::move(resume)); };
    co_await runtime.suspend(start);
    co_return stage.get_result();
}

} // namespace

asio::awaitable<for_each_report> run_stage(std::unique_ptr<stage_work> work, policy retry_policy,
                                           const batch_options& options, const std::string& options_name) {
    check_at_least(options_name + ".concurrency", options.concurrency, 1);
    check_at_least(options_name + ".window", options.window.value_or(1), 1);
    check_at_least(options_name + ".size", options.size, 1);
    static_cast<void>(check_not_negative(options.patience, (options_name + ".patience").c_str()));
    static_cast<void>(check_not_negative(options.linger, (options_name + ".linger").c_str()));
    return run_valid_stage(std::move(work), std::move(retry_policy), options);
}

stage_driver::stage_driver(stage_work& work, const policy& retry_policy, const batch_options& options,
                           call_runtime& runtime)
    : tasks{options.concurrency, options.patience, get_data(retry_policy)}, work_{&work},
      given_policy_{&get_data(retry_policy)},
      item_policy_{given_policy_->stop.stop_possible() ? retry_policy.stop_on({}) : retry_policy},
      runtime_{&runtime}, parent_{make_concurrent(runtime.find_parent(), true)}, clock_{runtime.time()},
      started_at_{clock_.now()},
      deadline_{std::min(get_absolute_deadline(retry_policy), get_inherited_deadline(parent_))},
      sink_{&coroutines_.emplace_back(make_concurrent(parent_, false))},
      task_size_{static_cast<std::size_t>(options.size)}, linger_{options.linger} {
    const std::size_t running_size = task_size_ * static_cast<std::size_t>(options.concurrency);
    window_ = options.window ? task_size_ * static_cast<std::size_t>(*options.window) : 8 * running_size;
    unreserved_window_ = std::max(window_ - window_ / 8, std::min(window_, running_size));
}

// The timer starts it, since a coroutine must not be resumed while it is being suspended.
void stage_driver::start(stored_handler::handle resume) {
    resume_ = std::make_shared<stored_handler::handle>(std::move(resume));
    runtime_->forward_cancellations_to(this);
    set(runtime_->where(), never);
    if (given_policy_->stop.stop_possible()) expire_on_stop(*given_policy_);
    get_waker()->wake();
}

void stage_driver::abandon() noexcept {
    const auto last_reference = std::move(resume_);
    for (coroutine& one : coroutines_) one.parked.reset();
}

void stage_driver::set_timer(time_point due) {
    if (due < timer_expiry_) set(runtime_->where(), timer_expiry_ = due);
}

// The stage is closed at once, so that no attempt starts while the event is queued.
void stage_driver::cancel(asio::cancellation_type /*type*/) {
    if (is_finished_) return;
    tasks.close(clock_.now() >= deadline_ ? end_reason::deadline_exceeded : end_reason::cancelled);
    post_event({stage_event::kind::cancelled});
}

void stage_driver::post_event(stage_event posted) {
    events_.push_back(posted);
    if (events_.size() > 1 || is_finished_) return;
    std::size_t handled_count = 0;
    do {
        while (handled_count < events_.size()) handle_event(events_[handled_count++]);
    } while (run_step() || handled_count < events_.size());
    events_.clear();

    if (held_count_ == 0 && !is_reading_ && !source_->is_busy) return finish();
    if (work_->has_item_for_sink) wake(*sink_);
    if (work_->is_source_async && !source_->is_busy && needs_item()) wake(*source_);
    set_timer(std::min({tasks.get_next_time(), linger_end_, sink_deadline_, is_interrupted_ ? never : deadline_}));
}

void stage_driver::handle_event(stage_event next) {
    switch (item_task* const task = next.task; next.type) {
    case stage_event::kind::state_changed: return;
    case stage_event::kind::timer_expired: return handle_timer();
    case stage_event::kind::cancelled: is_interrupted_ = true; return cancel_calls(runtime_->cancelled(), false);
    case stage_event::kind::read_ended:
        source_->is_busy = false;
        if (const bool has_item = work_->read_item(); has_item || (is_reading_ && !thrown_)) record_read(has_item);
        return;
    case stage_event::kind::sink_ended:
        --held_count_;
        sink_->is_busy = false;
        sink_deadline_ = never;
        // An interrupted coroutine could not call the sink again, so another replaces it.
        if (sink_->scope.was_interrupted()) sink_ = &coroutines_.emplace_back(make_concurrent(parent_, false));
        return;
    case stage_event::kind::call_ended:
        task->has_worker = false;
        if (task->size == 0) {
            tasks.remove_task(*task);
            return work_->recycle_task(*task);
        }
        if (std::exchange(task->needs_bisection, false)) split_task(*task, batch_splitter::select_half(task->size));
        if (task->is_running) start_task(*task);
    }
}

void stage_driver::handle_timer() {
    timer_expiry_ = never;
    runtime_->catch_up();
    const time_point now = clock_.now();
    if (now >= deadline_) tasks.close(end_reason::deadline_exceeded);
    if (runtime_->cancelled() != asio::cancellation_type::none) tasks.close(end_reason::cancelled);
    is_interrupted_ = is_interrupted_ || now >= deadline_ || runtime_->cancelled() != asio::cancellation_type::none;
    if (now >= linger_end_) close_task();
    if (now < sink_deadline_) return;
    sink_grace_period_ = {};
    sink_->scope.cancel(asio::cancellation_type::terminal);
}

/// Starts the tasks that may start, and makes one synchronous call of the sink or the source. Returns false if
/// nothing is left to do.
bool stage_driver::run_step() {
    if (!is_stopped_ && given_policy_->stop.stop_requested() && (is_reading_ || held_count_ > 0)) {
        is_stopped_ = true;
        tasks.request_stop(clock_.now());
    }
    if (is_reading_ && (is_stopped_ || thrown_ || tasks.get_end_reason())) end_reading();
    const time_point now = tasks.needs_time() ? clock_.now() : time_point{};
    while (task_state* const task = tasks.start_next_task(now)) start_task(static_cast<item_task&>(*task));
    if (tasks.get_end_reason() && !std::exchange(is_closed_, true)) {
        if (tasks.get_end_reason() != end_reason::cancelled) cancel_calls(asio::cancellation_type::terminal, true);
        return true;
    }
    if (is_interrupted_ && sink_->is_busy && sink_deadline_ == never)
        sink_deadline_ = clock_.now() + sink_grace_period_;
    if (sink_->scope.was_interrupted()) sink_deadline_ = never;

    try {
        if (work_->has_item_for_sink && !work_->is_sink_async) {
            --held_count_;
            work_->sink_item();
        } else if (!work_->is_source_async && needs_item()) {
            record_read(work_->read_item());
        } else {
            return false;
        }
    } catch (...) {
        store_exception(std::current_exception());
    }
    return true;
}

void stage_driver::start_task(item_task& task) {
    if (task.runtime != nullptr) task.runtime->wake();
    if (task.has_worker) return;
    if (const auto& reason = tasks.get_end_reason()) {
        work_->fail_task(task, *reason, nullptr);
        return handle_event({stage_event::kind::call_ended, &task});
    }
    if (task.is_probe && task.can_split()) split_task(task, batch_splitter::select_probe(task.size, task.sequence));
    if (idle_workers_.empty()) idle_workers_.push_back(&coroutines_.emplace_back(parent_));
    coroutine& worker = *idle_workers_.back();
    idle_workers_.pop_back();
    task.stage = this;
    task.has_worker = true;
    worker.task = &task;
    wake(worker);
}

void stage_driver::split_task(item_task& task, item_range retained) {
    tasks.add_part(work_->split_task(task, retained), task);
}

void stage_driver::cancel_calls(asio::cancellation_type type, bool only_probes) {
    for (const coroutine& one : coroutines_) {
        if (one.task != nullptr && one.task->runtime != nullptr && (one.task->is_probe || !only_probes))
            one.task->runtime->cancel(type);
    }
}

bool stage_driver::needs_item() const noexcept {
    if (!is_reading_ || open_task_size_ > 0) return is_reading_;
    if (has_room_for_task()) return tasks.needs_task(work_->is_source_async);
    return tasks.needs_probe_item() && held_count_ < window_;
}

void stage_driver::record_read(bool has_item) {
    if (has_item) {
        if (work_->report.taken++ == 0) commit_ancestors(parent_, 1);
        const bool is_probe_item = open_task_size_ == 0 && !has_room_for_task();
        ++held_count_;
        if (++open_task_size_ == task_size_ || is_probe_item || !is_reading_) {
            close_task();
        } else if (open_task_size_ == 1 && work_->is_source_async) {
            linger_end_ = add_saturating(clock_.now(), linger_);
        }
    }
    has_source_ended_ = !has_item || work_->is_source_at_end;
    if (has_source_ended_) end_reading();
}

void stage_driver::close_task() {
    linger_end_ = never;
    if (std::exchange(open_task_size_, 0) > 0) tasks.add_task(work_->close_task());
}

/// A pending read is cancelled, and may still deliver an item.
void stage_driver::end_reading() {
    is_reading_ = false;
    close_task();
    if (source_->is_busy) source_->scope.cancel(asio::cancellation_type::terminal);
}

void stage_driver::finish() {
    is_finished_ = true;
    runtime_->forward_cancellations_to(nullptr);
    clear();
    for (coroutine& one : coroutines_) {
        if (one.parked) wake(one);
    }
    if (spawned_count_ == 0) asio::post(*runtime_->where().executor, std::move(*resume_));
    resume_.reset();
}

for_each_report stage_driver::get_result() const {
    for_each_report result = work_->report;
    const bool carries_commit = result.taken > 0 && !parent_.receives_commits();
    if (thrown_ && carries_commit) rethrow_with_commit(thrown_, true);
    if (thrown_) std::rethrow_exception(thrown_);

    result.reason = tasks.get_end_reason().value_or(is_stopped_ ? end_reason::stopped : end_reason::succeeded);
    if (result.reason != end_reason::cancelled && (!is_closed_ || has_source_ended_ || is_stopped_)) return result;
    throw_failure({.reason = result.reason,
                   .attempts = attempt_count,
                   .elapsed = clock_.now() - started_at_,
                   .failures = last_failure ? std::vector{*last_failure} : std::vector<failure>{},
                   .committed = result.taken > 0},
                  {.policy_name = given_policy_->name, .carries_commit = carries_commit});
}

} // namespace ASIO_RETRY_NAMESPACE::detail
