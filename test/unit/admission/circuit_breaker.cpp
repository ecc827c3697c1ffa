#include "guard_fixture.hpp"

#include <algorithm>
#include <deque>
#include <random>
#include <sstream>

BOOST_FIXTURE_TEST_SUITE(breaker, guard_fixture)

BOOST_AUTO_TEST_CASE(it_opens_probes_and_closes) {
    std::ostringstream changes;
    breaker.on_change([&](circuit_state from, circuit_state to) { changes << from << '>' << to << ' '; });
    breaker.on_change([&](circuit_state to) { BOOST_TEST(breaker.state() == to); }); // would deadlock under a lock

    BOOST_TEST(run_call(healthy, single_attempt) == end_reason::succeeded);
    BOOST_TEST(run_call(failing, every_second().breaker(breaker)) == end_reason::circuit_open);
    time.advance(5s - 1ns);
    const auto error = thrown_by<retry::retry_error>([&] { return run(retry_script(healthy, single_attempt)); });
    BOOST_TEST(error.code() == make_error_code(retry::errc::circuit_open));
    BOOST_TEST(error.report().attempts == 0);

    time.advance(1ns);
    BOOST_TEST(run_call(failing, single_attempt) == end_reason::attempts_exhausted);
    time.advance(5s);
    BOOST_TEST(run_call(healthy, single_attempt) == end_reason::succeeded);
    BOOST_TEST(changes.str() == "closed>open open>half_open half_open>open open>half_open half_open>closed ");
}

BOOST_AUTO_TEST_CASE(a_final_error_counts_as_a_success) {
    script final_failure{{.throws = denied}};
    for (int i = 0; i < 5; ++i) BOOST_TEST(run_call(final_failure, single_attempt) == end_reason::not_retryable);
    for (int i = 0; i < 4; ++i) run_call(failing, single_attempt);
    BOOST_TEST(breaker.state() == circuit_state::closed);
    run_call(failing, single_attempt);
    BOOST_TEST(breaker.state() == circuit_state::open);
}

BOOST_AUTO_TEST_CASE(a_value_that_is_not_ready_counts_as_a_success) {
    const auto not_ready = retry::poll_until([] { return 0; }, [](int) { return false; });
    const auto outcome = run(retry::async_retry(not_ready, single_attempt.max_attempts(20), retry::as_outcome));
    BOOST_TEST(outcome.report().attempts == 20);
    BOOST_TEST(breaker.state() == circuit_state::closed);
}

BOOST_AUTO_TEST_CASE(a_failure_that_never_reached_the_service_counts_neither_way) {
    open_and_wait();
    for (const error_code code :
         {error_code{asio::error::host_not_found}, aborted, refused, error_code{asio::error::service_not_found},
          error_code{asio::error::no_descriptors}}) {
        script op{{.throws = code}};
        run_call(op, single_attempt.give_up_on(refused));
        BOOST_TEST(breaker.state() == circuit_state::half_open, code.message());
    }
    script final_error{{.throws = denied}};
    run_call(final_error, single_attempt);
    BOOST_TEST(breaker.state() == circuit_state::closed);
}

BOOST_AUTO_TEST_CASE(a_timeout_counts_against_the_service_even_if_it_is_final) {
    open_and_wait();
    BOOST_TEST(!run(hung, single_attempt.attempt_timeout(1s).give_up_on(timed_out)));
    BOOST_TEST(breaker.state() == circuit_state::open);
}

BOOST_AUTO_TEST_CASE(a_throwing_listener_ends_the_call_after_the_others_are_notified) {
    open_and_wait();
    breaker.on_change([](circuit_state to) {
        if (to == circuit_state::closed) throw system_error{refused};
    });
    int notification_count = 0;
    breaker.on_change([&](circuit_state) { ++notification_count; });
    script stream{{.first = &retry::attempt::progress}};
    BOOST_CHECK_THROW(static_cast<void>(run(stream, single_attempt.max_attempts(4))), system_error);
    BOOST_TEST(stream.starts.size() == 1U);
    BOOST_TEST(notification_count == 2);
}

BOOST_AUTO_TEST_CASE(a_nested_calls_last_failure_decides) {
    const auto state_after = [&](std::vector<retry::failure> failures) {
        const retry::circuit_breaker fresh{{.min_attempts = 1}};
        script op{{.first = [&](auto&) {
            throw retry::retry_error{{.reason = end_reason::deadline_exceeded, .failures = failures}};
        }}};
        BOOST_TEST(run_call(op, single_attempt.breaker(fresh)) == end_reason::not_retryable);
        return fresh.state();
    };
    BOOST_TEST(state_after({retry::failure{denied}, retry::failure{refused}}) == circuit_state::open);
    BOOST_TEST(state_after({retry::failure{refused}, retry::failure{denied}}) == circuit_state::closed);
    BOOST_TEST(state_after({}) == circuit_state::closed);
}

BOOST_AUTO_TEST_CASE(a_cancelled_probe_releases_its_permit) {
    open_and_wait();
    spawn(outcome_of(hung, single_attempt));
    time.advance(1s);
    const auto other = spawn(outcome_of(healthy, single_attempt));
    time.advance(0s);
    BOOST_TEST(other->get().report().reason == end_reason::circuit_open);
    cancel(asio::cancellation_type::terminal, 1);
    time.advance(0s);
    BOOST_TEST(run_call(healthy, single_attempt) == end_reason::succeeded);
}

BOOST_AUTO_TEST_CASE(a_hung_probe_is_replaced_and_a_slow_one_still_counts) {
    open_and_wait();
    script slow{{.takes = 7s}};
    spawn(outcome_of(slow, single_attempt));
    time.advance(5s - 1ns);
    BOOST_TEST(run_call(healthy, single_attempt) == end_reason::circuit_open);
    time.advance(1ns);
    spawn(outcome_of(hung, single_attempt));
    time.advance(1s);
    BOOST_TEST(hung.running == 1);
    BOOST_TEST(run_call(healthy, single_attempt) == end_reason::circuit_open);
    time.advance(1s);
    BOOST_TEST(breaker.state() == circuit_state::closed);
    cancel(asio::cancellation_type::terminal, 1);
    time.run();
}

BOOST_AUTO_TEST_CASE(a_replaced_probe_releases_no_permit) {
    open_and_wait();
    spawn(outcome_of(hung, single_attempt));
    time.advance(5s);
    spawn(outcome_of(hung, single_attempt));
    time.advance(0s);
    cancel(asio::cancellation_type::terminal, 1);
    time.advance(0s);
    BOOST_TEST(run_call(healthy, single_attempt) == end_reason::circuit_open);
    cancel(asio::cancellation_type::terminal, 1);
    time.run();
}

BOOST_AUTO_TEST_CASE(a_destroyed_probe_releases_its_permit) {
    open_and_wait();
    for (const auto& policy : with_and_without_timer(single_attempt)) {
        on_virtual_time short_lived;
        short_lived.time.advance(time.elapsed());
        short_lived.spawn(outcome_of(hung, policy));
        short_lived.time.advance(0s);
        BOOST_TEST(hung.running == 1);
    }
    BOOST_TEST(run_call(healthy, single_attempt) == end_reason::succeeded);
}

BOOST_AUTO_TEST_CASE(a_throwing_predicate_or_listener_releases_the_permit) {
    bool throws = true;
    breaker.on_change([&](circuit_state to) {
        if (to == circuit_state::half_open && std::exchange(throws, false)) throw 1;
    });
    open_and_wait();
    BOOST_CHECK_THROW(run_call(healthy, single_attempt), int);
    BOOST_CHECK_THROW(run_call(failing, single_attempt.give_up_if([](const auto&) -> bool { throw 2; })), int);
    BOOST_TEST(run_call(healthy, single_attempt) == end_reason::succeeded);
}

BOOST_AUTO_TEST_CASE(a_long_attempt_reports_at_its_first_progress) {
    open_and_wait();
    script stream{{.takes = 1h, .throws = reset, .first = &retry::attempt::progress}};
    spawn(outcome_of(stream, single_attempt));
    time.advance(0s);
    BOOST_TEST(breaker.state() == circuit_state::closed);
    time.run();
}

BOOST_AUTO_TEST_CASE(a_result_from_an_earlier_state_is_ignored) {
    script late_success{{.takes = 6s}};
    script late_failure{{.takes = 6s, .throws = refused}};
    spawn(outcome_of(late_success, single_attempt));
    spawn(outcome_of(late_failure, single_attempt));
    open_and_wait();
    spawn(outcome_of(hung, single_attempt));
    time.advance(2s);
    BOOST_TEST(breaker.state() == circuit_state::half_open);
    cancel();
    time.run();
}

BOOST_AUTO_TEST_CASE(the_window_does_not_depend_on_the_clock_phase) {
    for (int phase = 0; phase < 10; ++phase) {
        const retry::circuit_breaker fresh{{.min_attempts = 2}};
        run_call(failing, single_attempt.breaker(fresh));
        time.advance(9900ms);
        run_call(failing, single_attempt.breaker(fresh));
        BOOST_TEST(fresh.state() == circuit_state::open);
    }
}

BOOST_AUTO_TEST_CASE(it_does_not_open_on_a_success_because_older_ones_have_expired) {
    for (int i = 0; i < 4; ++i) run_call(healthy, single_attempt);
    time.advance(5s);
    for (int i = 0; i < 3; ++i) run_call(failing, single_attempt);
    time.advance(6s);
    run_call(healthy, single_attempt);
    BOOST_TEST(breaker.state() == circuit_state::closed);
    run_call(failing, single_attempt);
    BOOST_TEST(breaker.state() == circuit_state::open);
}

BOOST_AUTO_TEST_CASE(retries_of_poison_requests_do_not_open_it_after_a_burst) {
    const retry::circuit_breaker fresh;
    const auto guarded = single_attempt.breaker(fresh);
    for (int i = 0; i < 5; ++i) spawn(outcome_of(failing, guarded.max_attempts(9).backoff(retry::constant(1s))));
    time.advance(1ms);
    for (int i = 0; i < 20; ++i) run_call(healthy, guarded);
    time.run();
    BOOST_TEST(fresh.state() == circuit_state::closed);
}

BOOST_AUTO_TEST_CASE(repeated_failures_open_it_after_a_window_without_a_success) {
    const retry::circuit_breaker fresh;
    const auto guarded = single_attempt.breaker(fresh);
    for (int i = 0; i < 5; ++i) spawn(outcome_of(failing, guarded.max_attempts(20).backoff(retry::constant(1s))));
    time.advance(1ms);
    run_call(healthy, guarded);
    time.run();
    BOOST_TEST(fresh.state() == circuit_state::open);
}

BOOST_AUTO_TEST_CASE(a_call_inside_a_probe_is_part_of_it) {
    open_and_wait();
    const auto inner = [&] { return retry_script(healthy, single_attempt); };
    const auto probe = spawn(retry::async_retry(inner, single_attempt, retry::as_outcome));
    time.run();
    BOOST_TEST(probe->get().report().reason == end_reason::succeeded);
    BOOST_TEST(breaker.state() == circuit_state::closed);
}

BOOST_AUTO_TEST_CASE(the_largest_durations_mean_never) {
    constexpr auto forever = std::chrono::hours::max();
    const auto policy =
        single_attempt.breaker(retry::circuit_breaker{{.min_attempts = 2, .window = forever, .open_for = forever}});
    open_breaker(policy);
    time.advance(100'000h);
    BOOST_TEST(run_call(healthy, policy) == end_reason::circuit_open);
}

BOOST_AUTO_TEST_CASE(a_call_that_wakes_to_an_open_circuit_ends) {
    script op{{.throws = reset}};
    const auto waiting = spawn(outcome_of(op, every_second().breaker(breaker)));
    open_breaker(single_attempt);
    time.run();
    BOOST_TEST(waiting->get().report().reason == end_reason::circuit_open);
    BOOST_TEST(waiting->get().report().code() == reset);
    BOOST_TEST(op.starts.size() == 1U);
}

BOOST_AUTO_TEST_CASE(it_follows_a_simple_model) {
    for (unsigned seed = 0; seed < 20; ++seed) {
        std::mt19937 random{seed};
        const retry::breaker_options options{.failure_ratio = static_cast<double>(1 + random() % 4) / 4,
                                             .min_attempts = static_cast<int>(1 + random() % 6),
                                             .window = 10s,
                                             .open_for = 3s,
                                             .probes = static_cast<int>(1 + random() % 3)};
        const retry::circuit_breaker real{options};

        auto state = circuit_state::closed;
        std::deque<std::pair<retry::duration, bool>> window;
        retry::duration opened{};
        int passed = 0;
        for (int round = 0; round < 150; ++round) {
            time.advance(random() % 3 * 1s); // whole buckets of the window, where the model is exact
            const auto now = time.elapsed();
            const bool fails = random() % 2 == 0;
            if (state == circuit_state::open && now - opened >= 3s) {
                state = circuit_state::half_open;
                passed = 0;
            }
            const bool admitted = state != circuit_state::open;
            bool opens = state == circuit_state::half_open && fails;
            if (state == circuit_state::closed) {
                window.emplace_back(now, fails);
                while (now - window.front().first >= 10s) window.pop_front();
                const auto failure_count = std::ranges::count_if(window, [](auto entry) { return entry.second; });
                opens = fails && std::ssize(window) >= options.min_attempts &&
                        static_cast<double>(failure_count) >=
                            options.failure_ratio * static_cast<double>(window.size());
            } else if (admitted && !fails && ++passed == options.probes) {
                state = circuit_state::closed;
            }
            if (opens) {
                state = circuit_state::open;
                opened = now;
                window.clear();
            }
            BOOST_REQUIRE_EQUAL(run_call(fails ? failing : healthy, single_attempt.breaker(real)) !=
                                    end_reason::circuit_open,
                                admitted);
            BOOST_REQUIRE_EQUAL(real.state(), state);
        }
    }
}

BOOST_AUTO_TEST_CASE(invalid_options_are_rejected) {
    CHECK_REJECTED(retry::circuit_breaker({.failure_ratio = 0}), "failure_ratio", "0");
    CHECK_REJECTED(retry::circuit_breaker({.failure_ratio = 1.5}), "failure_ratio", "1.5");
    CHECK_REJECTED(retry::circuit_breaker({.min_attempts = 0}), "min_attempts", "0");
    CHECK_REJECTED(retry::circuit_breaker({.window = 0s}), "window", "0 s");
    CHECK_REJECTED(retry::circuit_breaker({.open_for = -1s}), "open_for", "-1 s");
    CHECK_REJECTED(retry::circuit_breaker({.probes = 0}), "probes", "0");
}

BOOST_AUTO_TEST_SUITE_END()
