#include "stage_fixture.hpp"

namespace stages {

bool has(std::span<const int> items, int item) { return std::ranges::count(items, item) > 0; }

BOOST_FIXTURE_TEST_SUITE(for_each_batch, stage_fixture)

BOOST_AUTO_TEST_CASE(batches_are_full_and_the_options_count_them) {
    count = 1050;
    bulk_service = [](std::span<const int> items) { return reply{.takes = has(items, 0) ? 1s : 10ms}; };
    BOOST_TEST(run(batches({.concurrency = 2, .ordered = true, .window = 5})).succeeded == 1050);
    BOOST_TEST((is_whole(true) && attempts.size() == 11U && most_held == 400));
    BOOST_TEST(std::ranges::max(attempts, {}, &attempt_made::beside).beside == 1);
}

BOOST_AUTO_TEST_CASE(a_batch_lingers_from_its_first_item) {
    count = 6;
    before_read = [](int) { return async_sleep(20ms); };
    run(batches());
    BOOST_TEST((attempts[0].at == 70ms && attempts[0].items == std::vector{0, 1, 2} && is_whole()));
}

BOOST_AUTO_TEST_CASE(short_batches_fill_the_window_and_no_more) {
    count = 0;
    before_read = [](int) { return async_sleep(20ms); };
    bulk_service = [](std::span<const int>) { return reply{.takes = 1s}; };
    for (const int window : {1, 2, 3}) {
        count += 50;
        run(batches({.window = window, .size = 4}));
        BOOST_TEST((is_whole() && most_held <= 4 * window && most_held > 4 * (window - 1)));
    }
}

BOOST_AUTO_TEST_CASE(only_retryable_items_are_sent_again_under_another_key) {
    takes_keys = true;
    count = 10;
    service = [&](int item) {
        return reply{.fails = item == 2                                      ? denied
                              : item == 4 || (item == 6 && attempts.empty()) ? busy
                                                                             : error_code{}};
    };
    run(batches({.ordered = true}));
    BOOST_TEST((is_whole(true) && failed() == std::set{2, 4}));
    BOOST_TEST((attempts[1].items == std::vector{4, 6} && attempts[2].items == std::vector{4}));
    BOOST_TEST((attempts[0].key != attempts[1].key && attempts[1].key != attempts[2].key));
    BOOST_TEST((sunk[2].report.reason == end_reason::not_retryable && sunk[2].report.code() == denied));
    BOOST_TEST((sunk[4].report.reason == end_reason::attempts_exhausted && sunk[4].report.failures.size() >= 4U));
    BOOST_TEST((sunk[0].report.attempts == 1 && sunk[6].report.attempts == 2));
    BOOST_TEST(sunk[4].report.attempts == std::ssize(attempts));
}

BOOST_AUTO_TEST_CASE(a_vector_of_another_length_fails_all_for_good) {
    int calls = 0;
    const auto op = [&](std::span<const int>) { return ++calls, std::vector<std::tuple<error_code, int>>(2); };
    const auto sink = [](int, const retry::outcome<std::tuple<error_code, int>>& ended) {
        BOOST_TEST(contains(ended.report().last_failure()->message(), "2 results for 3 items"));
    };
    BOOST_TEST(run(retry::async_for_each_batch(std::views::iota(0, 3), op, sink)).failed == 3);
    BOOST_TEST(calls == 1);
}

BOOST_AUTO_TEST_CASE(a_batch_that_may_have_been_applied_is_sent_whole_with_its_key) {
    takes_keys = true;
    count = 1000;
    bulk_service = [&](std::span<const int> items) {
        const int made = attempts_of(0);
        return reply{.fails = !has(items, 0) || made == 3 ? error_code{} : made == 0 ? reset : busy};
    };
    BOOST_TEST(run(batches()).succeeded == 1000);
    for (const attempt_made& one : attempts) {
        BOOST_TEST((one.items.size() == 100U && has(one.items, 0) == (one.key == attempts[0].key)));
    }
}

BOOST_AUTO_TEST_CASE(a_refused_batch_is_halved_until_the_bad_items_are_alone) {
    count = 0;
    for (const error_code& code : {denied, busy, reset}) {
        for (const auto& [items, every] : {std::pair{100, 100}, {1000, 500}, {1000, 20}}) {
            policy = code == reset ? retry::policy{}.seed(1).idempotent() : retry::policy{}.seed(1);
            count += items;
            bulk_service = [&, step = every](std::span<const int> batch) {
                return reply{.fails = std::ranges::any_of(batch, [&](int item) { return item % step == 7; })
                                          ? code
                                          : error_code{}};
            };
            BOOST_TEST(run(batches()).failed == items / every);
        }
    }
    BOOST_TEST(is_whole());
}

BOOST_AUTO_TEST_CASE(nothing_of_a_committed_batch_runs_again) {
    count = 200;
    service = [](int item) { return reply{.fails = item == 150 ? busy : error_code{}}; };
    bulk_service = [](std::span<const int> items) {
        return reply{.fails = has(items, 0) ? busy : error_code{}, .commits = true};
    };
    BOOST_TEST(run(batches()).failed == 101);
    BOOST_TEST((attempts.size() == 2U && sunk.front().report.reason == end_reason::committed));
}

BOOST_AUTO_TEST_CASE(an_outage_costs_no_item_whether_batches_or_their_items_fail) {
    count = 0;
    for (const error_code& code : {refused, busy, reset, error_code{}}) {
        for (const int items : {50, 5000}) {
            const retry::duration from = time.elapsed() + (items > 50 ? 15ms : 0ms);
            count += items;
            service = [&](int) { return reply{.fails = between(from, from + 60s) ? busy : error_code{}}; };
            bulk_service = [&](std::span<const int>) {
                return reply{.fails = between(from, from + 60s) ? code : error_code{}};
            };
            BOOST_TEST(run(batches()).succeeded == items);
            BOOST_TEST(attempts_between(from + 1s, from + 60s) <= 30);
        }
    }
    BOOST_TEST(is_whole());
}

BOOST_AUTO_TEST_CASE(five_percent_of_poison_records_are_isolated_within_a_minute) {
    count = 3000;
    bulk_service = [](std::span<const int> batch) {
        const bool has_poison = std::ranges::any_of(batch, [](int item) { return item * 7919 % 100 < 5; });
        return reply{.fails = has_poison ? busy : error_code{}};
    };
    BOOST_TEST(run(batches()).failed == 150);
    BOOST_TEST(time.elapsed() < 60s);
}

BOOST_AUTO_TEST_CASE(a_stop_during_an_outage_ends_the_stage_promptly) {
    count = 1'000'000;
    for (const reply& outage : {reply{.fails = busy}, reply{.fails = busy, .hint = 120s}, reply{.takes = 1h}}) {
        std::stop_source stopping;
        policy = policy.attempt_timeout(10s).stop_on(stopping.get_token());
        bulk_service = [&](std::span<const int>) { return outage; };
        const auto result = spawn(batches());
        time.advance(20s);
        attempts.clear();
        stopping.request_stop();
        time.advance(15s);
        BOOST_TEST((result->get().reason == end_reason::stopped && is_whole()));
        BOOST_TEST(attempts.size() <= 8U);
    }
}

BOOST_AUTO_TEST_SUITE_END()

} // namespace stages
