#include "fleet.hpp"

#include <asio_retry/replicas.hpp>

#include <sstream>

namespace {

using retry::replica_choice;

act make_session(retry::duration length) {
    return {.takes = length, .throws = reset, .first = [](retry::attempt& attempt) { attempt.progress(); }};
}

} // namespace

BOOST_FIXTURE_TEST_SUITE(failover, fleet)

BOOST_AUTO_TEST_CASE(a_failover_has_no_backoff_and_a_new_round_has_one) {
    start(3);
    usual = {.throws = refused};
    BOOST_TEST(route(every_second(7)) == "abcabca");
    BOOST_TEST(times == (durations{0s, 0s, 0s, 1s, 1s, 1s, 2s}));
    BOOST_TEST(last.report().reason == end_reason::attempts_exhausted);
}

BOOST_AUTO_TEST_CASE(a_call_backs_off_after_16_attempts_unless_that_would_end_it) {
    start(20);
    usual = {.throws = refused};
    BOOST_TEST(route(every_second(17)) == "abcdefghijklmnopq");
    BOOST_TEST(times.back() == 1s);
    acts[19] = {};
    BOOST_TEST(route(every_second(20).deadline(500ms)) == "abcdefghijklmnopqrst");
}

BOOST_AUTO_TEST_CASE(a_replica_that_appears_in_a_later_round_is_tried_before_any_is_repeated) {
    for (const auto& [joins_at, expected] : {std::pair{500ms, "abc"}, std::pair{1025ms, "abac"}}) {
        start(2);
        acts[0] = acts[1] = {.takes = 10ms, .throws = reset};
        visits.clear();
        spawn(call(every_second(10)));
        time.advance(joins_at);
        replicas.replace(shards(3));
        time.run();
        BOOST_TEST(visits == expected);
    }
}

BOOST_AUTO_TEST_CASE(a_failover_costs_a_token_and_adds_no_breaker_sample) {
    start(3);
    acts[0] = acts[1] = {.throws = refused};
    const retry::circuit_breaker breaker{{.min_attempts = 1}};
    const auto guarded = every_second().breaker(breaker).budget(retry::budget{{0, 0, 3}});
    BOOST_TEST(route(guarded) == "abc");
    BOOST_TEST(route(guarded) == "ab");
    BOOST_TEST(last.report().reason == end_reason::budget_exhausted);
    BOOST_TEST(breaker.state() == retry::circuit_state::closed);
    BOOST_TEST(route(guarded.max_attempts(1)) == "a"); // no failover follows this failure
    BOOST_TEST(breaker.state() == retry::circuit_state::open);
}

BOOST_AUTO_TEST_CASE(a_final_or_committed_failure_does_not_fail_over) {
    start(2, replica_choice::in_order, 1);
    acts[0] = {.throws = denied};
    BOOST_TEST(route() == "a");
    BOOST_TEST(!ejected(0));
    acts[0] = {.throws = reset, .first = [](retry::attempt& attempt) { attempt.commit(); }};
    BOOST_TEST(route() == "a");
    BOOST_TEST(ejected(0));
}

BOOST_AUTO_TEST_CASE(consecutive_failures_eject_and_a_probe_restores) {
    start(2);
    acts[0] = {.takes = 1h};
    const auto timed = every_second().attempt_timeout(1s);
    BOOST_TEST(route(timed, 2) == "abab");
    acts[0] = usual;
    BOOST_TEST(route(timed) == "a");
    acts[0] = {.takes = 1h};
    BOOST_TEST(route(timed, 4) == "abababb");
    BOOST_TEST(ejected(0));

    time.advance(10s);
    BOOST_TEST(route(timed, 2) == "abb");
    time.advance(19s); // the second ejection is twice as long
    BOOST_TEST(route(timed) == "b");
    time.advance(1s);
    acts[0] = usual;
    BOOST_TEST(route(timed, 2) == "aa");
    BOOST_TEST(!ejected(0));
}

BOOST_AUTO_TEST_CASE(one_probe_runs_at_a_time_unless_it_hangs_or_is_cancelled) {
    start(2, replica_choice::in_order, 1);
    acts[0] = {.throws = refused};
    BOOST_TEST(route() == "ab");
    acts[0] = {.takes = 1h};
    visits.clear();
    const auto call_after = [&](retry::duration wait) {
        time.advance(wait);
        spawn(call());
        time.advance(0s);
    };
    for (const auto wait : {10s, 1s, 8s, 1s}) call_after(wait);
    BOOST_TEST(visits == "abba");
    cancel();
    call_after(0s);
    BOOST_TEST(visits == "abbaa");
    time.run();
}

BOOST_AUTO_TEST_CASE(attempts_from_before_an_ejection_neither_lengthen_nor_end_it) {
    start(2, replica_choice::in_order, 1);
    for (const act& next : {act{1s, refused}, act{2s, refused}, act{3s}}) {
        acts[0] = next;
        spawn(call());
        time.advance(0s);
    }
    time.advance(10s);
    BOOST_TEST(ejected(0));
    time.advance(1s);
    BOOST_TEST(route() == "a");
}

BOOST_AUTO_TEST_CASE(ejection_never_rejects_a_call) {
    start(3, replica_choice::in_order, 1);
    usual = {.takes = 1ms, .throws = refused};
    BOOST_TEST(route(every_second(3)) == "abc");
    acts[1] = {};
    BOOST_TEST(route() == "ab");
    BOOST_TEST(!ejected(1));
}

BOOST_AUTO_TEST_CASE(an_ejected_replica_is_tried_before_one_is_repeated) {
    for (const error_code failure : {refused, reset}) {
        start(2);
        acts = {{0, {.throws = failure}}};
        route(every_second(), 3);
        acts = {{1, {.throws = failure}}};
        BOOST_TEST(route(every_second(2).deadline(100ms)) == "ba");
        BOOST_TEST(!ejected(0));
    }
}

BOOST_AUTO_TEST_CASE(a_healthy_replica_is_repeated_before_a_hung_one_is_tried) {
    start(2, replica_choice::in_order, 2);
    acts[0] = {.takes = 1h};
    route(every_second().attempt_timeout(1s), 2);
    acts = {{1, {.throws = reset}}};
    BOOST_TEST(route(every_second().deadline(5s)) == "bba");
}

BOOST_AUTO_TEST_CASE(an_unhealthy_standby_sends_the_call_back_to_the_primary) {
    start(2);
    acts[1] = {.throws = asio::error::host_not_found,
               .first = [](retry::attempt& attempt) { attempt.blame(retry::party::replica); }};
    vary = [&](act& next, int) {
        if (visits.size() == 1) next = {.throws = reset};
    };
    BOOST_TEST(route() == "aba");
    vary = {};
    acts[0] = acts[1];
    BOOST_TEST(route() == "ab");
    BOOST_TEST(last.report().reason == end_reason::not_retryable);
}

BOOST_AUTO_TEST_CASE(a_rejected_value_is_healthy_and_waits) {
    start(2, replica_choice::in_order, 1);
    const auto never_ready =
        retry::poll_until(retry::failover(replicas, std::ref<fleet>(*this)), [](int) { return false; });
    BOOST_TEST(!run(retry::async_retry(std::ref(never_ready), every_second(3), retry::as_outcome)));
    BOOST_TEST(visits == "aaa");
    BOOST_TEST(times[1] == 1010ms);
    BOOST_TEST(!ejected(0));
}

BOOST_AUTO_TEST_CASE(a_healthy_session_starts_a_new_round) {
    for (const bool by_progress : {true, false}) {
        start(2, replica_choice::in_order, 2);
        acts = {{0, {.throws = refused}}, {1, by_progress ? make_session(1h) : act{1h, reset}}};
        vary = [&](act& next, int) {
            if (visits.size() == 3) next = {};
        };
        const auto began = time.elapsed();
        BOOST_TEST(route(every_second(2).reset_after(by_progress ? 2h : 1h)) == "aba");
        BOOST_TEST(times.back() - began == 1h);
        BOOST_TEST(replicas.status()[1].latency == 0s);
    }
}

BOOST_AUTO_TEST_CASE(replicas_that_accept_and_drop_do_not_make_it_spin) {
    start(2);
    usual = make_session(0s);
    route(every_second().deadline(10s));
    BOOST_TEST(visits.size() <= 30U);
}

BOOST_AUTO_TEST_CASE(a_hedge_takes_an_untried_replica_and_else_the_least_busy) {
    start(2);
    usual = {.takes = 1min};
    spawn(call());
    time.advance(0s);
    BOOST_TEST(route(every_second(3).hedge_after(1s, 3)) == "abb");
}

BOOST_AUTO_TEST_CASE(a_failure_beside_a_running_attempt_fails_over_at_once) {
    start(3);
    acts = {{0, {.takes = 1min}}, {1, {.throws = refused}}};
    BOOST_TEST(route(every_second().hedge_after(1s)) == "abc");
    BOOST_TEST(times == (durations{0s, 1s, 1s}));
    for (const auto& one : replicas.status()) BOOST_TEST(one.in_flight == 0);
}

BOOST_AUTO_TEST_CASE(replace_keeps_the_health_of_those_that_stay) {
    start(2, replica_choice::in_order, 1);
    acts[0] = {.throws = refused};
    BOOST_TEST(route() == "ab");
    acts[1] = {.takes = 1s};
    const auto running = spawn(call());
    time.advance(0s);
    BOOST_TEST(replicas.status()[1].in_flight == 1);

    replicas.replace({{0}, {2}, {2}});
    CHECK_REJECTED(replicas.replace({}), "replica_set", "empty");
    BOOST_TEST(replicas.status().size() == 2U);
    BOOST_TEST(route() == "c");
    BOOST_TEST(running->get().value() == 1); // its replica stayed valid
    BOOST_TEST(ejected(0));
}

BOOST_AUTO_TEST_CASE(invalid_options_and_addresses_are_named) {
    CHECK_REJECTED(retry::replica_set<int>{{}}, "replica_set", "empty");
    CHECK_REJECTED(start(1, replica_choice::fastest, 0), "eject_after", "0");
    CHECK_REJECTED(retry::host_service("", "80"), "host", "empty");
    CHECK_REJECTED(retry::host_service("db", " "), "service of db", "empty");
    CHECK_REJECTED(retry::host_service("db", "70000"), "port", "70000");
    CHECK_REJECTED(retry::host_service("db:80", "80"), "port", "db:80");
    CHECK_REJECTED(retry::host_service("http://db", "80"), "host", "http://db");
    CHECK_REJECTED(retry::host_service("db\r\nX: 1", "80"), "host", "db\\r\\nX");
}

BOOST_AUTO_TEST_CASE(an_address_may_be_written_as_people_write_it) {
    const retry::replica_set<retry::host_service> two{{{" DB ", "080"}, {"[::1]", "http"}}};
    const retry::replica_set<retry::host_service> one{{{"db", "80"}}};
    BOOST_TEST(two.status().at(0).value == one.status().at(0).value);
    BOOST_TEST((std::ostringstream{} << two.status().at(1).value).str() == "[::1]:http");
}

BOOST_AUTO_TEST_SUITE_END()
