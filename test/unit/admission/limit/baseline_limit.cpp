#include "../../../../src/admission/concurrency_limit/baseline_limit.hpp"
#include "samples.hpp"

BOOST_AUTO_TEST_SUITE(limit_baseline_limit)

using limit_test::components::baseline_limit;

BOOST_AUTO_TEST_CASE(three_consecutive_responses_within_the_target_restore_it_once) {
    baseline_limit baseline;
    baseline.record_concurrency(16);
    baseline.record_decrease();
    for (const bool is_within_target : {true, true, false, true, true})
        BOOST_TEST(baseline.record_response(is_within_target) == 0);
    BOOST_TEST(baseline.record_response(true) == 24);
    for (int i = 0; i < 5; ++i) BOOST_TEST(baseline.record_response(true) == 0);
}

BOOST_AUTO_TEST_CASE(each_restoration_halves_the_mean) {
    baseline_limit baseline;
    baseline.record_concurrency(32);
    double restored = 0;
    for (int i = 0; i < 6; ++i) {
        if (i % 3 == 0) baseline.record_decrease();
        restored = baseline.record_response(true);
    }
    BOOST_TEST(restored == 24);
}

BOOST_AUTO_TEST_SUITE_END()
