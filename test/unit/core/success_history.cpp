#include "../../../src/core/success_history.hpp"
#include "harness.hpp"

namespace {

struct success_history_fixture {
    retry::time_point start{1h};
    retry::detail::success_history history;
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(success_history_transitions, success_history_fixture)

BOOST_AUTO_TEST_CASE(the_first_success_sets_the_mean_and_later_ones_move_it_by_an_eighth) {
    BOOST_TEST(history.empty());
    history.record_success(100ms, start);
    BOOST_TEST(history.get_mean_latency() == 100ms);
    history.record_success(900ms, start + 1s);
    BOOST_TEST(history.get_mean_latency() == 200ms);
    BOOST_TEST(history.get_last_success_time() == start + 1s);
}

BOOST_AUTO_TEST_CASE(a_timeout_is_short_below_the_peak_until_that_expires_and_then_below_the_mean) {
    history.record_success(100ms, start);
    history.record_success(900ms, start);
    BOOST_TEST(history.is_short_timeout(899ms, start + 4s - 1ns, false));
    BOOST_TEST(!history.is_short_timeout(900ms, start, false));
    BOOST_TEST(!history.is_short_timeout(200ms, start + 4s, false));
    BOOST_TEST(history.is_short_timeout(199ms, start + 1h, false));
}

BOOST_AUTO_TEST_CASE(the_peak_carries_over_for_one_period) {
    history.record_success(100ms, start);
    history.record_success(900ms, start);
    history.record_success(100ms, start + 2s);
    BOOST_TEST(history.is_short_timeout(500ms, start + 3s, false));
    history.record_success(100ms, start + 4s);
    BOOST_TEST(!history.is_short_timeout(500ms, start + 4s, false));
}

BOOST_AUTO_TEST_CASE(without_a_success_a_timeout_is_short_for_one_second_while_others_run) {
    BOOST_TEST(history.is_short_timeout(100ms, start + 100ms, true));
    BOOST_TEST(!history.is_short_timeout(100ms, start + 200ms, false));
    BOOST_TEST(history.is_short_timeout(100ms, start + 1s - 1ns, true));
    BOOST_TEST(!history.is_short_timeout(100ms, start + 1s, true));
}

BOOST_AUTO_TEST_CASE(a_request_is_poison_if_another_has_succeeded_since_its_first_failure) {
    BOOST_TEST(retry::detail::is_poison_request(start, start + 1ns));
    BOOST_TEST(!retry::detail::is_poison_request(start, start));
    BOOST_TEST(!retry::detail::is_poison_request(retry::detail::never, start));
}

BOOST_AUTO_TEST_SUITE_END()
