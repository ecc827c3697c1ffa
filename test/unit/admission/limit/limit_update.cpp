#include "../../../../src/admission/concurrency_limit/limit_update.hpp"
#include "samples.hpp"

BOOST_AUTO_TEST_SUITE(limit_limit_update)

using limit_test::components::limit_update;

BOOST_AUTO_TEST_CASE(slow_start_adds_up_to_0_6_steps) {
    const auto get_increase = [](double initial, double headroom) {
        limit_update limit{initial};
        limit.apply_slow_start(headroom);
        return limit.value() - initial;
    };
    CHECK_NEAR(get_increase(20, 5), 0.6);
    CHECK_NEAR(get_increase(20, 0.4), 0.3);
    CHECK_NEAR(get_increase(2, 5), 0.3);
    BOOST_TEST(get_increase(20, -1) == 0);
}

BOOST_AUTO_TEST_CASE(congestion_avoidance_at_most_halves_the_limit_between_probes) {
    limit_update limit{20};
    limit.reset_floor();
    limit.apply_congestion_avoidance(-10, true);
    CHECK_NEAR(limit.value(), 18.6);
    for (const double expected : {10.0, 5.0, 2.5, 1.25, 1.0}) {
        limit.apply_congestion_avoidance(-1000, true);
        BOOST_TEST(limit.value() == expected);
        limit.reset_floor();
    }
}

BOOST_AUTO_TEST_CASE(an_underutilized_limit_does_not_increase) {
    limit_update limit{20};
    BOOST_TEST(!limit.is_utilized(10));
    BOOST_TEST(limit.is_utilized(11));
    limit.apply_congestion_avoidance(10, false);
    BOOST_TEST(limit.value() == 20);
    limit.apply_congestion_avoidance(10, true);
    CHECK_NEAR(limit.value(), 21.4);
}

BOOST_AUTO_TEST_CASE(a_drop_decreases_it_from_the_in_flight_count) {
    limit_update limit{20};
    limit.apply_drop(10, 0.5);
    BOOST_TEST(limit.value() == 9);
    limit.apply_drop(2, 0.5);
    BOOST_TEST(limit.value() == 1.5);
    limit.apply_drop(1, 0.5);
    BOOST_TEST(limit.value() == 0.5);
    BOOST_TEST(limit.is_paced());
}

BOOST_AUTO_TEST_SUITE_END()
