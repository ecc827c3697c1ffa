#include "../../../../src/admission/concurrency_limit/early_admission.hpp"
#include "samples.hpp"

BOOST_AUTO_TEST_SUITE(limit_early_admission)

using limit_test::get_seconds;
using limit_test::make_time;
using limit_test::components::early_admission;

/// The RTT is 1 s with almost no variance, and the deadline is at 10 s.
struct admission_fixture {
    admission_fixture() {
        probe.record_unloaded_sample(0, 20);
        admission.begin_slow_start(20);
    }

    [[nodiscard]] double get_start(double utilization) const {
        return get_seconds(admission.get_start_time(make_time(10), utilization, latency, probe));
    }

    limit_test::components::latency_estimator latency = limit_test::make_estimator(1, 5000);
    limit_test::components::min_rtt_probe probe;
    early_admission admission;
};

BOOST_FIXTURE_TEST_CASE(a_first_burst_needs_no_evidence_up_to_five_times_the_limit, admission_fixture) {
    CHECK_NEAR(get_start(4.9), 8.5);
    BOOST_TEST(get_start(5) > 10);
    admission.record_call_over_limit(make_time(9));
    CHECK_NEAR(get_start(1), 9.5);
}

BOOST_FIXTURE_TEST_CASE(after_overload_it_needs_a_new_slow_start_and_evidence, admission_fixture) {
    admission.record_response(40, 20);
    admission.record_overload();
    BOOST_TEST(get_start(1) > 10);
    admission.begin_slow_start(20);
    BOOST_TEST(get_start(1) > 10);
    admission.record_response(40, 20);
    CHECK_NEAR(get_start(10), 8.5);
}

BOOST_FIXTURE_TEST_CASE(latency_above_the_baseline_disables_it, admission_fixture) {
    probe.cap_baseline(-0.2);
    BOOST_TEST(get_start(1) > 10);
}

BOOST_AUTO_TEST_SUITE_END()
