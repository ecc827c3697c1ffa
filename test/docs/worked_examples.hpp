#pragma once

// Runs the manual's worked examples, and compares their output with the text that their pages print.

#include "prelude.hpp"

#include "pages.hpp"

BOOST_AUTO_TEST_SUITE(worked_examples)

BOOST_AUTO_TEST_CASE(the_circuit_breaker_example_prints_the_documented_output) {
    std::ostringstream log;
    page_circuit_breaker::simulate_outage(log);
    BOOST_TEST(log.str() == page_circuit_breaker::documented_output);
}

BOOST_AUTO_TEST_CASE(the_replicas_example_prints_the_documented_output) {
    std::ostringstream log;
    page_replicas::simulate_restart(log);
    BOOST_TEST(log.str() == page_replicas::documented_output);
}

BOOST_AUTO_TEST_SUITE_END()
