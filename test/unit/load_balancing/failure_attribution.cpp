// Which failures count against a replica or a guard, and which are the request's or the caller's own.

#include "fleet.hpp"

#include <algorithm>
#include <array>
#include <random>

namespace {

using retry::replica_choice;

awaitable<int> respond_after(retry::duration wait, bool fails) {
    co_await async_sleep(wait);
    if (fails) throw system_error{reset};
    co_return 0;
}

} // namespace

BOOST_FIXTURE_TEST_SUITE(replica_failure_attribution, fleet)

BOOST_AUTO_TEST_CASE(a_rolling_restart_fails_no_call) {
    for (const replica_choice choice : all_replica_choices) {
        for (const int count : {2, 5}) {
            replicas = retry::replica_set<shard>{shards(count), {.choice = choice}};
            const auto policy =
                retry::policy{}.deadline(2s).breaker(retry::circuit_breaker{}).budget(retry::budget{});
            // Each replica is down for 3 s, and the next stops 1 s after it has returned.
            vary = [this, began = time.elapsed()](act& next, int number) {
                const retry::duration offset = time.elapsed() - began - 4s * number;
                if (offset >= 1s && offset < 4s) next = {.throws = refused};
            };
            BOOST_TEST(count_failed(spawn_calls(count * 80, 50ms, policy)) == 0);
        }
    }
}

BOOST_AUTO_TEST_CASE(a_hung_replica_is_ejected_whichever_limit_ends_its_attempts) {
    const auto inner = [this] { return retry::async_retry(retry::failover(replicas, std::ref<fleet>(*this))); };
    const auto spawn_nested = [&](const retry::policy& policy) {
        spawn(retry::async_hedge(inner, policy, retry::as_outcome));
    };
    const std::vector<std::function<void()>> callers{
        [&] { spawn(call(every_second().attempt_timeout(200ms))); },
        [&] { spawn(call(every_second().deadline(200ms))); },
        [&] { spawn(call(every_second().hedge_after(15ms))); },
        [&] { spawn_nested(every_second(1).attempt_timeout(200ms)); },
        [&] { spawn_nested(every_second(1).deadline(200ms)); },
    };
    for (const replica_choice choice : all_replica_choices) {
        for (std::size_t kind = 0; kind < callers.size() * 2; ++kind) {
            BOOST_TEST_INFO_SCOPE("choice " << static_cast<int>(choice) << ", caller " << kind);
            start(3, choice);
            acts.clear();
            if (kind % 2 == 0) route(every_second(), 6);
            acts[0] = {.takes = 1h};
            counts.clear();
            // `fastest` avoids the replica after its first timeout, so the third can take many calls.
            for (int i = 0; i < 500 && !ejected(0); ++i) {
                callers[kind / 2]();
                time.advance(70ms);
            }
            BOOST_TEST((ejected(0) && count_ejected() == 1));
            BOOST_TEST(counts[0] <= (kind % 2 == 0 ? 6 : 20)); // without a success, the first second does not count
            time.run();
        }
    }
}

BOOST_AUTO_TEST_CASE(a_hung_primary_costs_few_calls_that_have_only_a_deadline) {
    replicas = retry::replica_set<shard>{shards(2), {.choice = replica_choice::in_order}};
    acts[0] = {.takes = 1h};
    for (int i = 0; i < 100; ++i) {
        spawn(call(retry::policy{}.deadline(2s)));
        time.advance(1s);
    }
    BOOST_TEST(counts[1] >= 85);
    time.run();
}

BOOST_AUTO_TEST_CASE(short_timeouts_eject_nothing_and_open_no_breaker) {
    usual = {.takes = 100ms};
    for (const replica_choice choice : all_replica_choices) {
        start(3, choice);
        const retry::circuit_breaker breaker;
        const auto guarded = every_second().breaker(breaker);
        route(guarded);
        route(guarded.attempt_timeout(20ms), 15);
        route(guarded.deadline(20ms), 30);
        BOOST_TEST(count_ejected() == 0);
        BOOST_TEST(breaker.state() == retry::circuit_state::closed);
    }
}

BOOST_AUTO_TEST_CASE(poison_requests_that_fail_over_count_against_nothing) {
    for (const replica_choice choice : all_replica_choices) {
        for (const int count : {2, 3, 10}) {
            for (const act& poison : {act{1ms, reset}, act{1h}}) {
                start(count, choice);
                const retry::circuit_breaker breaker{{.min_attempts = 4}};
                const auto guarded = every_second(3).breaker(breaker).attempt_timeout(100ms);
                for (int burst = 0; burst < 3; ++burst) {
                    usual = {.takes = 10ms};
                    route(guarded, 3);
                    usual = poison;
                    for (int i = 0; i < 5; ++i) spawn(call(guarded));
                    time.run();
                    BOOST_TEST(count_ejected() == 0);
                    BOOST_TEST(breaker.state() == retry::circuit_state::closed);
                }
            }
        }
    }
}

BOOST_AUTO_TEST_CASE(a_request_that_one_replica_rejects_ejects_no_other) {
    start(2);
    const auto hedged = every_second(2).hedge_after(20ms).attempt_timeout(100ms);
    route(hedged);
    usual = {.takes = 1h};
    acts[0] = {.takes = 1h, .first = [](retry::attempt& attempt) { attempt.blame(retry::party::caller); }};
    BOOST_TEST(route(hedged, 6) == "abababababab");
    BOOST_TEST(count_ejected() == 0);
}

BOOST_AUTO_TEST_CASE(poison_requests_add_little_latency_on_a_busy_service) {
    // Three replicas that each serve one request at a time, in 10 ms, at 65% of their capacity.
    const auto measure_p99_latency = [&](replica_choice choice, bool has_poison) {
        replicas = retry::replica_set<shard>{shards(3), {.choice = choice}};
        std::array<retry::duration, 3> free_at{};
        const auto op = [&](bool is_poison) {
            return retry::failover(replicas, [&, is_poison](const shard& chosen) {
                retry::duration& done = free_at.at(static_cast<std::size_t>(chosen.number));
                done = std::max(done, time.elapsed()) + (is_poison ? 1ms : 10ms);
                return respond_after(done - time.elapsed(), is_poison);
            });
        };
        std::mt19937 random{1};
        std::vector<std::shared_ptr<spawned<retry::outcome<int>>>> valid_calls;
        for (int i = 0; i < 1000; ++i) {
            const bool is_poison = random() % 10 == 0 && has_poison;
            const auto policy = retry::policy{}.attempt_timeout(200ms).seed(random());
            const auto made = spawn(retry::async_retry(op(is_poison), policy, retry::as_outcome));
            if (!is_poison) valid_calls.push_back(made);
            time.advance(1us * (random() % 10'250));
        }
        time.run();
        durations latencies;
        for (const auto& one : valid_calls) {
            if (one->get()) latencies.push_back(one->get().report().elapsed);
        }
        BOOST_TEST_REQUIRE(latencies.size() == valid_calls.size());
        std::ranges::sort(latencies);
        return latencies[latencies.size() * 99 / 100];
    };
    for (const replica_choice choice : {replica_choice::fastest, replica_choice::round_robin}) {
        BOOST_TEST(measure_p99_latency(choice, true) <= 2 * measure_p99_latency(choice, false));
    }
}

BOOST_AUTO_TEST_CASE(poison_requests_that_are_sent_once_eject_no_majority) {
    for (const replica_choice choice : all_replica_choices) {
        for (const int count : {1, 2, 3, 10}) {
            for (const act& poison : {act{1ms, reset}, act{1h}}) {
                start(count, choice);
                usual = poison;
                route(every_second(1).deadline(100ms), 60);
                BOOST_TEST(count_ejected() == count / 2);
            }
        }
    }
}

BOOST_AUTO_TEST_CASE(a_poison_request_before_any_success_ejects_nothing) {
    start(2);
    usual = {.takes = 1ms, .throws = reset};
    route(every_second(8).backoff(retry::constant(10ms)));
    BOOST_TEST(count_ejected() == 0);
}

BOOST_AUTO_TEST_CASE(a_hedge_that_wins_with_an_error_does_not_count_against_the_loser) {
    start(2, replica_choice::in_order);
    route(every_second(), 4);
    acts[0] = {.takes = 20ms};
    acts[1] = {.first = [](retry::attempt& attempt) { attempt.blame(retry::party::caller); }};
    route(every_second().hedge_after(5ms), 100);
    BOOST_TEST(!ejected(0));
}

BOOST_AUTO_TEST_CASE(an_outage_of_all_replicas_opens_the_breaker_and_ejects_none) {
    start(2);
    const retry::circuit_breaker breaker;
    route();
    usual = {.takes = 50ms, .throws = reset};
    route(every_second(2).breaker(breaker), 40);
    BOOST_TEST(count_ejected() == 0);
    BOOST_TEST(breaker.state() == retry::circuit_state::open);
}

BOOST_AUTO_TEST_SUITE_END()
