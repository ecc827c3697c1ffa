#include "../../../../src/admission/concurrency_limit/min_rtt_probe.hpp"
#include "samples.hpp"

BOOST_AUTO_TEST_SUITE(limit_min_rtt_probe)

using limit_test::make_estimator;
using limit_test::make_time;
using limit_test::components::min_rtt_probe;

/// An RTT of 0.1 s gives an interval of 2^28 ns.
struct probe_fixture {
    static constexpr double interval = 0.268435456;

    probe_fixture() { probe.record_unloaded_sample(-2, 20); }

    static asio_retry::time_point get_time(double intervals) { return make_time(intervals * interval); }
    bool advance_to(double intervals) { return probe.advance_time(get_time(intervals), {}, latency); }

    void run_cycle(int cycle, double log_latency) {
        advance_to(4 * cycle + 0.1);
        BOOST_TEST(probe.try_record_probe_sample(log_latency, get_time(4 * cycle + 0.5), false));
        advance_to(4 * cycle + 1.1);
        BOOST_TEST(advance_to(4 * cycle + 2.1));
    }

    limit_test::components::latency_estimator latency = make_estimator(0.1);
    min_rtt_probe probe;
};

BOOST_FIXTURE_TEST_CASE(the_baseline_is_a_mean_until_it_is_reset, probe_fixture) {
    probe.record_unloaded_sample(-4, 20);
    BOOST_TEST(probe.baseline() == -3);
    probe.reset_baseline();
    probe.record_unloaded_sample(-1, 20);
    BOOST_TEST(probe.baseline() == -1);
}

BOOST_FIXTURE_TEST_CASE(a_probe_takes_the_first_of_four_intervals_from_the_epoch, probe_fixture) {
    for (int index = 1; index < 12; ++index) {
        const bool is_merged = advance_to(index + 0.1);
        BOOST_TEST(probe.is_probing() == (index % 4 == 0));
        BOOST_TEST(is_merged == (index == 6 || index == 10));
    }
}

BOOST_FIXTURE_TEST_CASE(samples_are_selected_by_start_time, probe_fixture) {
    advance_to(4.1);
    advance_to(5.1);
    BOOST_TEST(!probe.try_record_probe_sample(0, get_time(4), false));
    BOOST_TEST(probe.try_record_probe_sample(0, get_time(5), false));
    BOOST_TEST(!probe.try_record_probe_sample(0, get_time(5.2), false));
}

BOOST_FIXTURE_TEST_CASE(consistent_probes_get_shallower_and_an_outlier_replaces_the_baseline, probe_fixture) {
    run_cycle(0, -2);
    run_cycle(1, -2.04);
    CHECK_NEAR(probe.baseline() + 2, -0.03);
    CHECK_NEAR(probe.depth(), 0.9 / 5);
    run_cycle(2, -4);
    CHECK_NEAR(probe.baseline(), -4.0);
    CHECK_NEAR(probe.depth(), 0.9 / 3);
}

BOOST_FIXTURE_TEST_CASE(a_cancelled_probe_is_not_merged, probe_fixture) {
    advance_to(0.1);
    probe.cancel_probe();
    BOOST_TEST(!probe.is_probing());
    BOOST_TEST(!advance_to(2.1));
}

BOOST_AUTO_TEST_SUITE_END()
