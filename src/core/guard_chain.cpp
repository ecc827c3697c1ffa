#include "admission_controller.hpp"

#include <algorithm>
#include <exception>
#include <utility>

namespace ASIO_RETRY_NAMESPACE::detail {

void guard_chain::insert(link added, std::span<const guard_kind* const> order) {
    remove(added.shared->kind());
    guards_.push_back(std::move(added));
    std::ranges::sort(guards_, {},
                      [&](const link& guard) { return std::ranges::find(order, &guard.shared->kind()); });
}

void guard_chain::remove(const guard_kind& kind) {
    std::erase_if(guards_, [&](const link& guard) { return &guard.shared->kind() == &kind; });
}

guard_chain::link guard_chain::find(const guard_kind& kind) const noexcept {
    const auto found = std::ranges::find(guards_, &kind, [](const link& guard) { return &guard.shared->kind(); });
    return found != guards_.end() ? *found : link{};
}

permit guard_chain::find_permit(const permits& held, const admission_controller& guard) const noexcept {
    for (std::size_t i = 0; i < guards_.size(); ++i) {
        if (guards_[i].shared.get() == &guard) return held.held_[i];
    }
    return 0;
}

void guard_chain::record_call_start(time_point now) const {
    for (const link& guard : guards_) guard.shared->record_call_start(now);
}

admission guard_chain::consult(const link& guard, permit& held, const admission_request& request,
                               admission_phase phase) {
    admission given = guard.shared->try_acquire(held, request, phase);
    if (given.status == admission::kind::granted) return given;
    given.guard = guard.shared.get();
    // Read after `try_acquire`: a reload sets the flag, and then wakes the calls that are waiting by then.
    if (!guard.is_removed || !*guard.is_removed) return given;
    if (held != 0) guard.shared->release(std::exchange(held, 0));
    return {};
}

admission guard_chain::reserve(permits& next, const admission_request& request) const {
    next.is_active_ = true;
    for (permit* held = next.held_.data(); const link& guard : guards_) {
        const admission given = consult(guard, *held++, request, admission_phase::reserve);
        if (given.status == admission::kind::rejected) return reject(next, request, given);
    }
    return {};
}

admission guard_chain::try_acquire(permits& next, const admission_request& request) const {
    next.is_active_ = true;
    for (const admission_phase phase : {admission_phase::queue, admission_phase::start}) {
        for (permit* held = next.held_.data(); const link& guard : guards_) {
            const admission given = consult(guard, *held++, request, phase);
            if (given.status == admission::kind::granted) continue;
            // A wait is useless if another guard is certain to reject the attempt.
            const admission certain = given.status == admission::kind::wait ? find_rejection(next, request) : given;
            return certain.status == admission::kind::rejected ? reject(next, request, certain) : given;
        }
    }
    return {};
}

admission guard_chain::find_rejection(permits& next, const admission_request& request) const {
    admission first;
    for (std::size_t i = 0; i < guards_.size(); ++i) {
        if (next.held_[i] != 0) continue;
        const admission given = consult(guards_[i], next.held_[i], request, admission_phase::check);
        if (given.status != admission::kind::rejected) continue;
        if (first.status != admission::kind::rejected) first = given;
        first.until = std::max(first.until, given.until);
    }
    return first;
}

admission guard_chain::reject(permits& next, const admission_request& request, admission rejection) const {
    release(next);
    rejection.until = std::max(rejection.until, find_rejection(next, request).until);
    return rejection;
}

void guard_chain::wake_when_ready(const permits& next, const std::shared_ptr<waker>& call) const {
    for (std::size_t i = 0; i < guards_.size(); ++i) {
        if (next.held_[i] != 0) guards_[i].shared->wake_when_ready(next.held_[i], call);
    }
}

void guard_chain::record_attempt_start(permits& running) const noexcept {
    running.is_active_ = false;
    for (std::size_t i = 0; i < guards_.size(); ++i) {
        if (running.held_[i] != 0) guards_[i].shared->record_attempt_start(running.held_[i]);
        running.is_active_ = running.is_active_ || running.held_[i] != 0;
    }
}

void guard_chain::record_retry_after(const permits& running, time_point now, duration retry_after) const {
    for (std::size_t i = 0; i < guards_.size(); ++i) {
        if (running.held_[i] != 0) guards_[i].shared->record_retry_after(now, retry_after);
    }
}

void guard_chain::record_result(permits& running, const attempt_classification& result,
                                failure_attribution attribution) const {
    std::exception_ptr first_thrown;
    for (std::size_t i = 0; i < guards_.size(); ++i) {
        if (running.held_[i] == 0) continue;
        admission_controller& guard = *guards_[i].shared;
        try {
            if (attribution.cause != nullptr) guard.latest_error.record(*attribution.cause, result.ended_at);
            if (guard.record_result(running.held_[i], result, attribution))
                attribution.is_handled_as_overload = true;
        } catch (...) {
            if (!first_thrown) first_thrown = std::current_exception();
        }
    }
    if (first_thrown) std::rethrow_exception(first_thrown);
}

void guard_chain::release(permits& held) const noexcept {
    const permits released = std::exchange(held, {});
    for (std::size_t i = 0; i < guards_.size(); ++i) {
        if (released.held_[i] != 0) guards_[i].shared->release(released.held_[i]);
    }
}

} // namespace ASIO_RETRY_NAMESPACE::detail
