// The six rules of docs/pipelines.md, through the public API.

#include "stage_fixture.hpp"

#include <random>

namespace stages {

/// Has what the stage looks for in a response of Beast's.
struct response {
    unsigned status = 0;
    [[nodiscard]] unsigned result_int() const { return status; }
};

const error_code unavailable{EBUSY, retry::detail::errors::generic_category()}; // an overload signal, as a 503 is

BOOST_FIXTURE_TEST_SUITE(stage_outages, stage_fixture)

BOOST_AUTO_TEST_CASE(an_outage_costs_no_item_and_few_attempts_under_any_policy) {
    const retry::policy plain = policy;
    count = 0;
    for (const error_code& code : {refused, busy, reset}) {
        const int min_attempts = code == refused ? 1 : 2; // with 1, an item that was sent never runs again
        for (const auto& variant :
             {plain, plain.breaker(retry::circuit_breaker{}), plain.max_attempts(min_attempts),
              plain.deadline(50ms), plain.budget(retry::budget{})}) {
            const retry::duration from = time.elapsed() + 25ms;
            policy = variant;
            count += 600;
            service = [&](int) { return reply{.fails = between(from, from + 60s) ? code : error_code{}}; };
            BOOST_TEST(run(stage({.concurrency = 64})).succeeded == 600);
            BOOST_TEST(attempts_between(from + 100ms, from + 60s) <= 30);
        }
    }
    BOOST_TEST(is_whole());
}

BOOST_AUTO_TEST_CASE(probes_go_one_at_a_time_with_different_items_which_keep_their_keys) {
    policy = every_second();
    takes_keys = true;
    service = [&](int) { return reply{.fails = between(0s, 10s) ? busy : error_code{}}; };
    run(stage());
    std::set<int> probed;
    std::map<int, std::string> keys;
    for (const attempt_made& one : attempts) {
        if (one.at > 100ms && one.at < 10s) BOOST_TEST((one.beside == 0 && probed.insert(one.items[0]).second));
        BOOST_TEST(keys.try_emplace(one.items[0], one.key).first->second == one.key);
    }
    BOOST_TEST((probed.size() == 9U && failed().empty()));
    const auto first_success = sunk.front().at;
    BOOST_TEST(attempts_between(first_success, first_success + 1ms) == 16);
}

BOOST_AUTO_TEST_CASE(probes_follow_retry_after) {
    service = [&](int) { return between(0s, 50s) ? reply{.fails = busy, .hint = 20s} : reply{}; };
    BOOST_TEST(run(stage()).succeeded == 100);
    BOOST_TEST(attempts_between(100ms, 60s) == 2);
}

BOOST_AUTO_TEST_CASE(one_items_retry_after_does_not_delay_the_others) {
    count = 3000;
    service = [&](int item) {
        if (item == 0 && time.elapsed() == 0s) return reply{.fails = busy, .hint = 240s};
        return reply{.fails = between(1s, 1020ms) ? refused : error_code{}};
    };
    BOOST_TEST(run(stage()).succeeded == 3000);
    BOOST_TEST(sunk[2998].at < 5s);
}

BOOST_AUTO_TEST_CASE(a_hang_is_an_outage_under_a_timeout_or_a_deadline) {
    count = 0;
    for (const auto& variant : {policy.attempt_timeout(1s), policy.deadline(1s)}) {
        for (const int concurrency : {1, 16}) {
            const retry::duration from = time.elapsed() + 15ms;
            policy = variant;
            count += 100;
            service = [&](int) { return reply{.takes = between(from, from + 30s) ? 1h : 10ms}; };
            BOOST_TEST(run(stage({.concurrency = concurrency})).succeeded == 100);
        }
    }
}

BOOST_AUTO_TEST_CASE(an_outage_just_shorter_than_patience_costs_no_item) {
    count = 0;
    for (const int item_count : {1, 3, 1000}) {
        const retry::duration from = time.elapsed();
        count += item_count;
        service = [&](int) { return reply{.fails = between(from, from + 299s) ? busy : error_code{}}; };
        BOOST_TEST(run(stage()).succeeded == item_count);
    }
}

BOOST_AUTO_TEST_CASE(a_server_that_sheds_load_with_503_loses_no_item) {
    count = 3000;
    int served_count = 0;
    const auto op = [&](int) -> awaitable<error_code> {
        const bool is_shed = served_count >= 4;
        served_count += is_shed ? 0 : 1;
        co_await async_sleep(is_shed ? 2ms : 20ms);
        served_count -= is_shed ? 0 : 1;
        co_return is_shed ? unavailable : error_code{};
    };
    const auto sink = [](int, const retry::outcome<error_code>&) {};
    BOOST_TEST(
        run(retry::async_for_each(std::views::iota(0, count), op, sink, policy.retry_on(unavailable))).failed == 0);
    BOOST_TEST(time.elapsed() < 20s);
}

BOOST_AUTO_TEST_CASE(random_errors_lose_no_item) {
    count = 3000;
    service = [random = std::minstd_rand{1}](int) mutable {
        return reply{.fails = random() % 10 < 3 ? busy : error_code{}};
    };
    BOOST_TEST(run(stage()).succeeded == 3000);
}

BOOST_AUTO_TEST_CASE(a_poison_item_fails_within_seconds_even_if_its_host_refuses_connections) {
    count = 1000;
    service = [](int item) { return reply{.fails = item == 10 ? refused : item == 600 ? busy : error_code{}}; };
    run(stage({.ordered = true}));
    BOOST_TEST((is_whole(true) && failed() == std::set{10, 600} && time.elapsed() < 10s));
    BOOST_TEST((attempts_of(600) == 4 && sunk[600].report.reason == end_reason::attempts_exhausted));
}

BOOST_AUTO_TEST_CASE(a_run_of_poison_items_that_is_shorter_than_the_window_does_not_end_the_stage) {
    count = 0;
    for (const bool ordered : {false, true}) {
        for (const auto& [first, length] : {std::pair{0, 100}, {50, 3}, {200, 100}}) {
            const retry::duration started_at = time.elapsed();
            service = [begin = count + first, length](int item) {
                return reply{.fails = item >= begin && item < begin + length ? busy : error_code{}};
            };
            count += 1000;
            const auto report = run(stage({.ordered = ordered}));
            BOOST_TEST((report.failed == length && report.taken == 1000));
            BOOST_TEST(time.elapsed() - started_at < 60s);
        }
    }
}

BOOST_AUTO_TEST_CASE(a_run_at_the_end_of_a_window_that_a_poison_item_blocks_does_not_end_the_stage) {
    count = 1000;
    service = [](int item) {
        return reply{.fails = item == 50 || (item >= 155 && item < 190) ? busy : error_code{}};
    };
    BOOST_TEST(run(stage({.ordered = true})).succeeded == 964);
}

BOOST_AUTO_TEST_CASE(poison_items_in_order_survive_an_outage) {
    count = 0;
    for (unsigned seed = 0; seed < 10; ++seed) {
        const retry::duration from = time.elapsed() + 100ms + seed * 7ms;
        policy = policy.seed(seed);
        count += 1000;
        service = [&](int item) {
            return reply{.fails = between(from, from + 90s) ? refused : item % 50 == 7 ? busy : error_code{}};
        };
        BOOST_TEST(run(stage({.concurrency = 32, .ordered = true})).succeeded == 980);
    }
}

BOOST_AUTO_TEST_CASE(under_unlimited_attempts_a_deadline_ends_a_poison_item) {
    policy = policy.unlimited_attempts().deadline(2s);
    count = 400;
    service = [](int item) { return reply{.fails = item % 20 == 0 ? busy : error_code{}}; };
    BOOST_TEST(run(stage({.concurrency = 4})).failed == 20);
    BOOST_TEST((sunk.back().report.reason == end_reason::deadline_exceeded && time.elapsed() < 10s));
}

BOOST_AUTO_TEST_CASE(poison_items_beside_a_flaky_service_and_a_guard_fail_alone) {
    const retry::policy plain = policy.max_attempts(8);
    count = 0;
    for (const bool ordered : {false, true}) {
        for (const auto& variant :
             {plain, plain.breaker(retry::circuit_breaker{}), plain.budget(retry::budget{})}) {
            policy = variant;
            count += 1000;
            service = [random = std::minstd_rand{1}](int item) mutable {
                return reply{.fails = item % 200 == 50 || random() % 5 == 0 ? busy : error_code{}};
            };
            BOOST_TEST(run(stage({.ordered = ordered})).succeeded == 995);
        }
    }
}

BOOST_AUTO_TEST_CASE(a_committed_failure_shows_an_outage_and_never_runs_again) {
    service = [&](int) { return reply{.fails = between(0s, 30s) ? reset : error_code{}, .commits = true}; };
    const auto report = run(stage({.concurrency = 2}));
    BOOST_TEST((attempts.size() == 100U && report.failed < 25));
    BOOST_TEST((sunk[0].report.reason == end_reason::committed && sunk[0].report.committed));
}

BOOST_AUTO_TEST_CASE(idle_time_is_no_outage) {
    before_read = [](int item) { return async_sleep(item == 3 ? 1h : 0h); };
    service = [](int item) { return reply{.fails = item < 3 ? reset : error_code{}, .commits = true}; };
    BOOST_TEST(run(stage()).succeeded == 97);
}

BOOST_AUTO_TEST_CASE(after_patience_the_stage_fails_what_it_holds_and_throws_if_more_is_unread) {
    service = [](int) { return reply{.fails = refused}; };
    const auto report = run(stage({.patience = 60s}));
    BOOST_TEST((report.failed == 100 && report.reason == end_reason::deadline_exceeded));
    BOOST_TEST((time.elapsed() >= 60s && time.elapsed() < 62s));

    count = 1000;
    const auto error = thrown_by<retry::retry_error>([&] { run(stage()); });
    BOOST_TEST(
        (error.reason() == end_reason::deadline_exceeded && error.report().last_failure()->code() == refused));
    BOOST_TEST((is_whole() && taken <= 244));
}

BOOST_AUTO_TEST_CASE(a_probe_that_hangs_is_cancelled_soon_after_patience) {
    service = [&](int) { return between(0s, 1s) ? reply{.fails = refused} : reply{.takes = 100h}; };
    BOOST_TEST(run(stage({.patience = 60s})).failed == 100);
    BOOST_TEST(time.elapsed() < 74s);
}

BOOST_AUTO_TEST_CASE(an_enclosing_deadline_or_a_point_in_time_ends_the_stage) {
    service = [](int) { return reply{.fails = busy}; };
    count = 1000;
    const auto inside = [&]() -> awaitable<void> {
        try {
            co_await stage();
        } catch (const retry::retry_error& error) {
            BOOST_TEST(error.reason() == end_reason::deadline_exceeded);
        }
    };
    run(retry::async_retry(inside, retry::policy{}.deadline(10s)));
    BOOST_TEST((is_whole() && taken <= 128 && time.elapsed() == 10s));
    BOOST_TEST(sunk.back().report.reason == end_reason::deadline_exceeded);

    service = [](int) { return reply{.takes = 1s}; };
    policy = policy.deadline(retry::now(io.get_executor()) + 2500ms);
    BOOST_CHECK_THROW(run(stage()), retry::retry_error);
    BOOST_TEST((is_whole() && taken < 128 + 70));
}

BOOST_AUTO_TEST_CASE(a_nested_call_is_classified_by_its_cause_also_if_it_returns_its_response) {
    int poison_request_count = 0;
    const auto get = [&](int item) -> awaitable<response> {
        const auto once = [&](retry::attempt& attempt) -> awaitable<error_code> {
            co_await async_sleep(10ms);
            poison_request_count += int{item == 600};
            attempt.allow_retry();
            co_return item == 600 || between(55ms, 30s) ? error_code{503, retry::error_category()} : error_code{};
        };
        const error_code code = co_await retry::async_retry(once, policy);
        co_return response{code ? 503U : 200U};
    };
    const auto sink = [](int item, const retry::outcome<response>& ended) {
        BOOST_TEST((ended ? ended.value().status == 200 : item == 600 && ended.last_result()->status == 503));
    };
    BOOST_TEST(run(retry::async_for_each(std::views::iota(0, 2000), get, sink)).failed == 1);
    BOOST_TEST(poison_request_count == 16);
}

BOOST_AUTO_TEST_CASE(a_slow_source_loses_nothing_to_an_outage) {
    count = 40;
    before_read = [](int) { return async_sleep(5s); };
    service = [&](int item) {
        return reply{.fails = between(22s, 28s) || between(52s, 90s) || item == 25 ? busy : error_code{}};
    };
    run(stage());
    BOOST_TEST((failed() == std::set{25}));
}

BOOST_AUTO_TEST_SUITE_END()

} // namespace stages
