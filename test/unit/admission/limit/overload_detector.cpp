#include "../../../../src/admission/concurrency_limit/overload_detector.hpp"
#include "samples.hpp"

BOOST_AUTO_TEST_SUITE(limit_overload_detector)

using limit_test::components::overload_detector;

/// Runs one period that begins at a limit of 20, with a timeout of 1 s and an unloaded RTT of 0.5 s.
struct period {
    double final_limit = 20;
    double gap = 0.01;
    int queue_length = 100;
    int arrivals_per_response = 2;

    std::optional<double> run(overload_detector& detector) const {
        for (int i = 0; i < 48; ++i) static_cast<void>(detector.check_queue(100, 20, 0.02, 1, 0.5));
        std::optional<double> result;
        for (int i = 0; i < 48 && !result; ++i) {
            for (int j = 0; j < arrivals_per_response; ++j) detector.record_call_over_limit(final_limit);
            result = detector.check_queue(queue_length, final_limit, gap, 1, 0.5);
        }
        return result;
    }
};

BOOST_AUTO_TEST_CASE(the_drop_rate_is_high_above_40_percent) {
    for (const int drops_in_four : {1, 2}) {
        overload_detector detector;
        for (int i = 0; i < 200; ++i) detector.record_attempt(i % 4 < drops_in_four, 20);
        BOOST_TEST(detector.is_drop_rate_high() == (drops_in_four == 2));
        detector.cap_drop_rate(0.5);
        BOOST_TEST(!detector.is_drop_rate_high());
    }
}

BOOST_AUTO_TEST_CASE(overload_lasts_until_the_virtual_queue_has_drained) {
    overload_detector detector;
    detector.record_call_over_limit(6);
    BOOST_TEST(!detector.is_overloaded());
    detector.begin_overload(6);
    detector.record_call_over_limit(6); // it is at its maximum of 20
    detector.drain_virtual_queue(19);
    detector.record_call_over_limit(6);
    detector.drain_virtual_queue(1);
    BOOST_TEST(detector.is_overloaded());
    detector.drain_virtual_queue(1);
    BOOST_TEST(!detector.is_overloaded());
}

BOOST_AUTO_TEST_CASE(a_standing_queue_is_overload_if_it_is_as_long_as_the_limit) {
    for (const int length : {19, 20}) {
        overload_detector detector;
        BOOST_TEST(period{.queue_length = length}.run(detector).value_or(0) == 20);
        BOOST_TEST(detector.is_overloaded() == (length == 20));
    }
}

BOOST_AUTO_TEST_CASE(a_queue_does_not_stand_if_it_empties_or_drains_or_the_limit_grows) {
    for (const period& given :
         {period{.queue_length = 0}, period{.arrivals_per_response = 0}, period{.final_limit = 23}}) {
        overload_detector detector;
        BOOST_TEST(!given.run(detector));
        BOOST_TEST(!detector.is_overloaded());
    }
}

BOOST_AUTO_TEST_CASE(a_period_that_times_out_without_more_throughput_bounds_a_growing_limit) {
    overload_detector detector;
    CHECK_NEAR((period{.final_limit = 60, .gap = 0.1}.run(detector).value_or(0)), 5.0);
    BOOST_TEST(detector.is_overloaded());
}

BOOST_AUTO_TEST_CASE(a_period_that_times_out_with_more_throughput_does_not) {
    overload_detector detector;
    for (int i = 0; i < 80; ++i) {
        const double limit = 20 + 0.5 * i;
        const double gap = 0.1 * std::pow(0.97, i);
        detector.record_call_over_limit(limit);
        BOOST_TEST(!detector.check_queue(100, limit, gap, 1, 0.5));
    }
}

BOOST_AUTO_TEST_SUITE_END()
