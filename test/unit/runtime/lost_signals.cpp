// Attempts that drop a signal, or take charge of their cancellation state.

#include "harness.hpp"

#include ASIO_RETRY_DETAIL_ASIO(bind_cancellation_slot.hpp)
#include ASIO_RETRY_DETAIL_ASIO(co_spawn.hpp)
#include ASIO_RETRY_DETAIL_ASIO(steady_timer.hpp)

namespace {

namespace this_coro = asio::this_coro;

/// Sleeps, and says whether that was interrupted.
awaitable<bool> is_interrupted_within(retry::duration length) {
    try {
        co_await async_sleep(length);
    } catch (const system_error&) {
        co_return true;
    }
    co_return false;
}

/// Like a composed operation that misses a signal between its two steps.
awaitable<int> drops_a_signal() {
    co_await this_coro::throw_if_cancelled(false);
    co_await is_interrupted_within(1h);
    co_await async_sleep(1h);
    co_return 1;
}

/// Resets its state when interrupted, cleans up for 5 s, and fails retryably.
awaitable<int> cleans_up() {
    co_await is_interrupted_within(1h);
    co_await this_coro::reset_cancellation_state();
    co_await async_sleep(5s);
    throw system_error{reset};
}

using attempt_body = awaitable<int> (*)();

awaitable<retry::outcome<int>> driven(bool hedged, bool nested, attempt_body body, const retry::policy& policy) {
    const auto op = [=] { return nested ? retry::async_retry(body, every_second().unlimited_attempts()) : body(); };
    return hedged ? retry::async_hedge(op, hedged_every(100h, policy), retry::as_outcome)
                  : retry::async_retry(op, policy, retry::as_outcome);
}

struct interrupting : on_virtual_time {
    /// Interrupts `body` after 100 ms in every way, under every driver. Each call must end `later` than that.
    void check_ends(attempt_body body, retry::duration later) {
        for (const bool hedged : {false, true}) {
            for (const bool nested : {false, true}) {
                BOOST_TEST_CONTEXT("hedged " << hedged << ", nested " << nested) {
                    const auto check = [&](const retry::policy& policy, end_reason reason) {
                        const auto call = spawn(driven(hedged, nested, body, policy));
                        time.advance(100ms);
                        if (reason == end_reason::cancelled) cancel();
                        time.advance(1min);
                        BOOST_TEST(call->get().report().reason == reason);
                        BOOST_TEST(call->get().report().elapsed == 100ms + later);
                    };
                    check(every_second().deadline(100ms), end_reason::deadline_exceeded);
                    check(every_second(1).attempt_timeout(100ms), end_reason::attempts_exhausted);
                    check(every_second(), end_reason::cancelled);
                }
            }
        }
    }
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(lost_signals, interrupting)

BOOST_AUTO_TEST_CASE(a_dropped_signal_is_repeated_after_a_second) { check_ends(drops_a_signal, 1s); }

BOOST_AUTO_TEST_CASE(a_clean_up_that_reset_its_state_is_left_alone) { check_ends(cleans_up, 5s); }

BOOST_AUTO_TEST_CASE(a_disabled_state_does_not_erase_the_interruption) {
    check_ends(
        []() -> awaitable<int> {
            co_await this_coro::reset_cancellation_state(asio::disable_cancellation{});
            co_await async_sleep(3100ms);
            throw system_error{reset};
        },
        3s);
}

BOOST_AUTO_TEST_CASE(a_repeat_does_not_erase_the_record_of_an_attempt_with_its_own_filter) {
    check_ends(
        []() -> awaitable<int> {
            co_await this_coro::reset_cancellation_state(asio::enable_total_cancellation{});
            co_await this_coro::throw_if_cancelled(false);
            co_await is_interrupted_within(1h);
            co_await async_sleep(3s);
            co_await this_coro::throw_if_cancelled(true);
            co_await async_sleep(1h);
            co_return 1;
        },
        3s);
}

BOOST_AUTO_TEST_CASE(a_hedges_loser_gets_the_repeat_too) {
    const auto op = [](retry::attempt& attempt) -> awaitable<int> {
        if (attempt.number() == 1) co_await drops_a_signal();
        co_return 2;
    };
    BOOST_TEST(run(retry::async_hedge(op, hedged_every(100ms))) == 2);
    BOOST_TEST(time.elapsed() == 1100ms);
}

BOOST_AUTO_TEST_CASE(a_cancellation_is_repeated_to_a_deferred_chain) {
    asio::steady_timer first{io, 1h};
    asio::steady_timer second{io, 1h};
    const auto chain = [&] {
        return first.async_wait(asio::deferred([&](error_code) { return second.async_wait(asio::deferred); }));
    };
    const auto call = spawn(retry::async_retry(chain, every_second(), retry::as_outcome));
    time.advance(0s);
    cancel();
    time.run();
    BOOST_TEST(call->get().report().reason == end_reason::cancelled);
    BOOST_TEST(time.elapsed() == 1ms);
}

BOOST_AUTO_TEST_CASE(only_terminal_reaches_a_coroutine_and_only_once) {
    int interruptions = 0;
    const auto op = [&]() -> awaitable<void> {
        for (int i = 0; i < 5; ++i) {
            co_await this_coro::reset_cancellation_state(asio::enable_total_cancellation{});
            interruptions += static_cast<int>(co_await is_interrupted_within(10s));
        }
    };
    asio::cancellation_signal signal;
    retry::async_retry(io, op, every_second(), asio::bind_cancellation_slot(signal.slot(), [](const auto&) {}));
    using enum asio::cancellation_type;
    for (const auto type : {partial, partial, terminal, terminal}) {
        time.advance(1s);
        signal.emit(type);
    }
    time.run();
    BOOST_TEST(interruptions == 1);
}

BOOST_AUTO_TEST_CASE(turning_throw_if_cancelled_off_after_the_signal_ends_the_repeats) {
    const auto clean_up_is_cut = [&](bool is_nested) {
        bool was_cut = true;
        script inner{{.takes = 1h}};
        const auto op = [&]() -> awaitable<void> {
            if (is_nested) static_cast<void>(co_await outcome_of(inner, {}));
            if (!is_nested) co_await is_interrupted_within(1h);
            co_await this_coro::throw_if_cancelled(false);
            was_cut = co_await is_interrupted_within(90s);
        };
        run(retry::async_retry(op, every_second().attempt_timeout(1s)));
        return was_cut;
    };
    BOOST_TEST(!clean_up_is_cut(false));
    BOOST_TEST(!clean_up_is_cut(true));
}

BOOST_AUTO_TEST_CASE(an_attempt_inherits_throw_if_cancelled_and_cannot_change_the_callers) {
    const auto op = []() -> awaitable<bool> {
        const bool inherited = co_await this_coro::throw_if_cancelled();
        co_await this_coro::throw_if_cancelled(!inherited);
        co_return inherited;
    };
    const auto caller = [&](bool setting, retry::policy policy) -> awaitable<void> {
        co_await this_coro::throw_if_cancelled(setting);
        const bool retried = co_await retry::async_retry(op, policy);
        const bool hedged = co_await retry::async_hedge(op, hedged_every(1s, policy));
        const bool afterwards = co_await this_coro::throw_if_cancelled();
        BOOST_TEST((retried == setting && hedged == setting && afterwards == setting));
    };
    for (const auto& policy : with_and_without_timer(every_second())) {
        for (const bool setting : {false, true}) run(caller(setting, policy));
    }
}

BOOST_AUTO_TEST_CASE(a_cancellation_from_a_breakers_listener_stops_the_attempt_that_it_admits) {
    const retry::circuit_breaker breaker{{.min_attempts = 1}};
    script op{{.throws = refused}, {.takes = 1h}};
    BOOST_TEST(!run(op, every_second(1).breaker(breaker)));
    time.advance(5s);
    breaker.on_change([this](retry::circuit_state) { cancel(); });
    const auto caller = [&]() -> awaitable<retry::outcome<int>> {
        co_await this_coro::throw_if_cancelled(false);
        co_return co_await outcome_of(op, every_second().breaker(breaker));
    };
    BOOST_TEST(run(caller()).report().reason == end_reason::cancelled);
    BOOST_TEST(time.elapsed() == 5s);
}

BOOST_AUTO_TEST_SUITE_END()
