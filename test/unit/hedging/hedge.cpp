#include "harness.hpp"

#include ASIO_RETRY_DETAIL_ASIO(any_completion_handler.hpp)
#include ASIO_RETRY_DETAIL_ASIO(append.hpp)
#include ASIO_RETRY_DETAIL_ASIO(bind_cancellation_slot.hpp)
#include ASIO_RETRY_DETAIL_ASIO(dispatch.hpp)

#include <stop_token>

namespace {

struct hedging : on_virtual_time {
    static awaitable<retry::outcome<int>> hedged(script& op, const retry::policy& policy,
                                                 retry::duration delay = 100ms) {
        return retry::async_hedge(std::ref(op), hedged_every(delay, policy), retry::as_outcome);
    }
};

const act hangs{.takes = 1h};

} // namespace

BOOST_FIXTURE_TEST_SUITE(hedge, hedging)

BOOST_AUTO_TEST_CASE(a_quick_attempt_is_the_only_one) {
    script op{{.takes = 100ms}};
    BOOST_TEST(run(retry::async_hedge(std::ref(op), hedged_every(100ms))) == 1);
    BOOST_TEST(op.starts.size() == 1U);

    int calls = 0;
    run(retry::async_hedge([&] { ++calls; }, hedged_every(0s)));
    BOOST_TEST(calls == 1);
}

BOOST_AUTO_TEST_CASE(attempts_start_a_delay_apart_and_the_first_success_wins) {
    script op{hangs, {.takes = 500ms}, hangs};
    const auto outcome = run(hedged(op, every_second(3)));
    BOOST_TEST(outcome.value() == 2);
    BOOST_TEST(op.start_times() == (durations{0s, 100ms, 200ms}));
    BOOST_TEST(outcome.report().elapsed == 600ms);
    BOOST_TEST(outcome.report().failures.empty());
    BOOST_TEST(op.running == 0);

    script together{hangs, hangs, {.takes = 1s}};
    BOOST_TEST(run(hedged(together, every_second(3), 0s)).report().elapsed == 1s);
}

BOOST_AUTO_TEST_CASE(losers_are_awaited_and_their_values_destroyed) {
    const auto token = std::make_shared<int>();
    script timing{{.takes = 5s, .ignores_cancellation = true}, {.takes = 10ms}};
    const auto op = [&](retry::attempt& attempt) -> awaitable<std::pair<int, std::shared_ptr<int>>> {
        const int number = co_await timing(attempt);
        co_return std::pair{number, token};
    };
    const auto winner = run(retry::async_hedge(op, hedged_every(100ms)));
    BOOST_TEST(winner.first == 2);
    BOOST_TEST(time.elapsed() == 5s);
    BOOST_TEST(token.use_count() == 2);
}

BOOST_AUTO_TEST_CASE(a_final_failure_ends_the_call) {
    script op{{.takes = 5s, .ignores_cancellation = true}, {.throws = denied}};
    const auto outcome = run(hedged(op, every_second()));
    BOOST_TEST(outcome.report().reason == end_reason::not_retryable);
    BOOST_TEST(thrown_by<system_error>([&] { return outcome.value(); }).code() == denied);
    BOOST_TEST(op.starts.size() == 2U);
}

BOOST_AUTO_TEST_CASE(the_backoff_applies_only_when_none_is_running) {
    error_code previous;
    const auto look_back = [&](retry::attempt& attempt) { previous = attempt.previous()->code(); };
    script op{{.takes = 150ms, .throws = reset},
              {.takes = 120ms, .throws = refused},
              {.takes = 50ms, .throws = refused},
              {.throws = refused, .first = look_back}};
    const auto report = run(hedged(op, every_second())).report();
    BOOST_TEST(op.start_times() == (durations{0s, 100ms, 200ms, 1250ms}));
    BOOST_TEST(report.reason == end_reason::attempts_exhausted);
    BOOST_TEST(report.failures.size() == 4U);
    BOOST_TEST(previous == refused);
}

BOOST_AUTO_TEST_CASE(previous_stays_valid_while_other_attempts_fail) {
    const auto op = [](retry::attempt& attempt) -> awaitable<std::string> {
        if (attempt.number() != 2) throw system_error{attempt.number() == 1 ? reset : refused};
        const retry::failure* previous = attempt.previous();
        co_await async_sleep(10s);
        co_return previous->message();
    };
    BOOST_TEST(run(retry::async_hedge(op, hedged_every(100ms, every_second(20)))) == reset.message());
}

BOOST_AUTO_TEST_CASE(each_attempt_has_its_own_timeout_and_all_share_the_deadline) {
    script op{hangs};
    const auto timed = run(hedged(op, every_second(2).attempt_timeout(1s))).report();
    BOOST_TEST(timed.elapsed == 1100ms);
    BOOST_TEST(timed.failures.size() == 2U);

    const auto late = run(hedged(op, every_second(9).deadline(300ms))).report();
    BOOST_TEST(late.reason == end_reason::deadline_exceeded);
    BOOST_TEST(late.attempts == 3);
    BOOST_TEST(late.elapsed == 300ms);
}

BOOST_AUTO_TEST_CASE(a_cancellation_reaches_all_and_a_success_survives_it) {
    for (const bool one_succeeds : {false, true}) {
        script op{hangs, {.takes = 1s, .ignores_cancellation = one_succeeds}};
        const auto caller = [&]() -> awaitable<retry::report> {
            const auto outcome = co_await hedged(op, every_second(9));
            const bool throws = co_await asio::this_coro::throw_if_cancelled();
            BOOST_TEST(throws);
            co_return outcome.report();
        };
        const auto call = spawn(caller());
        time.advance(150ms);
        cancel();
        time.run();
        BOOST_TEST(call->get().reason == (one_succeeds ? end_reason::succeeded : end_reason::cancelled));
        BOOST_TEST(call->get().elapsed == (one_succeeds ? 1100ms : 150ms));
        BOOST_TEST(call->get().attempts == 2);
    }
}

BOOST_AUTO_TEST_CASE(an_attempt_may_cancel_its_own_call) {
    script op{hangs, {.takes = 1h, .first = [this](auto&) { cancel(); }}};
    const auto report = run(hedged(op, every_second(9))).report();
    BOOST_TEST(report.reason == end_reason::cancelled);
    BOOST_TEST(report.elapsed == 100ms);
}

BOOST_AUTO_TEST_CASE(a_stop_or_a_commit_prevents_hedges) {
    std::stop_source stop;
    stop.request_stop();
    script op{{.takes = 1s}};
    BOOST_TEST(run(hedged(op, every_second().stop_on(stop.get_token()))).report().attempts == 1);

    script committing{{.takes = 1s, .first = &retry::attempt::commit}};
    BOOST_TEST(run(hedged(committing, every_second())).report().attempts == 1);
}

BOOST_AUTO_TEST_CASE(a_hint_holds_hedges_back) {
    const auto hint = [](auto wait) { return [wait](retry::attempt& attempt) { attempt.retry_after(wait); }; };
    script op{hangs, {.throws = refused, .first = hint(2s)}, {}};
    BOOST_TEST(run(hedged(op, every_second())).report().elapsed == 2100ms);

    script too_long{{.takes = 1s, .throws = refused}, {.throws = refused, .first = hint(1h)}};
    const auto report = run(hedged(too_long, every_second())).report();
    BOOST_TEST(report.reason == end_reason::retry_after_too_long);
    BOOST_TEST(report.attempts == 2);
}

BOOST_AUTO_TEST_CASE(a_hedge_that_never_comes_is_not_waited_for) {
    const auto policy =
        every_second().deadline(15s).budget(retry::budget{{.ratio = 0, .per_second = 0, .burst = 0}});
    for (const auto delay : {0ms, 1ms, 100ms}) {
        script op{{.takes = 4ms, .throws = refused}};
        const auto report = run(hedged(op, policy, delay)).report();
        BOOST_TEST(report.reason == end_reason::budget_exhausted);
        BOOST_TEST(report.elapsed == 4ms);
    }
}

BOOST_AUTO_TEST_CASE(each_hedge_costs_a_token_and_a_refused_one_is_asked_for_again) {
    script op{hangs, hangs, {}};
    const retry::budget budget{{.ratio = 0, .per_second = 1, .burst = 1}};
    BOOST_TEST(run(hedged(op, every_second().budget(budget))).value() == 3);
    BOOST_TEST(op.start_times() == (durations{0s, 100ms, 1100ms}));
}

BOOST_AUTO_TEST_CASE(losers_do_not_count_against_the_breaker) {
    const retry::circuit_breaker breaker{{.min_attempts = 2}};
    script op{hangs, hangs, {}};
    BOOST_TEST(run(hedged(op, every_second().breaker(breaker))).value() == 3);
    BOOST_TEST(breaker.state() == retry::circuit_state::closed);
}

BOOST_AUTO_TEST_CASE(a_throwing_predicate_waits_for_the_others) {
    script op{{.takes = 5s, .ignores_cancellation = true}, {.throws = refused}};
    const auto call = spawn(hedged(op, every_second().give_up_if([](const auto&) -> bool { throw 1; })));
    time.advance(4s);
    BOOST_TEST(!call->done);
    time.run();
    BOOST_CHECK_THROW(call->get(), int);
}

BOOST_AUTO_TEST_CASE(one_interruption_may_complete_every_attempt_inline) {
    std::vector<asio::any_completion_handler<void(error_code)>> pending; // as on one multiplexed connection
    const auto fail_all = [&](asio::cancellation_type) {
        for (auto& handler : std::exchange(pending, {}))
            asio::dispatch(io, asio::append(std::move(handler), reset));
    };
    const auto request = [&] {
        const auto initiation = [&](auto handler) {
            asio::get_associated_cancellation_slot(handler).assign(std::cref(fail_all));
            pending.emplace_back([handler = std::move(handler)](error_code code) mutable { handler(code); });
        };
        return asio::async_initiate<const asio::use_awaitable_t<>&, void(error_code)>(initiation,
                                                                                      asio::use_awaitable);
    };
    const auto policy = every_second(3).deadline(1s);
    BOOST_TEST(run(retry::async_hedge(request, hedged_every(1ms, policy), retry::as_outcome)).report().reason ==
               end_reason::deadline_exceeded);
    BOOST_TEST(run(retry::async_retry(request, policy, retry::as_outcome)).report().reason ==
               end_reason::deadline_exceeded);
}

BOOST_AUTO_TEST_CASE(it_yields_between_starts) {
    script op{{.takes = 1ms}};
    const auto call = spawn(hedged(op, every_second(30'000), 0s));
    for (std::size_t started = 0; time.step(); started = op.starts.size()) {
        if (op.starts.size() > started + 1) BOOST_FAIL("two attempts started in one handler");
    }
    BOOST_TEST(call->get().value() == 1);
}

BOOST_AUTO_TEST_CASE(the_token_form) {
    asio::cancellation_signal signal;
    script op{hangs};
    std::exception_ptr error;
    retry::async_hedge(
        io, std::ref(op), hedged_every(100ms, every_second()),
        asio::bind_cancellation_slot(signal.slot(), [&](std::exception_ptr e, int) { error = std::move(e); }));
    time.advance(250ms);
    signal.emit(asio::cancellation_type::terminal);
    time.run();
    BOOST_TEST(retry::failure{error}.code() == aborted);
    BOOST_TEST(op.starts.size() == 3U);
}

BOOST_AUTO_TEST_SUITE_END()
