// What an operation can say of its own failure, as the library's adapters do.

#include "harness.hpp"

#include <asio_retry/failover.hpp>

namespace own_adapters {

using retry::party;

struct adapting : on_virtual_time {
    /// One call on two replicas, in order, whose attempts all fail so.
    retry::report fail_on_replicas(party at_fault, error_code code, const retry::policy& policy = every_second(2)) {
        const auto op = [&](int replica, retry::attempt& attempt) {
            asked.push_back(replica);
            attempt.blame(at_fault);
            return code;
        };
        return run(retry::async_retry(retry::failover(replicas, op), policy, retry::as_outcome)).report();
    }

    retry::replica_set<int> replicas{{1, 2}, {.choice = retry::replica_choice::in_order, .eject_after = 1}};
    std::vector<int> asked;
};

BOOST_FIXTURE_TEST_SUITE(adapters, adapting)

BOOST_AUTO_TEST_CASE(allow_retry_yields_to_give_up_on_and_to_a_commit) {
    const auto attempts = [&](const retry::policy& policy, bool commits = false) {
        script op{{.throws = denied, .first = [=](retry::attempt& attempt) {
                       attempt.allow_retry();
                       if (commits) attempt.commit();
                   }}};
        return run(op, policy).report().attempts;
    };
    BOOST_TEST(attempts(every_second().retry_only_on(reset)) == 4);
    BOOST_TEST(attempts(every_second().give_up_on(denied)) == 1);
    BOOST_TEST(attempts(every_second(), true) == 1);

    script only_the_first{{.throws = denied, .first = &retry::attempt::allow_retry}, {.throws = denied}};
    BOOST_TEST(run(only_the_first, every_second()).report().attempts == 2);
}

BOOST_AUTO_TEST_CASE(an_unfit_replica_is_left_even_after_a_final_failure) {
    const retry::report report = fail_on_replicas(party::replica, denied, every_second(9));
    BOOST_TEST(asked == (std::vector{1, 2}));
    BOOST_TEST((report.reason == end_reason::not_retryable && report.elapsed == 0s));
    BOOST_TEST(replicas.status()[0].ejected);
}

BOOST_AUTO_TEST_CASE(the_callers_fault_waits_its_backoff_and_ejects_nothing) {
    BOOST_TEST(fail_on_replicas(party::caller, refused).elapsed == 1s);
    BOOST_TEST(asked == (std::vector{1, 1}));
    BOOST_TEST(!replicas.status()[0].ejected);
}

BOOST_AUTO_TEST_CASE(nobodys_fault_moves_on_and_counts_against_nothing) {
    const retry::circuit_breaker breaker{{.min_attempts = 1}};
    BOOST_TEST(fail_on_replicas(party::nobody, refused, every_second(2).breaker(breaker)).elapsed == 0s);
    BOOST_TEST(asked == (std::vector{1, 2}));
    BOOST_TEST((!replicas.status()[0].ejected && breaker.state() == retry::circuit_state::closed));
}

BOOST_AUTO_TEST_CASE(uncommit_takes_back_only_the_latest_commit) {
    const auto report_after = [&](std::string_view steps) {
        script op{{.throws = refused, .first = [=](retry::attempt& attempt) {
                       for (const char step : steps) step == 'c' ? attempt.commit() : attempt.uncommit();
                   }}};
        return run(op, every_second()).report();
    };
    for (const char* steps : {"cu", "u", "ccuu", "cuu"}) {
        BOOST_TEST((report_after(steps).attempts == 4 && !report_after(steps).committed), steps);
    }
    for (const char* steps : {"ccu", "uc", "cuc"}) {
        BOOST_TEST((report_after(steps).reason == end_reason::committed && report_after(steps).committed), steps);
    }
}

BOOST_AUTO_TEST_CASE(the_report_shows_a_commit_however_the_call_ends) {
    script pays{{.takes = 1min, .first = &retry::attempt::commit}};
    BOOST_TEST(run(pays, every_second()).report().committed);
    const retry::report late = run(pays, every_second().deadline(1s)).report();
    BOOST_TEST((late.reason == end_reason::deadline_exceeded && late.committed));

    const auto call = spawn(outcome_of(pays, every_second()));
    time.advance(1s);
    cancel();
    time.run();
    BOOST_TEST((call->get().report().reason == end_reason::cancelled && call->get().report().committed));

    script never_left{{.takes = 1min}};
    BOOST_TEST(!run(never_left, every_second().deadline(1s)).report().committed);
}

BOOST_AUTO_TEST_CASE(an_attempt_can_ask_about_its_policy) {
    std::string answers;
    const auto ask = [&](retry::attempt& attempt) {
        BOOST_TEST((attempt.retries_on(denied) && !attempt.retries_on(refused) && attempt.is_idempotent()));
        BOOST_TEST((attempt.gives_up_on(reset) && !attempt.gives_up_on(denied)));
        answers += attempt.is_last() ? 'y' : 'n';
    };
    const auto policy = every_second(3).retry_on(denied).give_up_on(reset).idempotent();
    script op{{.throws = denied, .first = ask}};
    BOOST_TEST(!run(op, policy));
    script hinted{{.throws = denied, .first = [&](retry::attempt& attempt) {
                       attempt.retry_after(1min);
                       ask(attempt);
                   }}};
    BOOST_TEST(!run(hinted, policy.deadline(10s)));
    BOOST_TEST(answers == "nnyy");
}

BOOST_AUTO_TEST_SUITE_END()

} // namespace own_adapters
