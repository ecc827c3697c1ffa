// Which traffic opens a breaker that has the default options.

#include "fleet.hpp"

namespace {

struct breaker_scenario_fixture : fleet {
    /// A call that has no replica set, and whose attempts all follow `usual`.
    void spawn_direct_call(const retry::policy& policy) {
        const auto operation = [step = usual]() -> awaitable<int> {
            co_await async_sleep(step.takes);
            if (step.throws) throw system_error{step.throws};
            co_return 0;
        };
        spawn(retry::async_retry(operation, policy.breaker(breaker), retry::as_outcome));
    }

    void spawn_call(bool has_replicas, const retry::policy& policy) {
        if (!has_replicas) return spawn_direct_call(policy);
        spawn(call(policy.breaker(breaker)));
    }

    [[nodiscard]] bool is_closed() const { return breaker.state() == retry::circuit_state::closed; }

    retry::circuit_breaker breaker;
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(breaker_scenarios, breaker_scenario_fixture)

BOOST_AUTO_TEST_CASE(a_hung_service_opens_it_within_10_s) {
    const auto deadline_only = retry::policy{}.deadline(2s);
    for (const auto& policy : {deadline_only, deadline_only.attempt_timeout(2s)}) {
        for (const bool has_replicas : {false, true}) {
            for (const auto healthy_time : {0s, 12s}) {
                BOOST_TEST_INFO_SCOPE("has_replicas " << has_replicas << ", healthy for " << healthy_time.count());
                breaker = retry::circuit_breaker{};
                start(3, retry::replica_choice::fastest);
                const retry::duration hang_start = time.elapsed() + healthy_time;
                while (is_closed() && time.elapsed() < hang_start + 10s) {
                    usual = {.takes = time.elapsed() < hang_start ? retry::duration{10ms} : 1h};
                    spawn_call(has_replicas, policy);
                    time.advance(100ms);
                }
                BOOST_TEST((!is_closed() && time.elapsed() >= hang_start + 2s));
                time.run();
            }
        }
    }
}

BOOST_AUTO_TEST_CASE(short_timeouts_do_not_open_it) {
    usual = {.takes = 100ms};
    spawn_direct_call(every_second());
    time.run();
    for (const auto& policy : {every_second().deadline(20ms), every_second().attempt_timeout(20ms)}) {
        for (int i = 0; i < 50; ++i) spawn_direct_call(policy);
        time.run();
        BOOST_TEST(is_closed());
    }
}

BOOST_AUTO_TEST_CASE(poison_requests_do_not_open_it_even_if_they_come_first) {
    for (const bool has_replicas : {false, true}) {
        breaker = retry::circuit_breaker{};
        for (int i = 0; i < 100; ++i) {
            usual = {.takes = 10ms, .throws = i % 10 < 3 ? reset : error_code{}};
            spawn_call(has_replicas, every_second(4).backoff(retry::constant(50ms)));
            time.run();
            BOOST_REQUIRE(is_closed());
        }
    }
}

BOOST_AUTO_TEST_CASE(the_first_failures_of_a_burst_open_it_only_if_the_rest_fail) {
    for (const bool rest_fail : {false, true}) {
        breaker = retry::circuit_breaker{};
        for (int i = 0; i < 100; ++i) {
            usual = {.takes = i < 25 ? 1ms : 20ms, .throws = i < 25 || rest_fail ? reset : error_code{}};
            spawn_direct_call(every_second(1));
        }
        time.run();
        BOOST_TEST(is_closed() == !rest_fail);
    }
}

BOOST_AUTO_TEST_CASE(failed_first_attempts_open_it_although_their_retries_succeed) {
    const auto policy = every_second().backoff(retry::constant(1ms)).breaker(breaker);
    for (int i = 0; i < 21; ++i) {
        BOOST_REQUIRE(is_closed());
        script flaky{{.throws = i % 5 < 3 ? reset : error_code{}}, {}};
        BOOST_TEST(!!run(flaky, policy) == (i < 20));
    }
    BOOST_TEST(!is_closed());
}

BOOST_AUTO_TEST_CASE(a_single_call_opens_it_once_the_window_holds_no_success) {
    const auto policy = every_second(1000).backoff(retry::constant(100ms)).breaker(breaker);
    script healthy{{}};
    script failing{{.throws = reset}};
    BOOST_TEST(run(failing, policy).report().attempts == 20);

    breaker.reset();
    BOOST_TEST(!!run(healthy, policy));
    const retry::report ended = run(failing, policy).report();
    BOOST_TEST(ended.reason == end_reason::circuit_open);
    BOOST_TEST(ended.elapsed == 10s + 19 * 100ms);
}

BOOST_AUTO_TEST_SUITE_END()
