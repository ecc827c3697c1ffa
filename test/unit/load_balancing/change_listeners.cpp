#include "fleet.hpp"

namespace {

struct listener_error {};

struct change_listener_fixture : fleet {
    void record_changes() {
        replicas.on_change([this](const retry::replica_change<shard>& change) {
            BOOST_TEST(ejected(static_cast<std::size_t>(change.value.number)) == change.ejected); // takes the lock
            BOOST_TEST((change.cause != nullptr) == change.ejected);
            if (change.cause != nullptr) causes.push_back(change.cause->code());
            changes.push_back(to_string(change));
        });
    }

    /// Runs one call, with or without hedges, that a listener must end. Returns the replicas that it tried.
    std::string run_until_listener_throws(const retry::policy& policy, bool is_hedged) {
        replicas.on_change([](const retry::replica_change<shard>&) { throw listener_error{}; });
        record_changes();
        changes.clear();
        visits.clear();
        const auto operation = retry::failover(replicas, std::ref<fleet>(*this));
        const auto result = spawn(is_hedged ? call(policy.hedge_after(5ms))
                                            : retry::async_retry(operation, policy, retry::as_outcome));
        time.advance(1s);
        BOOST_CHECK_THROW(result->get(), listener_error);
        BOOST_TEST(changes.size() == 1U);
        for (const auto& one : replicas.status()) BOOST_TEST(one.in_flight == 0);
        return visits;
    }

    std::vector<std::string> changes;
    std::vector<error_code> causes;
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(replica_change_listeners, change_listener_fixture)

BOOST_AUTO_TEST_CASE(each_ejection_and_restoration_is_reported_once) {
    start(2);
    record_changes();
    acts[0] = {.takes = 10ms, .throws = refused};
    BOOST_TEST(count_failed(spawn_calls(10, 0s)) == 0);
    time.advance(10s);
    BOOST_TEST(route() == "ab"); // a failed probe is no change
    BOOST_TEST_REQUIRE(changes.size() == 1U);
    BOOST_TEST(changes[0].starts_with("replica #1 ejected for 10."));
    BOOST_TEST(contains(changes[0], " s: " + refused.message()));

    acts.clear();
    time.advance(20s);
    BOOST_TEST(route(every_second(), 3) == "aaa");
    BOOST_TEST_REQUIRE(changes.size() == 2U);
    BOOST_TEST(changes[1] == "replica #1 restored");
}

BOOST_AUTO_TEST_CASE(the_cause_is_the_failure_of_the_ejected_replica) {
    const auto check_cause = [&](const act& fault, const retry::policy& policy, error_code expected) {
        start(3, retry::replica_choice::in_order, 1);
        record_changes();
        causes.clear();
        acts[0] = fault;
        route(policy);
        BOOST_TEST(causes == std::vector{expected});
    };
    check_cause({.throws = reset}, every_second(), reset);
    check_cause({.takes = 1h}, every_second().attempt_timeout(1s), timed_out);
    check_cause({.takes = 1h}, every_second().deadline(1s), timed_out);
    check_cause({.takes = 1h}, every_second().hedge_after(1s), timed_out);
}

BOOST_AUTO_TEST_CASE(a_throwing_listener_ends_the_call_before_its_next_attempt) {
    for (const bool is_hedged : {false, true}) {
        start(2, retry::replica_choice::in_order, 1);
        acts[0] = {.throws = refused};
        BOOST_TEST(run_until_listener_throws(every_second(), is_hedged) == "a");
    }
}

BOOST_AUTO_TEST_CASE(a_throwing_listener_ends_a_call_that_has_succeeded_or_given_up) {
    for (const bool is_hedged : {false, true}) {
        for (const int attempts : {1, 2}) {
            start(2, retry::replica_choice::in_order, 1);
            acts[0] = {.throws = reset};
            BOOST_TEST(run_until_listener_throws(every_second(attempts), is_hedged) ==
                       (attempts == 1 ? "a" : "ab"));
        }
    }
}

BOOST_AUTO_TEST_CASE(a_throwing_listener_ends_the_call_that_restores_a_replica) {
    for (const bool is_hedged : {false, true}) {
        start(1, retry::replica_choice::in_order, 1);
        acts[0] = {.throws = refused};
        route(every_second(1));
        acts[0] = {};
        BOOST_TEST(run_until_listener_throws(every_second(), is_hedged) == "a");
    }
}

BOOST_AUTO_TEST_CASE(a_throwing_listener_ends_a_hedged_call_and_cancels_its_other_attempts) {
    for (const act& second : {act{.takes = 10ms}, act{.throws = refused}}) {
        start(3, retry::replica_choice::in_order, 1);
        acts = {{0, {.takes = 1h}}, {1, second}};
        BOOST_TEST(run_until_listener_throws(every_second(), true) == "ab");
    }
}

BOOST_AUTO_TEST_CASE(an_empty_listener_is_rejected) {
    CHECK_REJECTED(replicas.on_change(std::function<void(const retry::replica_change<shard>&)>{}), "on_change",
                   "empty");
}

BOOST_AUTO_TEST_SUITE_END()
