#include "../../../../src/admission/concurrency_limit/pacer.hpp"
#include "samples.hpp"

BOOST_AUTO_TEST_SUITE(limit_pacer)

using limit_test::get_seconds;
using limit_test::make_estimator;
using limit_test::make_time;
using limit_test::components::pacer;

BOOST_AUTO_TEST_CASE(it_spaces_starts_only_below_a_limit_of_1) {
    pacer spacing;
    spacing.record_start(make_time(10));
    BOOST_TEST((spacing.get_next_start(1, 1) == asio_retry::time_point::min()));
    BOOST_TEST(get_seconds(spacing.get_next_start(1, 0.25)) == 14);
    spacing.record_start(make_time(14));
    spacing.refund_start();
    BOOST_TEST(get_seconds(spacing.get_next_start(1, 0.25)) == 14);
}

BOOST_AUTO_TEST_CASE(consecutive_results_accelerate_and_the_opposite_result_resets_that) {
    pacer spacing;
    CHECK_NEAR(std::log(spacing.record_drop()), -0.05);
    CHECK_NEAR(std::log(spacing.record_drop()), -0.1);
    CHECK_NEAR(std::log(spacing.record_response(true)), 0.01);
    CHECK_NEAR(std::log(spacing.record_response(false)), 0.04 / 30);
    CHECK_NEAR(std::log(spacing.record_drop()), -0.05);
}

BOOST_AUTO_TEST_CASE(only_the_first_drop_after_a_response_refunds_its_start) {
    pacer spacing;
    spacing.record_start(make_time(10));
    static_cast<void>(spacing.record_response(false));
    for (const double expected : {12.0, 22.0}) {
        spacing.record_start(make_time(20));
        static_cast<void>(spacing.record_drop());
        BOOST_TEST(get_seconds(spacing.get_next_start(1, 0.5)) == expected);
    }
}

BOOST_AUTO_TEST_CASE(after_a_timeout_the_maximum_spacing_ignores_queueing) {
    auto latency = make_estimator(0.1);
    CHECK_NEAR(pacer::get_min_limit(latency, true), 1.0 / 6);
    for (int i = 0; i < 100; ++i) latency.record_sample({make_time(0), 5}, 0.1, 1);
    BOOST_TEST(pacer::get_min_limit(latency, true) == 1);
}

BOOST_AUTO_TEST_CASE(after_a_rejection_the_maximum_spacing_is_two_response_intervals) {
    limit_test::components::latency_estimator latency;
    for (int i = 0; i < 1000; ++i) latency.record_sample({make_time(0), 0.001}, 0.5, 0.01);
    CHECK_NEAR(0.001 / pacer::get_min_limit(latency, false), 1.0);
}

BOOST_AUTO_TEST_SUITE_END()
