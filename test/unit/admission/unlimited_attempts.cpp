#include "guard_fixture.hpp"

#include <sstream>
#include <stop_token>

BOOST_FIXTURE_TEST_SUITE(unlimited_attempts, guard_fixture)

BOOST_AUTO_TEST_CASE(a_call_outlives_an_open_breaker_and_an_empty_budget) {
    open_breaker(single_attempt);
    std::ostringstream log;
    const retry::budget budget{{.ratio = 0, .per_second = 0.05, .burst = 1}};
    script op{{.throws = refused}, {.throws = refused}, {}};
    const auto outcome = run(op, single_attempt.unlimited_attempts().budget(budget).on_event(retry::log_to(log)));
    BOOST_TEST(outcome.value() == 3);
    BOOST_TEST(op.start_times() == (durations{0s, 5s, 25s})); // waiting for the breaker, then for a token
    BOOST_TEST(outcome.report().elapsed == 30s);
    BOOST_TEST(contains(log.str(), "attempt 1 held back: the circuit is open; retrying in 1.00 s"));
    BOOST_TEST(contains(log.str(), "attempt 3 held back: the retry budget is empty"));
    BOOST_TEST(breaker.state() == circuit_state::closed);
}

BOOST_AUTO_TEST_CASE(a_rejected_call_obeys_its_deadline_and_a_stop_and_does_not_spin) {
    open_breaker(single_attempt);
    const auto forever = single_attempt.unlimited_attempts();
    BOOST_TEST(run(healthy, forever.deadline(1500ms)).report().elapsed == 0s);

    std::stop_source stop;
    stop.request_stop();
    BOOST_TEST(run(healthy, forever.stop_on(stop.get_token())).report().code() ==
               make_error_code(retry::errc::stopped));

    BOOST_TEST(run(healthy, forever.backoff(retry::constant(0s))).report().elapsed == 5s);
}

BOOST_AUTO_TEST_CASE(a_call_ends_at_once_if_no_guard_can_admit_it_before_its_deadline) {
    const auto forever = every_second().unlimited_attempts().deadline(4s);
    for (const auto& policy : {forever.breaker(retry::circuit_breaker{{.min_attempts = 1, .open_for = 1h}}),
                               forever.budget(retry::budget{{.ratio = 0, .per_second = 0.1, .burst = 0.5}})}) {
        const auto report = run(failing, policy).report();
        BOOST_TEST(report.reason == end_reason::deadline_exceeded);
        BOOST_TEST(report.elapsed == 0s);
    }
    // Other calls may yet fill this one.
    const retry::budget shared{{.ratio = 0.1, .per_second = 0, .burst = 1}};
    BOOST_TEST(run(failing, forever.budget(shared)).report().elapsed == 3s);
}

BOOST_AUTO_TEST_SUITE_END()
