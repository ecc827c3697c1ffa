#include "../../../src/admission/circuit_breaker/sample_window.hpp"
#include "harness.hpp"

namespace {

struct sample_window_fixture {
    retry::time_point start{1h};
    retry::detail::sample_window window{10s};
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(sample_window_transitions, sample_window_fixture)

BOOST_AUTO_TEST_CASE(samples_expire_a_tenth_of_the_window_at_a_time) {
    window.add(true, start);
    window.add(true, start + 999ms);
    window.add(false, start + 1s);
    BOOST_TEST(window.get_total(start + 10s - 1ns).samples == 3);
    BOOST_TEST(window.get_total(start + 10s - 1ns).failures == 2);
    BOOST_TEST(window.get_total(start + 10s).samples == 1);
    BOOST_TEST(window.get_total(start + 10s).failures == 0);
    BOOST_TEST(window.get_total(start + 10'000h).samples == 0);
}

BOOST_AUTO_TEST_CASE(a_sample_with_an_earlier_time_joins_the_newest_bucket) {
    window.add(true, start);
    window.add(true, start - 5s);
    BOOST_TEST(window.get_total(start + 9s).samples == 2);
}

BOOST_AUTO_TEST_CASE(cleared_samples_do_not_expire_again) {
    window.add(true, start);
    window.clear();
    window.add(true, start + 5s);
    BOOST_TEST(window.get_total(start + 10s).failures == 1);
}

BOOST_AUTO_TEST_CASE(resize_keeps_the_samples_and_changes_their_expiry) {
    window.add(true, start);
    window.resize(1s);
    BOOST_TEST(window.get_total(start + 999ms).samples == 1);
    BOOST_TEST(window.get_total(start + 1s).samples == 0);
}

BOOST_AUTO_TEST_SUITE_END()
