#include "fleet.hpp"

namespace {

act fail_with_retry_after(retry::duration delay) {
    return {.throws = refused, .first = [delay](retry::attempt& attempt) { attempt.retry_after(delay); }};
}

} // namespace

BOOST_FIXTURE_TEST_SUITE(replica_pauses, fleet)

BOOST_AUTO_TEST_CASE(retry_after_pauses_one_replica_for_all_calls) {
    start(2);
    acts[0] = fail_with_retry_after(1h);
    BOOST_TEST(route(every_second().max_retry_after(30s), 2) == "abb");
    BOOST_TEST(times[1] == 0s);
    time.advance(29s);
    BOOST_TEST(route() == "b");
    time.advance(1s);
    BOOST_TEST(route() == "ab");
}

BOOST_AUTO_TEST_CASE(an_ejected_replica_is_preferred_to_a_paused_one) {
    start(2, retry::replica_choice::in_order, 1);
    acts = {{0, fail_with_retry_after(1min)}, {1, {.throws = refused}}};
    BOOST_TEST(route() == "abbb");
}

BOOST_AUTO_TEST_CASE(with_all_paused_the_call_that_received_retry_after_waits_or_ends) {
    start(2);
    acts = {{0, fail_with_retry_after(50s)}, {1, fail_with_retry_after(20s)}};
    BOOST_TEST(route(every_second(3)) == "abb");
    BOOST_TEST(times.back() == 20s);

    acts = {{0, fail_with_retry_after(1h)}, {1, fail_with_retry_after(1h)}};
    time.advance(1min);
    BOOST_TEST(route() == "ab");
    BOOST_TEST(last.report().reason == end_reason::retry_after_too_long);
}

BOOST_AUTO_TEST_CASE(a_successful_probe_resumes_all_but_the_call_that_received_retry_after) {
    for (const int count : {1, 3}) {
        start(count);
        const auto began = time.elapsed();
        usual = fail_with_retry_after(240s);
        const auto paused_call = spawn(call());
        time.advance(0s);
        usual = {.takes = 10ms};
        times.clear();
        for (int i = 0; i < 2; ++i) {
            spawn(call(every_second().deadline(1500ms)));
            spawn(call(every_second().max_retry_after(5s).hedge_after(1s)));
        }
        time.advance(2s);
        BOOST_TEST(times == (durations{began + 1s, began + 1010ms, began + 1010ms, began + 1010ms}));
        time.run();
        BOOST_TEST(paused_call->get().report().elapsed >= 240s);
    }
}

BOOST_AUTO_TEST_CASE(one_call_a_second_probes) {
    start(1);
    usual = fail_with_retry_after(1min);
    for (int i = 0; i < 50; ++i) {
        spawn(call(every_second(1)));
        time.advance(90ms);
    }
    BOOST_TEST(times == (durations{0s, 1s, 2s, 3s, 4s}));
    time.run();
}

BOOST_AUTO_TEST_CASE(a_call_reports_the_pause_that_delays_or_ends_it) {
    start(1);
    usual = fail_with_retry_after(1min);
    route(every_second(1));
    std::vector<std::string> events;
    const auto observed =
        every_second(1).on_event([&](const retry::event& what) { events.push_back(to_string(what)); });

    BOOST_TEST(route(observed.deadline(500ms)).empty());
    BOOST_TEST(last.report().code() == error_code{retry::errc::retry_after_too_long});
    BOOST_TEST(time.elapsed() == 0s);

    usual = {.takes = 1h};
    spawn(call(every_second(1).deadline(10s))); // its probe hangs
    events.clear();
    const auto waiting = spawn(call(observed.deadline(1500ms)));
    time.run();
    BOOST_TEST(waiting->get().report().reason == end_reason::retry_after_too_long);
    BOOST_TEST_REQUIRE(events.size() == 2U);
    BOOST_TEST(contains(events[0], "attempt 1 held back"));
}

BOOST_AUTO_TEST_SUITE_END()
