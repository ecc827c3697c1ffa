// What the concurrency limit and the rate limit have in common.

#include "limits.hpp"

#include ASIO_RETRY_DETAIL_ASIO(bind_cancellation_slot.hpp)

#include <stop_token>

namespace {

struct waiting_for_limits : with_limits {
    /// Each lets one attempt of `slow` start every 10 s.
    [[nodiscard]] static std::vector<retry::policy> each_limit(const retry::policy& policy = every_second(1)) {
        return {policy.concurrency(retry::concurrency_limit::fixed(1, 10)),
                policy.rate(retry::rate_limit{{.per_second = 0.1}})};
    }

    retry::concurrency_limit one_slot = retry::concurrency_limit::fixed(1, 10);
    retry::rate_limit one_in_ten_seconds{{.per_second = 0.1}};
    retry::circuit_breaker breaker;
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(limits_together, waiting_for_limits)

BOOST_AUTO_TEST_CASE(calls_start_in_order_of_arrival_and_the_wait_is_not_part_of_the_timeout) {
    for (const auto& policy : each_limit(every_second(1).attempt_timeout(11s))) {
        const std::vector calls{start(slow, policy), start(slow, policy), start(slow, policy), start(slow, policy)};
        time.run();
        durations took;
        for (const pending& call : calls) {
            BOOST_TEST(ended(call).reason == end_reason::succeeded);
            took.push_back(ended(call).elapsed);
        }
        BOOST_TEST(took == (durations{10s, 20s, 30s, 40s}), boost::test_tools::per_element());
    }
}

BOOST_AUTO_TEST_CASE(the_wait_counts_toward_the_deadline) {
    for (const auto& policy : each_limit()) {
        start(slow, policy);
        const auto late = start(slow, policy.deadline(15s));
        time.run();
        BOOST_TEST(ended(late).reason == end_reason::deadline_exceeded);
        BOOST_TEST(ended(late).attempts == 1);
        BOOST_TEST(ended(late).elapsed == 15s);
    }
}

BOOST_AUTO_TEST_CASE(a_cancellation_ends_the_wait_and_those_behind_move_up) {
    for (const auto& policy : each_limit()) {
        start(slow, policy);
        const auto cancelled = start(slow, policy);
        const auto behind = start(instant, policy);
        time.advance(3s);
        cancel(asio::cancellation_type::terminal, 1);
        time.run();
        BOOST_TEST(ended(cancelled).reason == end_reason::cancelled);
        BOOST_TEST(ended(cancelled).attempts == 0);
        BOOST_TEST(ended(cancelled).elapsed == 3s);
        BOOST_TEST(ended(behind).elapsed == 10s);
    }
}

BOOST_AUTO_TEST_CASE(a_stop_ends_the_wait_of_a_retry_but_not_of_a_first_attempt) {
    for (const auto& policy : each_limit(every_second())) {
        std::stop_source stop;
        const auto retrying = start(failing, policy.stop_on(stop.get_token()));
        start(slow, policy);
        const auto first = start(instant, policy.stop_on(stop.get_token()));
        time.advance(3s);
        stop.request_stop();
        time.run();
        BOOST_TEST(ended(retrying).reason == end_reason::stopped);
        BOOST_TEST(ended(retrying).attempts == 1);
        BOOST_TEST(ended(retrying).elapsed == 3s);
        BOOST_TEST(ended(first).reason == end_reason::succeeded);
    }
}

BOOST_AUTO_TEST_CASE(a_hedge_needs_its_own_slot_or_turn_and_never_waits_for_one) {
    for (const auto& policy : each_limit(every_second(2).hedge_after(1s))) {
        script op{{9s}};
        const auto hedged = start_hedged(op, policy);
        time.advance(2s);
        const auto later = start(instant, policy);
        time.run();
        BOOST_TEST(ended(hedged).attempts == 1);
        BOOST_TEST(ended(later).elapsed <= 8s); // no hedge was ahead of it
    }

    const auto two_slots = retry::concurrency_limit::fixed(2);
    start_hedged(slow, every_second(3).hedge_after(1s, 3).concurrency(two_slots));
    time.advance(5s);
    BOOST_TEST(slow.running == 2);
    BOOST_TEST(two_slots.in_flight() == 2);
    time.run();
    BOOST_TEST(two_slots.in_flight() == 0);
}

BOOST_AUTO_TEST_CASE(a_call_waits_for_its_turn_before_it_takes_a_slot) {
    const auto policy = every_second(1).rate(one_in_ten_seconds).concurrency(one_slot);
    start(instant, policy);
    const auto waiting = start(instant, policy);
    BOOST_TEST(!waiting->done);
    BOOST_TEST(one_slot.in_flight() == 0);
    time.run();
    BOOST_TEST(ended(waiting).reason == end_reason::succeeded);
}

BOOST_AUTO_TEST_CASE(the_rate_is_asked_first_and_then_the_concurrency_limit) {
    const auto full = every_second(1).concurrency(retry::concurrency_limit::fixed(1));
    const auto both = full.rate(retry::rate_limit{{.per_second = 0.1, .max_wait = 0s}});
    start(slow, both);
    breaker.hold_open();
    BOOST_TEST(ended(start(instant, both.breaker(breaker))).reason == end_reason::rate_limited);
    BOOST_TEST(ended(start(instant, full.breaker(breaker))).reason == end_reason::overloaded);
    time.run();
}

BOOST_AUTO_TEST_CASE(an_open_breaker_refuses_before_any_waiting) {
    breaker.hold_open();
    for (const auto& policy : each_limit()) {
        start(slow, policy);
        BOOST_TEST(ended(start(instant, policy.breaker(breaker))).reason == end_reason::circuit_open);
        time.run();
    }
}

BOOST_AUTO_TEST_CASE(what_one_guard_gave_is_returned_when_another_refuses) {
    const auto spaced = every_second(1).rate(one_in_ten_seconds);
    const auto no_queue = retry::concurrency_limit::fixed(1);
    start(slow, every_second(1).concurrency(no_queue));
    BOOST_TEST(ended(start(instant, spaced.concurrency(no_queue))).reason == end_reason::overloaded);

    breaker.hold_open();
    const auto refusal = start(instant, spaced.concurrency(one_slot).breaker(breaker));
    BOOST_TEST(ended(refusal).reason == end_reason::circuit_open);
    BOOST_TEST(one_slot.in_flight() == 0);
    BOOST_TEST(ended(start(instant, spaced)).elapsed == 0s);
    time.run();
}

BOOST_AUTO_TEST_CASE(a_retry_that_a_limit_refuses_costs_the_budget_nothing) {
    const retry::budget tokens{{.ratio = 0, .per_second = 0, .burst = 5}};
    const auto policy = every_second().concurrency(retry::concurrency_limit::fixed(1)).budget(tokens);
    const auto retrying = start(failing, policy);
    start(slow, policy);
    time.run();
    BOOST_TEST(ended(retrying).reason == end_reason::overloaded);
    BOOST_TEST(ended(retrying).code() == refused);
    BOOST_TEST(tokens.available() == 5);
}

BOOST_AUTO_TEST_CASE(a_held_breaker_sends_no_probe_until_it_is_reset) {
    std::vector<retry::circuit_state> changes;
    breaker.on_change([&](retry::circuit_state to) { changes.push_back(to); });
    breaker.hold_open();
    BOOST_TEST(ended(start(instant, every_second().breaker(breaker))).code() ==
               make_error_code(retry::errc::circuit_open));

    const auto patient = start(instant, every_second().unlimited_attempts().breaker(breaker));
    time.advance(60500ms);
    BOOST_TEST(instant.starts.empty());
    BOOST_TEST(breaker.state() == retry::circuit_state::open);
    breaker.reset();
    time.run();
    BOOST_TEST(ended(patient).reason == end_reason::succeeded);
    BOOST_TEST(ended(patient).elapsed == 61s);
    BOOST_TEST((changes == std::vector{retry::circuit_state::open, retry::circuit_state::closed}));
}

BOOST_AUTO_TEST_CASE(a_reset_forgets_the_breakers_window_and_the_attempts_that_are_running) {
    const retry::circuit_breaker touchy{{.min_attempts = 2}};
    const auto policy = every_second(1).breaker(touchy);
    script fails_later{{.takes = 1s, .throws = refused}};
    start(failing, policy);
    start(fails_later, policy);
    touchy.reset();
    start(failing, policy);
    time.run();
    BOOST_TEST(touchy.state() == retry::circuit_state::closed);
    start(failing, policy);
    BOOST_TEST(touchy.state() == retry::circuit_state::open);
}

// The newest leave first, so a search from the front would take five billion steps.
BOOST_AUTO_TEST_CASE(any_of_very_many_waiters_can_be_cancelled) {
    constexpr std::size_t waiters = 100'000;
    const auto policy = every_second(1).concurrency(retry::concurrency_limit::fixed(1, waiters));
    start(slow, policy);

    std::vector<asio::cancellation_signal> signals(waiters);
    std::vector<std::size_t> served;
    std::size_t cancelled = 0;
    for (std::size_t i = 0; i < waiters; ++i) {
        const auto note = [&served, i] {
            served.push_back(i);
            return error_code{};
        };
        const auto count = [&](const std::exception_ptr&, error_code code) {
            cancelled += code == aborted ? 1U : 0U;
        };
        retry::async_retry(io, note, policy, asio::bind_cancellation_slot(signals[i].slot(), count));
    }
    io.restart();
    io.poll();
    BOOST_TEST(ended(start(instant, policy)).reason == end_reason::overloaded);

    for (std::size_t i = waiters; i-- > 0;) {
        if (i % 40'000 != 1) signals[i].emit(asio::cancellation_type::terminal);
    }
    io.restart();
    io.poll();
    BOOST_TEST(cancelled == waiters - 3);
    time.run();
    BOOST_TEST((served == std::vector<std::size_t>{1, 40'001, 80'001}));
}

BOOST_AUTO_TEST_SUITE_END()
