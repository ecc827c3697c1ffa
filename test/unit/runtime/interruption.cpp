#include "harness.hpp"

#include ASIO_RETRY_DETAIL_ASIO(experimental/awaitable_operators.hpp)
#include ASIO_RETRY_DETAIL_ASIO(experimental/channel.hpp)
#include ASIO_RETRY_DETAIL_ASIO(post.hpp)
#include ASIO_RETRY_DETAIL_ASIO(steady_timer.hpp)

#include <stop_token>

namespace {
const auto accept_everything = [](const retry::failure&) { return true; };
} // namespace

BOOST_FIXTURE_TEST_SUITE(timeouts, on_virtual_time)

BOOST_AUTO_TEST_CASE(a_timeout_is_retryable_without_being_listed) {
    script op{{.takes = 1h}, {.takes = 1s}};
    const auto outcome = run(op, every_second().attempt_timeout(2s).retry_only_on(denied));
    BOOST_TEST(outcome.value() == 2);
    BOOST_TEST(outcome.report().last_failure()->code() == timed_out);
    BOOST_TEST(time.elapsed() == 4s);
}

BOOST_AUTO_TEST_CASE(a_timed_out_attempt_fails_as_timed_out_whatever_it_reports) {
    script op{{.takes = 5s, .throws = denied, .ignores_cancellation = true}};
    const auto report = run(op, every_second(2).attempt_timeout(2s)).report();
    BOOST_TEST(report.reason == end_reason::attempts_exhausted);
    BOOST_TEST(report.code() == timed_out);
    BOOST_TEST(time.elapsed() == 11s); // each was awaited
}

BOOST_AUTO_TEST_CASE(giving_up_wins_over_a_timeout) {
    script op{{.takes = 1h}};
    const auto policy = every_second().attempt_timeout(2s).give_up_on(timed_out);
    BOOST_TEST(thrown_by<system_error>([&] { return run(retry_script(op, policy)); }).code() == timed_out);
    BOOST_TEST(op.starts.size() == 1U);
}

BOOST_AUTO_TEST_CASE(a_success_wins_a_tie_and_a_late_one_is_kept) {
    for (const auto& policy : {every_second().attempt_timeout(2s), every_second().deadline(2s)}) {
        script tie{{.takes = 2s}};
        BOOST_TEST(run(tie, policy).value() == 1);
        script late{{.takes = 3s, .ignores_cancellation = true}};
        BOOST_TEST(run(late, policy).value() == 1);
    }
}

BOOST_AUTO_TEST_CASE(a_failure_is_not_hidden_by_the_timer) {
    script op{{.takes = 1ms, .throws = refused}};
    BOOST_TEST(run(op, every_second(1).attempt_timeout(30s)).report().code() == refused);
    BOOST_TEST(time.elapsed() == 1ms);
}

BOOST_AUTO_TEST_CASE(the_deadline_interrupts_and_keeps_the_real_failure) {
    for (const auto& policy : {every_second().deadline(5s), every_second().deadline(5s).attempt_timeout(4s)}) {
        script op{{.throws = refused}, {.takes = 1h}};
        const auto report = run(op, policy).report();
        BOOST_TEST(report.reason == end_reason::deadline_exceeded);
        BOOST_TEST(report.elapsed == 5s);
        BOOST_TEST(report.last_failure()->code() == refused);
    }
}

BOOST_AUTO_TEST_CASE(the_deadline_interrupts_an_attempt_that_outlived_its_timeout) {
    const auto stubborn = []() -> awaitable<void> {
        try {
            co_await async_sleep(1h);
        } catch (const system_error&) { // NOLINT(bugprone-empty-catch)
        }
        co_await asio::this_coro::reset_cancellation_state();
        co_await async_sleep(1h);
    };
    const auto outcome =
        run(retry::async_retry(stubborn, every_second().attempt_timeout(1s).deadline(3s), retry::as_outcome));
    BOOST_TEST(outcome.report().reason == end_reason::deadline_exceeded);
    BOOST_TEST(time.elapsed() == 3s);
}

BOOST_AUTO_TEST_CASE(the_deadline_is_not_lost_between_the_steps_of_a_deferred_chain) {
    asio::steady_timer first{io, 1h};
    asio::steady_timer second{io, 1h};
    const auto chain = [&] {
        return first.async_wait(asio::deferred([&](error_code) { return second.async_wait(asio::deferred); }));
    };
    const auto call = spawn(retry::async_retry(chain, every_second().deadline(1s), retry::as_outcome));
    time.advance(0s);
    time.stall(1s);
    first.cancel(); // so the first step is over, but has not yet started the second, when the deadline comes
    time.run();
    BOOST_TEST(call->get().report().reason == end_reason::deadline_exceeded);
    BOOST_TEST(time.elapsed() == 1001ms);
}

BOOST_AUTO_TEST_CASE(the_earlier_deadline_applies_and_a_duration_counts_from_the_start) {
    script op{{.takes = 1h}};
    auto call = outcome_of(op, every_second().deadline(2s));
    time.advance(10s);
    const auto outcome = run(std::move(call));
    BOOST_TEST(outcome.report().elapsed == 2s);

    const auto in = [&](auto wait) { return retry::now(io.get_executor()) + wait; };
    BOOST_TEST(run(op, every_second().deadline(in(3s)).deadline(9s)).report().elapsed == 3s);
    BOOST_TEST(run(op, every_second().deadline(4s).deadline(in(9s))).report().elapsed == 4s);
}

BOOST_AUTO_TEST_CASE(a_backoff_that_ends_late_starts_no_attempt_past_the_deadline) {
    script op{{.throws = refused}};
    const auto call = spawn(outcome_of(op, every_second().deadline(2s)));
    time.advance(0s);
    time.stall(2s);
    time.run();
    BOOST_TEST(call->get().report().reason == end_reason::deadline_exceeded);
    BOOST_TEST(call->get().report().last_failure()->code() == refused);
    BOOST_TEST(op.starts.size() == 1U);
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_FIXTURE_TEST_SUITE(cancellation, on_virtual_time)

BOOST_AUTO_TEST_CASE(it_is_never_retried) {
    for (const auto& policy : with_and_without_timer(every_second().retry_if(accept_everything))) {
        script op{{.takes = 3s}};
        const auto call = spawn(outcome_of(op, policy));
        time.advance(1s);
        cancel();
        time.run();
        BOOST_TEST(call->get().report().reason == end_reason::cancelled);
        BOOST_TEST(call->get().report().attempts == 1);
        BOOST_TEST(call->get().report().elapsed == 1s);
        BOOST_TEST(call->get().report().failures.empty());
    }
}

BOOST_AUTO_TEST_CASE(during_a_backoff_it_keeps_the_real_failure) {
    script op{{.throws = refused}};
    const auto call = spawn(outcome_of(op, every_second()));
    time.advance(300ms);
    cancel();
    time.run();
    BOOST_TEST(call->get().report().reason == end_reason::cancelled);
    BOOST_TEST(call->get().report().last_failure()->code() == refused);
    BOOST_TEST(time.elapsed() == 300ms);
}

BOOST_AUTO_TEST_CASE(it_is_not_lost_behind_a_queued_handler) {
    for (const auto& policy : with_and_without_timer(every_second())) {
        for (const auto takes : {0s, 1s}) { // the backoff has ended, or the attempt has
            script op{{.takes = takes, .throws = refused}};
            const auto call = spawn(retry_script(op, policy));
            time.advance(0s);
            time.stall(1s);
            cancel();
            time.run();
            BOOST_TEST(thrown_by<system_error>([&] { return call->get(); }).code() == aborted);
            BOOST_TEST(op.starts.size() == 1U);
        }
    }
}

BOOST_AUTO_TEST_CASE(a_later_emit_that_the_caller_filters_out_does_not_erase_it) {
    for (const auto takes : {0s, 5s}) { // in the backoff, and in the attempt
        script op{{.takes = takes, .throws = refused}};
        const auto call = spawn(outcome_of(op, every_second().deadline(1h).retry_if(accept_everything)));
        time.advance(10ms);
        cancel();
        cancel(asio::cancellation_type::total);
        time.run();
        BOOST_TEST(call->get().report().reason == end_reason::cancelled);
        BOOST_TEST(op.starts.size() == 1U);
    }
}

BOOST_AUTO_TEST_CASE(a_success_survives_it) {
    for (const auto& policy : with_and_without_timer(every_second())) {
        script op{{.takes = 2s, .ignores_cancellation = true}};
        const auto call = spawn(retry_script(op, policy));
        time.advance(1s);
        cancel();
        time.run();
        BOOST_TEST(call->get() == 1);
    }
}

BOOST_AUTO_TEST_CASE(an_observer_may_cancel_its_own_call) {
    script op{{.throws = refused}};
    const auto outcome = run(op, every_second().on_event([this](const retry::event&) { cancel(); }));
    BOOST_TEST(outcome.report().reason == end_reason::cancelled);
    BOOST_TEST(time.elapsed() == 0s);
}

BOOST_AUTO_TEST_CASE(it_goes_by_the_signal_and_not_by_the_code) {
    script watchdog{{.throws = aborted}};
    BOOST_TEST(run(watchdog, every_second()).report().reason == end_reason::not_retryable);
    BOOST_TEST(run(watchdog, every_second().retry_on(aborted)).report().reason == end_reason::attempts_exhausted);

    asio::experimental::channel<void(error_code, int)> channel{io};
    const auto receive = [&] { return channel.async_receive(asio::use_awaitable); };
    for (const auto& policy : with_and_without_timer(every_second().retry_if(accept_everything))) {
        const auto call = spawn(retry::async_retry(receive, policy, retry::as_outcome));
        time.advance(1s);
        cancel();
        time.run();
        BOOST_TEST(call->get().report().reason == end_reason::cancelled);
    }
}

BOOST_AUTO_TEST_CASE(a_weak_type_is_kept_from_a_coroutine_and_the_callers_state_is_left_alone) {
    auto seen = asio::cancellation_type::none;
    const auto op = [&]() -> awaitable<void> {
        const auto state = co_await asio::this_coro::cancellation_state;
        const std::shared_ptr<void> note{nullptr, [&](void*) { seen = state.cancelled(); }};
        co_await async_sleep(10s);
    };
    const auto caller = [&](retry::policy policy) -> awaitable<asio::cancellation_type> {
        co_await asio::this_coro::reset_cancellation_state(asio::enable_total_cancellation{});
        static_cast<void>(co_await retry::async_retry(op, policy, retry::as_outcome));
        const bool throws = co_await asio::this_coro::throw_if_cancelled();
        BOOST_TEST(throws);
        co_return (co_await asio::this_coro::cancellation_state).cancelled();
    };
    for (const auto& policy : with_and_without_timer(every_second())) {
        const auto call = spawn(caller(policy));
        time.advance(1s);
        cancel(asio::cancellation_type::partial);
        time.run();
        BOOST_TEST((seen == asio::cancellation_type::none));
        BOOST_TEST((call->get() == asio::cancellation_type::partial));
    }
    BOOST_TEST((run(caller(every_second(1).attempt_timeout(1s))) == asio::cancellation_type::none));
    BOOST_TEST((seen == asio::cancellation_type::terminal));
}

BOOST_AUTO_TEST_CASE(a_coroutine_already_cancelled_makes_no_attempt) {
    script op{{}};
    const auto caller = [&](bool throws) -> awaitable<end_reason> {
        co_await asio::this_coro::throw_if_cancelled(throws);
        cancel();
        co_return (co_await outcome_of(op, {})).report().reason;
    };
    BOOST_TEST(run(caller(false)) == end_reason::cancelled);
    BOOST_TEST(thrown_by<system_error>([&] { return run(caller(true)); }).code() == aborted);
    BOOST_TEST(op.starts.empty());
}

BOOST_AUTO_TEST_CASE(an_outcome_shows_its_failure_through_operator_or) {
    using namespace asio::experimental::awaitable_operators;
    script failing{{.throws = denied}};
    BOOST_TEST(std::get<0>(run(outcome_of(failing, {}) || async_sleep(1h))).report().code() == denied);
    BOOST_TEST(time.elapsed() == 0s);

    script slow{{.throws = refused}};
    BOOST_TEST(run(outcome_of(slow, every_second(99)) || async_sleep(2500ms)).index() == 1U);
    BOOST_TEST(slow.starts.size() == 3U);
}

BOOST_AUTO_TEST_CASE(even_a_zero_delay_yields) {
    bool other_ran = false;
    const auto op = [&](retry::attempt& attempt) -> error_code {
        if (attempt.number() == 1) asio::post(io, [&] { other_ran = true; });
        return other_ran ? error_code{} : refused;
    };
    BOOST_TEST(!run(retry::async_retry(op, every_second(2).backoff(retry::constant(0s)))));
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_FIXTURE_TEST_SUITE(graceful_stop, on_virtual_time)

BOOST_AUTO_TEST_CASE(it_ends_a_wait_and_leaves_the_coroutine_usable) {
    std::stop_source stop;
    script op{{.throws = refused}};
    const auto caller = [&]() -> awaitable<retry::report> {
        const auto outcome = co_await outcome_of(op, every_second().stop_on(stop.get_token()));
        co_await async_sleep(1s);
        co_return outcome.report();
    };
    const auto call = spawn(caller());
    time.advance(1500ms);
    stop.request_stop();
    time.run();
    BOOST_TEST(call->get().reason == end_reason::stopped);
    BOOST_TEST(call->get().elapsed == 1500ms);
    BOOST_TEST(call->get().code() == refused);
}

BOOST_AUTO_TEST_CASE(the_first_attempt_always_runs) {
    std::stop_source stop;
    stop.request_stop();
    script op{{.takes = 1s}};
    BOOST_TEST(run(op, every_second().stop_on(stop.get_token())).value() == 1);
}

BOOST_AUTO_TEST_CASE(it_neither_interrupts_an_attempt_nor_disarms_its_timeout) {
    std::stop_source stop;
    script op{{.throws = refused}, {.takes = 1h}};
    const auto call = spawn(outcome_of(op, every_second().attempt_timeout(5s).stop_on(stop.get_token())));
    time.advance(2s);
    stop.request_stop();
    time.run();
    BOOST_TEST(call->get().report().reason == end_reason::stopped);
    BOOST_TEST(call->get().report().elapsed == 6s);
}

BOOST_AUTO_TEST_SUITE_END()
