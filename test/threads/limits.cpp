// Calls that wait for one limit from several threads and contexts, on real time.

#include "harness.hpp"
#include "soak.hpp"

#include <asio_retry/when_all.hpp>

#include ASIO_RETRY_DETAIL_ASIO(co_spawn.hpp)
#include ASIO_RETRY_DETAIL_ASIO(detached.hpp)
#include ASIO_RETRY_DETAIL_ASIO(strand.hpp)

#include <atomic>
#include <latch>

namespace {

/// Counts what the callers on all threads did.
struct limited_callers {
    static constexpr int threads = 4;
    static constexpr int callers_on_each = 4;
    static constexpr int calls_of_each = 50;
    static constexpr int calls = threads * callers_on_each * calls_of_each;

    std::atomic<int> running = 0;
    std::atomic<int> most_running = 0;
    std::atomic<int> attempts = 0;
    std::atomic<int> succeeded = 0;
    std::atomic<int> ended = 0;

    awaitable<void> occupy() {
        ++attempts;
        const int now_running = ++running;
        for (int most = most_running;
             most < now_running && !most_running.compare_exchange_weak(most, now_running);) {}
        const std::shared_ptr<void> leave{nullptr, [this](void*) { --running; }};
        co_await async_sleep(20us);
    }

    /// If `hurried`, every other call has a deadline that races its slot or turn.
    awaitable<void> keep_calling(retry::policy policy, bool hurried) {
        const auto op = [this] { return occupy(); };
        for (int i = 0; i < calls_of_each; ++i) {
            const auto own = hurried && i % 2 == 1 ? policy.deadline(i * 20us) : policy;
            if (co_await retry::async_hedge(op, own, retry::as_outcome)) ++succeeded;
            ++ended;
        }
    }

    void call_from_contexts(const retry::policy& policy, bool hurried = false) {
        run_on_threads(threads, [&] {
            asio::io_context io;
            for (int i = 0; i < callers_on_each; ++i)
                asio::co_spawn(io, keep_calling(policy, hurried), asio::detached);
            io.run();
        });
    }

    void call_from_strands(const retry::policy& policy, bool hurried = false) {
        asio::io_context io;
        for (int i = 0; i < threads * callers_on_each; ++i) {
            asio::co_spawn(asio::make_strand(io), keep_calling(policy, hurried), asio::detached);
        }
        run_on_threads(threads, [&] { io.run(); });
    }
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(limits_on_threads, limited_callers)

BOOST_AUTO_TEST_CASE(every_waiter_gets_a_slot_and_none_is_granted_twice) {
    const auto limit = retry::concurrency_limit::fixed(2, calls);
    call_from_contexts(every_second(1).concurrency(limit));
    call_from_strands(every_second(1).concurrency(limit));
    BOOST_TEST(succeeded == 2 * calls);
    BOOST_TEST(most_running <= 2);
    BOOST_TEST(limit.in_flight() == 0);
}

BOOST_AUTO_TEST_CASE(nested_calls_on_any_thread_never_run_more_than_the_limit) {
    const auto limit = retry::concurrency_limit::fixed(3, calls);
    const auto policy = every_second(1).concurrency(limit);
    const auto op = [this] { return occupy(); };
    const auto nested = [&](retry::attempt& attempt) {
        attempt.progress();
        return retry::when_all(retry::async_retry(op, policy), retry::async_retry(op, policy));
    };
    const auto caller = [&]() -> awaitable<void> {
        for (int i = 0; i < calls_of_each; ++i) co_await retry::async_retry(nested, policy);
    };
    asio::io_context io;
    for (int i = 0; i < threads * callers_on_each; ++i) asio::co_spawn(io, caller(), asio::detached);
    run_on_threads(threads, [&] { io.run(); });
    BOOST_TEST(attempts == 2 * calls);
    BOOST_TEST(most_running <= 3);
    BOOST_TEST(limit.in_flight() == 0);
}

BOOST_AUTO_TEST_CASE(turns_are_spaced_over_all_contexts) {
    const auto began = std::chrono::steady_clock::now();
    call_from_contexts(every_second(1).rate(retry::rate_limit{{.per_second = 10'000}}));
    BOOST_TEST(succeeded == calls);
    BOOST_TEST(std::chrono::steady_clock::now() - began >= (calls - 2) * 100us);
}

BOOST_AUTO_TEST_CASE(deadlines_and_hedges_that_race_the_limits_lose_no_slot) {
    const retry::concurrency_limit limit{{.highest = 3, .max_queue = calls}};
    const auto policy = every_second(2)
                            .concurrency(limit)
                            .rate(retry::rate_limit{{.per_second = 20'000}})
                            .hedge_after(retry::adaptive_delay{{.quantile = 0.5, .lowest = 0s}});
    call_from_contexts(policy, true);
    call_from_strands(policy, true);
    BOOST_TEST(ended == 2 * calls);
    BOOST_TEST(succeeded >= calls); // those with no deadline
    BOOST_TEST(most_running <= 3);
    BOOST_TEST(limit.in_flight() == 0);
}

BOOST_AUTO_TEST_CASE(contexts_that_die_while_others_wake_them_lose_no_slot) {
    const auto limit = retry::concurrency_limit::fixed(1, calls);
    const auto policy = every_second(1).concurrency(limit).rate(retry::rate_limit{{.per_second = 20'000}});
    std::jthread destroyer{[&](const std::stop_token& stop) {
        for (int round = 0; round < 5000 && !stop.stop_requested(); ++round) {
            script op{{20us}};
            spawner doomed;
            for (int i = 0; i < 3; ++i) doomed.spawn(outcome_of(op, policy));
            doomed.io.run_for(round % 20 * 50us + 1us);
        }
    }};
    call_from_contexts(policy);
    destroyer.request_stop();
    destroyer.join();
    BOOST_TEST(succeeded == calls);
    BOOST_TEST(most_running == 1);
    BOOST_TEST(limit.in_flight() == 0);
}

BOOST_AUTO_TEST_CASE(a_reset_from_another_thread_lets_unlimited_calls_through) {
    const retry::circuit_breaker breaker;
    breaker.hold_open();
    std::latch refused_once{1};
    std::atomic_flag told;
    const auto policy = retry::policy{}
                            .unlimited_attempts()
                            .backoff(retry::constant(1ms))
                            .breaker(breaker)
                            .on_event([&](const auto&) {
                                if (!told.test_and_set()) refused_once.count_down();
                            });
    int attempts_while_held = -1;
    std::jthread resetter{[&] {
        refused_once.wait();
        attempts_while_held = attempts;
        breaker.reset();
    }};
    call_from_contexts(policy);
    resetter.join();
    BOOST_TEST(attempts_while_held == 0);
    BOOST_TEST(succeeded == calls);
}

BOOST_AUTO_TEST_SUITE_END()
