#include "harness.hpp"

BOOST_FIXTURE_TEST_SUITE(shedding, on_virtual_time)

BOOST_AUTO_TEST_CASE(an_unlimited_call_waits_a_limit_out_unless_it_gives_up_on_that) {
    const auto unlimited = every_second().unlimited_attempts();
    const auto shed = unlimited.give_up_on(retry::errc::overloaded, retry::errc::rate_limited);
    const auto one_at_once = retry::concurrency_limit::fixed(1);
    const retry::rate_limit one_a_minute{{.per_second = 1.0 / 60, .max_wait = 1s}};
    script op{{10s}};

    spawn(outcome_of(op, unlimited.concurrency(one_at_once).rate(one_a_minute)));
    const auto full = spawn(outcome_of(op, shed.concurrency(one_at_once)));
    const auto early = spawn(outcome_of(op, shed.rate(one_a_minute)));
    const auto patient = spawn(outcome_of(op, unlimited.concurrency(one_at_once)));
    time.advance(0s);
    BOOST_TEST(full->get().report().reason == end_reason::overloaded);
    BOOST_TEST(early->get().report().reason == end_reason::rate_limited);
    time.run();
    BOOST_TEST(patient->get().report().reason == end_reason::succeeded);
}

BOOST_AUTO_TEST_SUITE_END()
