#include "guard_fixture.hpp"

#include <limits>
#include <random>
#include <stop_token>

BOOST_FIXTURE_TEST_SUITE(budget, guard_fixture)

BOOST_AUTO_TEST_CASE(it_starts_full_and_never_rejects_a_first_attempt) {
    const retry::budget budget{{.ratio = 0, .per_second = 0, .burst = 3}};
    const auto policy = every_second(3).budget(budget);
    BOOST_TEST(run(failing, policy).report().reason == end_reason::attempts_exhausted);
    BOOST_TEST(budget.available() == 1);

    const auto rejected_call = run(failing, policy).report();
    BOOST_TEST(rejected_call.reason == end_reason::budget_exhausted);
    BOOST_TEST(rejected_call.elapsed == 1s);
    BOOST_TEST(run_call(healthy, policy) == end_reason::succeeded);
}

BOOST_AUTO_TEST_CASE(a_poison_request_leaves_half_of_the_tokens) {
    for (const bool others_succeed : {true, false}) {
        const retry::budget budget{{.ratio = 0, .per_second = 0, .burst = 10}};
        const auto policy = every_second(100).budget(budget);
        const auto poison = spawn(outcome_of(failing, policy));
        time.advance(1ms);
        if (others_succeed) run_call(healthy, policy);
        time.run();
        BOOST_TEST(poison->get().report().reason == end_reason::budget_exhausted);
        BOOST_TEST(budget.available() == (others_succeed ? 4 : 0));
        script flaky{{.throws = reset}, {}};
        BOOST_TEST(!!run(flaky, policy) == others_succeed);
    }
}

BOOST_AUTO_TEST_CASE(only_a_scheduled_retry_costs_a_token) {
    const retry::budget budget{{.ratio = 0, .per_second = 0, .burst = 3}};
    const auto policy = every_second().budget(budget);
    BOOST_TEST(run_call(failing, policy.deadline(1s)) == end_reason::deadline_exceeded);
    BOOST_TEST(run_call(failing, policy.give_up_on(refused)) == end_reason::not_retryable);
    BOOST_TEST(run_call(failing, policy.breaker(retry::circuit_breaker{{.min_attempts = 1}})) ==
               end_reason::circuit_open);
    BOOST_CHECK_THROW(run_call(failing, policy.on_event([](const auto&) { throw 1; })), int);
    BOOST_TEST(budget.available() == 3);
}

BOOST_AUTO_TEST_CASE(a_token_is_refunded_if_its_retry_never_starts) {
    const retry::budget budget{{.ratio = 0, .per_second = 0, .burst = 3}};
    std::stop_source stop;
    const std::vector<std::function<void()>> obstacles{[&] { cancel(); }, [&] { time.stall(1min); },
                                                       [&] { open_breaker(single_attempt); },
                                                       [&] { stop.request_stop(); }};
    for (const auto& obstacle : obstacles) {
        breaker = retry::circuit_breaker{{.min_attempts = 2}};
        single_attempt = single_attempt.breaker(breaker);
        const auto policy = single_attempt.max_attempts(2).budget(budget).deadline(1min).stop_on(stop.get_token());
        const auto waiting = spawn(outcome_of(failing, policy));
        time.advance(0s);
        BOOST_TEST(budget.available() == 2);
        obstacle();
        time.run();
        BOOST_TEST(waiting->get().report().attempts == 1);
        BOOST_TEST(budget.available() == 3);
    }
    {
        on_virtual_time short_lived;
        short_lived.spawn(outcome_of(failing, every_second().budget(budget)));
        short_lived.time.advance(0s);
    }
    BOOST_TEST(budget.available() == 3);
}

BOOST_AUTO_TEST_CASE(it_follows_a_simple_model) {
    for (unsigned seed = 0; seed < 20; ++seed) {
        std::mt19937 random{seed};
        const int ratio = static_cast<int>(random() % 5) * 100; // the model counts thousandths, exactly
        const int per_second = static_cast<int>(random() % 4);
        const int burst = 1000 + static_cast<int>(random() % 5) * 1000;
        const retry::budget budget{
            {.ratio = ratio / 1000.0, .per_second = per_second * 1.0, .burst = burst / 1000.0}};
        const auto policy = every_second(3).backoff(retry::constant(0s)).budget(budget);

        int model = burst;
        for (int round = 0; round < 60; ++round) {
            const int pause = static_cast<int>(random() % 4) * 100;
            time.advance(pause * 1ms);
            model = std::min(burst, model + pause * per_second + ratio);
            const bool fails = random() % 2 == 0;
            const int retries = fails ? std::min(2, model / 1000) : 0;
            model -= retries * 1000;
            BOOST_REQUIRE_EQUAL(run(fails ? failing : healthy, policy).report().attempts, 1 + retries);
            BOOST_REQUIRE_SMALL(budget.available() - model / 1000.0, 1e-6);
        }
    }
}

BOOST_AUTO_TEST_CASE(invalid_options_are_rejected) {
    CHECK_REJECTED(retry::budget({.ratio = -0.5}), "ratio", "-0.5");
    CHECK_REJECTED(retry::budget({.per_second = std::numeric_limits<double>::quiet_NaN()}), "per_second", "nan");
    CHECK_REJECTED(retry::budget({.burst = -1}), "burst", "-1");
}

BOOST_AUTO_TEST_SUITE_END()
