#include "../../../src/load_balancing/outlier_detector.hpp"
#include "harness.hpp"
#include "replica_states.hpp"

namespace {

struct outlier_detector_fixture {
    using detector_type = retry::detail::outlier_detector;

    retry::detail::replica_use begin_use(std::size_t index = 0) {
        return detector_type::begin_use(all[index], now);
    }

    /// Returns whether the last failure ejected the replica.
    bool record_failures(std::size_t index, int count, bool is_confirmed = true) {
        bool has_ejected = false;
        for (int i = 0; i < count; ++i)
            has_ejected = detector.record_failure(begin_use(index), is_confirmed, all, now);
        return has_ejected;
    }

    retry::time_point now{1h};
    retry::detail::replica_states all = make_replica_states(4);
    detector_type detector{{.eject_after = 3, .eject_for = retry::exponential(10s)}};
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(outlier_detector_transitions, outlier_detector_fixture)

BOOST_AUTO_TEST_CASE(only_consecutive_failures_eject) {
    BOOST_TEST(!record_failures(0, 2));
    BOOST_TEST(!detector_type::record_success(begin_use()));
    BOOST_TEST(!record_failures(0, 2));
    BOOST_TEST(record_failures(0, 1));
    BOOST_TEST(all[0]->probe_at == now + 10s);
}

BOOST_AUTO_TEST_CASE(a_failure_that_precedes_a_success_does_not_count) {
    const auto earlier = begin_use();
    BOOST_TEST(!detector_type::record_success(begin_use()));
    record_failures(0, 2);
    BOOST_TEST(!detector.record_failure(earlier, true, all, now));
}

BOOST_AUTO_TEST_CASE(a_failed_probe_extends_the_ejection_and_a_success_resets_it) {
    record_failures(0, 3);
    BOOST_TEST(!record_failures(0, 1)); // not a probe
    now += 10s;
    BOOST_TEST(record_failures(0, 1));
    BOOST_TEST(all[0]->ejected_for == 20s);
    now += 20s;
    BOOST_TEST(detector_type::record_success(begin_use()));
    BOOST_TEST(!all[0]->is_ejected);
    BOOST_TEST(record_failures(0, 3));
    BOOST_TEST(all[0]->ejected_for == 10s);
}

BOOST_AUTO_TEST_CASE(one_probe_runs_until_it_hangs_or_is_ignored) {
    record_failures(0, 3);
    now += 10s;
    BOOST_TEST(begin_use().is_probe);
    now += 10s - 1ns;
    BOOST_TEST(!begin_use().is_probe);
    now += 1ns;
    const auto replacement = begin_use();
    BOOST_TEST(replacement.is_probe);
    detector_type::ignore_result(replacement, now);
    BOOST_TEST(begin_use().is_probe);
}

BOOST_AUTO_TEST_CASE(a_result_from_before_the_ejection_is_ignored) {
    const auto earlier = begin_use();
    record_failures(0, 3);
    BOOST_TEST(!detector_type::record_success(earlier));
    BOOST_TEST(all[0]->is_ejected);
}

BOOST_AUTO_TEST_CASE(unconfirmed_failures_eject_at_most_half_and_confirmed_ones_eject_all) {
    BOOST_TEST(record_failures(0, 3, false));
    BOOST_TEST(record_failures(1, 3, false));
    BOOST_TEST(!record_failures(2, 10, false));
    BOOST_TEST(!record_failures(2, 2));
    BOOST_TEST(record_failures(2, 1));
    BOOST_TEST(record_failures(3, 3));
}

BOOST_AUTO_TEST_CASE(unconfirmed_failures_do_not_eject_the_last_replica) {
    for (const std::size_t index : {0U, 1U, 2U}) record_failures(index, 3);
    record_failures(3, 10, false);
    BOOST_TEST(!all[3]->is_ejected);
}

BOOST_AUTO_TEST_SUITE_END()
