// Time limits, hedges, guards and nested calls on executors that four threads run, with no strand, on real time.

#include "harness.hpp"

#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/asio/use_awaitable.hpp>
#if BOOST_ASIO_VERSION >= 103100
#include <boost/asio/cancel_after.hpp>
#endif

#include <atomic>
#include <semaphore>
#include <thread>

namespace without_strands {

using asio::any_io_executor;
using body = std::function<awaitable<void>(retry::attempt&)>;

/// Waits for about as long as the limits below, so that its end races with them.
awaitable<void> race(retry::attempt& attempt) {
    asio::steady_timer timer{co_await asio::this_coro::executor, 100us * (attempt.number() % 2 == 0 ? 2 : 3)};
    const auto guard = attempt.on_interrupt([&] { timer.cancel(); });
    co_await timer.async_wait(asio::use_awaitable);
}

struct four_threads {
    four_threads() {
        for (auto& thread : threads) thread = std::jthread{[this] { io.run(); }};
    }
    four_threads(const four_threads&) = delete;
    four_threads& operator=(const four_threads&) = delete;
    ~four_threads() {
        io.stop();
        threads = {};
    }

    /// Starts this many calls on each kind of executor, and waits until each has completed once.
    void each_completes(int calls, const std::function<void(const any_io_executor&, int)>& start) {
        const std::array<any_io_executor, 3> executors{io.get_executor(), pool.get_executor(),
                                                       asio::system_executor{}};
        for (const any_io_executor& executor : executors) {
            for (int i = 0; i < calls; ++i) start(executor, i);
            for (int i = 0; i < calls; ++i) BOOST_REQUIRE(completed->try_acquire_for(60s));
            BOOST_TEST(!completed->try_acquire());
        }
    }

    [[nodiscard]] auto handler() const {
        return [done = completed](const auto&...) { done->release(); };
    }

    const retry::policy racing = every_second(3).backoff(retry::constant(50us)).attempt_timeout(250us);
    std::shared_ptr<std::counting_semaphore<>> completed = std::make_shared<std::counting_semaphore<>>(0);
    asio::io_context io;
    asio::executor_work_guard<asio::io_context::executor_type> work{io.get_executor()};
    asio::thread_pool pool{4};
    std::array<std::jthread, 4> threads;
};

BOOST_FIXTURE_TEST_SUITE(no_strand, four_threads)

BOOST_AUTO_TEST_CASE(time_limits_and_hedges_in_every_form) {
    const body op = race;
    const auto hedging = racing.hedge_after(100us).deadline(2ms);
    each_completes(1000, [&](const any_io_executor& executor, int i) {
        if (i % 4 == 0) asio::co_spawn(executor, retry::async_retry(op, racing), handler());
        if (i % 4 == 1) asio::co_spawn(executor, retry::async_hedge(op, hedging), handler());
        if (i % 4 == 2) retry::async_retry(executor, op, racing, handler());
        if (i % 4 == 3) retry::async_hedge(executor, op, hedging, handler());
    });
}

BOOST_AUTO_TEST_CASE(a_guard_or_a_stop_wakes_a_call_that_has_no_time_limit) {
    const body op = race;
    const auto queued = every_second().concurrency(retry::concurrency_limit::fixed(8, 1000));
    each_completes(300, [&](const any_io_executor& executor, int) {
        asio::co_spawn(executor, retry::async_retry(op, queued), handler());
    });

    const body down = [](retry::attempt&) -> awaitable<void> { throw system_error{refused}; };
    each_completes(300, [&](const any_io_executor& executor, int) {
        std::stop_source stop;
        const auto patient = every_second().backoff(retry::constant(1h)).stop_on(stop.get_token());
        asio::co_spawn(executor, retry::async_retry(down, patient), handler());
        asio::post(executor, [stop]() mutable { stop.request_stop(); });
    });
}

BOOST_AUTO_TEST_CASE(nested_calls_share_slots_and_commits_across_executors) {
    const auto limited = racing.concurrency(retry::concurrency_limit::fixed(64, 1000));
    std::vector<std::atomic<int>> payments(300);
    std::atomic<int> paid_twice = 0;
    each_completes(300, [&](const any_io_executor& executor, int i) {
        std::atomic<int>& paid = payments[static_cast<std::size_t>(i)];
        paid = 0;
        const body outer = [&, this](retry::attempt&) -> awaitable<void> {
            const body look_up = race;
            const body pay = [&](retry::attempt& attempt) {
                static_cast<void>(attempt.deadline());
                attempt.commit();
                if (++paid > 1) ++paid_twice;
                return race(attempt);
            };
            co_await retry::when_all(retry::async_retry(look_up, limited),
                                     retry::async_retry(pool, pay, limited, asio::use_awaitable));
            throw system_error{reset};
        };
        asio::co_spawn(executor, retry::async_retry(outer, limited.attempt_timeout(400us)), handler());
    });
    BOOST_TEST(paid_twice == 0);
}

#if BOOST_ASIO_VERSION >= 103100
BOOST_AUTO_TEST_CASE(cancel_after_races_with_the_end_of_the_call) {
    // Its timer starts before the call does. Only a limit that outlasts that start is a fair race.
    const body op = [](retry::attempt&) { return async_sleep(200ms); };
    each_completes(1000, [&](const any_io_executor& executor, int) {
        retry::async_retry(executor, op, {}, asio::cancel_after(200ms, handler()));
    });
}
#endif

BOOST_AUTO_TEST_SUITE_END()

} // namespace without_strands
