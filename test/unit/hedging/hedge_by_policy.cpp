#include "harness.hpp"

namespace {

struct hedging_by_policy : on_virtual_time {
    retry::outcome<int> hedge(script& op, const retry::policy& policy) {
        return run(retry::async_hedge(std::ref(op), policy, retry::as_outcome));
    }
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(hedge_by_policy, hedging_by_policy)

BOOST_AUTO_TEST_CASE(at_most_max_running_run) {
    script op{{1min}, {10s, refused}, {1h}};
    BOOST_TEST(hedge(op, every_second(9).hedge_after(1s)).value() == 1);
    BOOST_TEST(op.start_times() == (durations{0s, 1s, 11s}));

    script more{{1min}};
    BOOST_TEST(hedge(more, every_second().unlimited_attempts().hedge_after(0s, 5)).report().attempts == 5);
}

BOOST_AUTO_TEST_CASE(unlimited_hedges_that_fail_wait_the_backoff) {
    script op{{3500ms}, {0s, refused}};
    BOOST_TEST(hedge(op, every_second().unlimited_attempts().hedge_after(0s)).value() == 1);
    BOOST_TEST(op.start_times() == (durations{0s, 0s, 1s, 2s, 3s}));
}

BOOST_AUTO_TEST_CASE(only_async_hedge_with_a_policy_that_permits_it_overlaps) {
    const auto permitting = every_second().hedge_after(1s);
    script retried{{1min, refused}, {1min}};
    BOOST_TEST(hedge(retried, every_second().unlimited_attempts()).value() == 2);
    BOOST_TEST(retried.start_times() == (durations{0s, 61s}));

    script slow{{1min}};
    BOOST_TEST(run(slow, permitting).report().attempts == 1);
}

BOOST_AUTO_TEST_CASE(it_has_the_token_form) {
    script op{{1min}, {1s}};
    int winner = 0;
    retry::async_hedge(io, std::ref(op), every_second().hedge_after(1s),
                       [&](const std::exception_ptr&, int number) { winner = number; });
    time.run();
    BOOST_TEST(winner == 2);
}

BOOST_AUTO_TEST_CASE(bad_values_are_named) {
    CHECK_REJECTED(every_second().hedge_after(-1s), "hedge_after", "-1");
    CHECK_REJECTED(every_second().hedge_after(1s, 0), "max_running", "0");
}

BOOST_AUTO_TEST_SUITE_END()
