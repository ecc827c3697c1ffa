#include "timer_notifier.hpp"
#include "timer_queue.hpp"

#include ASIO_RETRY_DETAIL_ASIO(strand.hpp)

#include <algorithm>

namespace ASIO_RETRY_NAMESPACE::detail {
namespace {

/// How many queues have been destroyed. Until that changes, no context can have taken the address of another.
std::atomic<std::uint64_t> queues_destroyed = 0;

} // namespace

void intrusive_timer::set(const call_executor& where, time_point due) {
    timer_list& list = list_ != nullptr ? *list_ : where.timers->get_thread_list();
    if (where.shares_timer) {
        timer_queue& queue = *where.timers; // `where` may dangle after `add`: another thread can expire the timer
        list.add(*this, *where.executor, due);
        queue.schedule_expiry(due);
    } else {
        list.add(*this, *where.executor, never);
        if (due != never) list.get_notifier(*this).expire_at(due);
    }
}

void intrusive_timer::clear_now() noexcept {
    list_->remove(*this);
    if (notifier_ != nullptr) std::exchange(notifier_, nullptr)->detach();
}

std::shared_ptr<waker> intrusive_timer::get_waker() { return list_->get_notifier(*this).shared(); }

void intrusive_timer::expire_on_stop(const policy_data& retry_policy) {
    list_->get_notifier(*this).expire_on_stop(retry_policy);
}

void timer_list::push(intrusive_timer*& first, intrusive_timer& added) noexcept {
    added.next_ = first;
    if (first != nullptr) first->pointer_to_this_ = &added.next_;
    added.pointer_to_this_ = &first;
    first = &added;
}

void timer_list::unlink(intrusive_timer& removed) noexcept {
    if (removed.pointer_to_this_ == nullptr) return erase_sorted(removed);
    *removed.pointer_to_this_ = removed.next_;
    if (removed.next_ != nullptr) removed.next_->pointer_to_this_ = removed.pointer_to_this_;
}

void timer_list::add(intrusive_timer& added, const asio::any_io_executor& executor, time_point due) {
    const std::scoped_lock lock{mutex_};
    if (added.list_ != nullptr) {
        unlink(added);
    } else {
        added.list_ = this;
        added.executor_ = &executor;
    }
    added.due_ = due;
    push(due == never ? untimed_ : unsorted_, added);
}

void timer_list::remove(intrusive_timer& removed) noexcept {
    const std::scoped_lock lock{mutex_};
    unlink(removed);
    removed.list_ = nullptr;
}

ASIO_RETRY_DETAIL_COLD timer_notifier& timer_list::get_notifier(intrusive_timer& one) {
    const std::scoped_lock lock{mutex_};
    if (one.notifier_ == nullptr) one.notifier_ = &timer_notifier::make_for(one);
    return *one.notifier_;
}

time_point timer_list::collect_due(time_point now) {
    const std::scoped_lock lock{mutex_};
    while (intrusive_timer* const timer = unsorted_) { // the newest first, which reverses the order again
        if (timer->due_ > now) sorted_.insert(timer);
        unlink(*timer);
        timer->pointer_to_this_ = nullptr;
        if (timer->due_ <= now) push(due_, *timer);
    }
    auto later = std::ranges::find_if(sorted_, [now](const intrusive_timer* timer) { return timer->due_ > now; });
    for (; later != sorted_.begin(); later = sorted_.erase(later)) push(due_, **--later);
    return sorted_.empty() ? never : (*sorted_.begin())->due_;
}

void timer_list::expire_collected(bool has_one_thread) {
    for (std::unique_lock lock{mutex_}; due_ != nullptr;) {
        intrusive_timer& timer = *due_;
        unlink(timer);
        push(untimed_, timer);
        if (has_one_thread && is_io_executor(*timer.executor_)) {
            lock.unlock();
            timer.on_expiry();
            lock.lock();
        } else {
            if (timer.notifier_ == nullptr) timer.notifier_ = &timer_notifier::make_for(timer);
            timer.notifier_->wake();
        }
    }
}

void timer_list::abandon_all() noexcept {
    // One at a time, since abandoning one may destroy others.
    while (unsorted_ != nullptr || due_ != nullptr || untimed_ != nullptr || !sorted_.empty()) {
        intrusive_timer& one = unsorted_ != nullptr  ? *unsorted_
                               : due_ != nullptr     ? *due_
                               : untimed_ != nullptr ? *untimed_
                                                     : **sorted_.begin();
        one.clear();
        one.abandon();
    }
}

timer_queue::~timer_queue() { ++queues_destroyed; }

ASIO_RETRY_DETAIL_COLD timer_queue& timer_queue::without_timer(const asio::any_io_executor& executor) {
    asio::execution_context& context = asio::query(executor, asio::execution::context);
    // Services shut down in reverse order, and another thread may post to a strand until this one has.
    if (!asio::has_service<timer_queue>(context)) static_cast<void>(asio::make_strand(executor));
    return asio::use_service<timer_queue>(context);
}

timer_queue& timer_queue::of(asio::io_context& context) {
    struct found {
        asio::io_context* context;
        timer_queue* queue;
        std::uint64_t destroyed_before;
    };
    thread_local found last{}; // looking a service up takes the context's lock
    const std::uint64_t destroyed = queues_destroyed.load(std::memory_order_acquire);
    if (last.context == &context && last.destroyed_before == destroyed) return *last.queue;

    timer_queue& queue = without_timer(context.get_executor());
    const std::scoped_lock lock{queue.mutex_};
    if (queue.io_ == nullptr) {
        queue.has_one_thread_ = get_concurrency_hint(context) == 1;
        queue.io_ = &context;
    }
    last = {&context, &queue, destroyed};
    return queue;
}

unsigned timer_queue::get_thread_index() noexcept {
    static std::atomic<unsigned> threads = 0;
    thread_local unsigned number = 0;
    if (number == 0) number = ++threads;
    return number % shard_count;
}

ASIO_RETRY_DETAIL_COLD void timer_queue::set_timer(time_point due) {
    const std::scoped_lock lock{mutex_};
    if (due >= fires_at_.load()) return;
    // Not sooner, since a context that has a timer polls the system in each round of its handlers.
    if (!timer_) timer_.emplace(io_->get_executor());
    fires_at_ = due;
    timer_->expires_at(due);
    // The wait may outlast the timers that it serves, so it is excluded from the outstanding work until it
    // completes.
    const asio::io_context::executor_type executor = timer_->get_executor();
    timer_->async_wait([this, executor](error_code aborted) {
        executor.on_work_started();
        if (!aborted) fire();
    });
    executor.on_work_finished();
}

void timer_queue::fire() {
    fires_at_ = never; // first, so that a timer added during the scan calls `set_timer`
    const time_point now = time_point::clock::now();
    time_point next = never;
    for (timer_list& list : lists_) next = std::min(next, list.collect_due(now));
    schedule_expiry(next);
    try {
        for (timer_list& list : lists_) list.expire_collected(has_one_thread_);
    } catch (...) {
        schedule_expiry(now); // for the remaining timers, if the program runs the context again
        throw;
    }
}

void timer_queue::shutdown() {
    for (timer_list& list : lists_) list.abandon_all();
    timer_.reset(); // its own service may be destroyed before this one
}

} // namespace ASIO_RETRY_NAMESPACE::detail
