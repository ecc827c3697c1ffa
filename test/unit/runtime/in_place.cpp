// An attempt runs in its caller's coroutine. These are on real time, since virtual time bypasses the shared timer.

#include "harness.hpp"

#include ASIO_RETRY_DETAIL_ASIO(bind_executor.hpp)
#include ASIO_RETRY_DETAIL_ASIO(co_spawn.hpp)
#include ASIO_RETRY_DETAIL_ASIO(detached.hpp)
#include ASIO_RETRY_DETAIL_ASIO(post.hpp)
#include ASIO_RETRY_DETAIL_ASIO(strand.hpp)
#include ASIO_RETRY_DETAIL_ASIO(use_awaitable.hpp)

namespace in_place {

using asio::any_io_executor;

awaitable<any_io_executor> own_executor() { co_return co_await asio::this_coro::executor; }

/// The executors of an attempt, and of its caller afterwards.
std::pair<any_io_executor, any_io_executor> executors_on(asio::io_context& io, const any_io_executor& executor,
                                                         const retry::policy& policy) {
    std::pair<any_io_executor, any_io_executor> seen;
    const auto caller = [&]() -> awaitable<void> {
        seen.first = co_await retry::async_retry(own_executor, policy);
        seen.second = co_await asio::this_coro::executor;
    };
    asio::co_spawn(executor, caller(), asio::detached);
    io.restart();
    io.run();
    return seen;
}

BOOST_FIXTURE_TEST_SUITE(in_callers_coroutine, on_real_time)

BOOST_AUTO_TEST_CASE(only_a_call_that_needs_a_strand_gets_one_and_only_while_it_runs) {
    const auto timed = every_second().deadline(1h);
    const any_io_executor bare = io.get_executor();
    const auto [of_attempt, afterwards] = executors_on(io, bare, timed);
    BOOST_TEST((of_attempt && of_attempt != bare && afterwards == bare));
    BOOST_TEST((executors_on(io, bare, every_second()).first == bare));

    const any_io_executor strand = asio::make_strand(io);
    BOOST_TEST((executors_on(io, strand, timed).first == strand));
    asio::io_context one{1};
    BOOST_TEST((executors_on(one, one.get_executor(), timed).first == any_io_executor{one.get_executor()}));
}

BOOST_AUTO_TEST_CASE(a_time_limit_that_was_not_reached_does_not_hold_run) {
    script op{{.takes = 1ms}};
    for (const retry::duration limit : {2h, 1h, 3h}) {
        const auto call = spawn(retry_script(op, every_second().deadline(limit)));
        io.restart();
        io.run_for(20s);
        BOOST_TEST((call->done && io.stopped()));
    }
}

BOOST_AUTO_TEST_CASE(limits_and_backoffs_fire_never_early_whatever_the_order_they_were_set_in) {
    std::vector<int> ended;
    script hangs{{.takes = 1h}};
    const retry::time_point soon = std::chrono::steady_clock::now() + 200ms;
    const auto caller = [&](int place) -> awaitable<void> {
        const retry::time_point deadline = soon + place * 5ms;
        const auto outcome = co_await outcome_of(hangs, every_second().deadline(deadline));
        BOOST_TEST((outcome.report().reason == end_reason::deadline_exceeded));
        BOOST_TEST(std::chrono::steady_clock::now() >= deadline);
        ended.push_back(place);
    };
    script recovers{{.throws = refused}, {.throws = refused}, {}};
    const auto waited = spawn(outcome_of(recovers, every_second().backoff(retry::constant(20ms))));
    for (const int place : {5, 1, 4, 2, 6, 3}) spawn(caller(place));
    io.run_for(20s);
    BOOST_TEST(ended.size() == 6U);
    BOOST_TEST(waited->get().report().elapsed >= 40ms);
    BOOST_TEST(io.stopped());
}

BOOST_AUTO_TEST_CASE(a_new_context_at_the_same_address_has_a_timer_of_its_own) {
    for (int round = 0; round < 3; ++round) {
        script hangs{{.takes = 1h}};
        script down{{.throws = refused}};
        on_real_time other;
        BOOST_TEST(other.run(outcome_of(hangs, every_second(1).attempt_timeout(1ms))).report().code() == timed_out);
        other.spawn(outcome_of(hangs, every_second().deadline(1h))); // these two die with it
        other.spawn(outcome_of(down, every_second().backoff(retry::constant(1h))));
        other.io.restart();
        other.io.poll();
    }
}

BOOST_AUTO_TEST_CASE(calls_that_never_suspend_do_not_use_up_the_stack) {
    const auto timed = every_second().deadline(1h);
    const auto at_once = []() -> awaitable<int> { co_return 1; };
    const auto caller = [&]() -> awaitable<int> {
        int sum = 0;
        for (int i = 0; i < 30'000; ++i) sum += co_await retry::async_retry(at_once, timed);
        co_return sum;
    };
    BOOST_TEST(run(caller()) == 30'000);
}

BOOST_AUTO_TEST_CASE(an_attempt_that_ends_on_a_foreign_executor_comes_home) {
    const auto home = asio::make_strand(io);
    const auto abroad = asio::make_strand(io);
    const auto op = [&]() -> awaitable<bool> {
        co_await asio::post(asio::bind_executor(abroad, asio::use_awaitable));
        co_return abroad.running_in_this_thread();
    };
    bool came_home = false;
    const auto caller = [&]() -> awaitable<void> {
        const bool went = co_await retry::async_retry(op, every_second().deadline(1h));
        came_home = went && home.running_in_this_thread() && !abroad.running_in_this_thread();
    };
    asio::co_spawn(home, caller(), asio::detached);
    io.run();
    BOOST_TEST(came_home);
}

BOOST_AUTO_TEST_SUITE_END()

} // namespace in_place
