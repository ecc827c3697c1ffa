// When a stage may run an item again, for operations that do not use HTTP.

#include "stage_fixture.hpp"

namespace stages {

BOOST_FIXTURE_TEST_SUITE(stage_side_effects, stage_fixture)

BOOST_AUTO_TEST_CASE(max_attempts_of_one_runs_each_item_at_most_once) {
    const retry::policy once = policy.max_attempts(1);
    count = 0;
    for (const retry::policy& variant : {once, once.attempt_timeout(1s), once.deadline(1s), once.idempotent()}) {
        for (const reply& failure :
             {reply{.fails = reset}, reply{.fails = busy}, reply{.takes = 2s, .fails = timed_out}}) {
            policy = variant;
            count += 3;
            attempts.clear();
            service = [&](int) -> reply { return failure; };
            BOOST_TEST(run(stage()).failed == 3);
            BOOST_TEST(attempts.size() == 3U);
        }
    }
    BOOST_TEST(is_whole());
}

BOOST_AUTO_TEST_CASE(max_attempts_of_one_waits_for_a_nested_guard_only_if_nothing_was_sent) {
    for (const bool sends_first : {false, true}) {
        const retry::policy limited = policy.concurrency(retry::concurrency_limit::fixed(1, 0));
        int run_count = 0;
        const auto send = []() -> awaitable<void> { return async_sleep(10ms); };
        const auto operation = [&](int) -> awaitable<void> {
            ++run_count;
            if (sends_first) co_await retry::async_retry(send);
            co_await retry::async_retry(send, limited);
        };
        const auto sink = [](int, const retry::outcome<void>&) {};
        const auto report =
            run(retry::async_for_each(std::views::iota(0, 2), operation, sink, policy.max_attempts(1)));
        BOOST_TEST(report.succeeded == (sends_first ? 1 : 2));
        BOOST_TEST((run_count == 2) == sends_first);
    }
}

BOOST_AUTO_TEST_CASE(a_keyed_batch_is_not_split_after_an_error_that_is_no_rejection) {
    takes_keys = true;
    count = 0;
    for (const error_code& code : {denied, busy}) {
        count += 4;
        attempts.clear();
        bulk_service = [&](std::span<const int>) -> reply { return {.fails = code}; };
        BOOST_TEST(run(batches()).failed == 4);
        BOOST_TEST(std::ranges::count(attempts, attempts.front().key, &attempt_made::key) == std::ssize(attempts));
        BOOST_TEST(sunk.back().report.committed);
    }
}

BOOST_AUTO_TEST_SUITE_END()

} // namespace stages
