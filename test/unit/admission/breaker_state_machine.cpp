#include "../../../src/admission/circuit_breaker/breaker_state_machine.hpp"
#include "harness.hpp"

namespace {

struct breaker_machine_fixture {
    using enum retry::circuit_state;
    using status = retry::detail::attempt_status;
    using permit = retry::detail::permit;

    struct attempt_result {
        status ended_as = status::failed;
        std::optional<bool> is_healthy = false;
        retry::duration latency = 10ms;
        bool is_repeated = false;
        retry::detail::failure_attribution attribution{};
    };

    permit acquire() {
        BOOST_REQUIRE(machine.can_acquire(now));
        return machine.acquire(now);
    }

    void complete(permit held, const attempt_result& result) {
        const retry::detail::attempt_classification classified{.status = result.ended_as,
                                                               .is_healthy = result.is_healthy,
                                                               .ended_at = now,
                                                               .latency = result.latency,
                                                               .failing_since =
                                                                   result.is_repeated ? now : retry::detail::never};
        if (!machine.record_result(held, classified, result.attribution)) machine.release(held);
    }

    /// Runs `count` attempts in sequence, and returns the state after them.
    retry::circuit_state run_attempts(const attempt_result& result, int count = 1) {
        for (int i = 0; i < count; ++i) complete(acquire(), result);
        return machine.get_state();
    }

    void open_and_wait() {
        BOOST_REQUIRE(run_attempts(failure, 4) == open);
        now += 5s;
    }

    const attempt_result success{.ended_as = status::succeeded, .is_healthy = true};
    const attempt_result failure{};
    retry::time_point now{1h};
    retry::detail::breaker_state_machine machine{{.min_attempts = 4, .probes = 2}};
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(breaker_transitions, breaker_machine_fixture)

BOOST_AUTO_TEST_CASE(a_failure_opens_it_at_min_attempts_and_failure_ratio) {
    run_attempts(success, 3);
    BOOST_TEST(run_attempts(failure, 2) == closed);
    BOOST_TEST(run_attempts(failure) == open);
    BOOST_TEST(machine.get_opening_counts().samples == 6);
    BOOST_TEST(machine.get_opening_counts().failures == 3);
    BOOST_TEST(!machine.can_acquire(now + 5s - 1ns));
    BOOST_TEST(machine.can_acquire(now + 5s));
}

BOOST_AUTO_TEST_CASE(a_success_never_opens_it) {
    BOOST_TEST(run_attempts(failure, 3) == closed);
    BOOST_TEST(run_attempts(success) == closed);
    BOOST_TEST(run_attempts(failure) == open);
}

BOOST_AUTO_TEST_CASE(cancellations_short_timeouts_and_failovers_add_no_sample) {
    run_attempts(success);
    run_attempts({.ended_as = status::cancelled, .is_healthy = std::nullopt}, 10);
    run_attempts({.ended_as = status::timed_out, .latency = 9ms}, 10);
    run_attempts({.attribution = {.is_endpoint_failure = true}}, 10);
    BOOST_TEST(run_attempts({.ended_as = status::timed_out}, 2) == closed);
    BOOST_TEST(run_attempts({.ended_as = status::deadline_expired}) == open);
}

BOOST_AUTO_TEST_CASE(repeated_failures_and_overload_signals_count_only_without_a_success) {
    for (const attempt_result& provisional :
         {attempt_result{.is_repeated = true}, attempt_result{.attribution = {.follows_service_failure = true}},
          attempt_result{.attribution = {.is_handled_as_overload = true}}}) {
        machine.force_state(closed);
        run_attempts(provisional, 3);
        run_attempts(success);
        BOOST_TEST(run_attempts(failure) == closed); // the success has discarded the first three
        now += 10s - 1ns;
        BOOST_TEST(run_attempts(provisional, 10) == closed);
        now += 1s;
        BOOST_TEST(run_attempts(provisional, 3) == closed);
        BOOST_TEST(run_attempts(provisional) == open);
    }
}

BOOST_AUTO_TEST_CASE(a_successful_retry_adds_no_second_sample) {
    run_attempts(
        {.ended_as = status::succeeded, .is_healthy = true, .attribution = {.follows_service_failure = true}}, 10);
    BOOST_TEST(run_attempts(failure, 4) == open);
}

BOOST_AUTO_TEST_CASE(running_attempts_count_as_successes_for_the_first_second_of_a_burst) {
    for (int i = 0; i < 10; ++i) acquire();
    BOOST_TEST(run_attempts(failure, 5) == closed);
    now += 1s;
    BOOST_TEST(run_attempts(failure) == open);
}

BOOST_AUTO_TEST_CASE(it_closes_with_an_empty_window_when_all_probes_succeed) {
    open_and_wait();
    const permit first = acquire();
    const permit second = acquire();
    BOOST_TEST((machine.is_probe(first) && machine.is_probe(second)));
    complete(first, success);
    BOOST_TEST(machine.get_state() == half_open);
    BOOST_TEST(!machine.can_acquire(now));
    complete(second, success);
    BOOST_TEST(run_attempts(failure, 3) == closed);
}

BOOST_AUTO_TEST_CASE(a_failed_probe_reopens_it_and_outdates_the_other) {
    open_and_wait();
    const permit other = acquire();
    BOOST_TEST(run_attempts(failure) == open);
    now += 5s;
    BOOST_TEST(run_attempts(success) == half_open);
    complete(other, success);
    BOOST_TEST(machine.get_state() == half_open);
}

BOOST_AUTO_TEST_CASE(hung_probes_are_replaced_after_open_for_and_still_count) {
    open_and_wait();
    const permit hung = acquire();
    acquire();
    BOOST_TEST(!machine.can_acquire(now + 5s - 1ns));
    now += 5s;
    BOOST_TEST(run_attempts(success) == half_open);
    complete(hung, success);
    BOOST_TEST(machine.get_state() == closed);
}

BOOST_AUTO_TEST_CASE(a_forced_open_state_admits_no_probe) {
    machine.force_state(open);
    BOOST_TEST(!machine.can_acquire(now + 1h));
    machine.force_state(closed);
    BOOST_TEST(machine.can_acquire(now));
}

BOOST_AUTO_TEST_CASE(lowering_probes_while_half_open_does_not_block_it) {
    open_and_wait();
    run_attempts(success);
    machine.set_options({.probes = 1});
    BOOST_TEST(run_attempts(success) == closed);
}

BOOST_AUTO_TEST_SUITE_END()
