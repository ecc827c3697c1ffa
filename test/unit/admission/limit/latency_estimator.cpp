#include "samples.hpp"

BOOST_AUTO_TEST_SUITE(limit_latency_estimator)

using limit_test::make_estimator;
using limit_test::make_time;
using limit_test::components::latency_estimator;

BOOST_AUTO_TEST_CASE(warm_up_ends_at_the_eighth_sample) {
    BOOST_TEST(latency_estimator{}.rtt() == 1);
    BOOST_TEST(make_estimator(0.1, 7).is_warming_up());
    BOOST_TEST(!make_estimator(0.1, 8).is_warming_up());
}

BOOST_AUTO_TEST_CASE(each_average_has_its_own_window) {
    auto estimator = make_estimator(1);
    estimator.record_sample({make_time(2000), 5}, 1, 6);
    CHECK_NEAR(estimator.rtt(), 1 + 4.0 / 40);
    CHECK_NEAR(estimator.recent_log(), std::log(5) / 10);
    CHECK_NEAR(estimator.latest(), 2.0);
}

BOOST_AUTO_TEST_CASE(an_overtaken_response_is_not_among_the_latest) {
    auto estimator = make_estimator(1);
    estimator.record_sample({make_time(0), 1000}, 1, 1);
    BOOST_TEST(estimator.latest() == 1);
}

BOOST_AUTO_TEST_CASE(alternation_is_noise_and_a_change_of_level_is_not) {
    auto alternating = make_estimator(1);
    auto shifted = alternating;
    for (int i = 0; i < 1000; ++i) {
        alternating.record_sample({make_time(0), i % 2 == 0 ? 1 : std::exp(1)}, 1, 1);
        shifted.record_sample({make_time(0), i < 500 ? 1 : std::exp(1)}, 1, 1);
    }
    CHECK_NEAR(alternating.get_standard_error(2), 0.5);
    BOOST_TEST(shifted.get_standard_error(2) < 0.02);
}

BOOST_AUTO_TEST_CASE(a_long_gap_counts_as_one_second) {
    auto after_hour = make_estimator(0.01);
    auto after_second = after_hour;
    after_hour.record_sample({make_time(0), 0.01}, 3600, 1);
    after_second.record_sample({make_time(0), 0.01}, 1, 1);
    BOOST_TEST(after_hour.response_interval() == after_second.response_interval());
    CHECK_NEAR(make_estimator(0.1).response_interval(), 0.1);
}

BOOST_AUTO_TEST_CASE(the_minimum_rtt_slowly_follows_a_slower_service) {
    auto estimator = make_estimator(0.1);
    for (int i = 0; i < 100; ++i) estimator.record_sample({make_time(0), 0.4}, 0.4, 1);
    BOOST_TEST(estimator.max_unloaded_rtt() < 0.25);
    for (int i = 0; i < 1500; ++i) estimator.record_sample({make_time(0), 0.4}, 0.4, 1);
    CHECK_NEAR(estimator.max_unloaded_rtt(), 0.8);
}

BOOST_AUTO_TEST_CASE(a_stall_inflates_the_rtt_at_most_tenfold) {
    auto estimator = make_estimator(0.1);
    estimator.record_sample({make_time(0), 1000}, 1, 1);
    estimator.discard_stall(std::log(0.1));
    CHECK_NEAR(estimator.rtt(), 1.0);
}

BOOST_AUTO_TEST_SUITE_END()
