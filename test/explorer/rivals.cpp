#include "rivals.hpp"

#include <boost/asio/co_spawn.hpp>

namespace explorer {
namespace {

constexpr auto between_turns = 2s;
/// Longer than a turn takes to come, and than an attempt's timeout, which must not count the wait.
constexpr auto holds_for = 4s;

} // namespace

rivals::rivals(const limits& setup, promises& checks) : setup_{setup}, checks_{&checks} {
    if (setup.slots > 0) slots_ = retry::concurrency_limit::fixed(setup.slots, setup.queues ? 2 : 0);
    if (setup.rate) turns_.emplace(retry::rate_options{.per_second = 1.0s / between_turns, .max_wait = 1h});

    const retry::policy shared = with_limits(every_second(1));
    asio::co_spawn(io_, call(early_, shared, 0s), undelayed_cancellation{});
    // Without a queue it would be refused a slot, so it can ask only for a turn.
    if (setup.queues || turns_) {
        asio::co_spawn(io_, call(late_, setup.queues ? shared : every_second(1).rate(*turns_), 1s),
                       undelayed_cancellation{});
    }
    if (setup.breaker_opens) breaker_.emplace();
    poll();
}

retry::policy rivals::with_limits(retry::policy policy) const {
    if (slots_) policy = policy.concurrency(*slots_);
    if (turns_) policy = policy.rate(*turns_);
    if (breaker_) policy = policy.breaker(*breaker_);
    return policy;
}

awaitable<void> rivals::call(phase& own, retry::policy policy, retry::duration arrives) {
    if (arrives > 0s) co_await async_sleep(arrives);
    own = phase::waiting;
    const auto result = co_await retry::async_retry([&] { return attempt(own); }, policy, retry::as_outcome);
    checks_->expect(!!result, "a call within the limits is not refused");
}

awaitable<void> rivals::attempt(phase& own) {
    own = phase::running;
    note_start();
    co_await async_sleep(holds_for);
    if (breaker_) breaker_->hold_open();
    own = phase::done;
}

void rivals::poll() {
    io_.restart();
    io_.poll();
}

void rivals::stall(retry::duration distance) {
    clock_jumped_ = clock_jumped_ || distance > 1s;
    time_.stall(distance);
}

void rivals::note_start() {
    const retry::duration now = time_.elapsed();
    checks_->expect(!turns_ || now >= starts_ * between_turns, "no turn is given twice");
    // An attempt that has its turn may be kept from starting, by a stalled thread or a wait for a slot.
    if (turns_ && starts_ > 0 && !clock_jumped_ && !setup_.queues)
        checks_->expect(now - last_start_ >= between_turns, "attempts are as far apart as the rate says");
    ++starts_;
    overdue_since_.reset();
    last_start_ = now;
}

bool rivals::turn_is_due() const { return !turns_ || time_.elapsed() - last_start_ >= between_turns; }

bool rivals::in_the_way() const { return !slot_is_free() || !turn_is_due(); }

void rivals::check_always(std::size_t attempts, bool first_in_line) const {
    if (!setup_.queues) return;
    checks_->expect(running() + static_cast<int>(attempts) <= setup_.slots, "no slot is granted twice");
    // With more slots the two may start together.
    checks_->expect(setup_.slots > 1 || !first_in_line || late_ < phase::running, "calls wait in order of arrival");
}

void rivals::check_at_rest(std::size_t attempts) {
    if (slots_) {
        const int holders =
            static_cast<int>(attempts) + (setup_.queues ? running() : int{early_ == phase::running});
        checks_->expect(holders <= setup_.slots, "no slot is granted twice");
        // Starts are spaced after every other wait, so a call may have its slot a moment before its turn.
        const int most = turn_is_due() ? holders : setup_.slots;
        checks_->expect(slots_->in_flight() >= holders && slots_->in_flight() <= most,
                        "a slot is held during an attempt, and only then");
    }
    if (late_ != phase::waiting) return;
    if (!turn_is_due() || (setup_.queues && !slot_is_free())) return;
    // A call that a later guard refuses spends its turn, or those behind it would all be refused at once too.
    const bool may_be_refused = (slots_ && !setup_.queues) || breaker_;
    if (!overdue_since_) overdue_since_ = time_.elapsed();
    checks_->expect(may_be_refused && time_.elapsed() - *overdue_since_ < between_turns,
                    "a slot or turn that is free passes on");
}

void rivals::finish() {
    for (poll(); early_ != phase::done || (late_ != phase::done && late_ != phase::absent); poll()) {
        check_at_rest(0);
        if (!checks_->all_kept()) return;
        stall(1s);
    }
    check_at_rest(0);
}

} // namespace explorer
