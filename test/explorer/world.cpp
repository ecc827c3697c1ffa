// One run of a scenario, and the promises about the call as a whole.

#include "world.hpp"

#include <boost/asio/post.hpp>

namespace explorer {

verdict run(const scenario& setup, const schedule& injections) { return world{setup}.run(injections); }

operation::operation(world& where) : w{&where}, capture{where.capture} {}

world::world(const scenario& chosen) : setup{chosen} {
    inner_policy = hedged_every(tick, every_second(2).stop_on(stop_.get_token())); // async_retry must ignore it
    if (setup.drives == driver::bounded_hedge) inner_policy = inner_policy.hedge_after(tick, max_running);
    if (setup.monitored()) inner_policy = inner_policy.monitor(monitor_);
    if (setup.tokens) {
        budget_.emplace(retry::budget_options{.ratio = 0, .per_second = 0, .burst = 1.0 * *setup.tokens});
        inner_policy = inner_policy.budget(*budget_);
    }
    policy = inner_policy.max_attempts(setup.nested() ? 2 : 3).on_event([this](const retry::event& event) {
        observe(event);
    });
    if (setup.nested()) policy = policy.retry_on<retry::retry_error>();
    if (setup.timed) policy = policy.attempt_timeout(timeout_).deadline(deadline);
    if (!setup.timed && setup.has('l')) policy = policy.max_retry_after(long_hint / 2);
    if (setup.throws == thrower::predicate) {
        policy = policy.give_up_if([this](const retry::failure&) {
            throw_if(thrower::predicate);
            return false;
        });
    }
    if (setup.unlimited) policy = policy.unlimited_attempts();
    if (setup.probe) open_breaker();
    if (setup.replicas > 0) routed.emplace(setup.replicas, *this);
    if (setup.shares.any()) {
        policy = rivals_.emplace(setup.shares, *this).with_limits(policy);
        monitor_->on_attempt = [this] { rivals_->note_start(); };
        // Each simulated clock starts from the real one, and a shared limit needs the two to agree.
        time_->stall(rivals_->now() - retry::now(io->get_executor()));
        origin_ = time_->elapsed();
    }
}

void world::open_breaker() {
    breaker_.emplace(retry::breaker_options{.min_attempts = 1, .open_for = 1h});
    policy = policy.breaker(*breaker_);
    retry::async_retry(*io, [] { return refused; }, every_second(1).breaker(*breaker_), [](const auto&...) {});
    time_->advance(1h);
    origin_ = time_->elapsed();
    breaker_->on_change([this](retry::circuit_state to) {
        if (io && to != retry::circuit_state::half_open) throw_if(thrower::breaker_listener);
    });
}

verdict world::run(const schedule& injections) {
    launch(*this);
    // Until its first handler has run, a coroutine is co_spawn's and not ours, and a deadline has not begun.
    if (setup.called != form::token || setup.timed) run_handler();

    auto next = injections.begin();
    std::size_t boundary = 0;
    for (;; ++boundary) {
        for (; next != injections.end() && next->boundary == boundary; ++next) inject(next->what);
        if (!io || !all_kept() || !step()) break;
        expect(boundary < 500, "2: the call completes");
    }
    for (; next != injections.end(); ++next) inject(next->what);

    expect(!io || completions_ == 1, "2: the call completes");
    expect(!io || !awaits_exception_, "8: an exception that the handler cannot take leaves through run()");
    inject(event::destroy);
    check_in_flight();
    if (rivals_) rivals_->finish();
    expect(running_.empty() && capture.use_count() == 1, "nothing of the call is left");
    expect(!budget_ || budget_->available() == *setup.tokens - retries_,
           "the budget pays for the retries that start, and no others");
    if (setup.probe) check_probe_is_free();
    return {boundary, broken()};
}

bool world::run_handler() {
    io->restart();
    try {
        return io->poll_one() > 0;
    } catch (const callback_error&) {
        expect(setup.called == form::token && setup.op == kind::deferred,
               "8: an exception leaves through run() only if the handler cannot take it");
        expect(std::exchange(awaits_exception_, false), "2: the handler is called before the exception leaves");
        return true;
    }
}

/// Runs one handler, or failing that moves on by one tick. False when the call is over.
bool world::step() {
    if (rivals_) {
        rivals_->poll();
        rivals_->check_always(running_.size(),
                              started_ == 0 && !ending_ && !cancelled && !past_deadline() && !setup.unlimited);
    }
    if (run_handler()) return true;
    if (completions_ > 0) return false;

    check_at_rest();
    idle_ticks_ = running_.empty() ? idle_ticks_ + 1 : 0;
    for (running_attempt* attempt : running_) {
        check_interrupted_if_due(*attempt);
        if (--attempt->ticks_left == 0) end_wait(*attempt, true);
    }
    stall(tick);
    last_tick_ = now();
    return true;
}

void world::stall(retry::duration distance) {
    time_->stall(distance);
    if (rivals_) rivals_->stall(distance);
}

/// No handler is ready, and the call is not over.
void world::check_at_rest() {
    if (running_.empty()) {
        check_wait_has_a_reason();
    } else {
        check_hedge_is_not_due();
    }
    check_in_flight();
    if (rivals_) rivals_->check_at_rest(running_.size());
}

void world::check_hedge_is_not_due() {
    if (!setup.hedged() || setup.nested() || setup.tokens || setup.probe || rivals_) return;
    const bool is_ending = cancelled || stop_.stop_requested() || past_deadline() || succeeded_ ||
                           may_have_failed_for_good_ || committed_ || callback_threw_;
    const bool is_full =
        started_ == allowed_attempts() || (setup.drives == driver::bounded_hedge && running_.size() == max_running);
    if (is_ending || is_full || setup.unlimited || setup.has('h') || setup.has('l') || setup.has('p')) return;
    expect(now() - last_start_ < tick, "a hedge starts when it is due");
}

void world::check_in_flight() {
    if (!routed) return;
    std::vector<const std::string*> in_use;
    in_use.reserve(running_.size());
    for (const running_attempt* attempt : running_) in_use.push_back(attempt->replica);
    routed->check_in_flight(in_use);
}

void world::inject(event what) {
    if (what == event::cancel) {
        // Only inside a handler does dispatch complete anything inline.
        if (io && setup.behaves == manner::multiplexed) {
            asio::post(*io, [this] { cancel(); });
        } else {
            cancel();
        }
    } else if (what == event::stop) {
        stop_.request_stop();
    } else if (what == event::replace) {
        routed->replace_one();
    } else if (what == event::destroy) {
        destroy_context();
    } else if (io) {
        stall(what == event::timeout ? timeout_ : deadline);
    }
}

void world::destroy_context() {
    time_.reset();
    io.reset();
    expect(monitor_->all_ended(), "every start has its end, also when the context is destroyed");
}

void world::cancel() {
    cancelled = true;
    cancelled_in_time_ = cancelled_in_time_ || !ending_;
    signal.emit(asio::cancellation_type::terminal);
}

void world::throw_if(thrower which) {
    if (setup.throws != which) return;
    callback_threw_ = true;
    throw callback_error{};
}

/// Nothing is ready and no attempt is running, so the call is waiting to make another.
void world::check_wait_has_a_reason() {
    expect(!cancelled, "4: a cancellation ends a wait");
    expect(!stop_.stop_requested() || started_ == 0, "a graceful stop ends a retry's wait");
    expect(!routed || !routed->has_untried() || rivals_, "a move to another replica waits no backoff");
    const bool kept_waiting = setup.has('h') || (rivals_ && rivals_->in_the_way());
    expect(idle_ticks_ == 0 || kept_waiting, "a wait ends with its backoff, or when its slot or turn has come");
    expect(!decided(), "6: a result is seen at once");
    expect(!callback_threw_, "8: a callback's exception ends the call");
    expect(started_ < allowed_attempts(), "5: no wait after the last attempt");
    expect(!setup.tokens || started_ == 0 || retries_ < *setup.tokens,
           "5: no wait for a retry that the budget cannot pay for");
    expect(not_before_ - now() <= short_hint, "5: no wait for a hint that is too long");
    expect(!setup.timed || now() + tick < deadline, "5: no wait for an attempt past the deadline");
}

void world::count_retry(const retry::attempt& attempt) {
    if (attempt.number() > 1) ++retries_;
    expect(!setup.tokens || retries_ <= *setup.tokens, "no more retries than the budget allows");
}

/// Gives the attempt's letter.
char world::begin_attempt(const operation& op, retry::attempt& attempt) {
    expect(completions_ == 0, "2: no attempt after the end");
    expect(!cancelled, "4: no attempt after a cancellation");
    expect(started_ == 0 || !stop_.stop_requested(), "no retry after a graceful stop");
    expect(setup.hedged() || running_.empty(), "2: attempts do not overlap");
    expect(setup.drives != driver::bounded_hedge || running_.size() < max_running,
           "at most max_running attempts run");
    expect(now() >= not_before_, "no attempt before a hint has passed");
    // A hedge goes on until the attempt whose callback threw has ended.
    expect(!callback_threw_ || !running_.empty(), "8: no attempt after a callback's exception");
    // An inner call that was already running beside the one that committed keeps its own retries.
    expect(!committed_ || (setup.drives == driver::retry_in_hedge && attempt.number() > 1),
           "no attempt after a commit");
    if (setup.nested()) { // an inner call knows nothing of the outer one until it is interrupted
        expect(!op.was_signalled, "4: an inner call makes no attempt after it is interrupted");
    } else {
        expect(!succeeded_, "no attempt after a success");
        expect(!failed_for_good_, "no attempt after a final failure");
        expect(!past_deadline(), "5: no attempt past the deadline");
    }

    count_retry(attempt);
    last_start_ = now();
    idle_ticks_ = 0;
    const char letter = setup.script[std::min(started_++, setup.script.size() - 1)];
    expect(started_ <= allowed_attempts(), "no more attempts than allowed");
    if (letter == 'c') {
        attempt.commit();
        committed_ = true;
    }
    return letter;
}

/// Gives the result of an attempt that ran to its end.
error_code world::end_attempt(char letter, retry::attempt& attempt, const std::string* replica) {
    if (letter == 's') {
        succeeded_ = true;
        return {};
    }
    if (letter == 'h' || letter == 'l') {
        const auto hint = letter == 'h' ? short_hint : long_hint;
        attempt.retry_after(hint);
        if (replica != nullptr) {
            routed->note_hint(*replica, now() + hint);
        } else {
            not_before_ = now() + hint;
        }
    }
    if (letter != 'f') return refused;
    may_have_failed_for_good_ = true;
    // After a jump of the clock a failure may count as a timeout, which is retryable.
    if (!setup.timed || now() < timeout_) failed_for_good_ = true;
    return denied;
}

error_code world::perform_at_once(operation& op, retry::attempt& attempt) {
    return end_attempt(begin_attempt(op, attempt), attempt);
}

void world::observe(const retry::event& event) {
    expect(!ending_, "observers are told of the end once, and last");
    if (event.kind != retry::event_kind::retrying) ending_ = event;
    throw_if(ending_ ? thrower::end_observer : thrower::retry_observer);
}

void world::check_completion() {
    expect(++completions_ == 1, "2: the call completes once");
    expect(running_.empty(), "2: the call does not complete while an attempt is running");
    expect(capture.use_count() == 1, "the operation is destroyed before the caller resumes");
    expect(monitor_->all_ended() && monitor_->last_reason.has_value() == setup.monitored(),
           "every start has its end before the caller resumes");
    check_in_flight();
}

void world::completed_by_callback_error() {
    check_completion();
    expect(callback_threw_, "only a callback's exception is reported as one");
    expect(setup.throws != thrower::predicate ||
               monitor_->last_reason.value_or(end_reason::cancelled) == end_reason::cancelled,
           "to a monitor, a call that a predicate's exception ends is cancelled");
}

void world::completed(error_code code, int value) {
    if (code == retry::errc::not_retryable) {
        awaits_exception_ = true;
        return completed_by_callback_error();
    }
    check_completion();
    expect(!callback_threw_, "8: a callback's exception reaches the caller");
    expect(ending_.has_value(), "observers are told of the end");
    if (!ending_) return;

    // In a hedge, a final failure that came first has already ended the call.
    const bool may_be_decided = setup.hedged() && may_have_failed_for_good_;
    expect(succeeded_ || code.failed(), "a failure is never returned as a success");
    expect(!succeeded_ || may_be_decided || (!code && value == 1), "3: a success is returned");
    expect(!cancelled_in_time_ || !code || may_be_decided || ending_->reason == end_reason::cancelled,
           "4: a cancellation is not lost");
    expect(monitor_->last_reason.value_or(ending_->reason) == ending_->reason, "monitors and observers agree");
    check_reason(ending_->reason, code);
}

void world::check_reason(end_reason reason, error_code code) {
    const auto only_if = [&](end_reason given, bool cause, const char* promise) {
        expect(reason != given || cause, promise);
    };
    const bool hinted_too_long = not_before_ >= long_hint;
    expect((reason == end_reason::succeeded) == !code, "the event and the result agree");
    expect((reason == end_reason::cancelled) == (code == aborted), "only a cancellation is reported as one");
    only_if(end_reason::cancelled, cancelled, "4: only the caller's cancellation gives cancelled");
    only_if(end_reason::stopped, stop_.stop_requested() && (started_ > 0 || setup.unlimited),
            "only a stop gives stopped, and it does not end the first attempt's wait");
    only_if(end_reason::deadline_exceeded, code == timed_out && std::max(now() + tick, not_before_) >= deadline,
            "only the deadline gives deadline_exceeded");
    only_if(end_reason::attempts_exhausted, setup.nested() || started_ == allowed_attempts(),
            "every allowed attempt is made");
    only_if(end_reason::not_retryable, code == denied, "a final failure comes back as it was");
    only_if(end_reason::committed, committed_, "only a commit gives committed");
    only_if(end_reason::retry_after_too_long, hinted_too_long, "only a long hint gives retry_after_too_long");
    only_if(end_reason::budget_exhausted, setup.tokens && (setup.nested() || retries_ == *setup.tokens),
            "only an empty budget gives budget_exhausted");
    only_if(end_reason::circuit_open, setup.probe || setup.shares.breaker_opens,
            "only a breaker gives circuit_open");
    only_if(end_reason::overloaded, setup.shares.slots > 0 && !setup.shares.queues,
            "only a full queue gives overloaded");
    only_if(end_reason::rate_limited, setup.shares.rate && setup.timed,
            "only a turn beyond the deadline gives rate_limited");
    expect(!committed_ || reason == end_reason::committed || reason == end_reason::cancelled || past_deadline(),
           "a failure after a commit gives committed, in an outer call too");
}

void world::check_probe_is_free() {
    if (breaker_->state() != retry::circuit_state::half_open) return;
    on_virtual_time later;
    later.time.advance(origin_ + 10min);
    script op{{}};
    expect(!!later.run(op, every_second(1).breaker(*breaker_)), "8: the permit is returned");
}

} // namespace explorer
