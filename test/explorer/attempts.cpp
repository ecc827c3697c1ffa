// Attempts as people write them, and the promises about how they are interrupted.

#include "world.hpp"

#include <boost/asio/append.hpp>
#include <boost/asio/dispatch.hpp>
#include <boost/asio/post.hpp>

namespace explorer {
namespace {

namespace this_coro = asio::this_coro;

bool is_set(asio::cancellation_state state) { return state.cancelled() != asio::cancellation_type::none; }

} // namespace

template <class Executor>
awaitable<error_code, Executor> world::perform(operation& op, retry::attempt& attempt, const std::string* replica) {
    const char letter = begin_attempt(op, attempt);
    if (replica != nullptr) routed->note_start(*replica, now());
    if (setup.behaves == manner::immediate) co_return end_attempt(letter, attempt, replica);

    const auto self = std::make_shared<running_attempt>();
    *self = {
        .op = &op, .index = started_, .replica = replica, .timed_from_earliest = last_tick_, .timed_from = now()};
    running_.push_back(self.get());
    const std::shared_ptr<void> on_exit{nullptr, [&](void*) {
                                            std::erase(running_, self.get());
                                            ++*op.capture;
                                        }};
    const bool ran_to_end = co_await behave<Executor>(self, letter, attempt);
    if (letter == 'c') failed_for_good_ = may_have_failed_for_good_ = true;
    // An interrupted attempt fails retryably, so a call that went by the code would go on.
    co_return ran_to_end ? end_attempt(letter, attempt, replica) : reset;
}

/// False if the attempt gave in to an interruption.
template <class Executor>
awaitable<bool, Executor> world::behave(attempt_ptr self, char letter, retry::attempt& attempt) {
    if (letter == 'p') {
        const bool first_step_done = co_await wait<Executor>(self, 2);
        const asio::cancellation_state state = co_await this_coro::cancellation_state;
        if (!first_step_done || is_set(state)) co_return false;
        make_progress(*self, attempt);
    }

    switch (setup.behaves) {
    case manner::dropping: co_return co_await wait<Executor>(self, 1, 3);
    case manner::multiplexed: co_return co_await wait<Executor>(self, 3); // long enough for three hedges to overlap
    case manner::disabling: co_await this_coro::reset_cancellation_state(asio::disable_cancellation{}); break;
    case manner::closing: kept_guards_.push_back(close_on_interrupt(self, attempt)); break;
    case manner::resetting: {
        co_await this_coro::reset_cancellation_state();
        self->reset_at = now();
        self->awaits_cancellation = !cancelled;
        co_await wait<Executor>(self, 3);
        const bool interrupted = is_set(co_await this_coro::cancellation_state);
        expect(interrupted == self->signalled_at.has_value(), "an attempt's own record of a signal is kept");
        co_await this_coro::reset_cancellation_state();
        co_return !interrupted;
    }
    case manner::cleaning_up: {
        const bool done = co_await wait<Executor>(self, 2);
        if (done) co_return true;
        co_await this_coro::reset_cancellation_state();
        self->reset_at = now();
        self->awaits_cancellation = !cancelled;
        co_await wait<Executor>(self, 3);
        co_return false;
    }
    case manner::closing_late: {
        co_await wait<Executor>(self, 1);
        const auto guard = close_on_interrupt(self, attempt);
        expect(self->closed || !self->signalled_at, "on_interrupt runs at once after an interruption");
        if (self->signalled_at) co_return false;
        co_return co_await wait<Executor>(self, 2);
    }
    default: break;
    }
    co_return co_await wait<Executor>(self, 2);
}

/// One asynchronous operation, of one step or two. Like a socket's, a step that is done cannot be cancelled.
template <class Executor>
awaitable<bool, Executor> world::wait(const attempt_ptr& self, int ticks, int ticks_of_second_step) {
    const auto initiation = [this, ticks, ticks_of_second_step, weak = std::weak_ptr{self}](auto handler) {
        if (auto slot = asio::get_associated_cancellation_slot(handler); slot.is_connected()) {
            slot.assign([this, weak](asio::cancellation_type) {
                if (const auto alive = weak.lock(); alive && io) on_signal(*alive);
            });
        }
        running_attempt* const waiting = weak.lock().get();
        const auto resume = [owned = std::make_shared<decltype(handler)>(std::move(handler))](bool ran_to_end) {
            asio::dispatch(asio::append(std::move(*owned), ran_to_end));
        };
        waiting->ticks_left = ticks;
        waits_->add(waiting->index, [this, waiting, ticks_of_second_step, resume](bool ran_to_end) {
            if (!ran_to_end || ticks_of_second_step == 0) return resume(ran_to_end);
            waiting->ticks_left = ticks_of_second_step;
            waits_->add(waiting->index, resume);
        });
    };
    asio::use_awaitable_t<Executor> token;
    return asio::async_initiate<decltype(token), void(bool)>(initiation, token);
}

template awaitable<error_code> world::perform(operation&, retry::attempt&, const std::string*);
template awaitable<error_code, io_executor> world::perform(operation&, retry::attempt&, const std::string*);

void world::end_wait(const running_attempt& self, bool ran_to_end) {
    if (auto resume = waits_->take(self.index))
        asio::post(*io, [resume = std::move(resume), ran_to_end] { resume(ran_to_end); });
}

void world::make_progress(running_attempt& self, retry::attempt& attempt) {
    self.timed_from_earliest = self.timed_from = now();
    forgiven_ = std::max(forgiven_, self.index - 1);
    try {
        attempt.progress();
    } catch (const callback_error&) { // the call must end with it even though the attempt carries on
        expect(setup.throws == thrower::breaker_listener, "only a breaker's listener throws from progress()");
    }
}

/// Gives the guard.
std::shared_ptr<void> world::close_on_interrupt(const attempt_ptr& self, retry::attempt& attempt) {
    self->guarded = true;
    auto guard = attempt.on_interrupt([this, weak = std::weak_ptr{self}] {
        const auto alive = weak.lock();
        expect(alive && time_, "on_interrupt is inert once its attempt has ended or the context is going");
        if (!alive || !time_) return;
        expect(!alive->closed, "on_interrupt runs once");
        expect(alive->signalled_at.has_value(), "on_interrupt runs only after the signal");
        alive->closed = true;
        end_wait(*alive, false);
        throw_if(thrower::on_interrupt);
    });
    return std::make_shared<decltype(guard)>(std::move(guard));
}

void world::on_signal(running_attempt& self) {
    const bool is_repeat = self.signalled_at && !self.reset_at &&
                           (setup.op == kind::deferred || now() - *self.signalled_at >= repeat_interval);
    if (!is_repeat) ++self.new_signals;
    self.signalled_at = now();
    if (cancelled) self.awaits_cancellation = false;
    self.op->was_signalled = true;
    expect(possible_causes(self) > 0, "no attempt is interrupted without cause, nor by a graceful stop");
    expect(self.new_signals <= possible_causes(self),
           "a signal is repeated only after a second, and never to an attempt that has reset its state");
    expect(setup.behaves != manner::disabling, "an attempt that disables cancellation gets no signal");

    switch (setup.behaves) {
    case manner::cooperative:
    case manner::dropping:
    case manner::cleaning_up: end_wait(self, false); break;
    case manner::multiplexed:
        for (auto& [index, resume] : waits_->take_all())
            asio::dispatch(*io, [owned = std::move(resume)] { owned(false); });
        break;
    default: break;
    }
}

/// How many separate reasons the call may have had to interrupt this attempt.
int world::possible_causes(const running_attempt& self) const {
    const bool may_have_timed_out = setup.timed && now() >= self.timed_from_earliest + timeout_;
    const bool may_have_lost = setup.hedged() && (succeeded_ || may_have_failed_for_good_ || callback_threw_);
    return int{cancelled} + int{may_have_timed_out} + int{past_deadline()} + int{may_have_lost};
}

/// Nothing is ready, so whatever was due to this attempt has reached it.
void world::check_interrupted_if_due(const running_attempt& self) {
    if (setup.behaves == manner::disabling) return;
    const bool lost = setup.hedged() && decided();
    const bool has_timed_out = setup.timed && now() - self.timed_from >= timeout_;
    if (!self.signalled_at) {
        expect(!cancelled, "4: a cancellation is forwarded");
        expect(!past_deadline(), "6: the deadline interrupts the attempt");
        expect(!has_timed_out, "a timeout interrupts the attempt");
        expect(!lost, "the other attempts of a hedge are cancelled");
        return;
    }
    expect(!self.guarded, "on_interrupt ends the attempt on time");
    expect(self.reset_at || now() - *self.signalled_at < repeat_interval, "a signal is repeated every second");

    if (lost || setup.nested()) return; // each of these is a cancellation, and the same type again is a repeat
    expect(!cancelled || !self.awaits_cancellation, "a cancellation after a timeout is a new signal");
    if (self.reset_at && *self.reset_at < deadline && !cancelled && past_deadline())
        expect(*self.signalled_at >= deadline, "the deadline after a timeout is a new signal");
}

} // namespace explorer
