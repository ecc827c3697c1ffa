#include "executor_node.hpp"

#include <asio_retry/detail/runtime/cancellation_scope.hpp>
#include <asio_retry/now.hpp>

#include <algorithm>
#include <atomic>
#include <memory>
#include <new>

namespace ASIO_RETRY_NAMESPACE::detail {
namespace {

using asio::cancellation_type;

/// The delay before a signal is repeated, after `repeat_count` repeats.
duration repeat_delay(cancellation_scope::repeats interval, int repeat_count) {
    // Bounded, so that a simulation terminates even if a coroutine ignores cancellation.
    if (interval == cancellation_scope::repeats::each_second && repeat_count < 10'000)
        return std::chrono::seconds{1};
    if (interval == cancellation_scope::repeats::doubling && repeat_count < 40)
        return std::chrono::milliseconds{1LL << repeat_count};
    return duration::max();
}

} // namespace

/// A slot type for `cancellation_state` that constructs the handler in `state_`, without an allocation.
struct cancellation_scope::inline_slot {
    [[nodiscard]] static bool is_connected() noexcept { return true; }

    template <class State, class... Args>
    State& emplace(Args&&... args) {
        static_assert(sizeof(State) <= sizeof owner->state_ && alignof(State) <= alignof(void*),
                      ASIO_RETRY_DETAIL_ASIO_DIFFERS);
        owner->signal_state_ = [](void* storage, cancellation_type type) {
            State* const state = std::launder(static_cast<State*>(storage));
            type == cancellation_type::none ? std::destroy_at(state) : (*state)(type);
        };
        return *::new (owner->state_.data()) State(std::forward<Args>(args)...);
    }

    cancellation_scope* owner;
};

void cancellation_scope::install_state(const call_executor* where, bool throws_if_cancelled, repeats interval) {
    where_ = where;
    interval_ = interval;
    throws_ = fields_->throws_if_cancelled;
    repeat_at_ = never;
    phase_.store(phase::running, std::memory_order_relaxed);
    *fields_->throws_if_cancelled = throws_if_cancelled;
    *fields_->parent_slot = after_reset_.slot();
    *fields_->state = asio::cancellation_state{inline_slot{this}, [](cancellation_type any) { return any; }};
    if (where != nullptr && where->executor == fields_->executor) share_context(); // before the timer is set
    if (was_interrupted()) interrupt(static_cast<cancellation_type>(std::exchange(requested_, 0)));
    update_timer();
}

ASIO_RETRY_DETAIL_HOT bool cancellation_scope::finish_state() noexcept {
    // For the post. Atomic, since this may be a foreign thread, and an interruption reads it.
    std::atomic_ref{*fields_->throws_if_cancelled}.store(false, std::memory_order_relaxed);
    phase_.store(phase::finished, std::memory_order_relaxed);
    return (where_ != nullptr && !where_->is_current()) || interrupting_;
}

ASIO_RETRY_DETAIL_HOT void cancellation_scope::destroy_state() noexcept {
    clear();
    phase_.store(phase::finished, std::memory_order_relaxed); // if it is being destroyed
    threw_when_interrupted_ = false;
    *fields_->parent_slot = {};
    *fields_->state = {};
    std::exchange(signal_state_, nullptr)(state_.data(), cancellation_type::none);
}

void cancellation_scope::cancel(cancellation_type type) {
    const bool is_new = (static_cast<cancellation_type>(requested_) & type) != type;
    if (!is_new && (!running() || interval_ != repeats::on_request)) return;
    interrupt(is_new ? type : cancellation_type::none);
    update_timer();
}

ASIO_RETRY_DETAIL_COLD void cancellation_scope::interrupt(cancellation_type type) {
    const bool is_first = !was_interrupted();
    const bool is_repeat = type == cancellation_type::none;
    type |= static_cast<cancellation_type>(requested_);
    requested_ = static_cast<std::uint8_t>(type);
    if (!running()) return;

    if (is_first) threw_when_interrupted_ = std::atomic_ref{const_cast<bool&>(*throws_)}.load();
    repeat_count_ = is_repeat ? static_cast<std::uint16_t>(repeat_count_ + 1) : 0;
    const std::unique_ptr<bool, void (*)(bool*)> restore{
        std::exchange(interrupting_, true) ? nullptr : &interrupting_, [](bool* flag) { *flag = false; }};
    if (has_reset_state()) {
        if (!is_repeat) after_reset_.emit(type);
    } else if (!is_repeat || !is_cleaning_up()) {
        signal_state_(state_.data(), type);
    }
    if (!is_repeat) after_signal();

    const bool should_repeat = running() && interval_ != repeats::on_request && !has_reset_state();
    repeat_at_ =
        should_repeat ? add_saturating(now(*where_->executor), repeat_delay(interval_, repeat_count_)) : never;
}

void cancellation_scope::update_timer() {
    if (!running()) return;
    const time_point due = std::min(next_limit(), repeat_at_);
    if (due == never) return;
    call_executor stable = *where_;
    // Another thread copies the timer's executor at expiry, while attempts tag and untag the coroutine's own. The
    // copy in this attempt's node is constant.
    if (is_tagged_ && !is_set() && stable.executor == fields_->executor)
        stable.executor = &static_cast<executor_node*>(get_child_context().node.get())->executor;
    set(stable, due);
}

void cancellation_scope::on_expiry() {
    if (running() && now(*where_->executor) >= repeat_at_) interrupt(cancellation_type::none);
    update_timer();
}

} // namespace ASIO_RETRY_NAMESPACE::detail
