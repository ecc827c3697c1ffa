#include "simulation.hpp"

#include ASIO_RETRY_DETAIL_ASIO(error.hpp)
#include ASIO_RETRY_DETAIL_ASIO(post.hpp)

#include <algorithm>
#include <stdexcept>

namespace ASIO_RETRY_NAMESPACE::detail {

void simulation::enable() {
    if (!set(context(), this)) throw std::logic_error{"asio_retry: this io_context already has a virtual_time"};
    // From the real time, so that a deadline taken from steady_clock still makes sense.
    move_to(clock{}.now());
    time_.began = time_.now;
}

void simulation::disable() { set(context(), nullptr); }

time_point simulation::next_wake_up() const noexcept {
    return waits_.empty() ? never : waits_.begin()->first.first;
}

bool simulation::has_only_idle_waits() const noexcept {
    return std::ranges::all_of(waits_,
                               [](const auto& one) { return one.second.is_idle || one.first.first == never; });
}

void simulation::move_to(time_point when) {
    time_.now = std::max(time_.now, std::min(when, never - duration{1}));
    while (next_wake_up() <= time_.now) wake(waits_.begin(), {});
}

simulation::ticket simulation::wait(time_point until, const asio::any_io_executor& executor, handler on_wake) {
    const ticket issued{until, ++issued_};
    const auto added = waits_.emplace(issued, pending_wait{executor, std::move(on_wake)}).first;
    if (until <= time_.now) wake(added, {});
    return issued;
}

void simulation::wait_idly(time_point until, const asio::any_io_executor& executor, handler on_wake) {
    if (const auto added = waits_.find(wait(until, executor, std::move(on_wake))); added != waits_.end()) {
        added->second.is_idle = true;
    }
}

void simulation::cancel(ticket waiting) {
    if (const auto found = waits_.find(waiting); found != waits_.end()) {
        wake(found, asio::error::operation_aborted);
    }
}

void simulation::wake(waits::iterator due, error_code result) {
    pending_wait woken = std::move(waits_.extract(due).mapped());
    asio::post(woken.executor, [on_wake = std::move(woken.on_wake), result]() mutable { on_wake(result); });
}

void simulation::shutdown() {
    // One at a time, and outside the map: destroying a handler can destroy a call, which cancels its wait.
    while (!waits_.empty()) static_cast<void>(waits_.extract(waits_.begin()));
}

} // namespace ASIO_RETRY_NAMESPACE::detail
