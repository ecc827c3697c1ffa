#include "fleet.hpp"

#include <algorithm>
#include <cmath>
#include <random>

namespace {

struct distribution_fixture : fleet {
    void run_sequentially(int calls, const retry::policy& policy = every_second()) {
        counts.clear();
        route(policy, calls);
    }

    void check_even_distribution(int count, int calls, double tolerance) {
        for (int i = 0; i < count; ++i)
            BOOST_TEST(std::abs(counts[i] * count - calls) <= tolerance * calls, counts[i]);
    }
};

constexpr auto fastest = retry::replica_choice::fastest;

} // namespace

BOOST_FIXTURE_TEST_SUITE(replica_choice, distribution_fixture)

BOOST_AUTO_TEST_CASE(a_failover_does_not_advance_the_rotation) {
    start(3, retry::replica_choice::round_robin);
    BOOST_TEST(route(every_second(), 4) == "abca");
    acts[1] = {.throws = refused};
    BOOST_TEST(route(every_second(), 3) == "bcca");
}

BOOST_AUTO_TEST_CASE(new_sets_start_at_different_replicas) {
    for (const auto choice : {fastest, retry::replica_choice::round_robin}) {
        counts.clear();
        for (int i = 0; i < 100; ++i) {
            start(10, choice);
            route();
        }
        check_even_distribution(10, 100, 0.5);
    }
}

BOOST_AUTO_TEST_CASE(new_sets_start_at_random_on_real_time) {
    on_real_time real;
    const auto number = [](const shard& chosen) { return chosen.number; };
    for (int i = 0; i < 100; ++i) {
        const retry::replica_set<shard> fresh{shards(10)};
        ++counts[real.run(retry::async_retry(retry::failover(fresh, number)))];
    }
    BOOST_TEST(counts.size() >= 5U);
}

BOOST_AUTO_TEST_CASE(a_run_on_virtual_time_repeats) {
    const auto history = [] {
        fleet own;
        own.replicas = retry::replica_set<shard>{shards(5)};
        own.acts[2] = {.throws = refused};
        return own.route(every_second(), 300);
    };
    BOOST_TEST(history() == history());
}

BOOST_AUTO_TEST_CASE(equal_replicas_share_the_load) {
    std::mt19937 random{1};
    const auto steady = [](act&, int) {};
    const auto noisy = [&](act& next, int) { next.takes = 1ms * (1 << random() % 6); };
    const auto bimodal = [&](act& next, int) { next.takes = random() % 10 == 0 ? 500ms : 5ms; };
    for (const auto& latency : std::vector<std::function<void(act&, int)>>{steady, noisy, bimodal}) {
        vary = latency;
        for (const int count : {2, 5}) {
            start(count, fastest);
            run_sequentially(1500);
            check_even_distribution(count, 1500, 0.25);
            spawn_calls(1500, 2ms);
            check_even_distribution(count, 1500, 0.4); // one that is busy with costly requests rightly gets fewer
            time.run();
        }
    }
}

BOOST_AUTO_TEST_CASE(a_faster_replica_gets_more) {
    start(2, fastest);
    acts[0] = {.takes = 20ms};
    run_sequentially(1000);
    BOOST_TEST(counts[1] > 2 * counts[0]);
    BOOST_TEST(counts[0] > 50);
}

BOOST_AUTO_TEST_CASE(a_slow_replica_is_avoided_until_it_recovers) {
    for (const int count : {2, 5}) {
        start(count, fastest);
        usual = {.takes = 50ms};
        acts[0] = {.takes = 500ms};
        run_sequentially(1000);
        BOOST_TEST(counts[0] <= 15);

        acts.clear();
        run_sequentially(2500);
        run_sequentially(500);
        check_even_distribution(count, 500, 0.2);
    }
}

BOOST_AUTO_TEST_CASE(a_replica_that_returns_errors_quickly_attracts_no_traffic) {
    const act not_found{.first = [](retry::attempt& attempt) { attempt.blame(retry::party::caller); }};
    usual = {.takes = 20ms};
    for (const act& error : {not_found, act{.throws = denied}, act{.throws = reset}}) {
        start(3, fastest);
        acts[0] = error;
        spawn_calls(600, 1ms);
        BOOST_TEST(counts[0] <= 60);
        BOOST_TEST(replicas.status()[0].latency == 0s);
        time.run();
    }
}

BOOST_AUTO_TEST_CASE(a_hung_replica_is_avoided_without_any_failure) {
    for (const bool from_the_start : {true, false}) {
        start(3, fastest);
        acts.clear();
        if (!from_the_start) run_sequentially(30);
        acts[0] = {.takes = 1h};
        spawn_calls(2000, 20ms);
        BOOST_TEST(counts[0] <= 10);
        BOOST_TEST(!ejected(0));
        time.run();
    }
}

BOOST_AUTO_TEST_CASE(a_replica_that_keeps_losing_to_hedges_is_avoided) {
    start(3, fastest);
    run_sequentially(30);
    acts[0] = {.takes = 1h};
    const auto hedged = every_second().hedge_after(11ms);
    run_sequentially(50, hedged);
    run_sequentially(1000, hedged);
    BOOST_TEST(counts[0] <= 5);
}

BOOST_AUTO_TEST_CASE(a_replica_that_often_fails_quickly_attracts_no_traffic) {
    for (const error_code failure : {refused, denied}) {
        start(3, fastest, 1000);
        vary = [&](act& next, int number) {
            if (number == 0 && counts[0] % 4 != 0) next = {.throws = failure};
        };
        spawn_calls(1500, 1ms, every_second(1));
        BOOST_TEST(counts[0] <= 500);
        time.run();
    }
}

BOOST_AUTO_TEST_CASE(when_all_slow_down_they_still_share_the_load) {
    start(3, fastest);
    spawn_calls(300, 5ms);
    usual = {.takes = 300ms};
    spawn_calls(300, 5ms);
    spawn_calls(600, 5ms);
    check_even_distribution(3, 600, 0.2);
    time.run();
}

// Whatever happens to the replicas, a call finds the one that works without trying any twice.
BOOST_AUTO_TEST_CASE(a_call_finds_the_healthy_replica_after_any_history) {
    for (unsigned seed = 0; seed < 30; ++seed) {
        BOOST_TEST_INFO_SCOPE("seed " << seed);
        std::mt19937 random{seed};
        const auto below = [&](unsigned limit) { return static_cast<int>(random() % limit); };
        start(6, static_cast<retry::replica_choice>(seed % 3), 1 + below(3));
        vary = [&](act& next, int) {
            next = {.takes = 1ms * (1 << below(12)), .throws = below(2) == 0 ? refused : error_code{}};
            if (below(10) == 0) next.first = [](retry::attempt& attempt) { attempt.retry_after(2s); };
            if (below(10) == 0) next.first = [](retry::attempt& attempt) { attempt.progress(); };
        };
        for (int i = 0; i < 60; ++i) {
            const auto policy = every_second().attempt_timeout(1s).deadline(5s);
            spawn(call(below(2) == 0 ? policy : policy.hedge_after(20ms, 3)));
            time.advance(1ms * below(400));
            if (below(8) == 0) cancel();
            if (below(8) == 0) replicas.replace(shards(1 + below(6), below(3)));
        }
        time.run();
        time.advance(1000h);

        const auto status = replicas.status();
        for (const auto& one : status) BOOST_TEST(one.in_flight == 0);
        const int working = status[random() % status.size()].value.number;
        vary = [&](act& next, int number) { next = {.throws = number == working ? error_code{} : refused}; };
        std::string order = route(every_second(6));
        BOOST_TEST(last.value() == working);
        BOOST_TEST(times.front() == times.back());
        std::ranges::sort(order);
        BOOST_TEST((std::ranges::adjacent_find(order) == order.end()));
    }
}

BOOST_AUTO_TEST_SUITE_END()
