#include "asking.hpp"
#include "limits.hpp"

namespace {

struct with_priorities : with_limits {
    using enum retry::priority;

    /// Each lets one attempt of `slow` start every 10 s, and three calls wait.
    [[nodiscard]] static std::vector<retry::policy> each_limit() {
        return {every_second(1).concurrency(retry::concurrency_limit::fixed(1, 3)),
                every_second(1).rate(retry::rate_limit{{.per_second = 0.1, .max_wait = 35s}})};
    }

    [[nodiscard]] static bool was_refused(const pending& call) { return call->done && ended(call).attempts == 0; }
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(priorities, with_priorities)

BOOST_AUTO_TEST_CASE(the_highest_is_served_first_and_the_lowest_and_newest_refused_first) {
    for (const auto& policy : each_limit()) {
        start(slow, policy.priority(low));
        const auto first_low = start(slow, policy.priority(low));
        const auto second_low = start(slow, policy.set("priority", "low"));
        const auto unset = start(slow, policy);
        BOOST_TEST(was_refused(start(slow, policy.priority(low))));

        const auto first_high = start(slow, policy.priority(high));
        BOOST_TEST((was_refused(second_low) && !first_low->done));
        const auto second_high = start(slow, policy.set("priority", "high"));
        BOOST_TEST(was_refused(first_low));
        BOOST_TEST(was_refused(start(slow, policy.priority(normal))));
        time.run();
        BOOST_TEST(ended(first_high).elapsed == 20s);
        BOOST_TEST(ended(second_high).elapsed == 30s);
        BOOST_TEST(ended(unset).elapsed == 40s);
    }
}

BOOST_AUTO_TEST_CASE(a_call_that_is_overtaken_again_and_again_waits_no_longer_than_max_wait) {
    const auto policy = every_second(1).rate(retry::rate_limit{{.per_second = 1, .max_wait = 5s}});
    start(instant, policy);
    const auto overtaken = start(instant, policy);
    start(instant, policy.priority(high));
    for (int second = 0; second < 20; ++second) {
        start(instant, policy.priority(high));
        if (second % 2 == 0) start(instant, policy);
        time.advance(1s);
    }
    time.run();
    BOOST_TEST(ended(overtaken).reason == end_reason::rate_limited);
    BOOST_TEST(ended(overtaken).elapsed <= 5s);
}

BOOST_AUTO_TEST_CASE(nested_calls_wait_by_priority_and_are_never_pushed_out) {
    const auto policy = retry::policy{}.concurrency(retry::concurrency_limit::fixed(1, 1));
    const asking outer{policy};
    asking borrower{policy, &outer};
    asking lowly{policy.priority(low), &outer};
    asking urgent{policy.priority(high), &outer};
    BOOST_TEST(asking{policy.priority(high)}.waits());
    borrower.end();
    BOOST_TEST((urgent.runs() && lowly.waits()));
}

BOOST_AUTO_TEST_CASE(a_nested_call_has_the_enclosing_priority_unless_it_sets_one) {
    for (const auto& policy : each_limit()) {
        const auto inherits = [&] { return outcome_of(slow, policy); };
        const auto sets_its_own = [&] { return outcome_of(slow, policy.priority(low)); };
        start(slow, policy);
        const auto lowered = spawn(retry::async_retry(sets_its_own, retry::policy{}.priority(high)));
        const auto plain = start(slow, policy);
        const auto raised = spawn(retry::async_retry(inherits, retry::policy{}.priority(high)));
        time.run();
        BOOST_TEST(ended(raised).elapsed == 20s);
        BOOST_TEST(ended(plain).elapsed == 30s);
        BOOST_TEST(ended(lowered).elapsed == 40s);
    }
}

BOOST_AUTO_TEST_CASE(a_number_that_is_no_priority_is_refused) {
    CHECK_REJECTED(retry::policy{}.priority(static_cast<retry::priority>(3)), "priority", "3");
}

BOOST_AUTO_TEST_SUITE_END()
