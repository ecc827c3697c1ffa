#include "limits.hpp"

#include <algorithm>
#include <limits>

namespace {

struct with_rate_limit : with_limits {
    [[nodiscard]] static retry::policy limited(const retry::rate_options& options, int attempts = 1) {
        return retry::policy{}.max_attempts(attempts).backoff(retry::constant(0s)).rate(retry::rate_limit{options});
    }

    [[nodiscard]] static script hinting(retry::duration hint) {
        return {{.throws = refused, .first = [hint](retry::attempt& attempt) { attempt.retry_after(hint); }}};
    }

    /// The most that started within any one second.
    [[nodiscard]] static std::ptrdiff_t busiest_second(const std::vector<retry::time_point>& starts) {
        std::ptrdiff_t most = 0;
        for (auto first = starts.begin(); first != starts.end(); ++first) {
            most = std::max(most, std::lower_bound(first, starts.end(), *first + 999ms) - first);
        }
        return most;
    }
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(rate_limit, with_rate_limit)

BOOST_AUTO_TEST_CASE(by_default_ten_start_in_a_second_and_a_minutes_worth_may_wait) {
    const auto policy = limited({});
    for (int i = 0; i < 601; ++i) spawn(outcome_of(instant, policy));
    time.advance(0s);
    const auto one_too_many = start(instant, policy);
    BOOST_TEST(ended(one_too_many).reason == end_reason::rate_limited);
    BOOST_TEST(ended(one_too_many).code() == make_error_code(retry::errc::rate_limited));
    time.run();
    BOOST_REQUIRE(instant.starts.size() == 601U);
    BOOST_TEST(std::chrono::round<std::chrono::milliseconds>(instant.start_times()[1]) == 100ms);
    BOOST_TEST(std::chrono::round<std::chrono::milliseconds>(instant.start_times()[600]) == 60s);
}

BOOST_AUTO_TEST_CASE(a_quiet_time_saves_up_one_burst_and_no_more) {
    const auto policy = limited({.per_second = 1, .burst = 2});
    for (int round = 0; round < 2; ++round) {
        for (int i = 0; i < 3; ++i) start(instant, policy);
        time.advance(100s);
    }
    BOOST_TEST(instant.start_times() == (durations{0s, 0s, 1s, 100s, 100s, 101s}),
               boost::test_tools::per_element());
}

BOOST_AUTO_TEST_CASE(each_attempt_takes_its_cost) {
    const auto policy = limited({.per_second = 8, .burst = 8}, 2);
    start(instant, policy.cost(6));
    start(instant, policy.cost(std::size_t{2}));
    start(instant, policy.cost(0));
    start(instant, policy.cost(0.5));
    start(failing, policy.cost(4));
    time.run();
    BOOST_TEST(instant.start_times() == (durations{0s, 0s, 0s, 62500us}), boost::test_tools::per_element());
    BOOST_TEST(failing.start_times() == (durations{0s, 500ms}), boost::test_tools::per_element());
}

BOOST_AUTO_TEST_CASE(a_cost_above_burst_waits_once_and_in_proportion_however_long_the_limit_was_idle) {
    const auto policy = limited({.per_second = 8, .burst = 8});
    start(instant, policy);
    time.advance(100s);
    for (const int cost : {40, 40, 8}) start(instant, policy.cost(cost));
    time.run();
    BOOST_TEST(instant.start_times() == (durations{0s, 104s, 109s, 110s}), boost::test_tools::per_element());
}

BOOST_AUTO_TEST_CASE(a_cost_above_burst_is_not_starved_by_cheaper_calls_of_a_higher_priority) {
    const auto policy = limited({.per_second = 8, .burst = 8});
    const auto large = start(instant, policy.cost(46));
    for (int second = 0; second < 20; ++second) {
        time.advance(1s);
        start(instant, policy.cost(4).priority(retry::priority::high));
    }
    BOOST_TEST(ended(large).reason == end_reason::succeeded);
    BOOST_TEST(std::chrono::round<std::chrono::milliseconds>(ended(large).elapsed) == 8750ms); // 8 + 70 - 8 * 4
}

BOOST_AUTO_TEST_CASE(the_summed_costs_ahead_decide_a_rejection_and_a_cancellation_frees_its_cost) {
    const auto policy = limited({.per_second = 8, .burst = 8, .max_wait = 3s});
    start(instant, policy.cost(8));
    start(instant, policy.cost(16));
    BOOST_TEST(ended(start(instant, policy.cost(4).deadline(2500ms))).reason == end_reason::rate_limited);
    BOOST_TEST(ended(start(instant, policy.cost(9))).reason == end_reason::rate_limited);
    start(instant, policy.cost(8));
    cancel(asio::cancellation_type::terminal, 3);
    time.run();
    BOOST_TEST(instant.start_times() == (durations{0s, 1s}), boost::test_tools::per_element());
}

BOOST_AUTO_TEST_CASE(an_attempt_that_never_starts_refunds_its_cost) {
    const auto policy = limited({.per_second = 1, .burst = 9});
    const auto exclusive = policy.concurrency(retry::concurrency_limit{{.highest = 1}});
    script slow{{.takes = 1h}};
    start(slow, exclusive);
    start(instant, exclusive.cost(8));
    cancel();
    time.advance(0s);
    BOOST_TEST(ended(start(instant, policy.cost(8).deadline(1ms))).reason == end_reason::succeeded);
    BOOST_TEST(ended(start(instant, policy.deadline(1ms))).reason == end_reason::rate_limited);
    time.run();
}

BOOST_AUTO_TEST_CASE(a_cost_that_takes_longer_than_max_wait_is_not_starved) {
    const auto policy = limited({.per_second = 8, .burst = 8});
    BOOST_TEST(ended(start(instant, policy.cost(808).deadline(99s))).reason == end_reason::rate_limited);
    const auto large = start(instant, policy.cost(808));
    time.run();
    BOOST_TEST(ended(large).elapsed == 100s);
}

BOOST_AUTO_TEST_CASE(costs_that_a_concurrency_limit_has_delayed_start_at_the_rate) {
    const auto policy = limited({.per_second = 8, .burst = 1}).concurrency(retry::concurrency_limit::fixed(1, 10));
    script slow{{.takes = 20s}};
    start(slow, policy);
    for (int count = 0; count < 3; ++count) start(instant, policy.cost(8));
    time.run();
    BOOST_TEST(instant.start_times() == (durations{0s, 1s, 2s}), boost::test_tools::per_element());
}

BOOST_AUTO_TEST_CASE(an_invalid_cost_is_rejected) {
    CHECK_REJECTED(retry::policy{}.cost(-1), "cost", "-1");
    CHECK_REJECTED(retry::policy{}.cost(1e39), "cost", "1e+39");
    CHECK_REJECTED(retry::policy{}.cost(std::numeric_limits<double>::quiet_NaN()), "cost", "nan");
}

BOOST_AUTO_TEST_CASE(each_retry_takes_a_turn) {
    BOOST_TEST(!run(failing, limited({.per_second = 0.5}, 3)));
    BOOST_TEST(failing.start_times() == (durations{0s, 2s, 4s}), boost::test_tools::per_element());
}

BOOST_AUTO_TEST_CASE(a_turn_beyond_the_deadline_or_max_wait_is_refused_at_once) {
    const auto policy = limited({.per_second = 1, .max_wait = 2s});
    start(instant, policy);
    BOOST_TEST(ended(start(instant, policy.deadline(1s))).reason == end_reason::rate_limited);
    start(instant, policy.deadline(1001ms));
    start(instant, policy);
    BOOST_TEST(ended(start(instant, policy)).reason == end_reason::rate_limited);
    time.run();
    BOOST_TEST(instant.start_times() == (durations{0s, 1s, 2s}), boost::test_tools::per_element());
}

BOOST_AUTO_TEST_CASE(one_calls_hint_pauses_those_that_wait_and_those_that_come) {
    const auto policy = limited({.per_second = 1});
    script busy = hinting(5s);
    start(instant, policy);
    start(busy, policy);
    const auto waiting = start(instant, policy);
    const auto hurried = start(instant, policy.deadline(4s));
    time.advance(2s);
    BOOST_TEST(ended(hurried).reason == end_reason::rate_limited);
    BOOST_TEST(ended(hurried).elapsed == 1s);
    const auto newcomer = start(instant, policy);
    time.run();
    BOOST_TEST(ended(waiting).elapsed == 6s);
    BOOST_TEST(ended(newcomer).elapsed == 5s);
}

BOOST_AUTO_TEST_CASE(calls_that_have_waited_for_a_slot_still_start_at_the_rate) {
    const auto policy = limited({.per_second = 10}).concurrency(retry::concurrency_limit::fixed(5, 1000));
    script stalls{{20s}, {20s}, {20s}, {20s}, {20s}, {1ms}};
    for (int i = 0; i < 400; ++i) spawn(outcome_of(stalls, policy));
    time.run();
    BOOST_TEST(stalls.starts.size() == 400U);
    BOOST_TEST(busiest_second(stalls.starts) == 10);
    BOOST_TEST(time.elapsed() < 60s);
}

BOOST_AUTO_TEST_CASE(calls_that_have_waited_for_a_slot_do_not_start_in_a_pause) {
    const auto policy = limited({.per_second = 10}).concurrency(retry::concurrency_limit::fixed(1, 1000));
    script busy{
        {.takes = 10s, .throws = refused, .first = [](retry::attempt& attempt) { attempt.retry_after(30s); }}};
    start(busy, policy);
    const auto hurried = start(instant, policy.deadline(20s));
    for (int i = 0; i < 200; ++i) spawn(outcome_of(instant, policy));
    time.run();
    BOOST_TEST(ended(hurried).reason == end_reason::rate_limited);
    BOOST_REQUIRE(instant.starts.size() == 200U);
    BOOST_TEST(instant.starts.front() - busy.starts.front() == 40s);
    BOOST_TEST(busiest_second(instant.starts) == 10);
}

BOOST_AUTO_TEST_CASE(short_waits_for_a_slot_do_not_lower_the_rate) {
    const auto policy = limited({.per_second = 10}).concurrency(retry::concurrency_limit::fixed(1, 2));
    script uneven{{130ms}, {10ms}, {130ms}, {10ms}, {130ms}, {10ms}};
    for (int i = 0; i < 100; ++i) spawn(outcome_of(uneven, policy));
    time.run();
    BOOST_TEST(uneven.starts.size() == 100U);
    BOOST_TEST(time.elapsed() < 10100ms);
}

BOOST_AUTO_TEST_CASE(a_moment_with_no_slot_does_not_cost_every_waiting_call_its_turn) {
    const auto policy = limited({.per_second = 10}).concurrency(retry::concurrency_limit::fixed(1));
    script slow_once{{150ms}, {10ms}};
    for (int i = 0; i < 100; ++i) spawn(outcome_of(slow_once, policy));
    time.run();
    BOOST_TEST(slow_once.starts.size() == 99U);
}

BOOST_AUTO_TEST_CASE(turns_that_a_stalled_context_was_given_do_not_start_together) {
    const auto policy = limited({.per_second = 10});
    with_limits stalled;
    start(instant, policy);
    script late{{}};
    for (int i = 0; i < 50; ++i) stalled.start(late, policy);
    for (int i = 0; i < 100; ++i) {
        start(instant, policy.deadline(1ms));
        time.advance(100ms);
    }
    stalled.time.stall(10s);
    stalled.time.run();
    BOOST_TEST(late.starts.size() == 50U);
    BOOST_TEST(busiest_second(late.starts) == 10);
}

BOOST_AUTO_TEST_CASE(a_breaker_that_opens_during_a_wait_still_refuses) {
    const retry::circuit_breaker breaker;
    const auto policy =
        limited({.per_second = 0.1}).concurrency(retry::concurrency_limit::fixed(1, 9)).breaker(breaker);
    script stalls{{25s}, {}};
    const std::vector calls{start(stalls, policy), start(stalls, policy), start(stalls, policy)};
    time.advance(26s);
    breaker.hold_open();
    time.run();
    BOOST_TEST(ended(calls[2]).reason == end_reason::circuit_open);
}

BOOST_AUTO_TEST_CASE(a_pause_lasts_at_most_max_retry_after) {
    const auto policy = limited({}).max_retry_after(20s);
    script busy = hinting(1h);
    start(busy, policy);
    BOOST_TEST(run(instant, policy).report().elapsed == 20s);
}

BOOST_AUTO_TEST_CASE(a_waiter_whose_context_is_gone_takes_no_turn) {
    const auto policy = limited({.per_second = 1});
    start(instant, policy);
    auto doomed = std::make_unique<with_limits>();
    doomed->start(instant, policy);
    start(instant, policy);
    doomed.reset();
    time.run();
    BOOST_REQUIRE(instant.starts.size() == 2U);
    BOOST_TEST(instant.start_times()[1] == 1s);
}

BOOST_AUTO_TEST_CASE(bad_options) {
    using options = retry::rate_options;
    CHECK_REJECTED(limited(options{.per_second = 0}), "per_second", "0");
    CHECK_REJECTED(limited(options{.per_second = std::numeric_limits<double>::quiet_NaN()}), "per_second", "nan");
    CHECK_REJECTED(limited(options{.burst = 0.5}), "burst", "0.5");
    CHECK_REJECTED(limited(options{.max_wait = -1s}), "max_wait", "-1");
}

BOOST_AUTO_TEST_SUITE_END()
