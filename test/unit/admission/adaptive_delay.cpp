#include "limits.hpp"

namespace {

struct with_adaptive_delay : with_limits {
    /// Makes calls one after another, and gives the number of hedges.
    std::int64_t make_calls(const retry::adaptive_delay& delay, int calls, retry::duration latency) {
        script op{{latency}};
        for (int i = 0; i < calls; ++i) {
            start_hedged(op, every_second(2).hedge_after(delay));
            time.run();
        }
        return std::ssize(op.starts) - calls;
    }

    /// It may round up a little.
    [[nodiscard]] static bool is_about(const retry::adaptive_delay& delay, retry::duration expected) {
        return delay.current() >= expected && delay.current() <= expected + expected / 50;
    }
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(adaptive_delay, with_adaptive_delay)

BOOST_AUTO_TEST_CASE(it_sends_no_hedge_before_it_has_enough_samples) {
    const retry::adaptive_delay delay;
    make_calls(delay, 20, 10ms);
    BOOST_TEST(!delay.current());
    BOOST_TEST(make_calls(delay, 1, 1h) == 0);

    make_calls(delay, 40, 10ms);
    BOOST_TEST(is_about(delay, 10ms));
    script stuck_once{{1h}, {10ms}};
    start_hedged(stuck_once, every_second(2).hedge_after(delay));
    const retry::duration expected = delay.current().value();
    time.run();
    BOOST_TEST(stuck_once.start_times() == (durations{0s, expected}), boost::test_tools::per_element());
}

BOOST_AUTO_TEST_CASE(an_error_that_blames_the_caller_is_no_sample) {
    const retry::adaptive_delay delay;
    script not_found{{.first = [](retry::attempt& attempt) { attempt.blame(retry::party::caller); }}};
    for (int i = 0; i < 100; ++i) start_hedged(not_found, every_second(2).hedge_after(delay));
    BOOST_TEST(!delay.current());
}

BOOST_AUTO_TEST_CASE(an_initial_delay_serves_until_then) {
    const retry::adaptive_delay delay{{.initial = 2s}};
    start_hedged(slow, every_second(9).hedge_after(delay, 3));
    time.run();
    BOOST_TEST(slow.start_times() == (durations{0s, 2s, 4s}), boost::test_tools::per_element());
}

BOOST_AUTO_TEST_CASE(it_is_the_quantile_that_was_asked_for_and_at_least_lowest) {
    const retry::adaptive_delay median{{.quantile = 0.5}};
    const retry::adaptive_delay high{{.quantile = 0.9}};
    const retry::adaptive_delay floored{{.quantile = 0.5, .lowest = 1s}};
    for (const auto& delay : {median, high, floored}) {
        for (int i = 0; i < 75; ++i) make_calls(delay, 1, (1 + i * 7 % 25) * 10ms);
    }
    BOOST_TEST(is_about(median, 130ms));
    BOOST_TEST(is_about(high, 230ms));
    BOOST_TEST(floored.current().value() == 1s);
}

BOOST_AUTO_TEST_CASE(it_follows_latency_up_and_down) {
    const retry::adaptive_delay delay{{.quantile = 0.75}};
    for (const retry::duration latency : {10ms, 100ms, 10ms}) {
        make_calls(delay, 500, latency);
        BOOST_TEST(is_about(delay, latency));
    }
}

BOOST_AUTO_TEST_CASE(quick_failures_do_not_shorten_it) {
    const retry::adaptive_delay delay{{.quantile = 0.5}};
    make_calls(delay, 20, 100ms);
    for (int i = 0; i < 50; ++i) start_hedged(failing, every_second(1).hedge_after(delay));
    BOOST_TEST(is_about(delay, 100ms));
}

BOOST_AUTO_TEST_CASE(hedges_are_bounded_when_every_call_is_slower_than_all_before) {
    const retry::adaptive_delay delay;
    std::int64_t hedges = 0;
    for (int i = 1; i <= 400; ++i) hedges += make_calls(delay, 1, i * i * 1ms);
    BOOST_TEST(hedges <= 40);
    BOOST_TEST(hedges >= 35);
}

BOOST_AUTO_TEST_CASE(bad_options) {
    using delay = retry::adaptive_delay;
    CHECK_REJECTED(delay({.quantile = 0}), "quantile", "0");
    CHECK_REJECTED(delay({.quantile = 95}), "quantile", "95");
    CHECK_REJECTED(delay({.lowest = -1s}), "lowest", "-1");
    CHECK_REJECTED(delay({.initial = -1s}), "initial", "-1");
}

BOOST_AUTO_TEST_SUITE_END()
