// Stages on four threads, with no strand of the user's.

#include "harness.hpp"

#include <asio_retry/for_each.hpp>

#include <boost/asio/bind_executor.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/asio/use_future.hpp>

#include <thread>

BOOST_AUTO_TEST_SUITE(stages_on_threads)

BOOST_AUTO_TEST_CASE(a_stage_needs_no_lock_and_hears_a_stop_from_any_thread) {
    asio::thread_pool pool{4};
    asio::thread_pool elsewhere{1};
    for (int round = 0; round < 10; ++round) {
        std::stop_source stopping;
        std::atomic<int> sunk = 0;
        int read = 0; // these two are plain, so that a sanitizer sees any race
        int attempts = 0;
        bool in_order = true;
        const auto source = [&]() -> awaitable<std::optional<int>> {
            if (read % 50 == 7) co_await asio::post(asio::bind_executor(elsewhere, asio::use_awaitable));
            co_return read++;
        };
        const auto op = [&](int item, retry::attempt& attempt) -> awaitable<error_code> {
            ++attempts;
            co_await asio::post(asio::use_awaitable);
            co_return item % 9 == 0 && attempt.number() == 1 ? reset : error_code{};
        };
        const auto sink = [&](int item, retry::outcome<error_code> ended) -> awaitable<void> {
            if (item % 50 == 9) co_await asio::post(asio::bind_executor(elsewhere, asio::use_awaitable));
            in_order = in_order && ended && item == sunk;
            ++sunk;
        };
        const auto policy = retry::policy{}.backoff(retry::constant(0s)).stop_on(stopping.get_token());
        auto done = asio::co_spawn(pool, retry::async_for_each(source, op, sink, policy, {.ordered = true}),
                                   asio::use_future);
        while (sunk < 200) std::this_thread::yield();
        stopping.request_stop();
        const retry::for_each_report report = done.get();
        BOOST_TEST((in_order && report.taken == read && sunk == read && attempts > read));
        BOOST_TEST(report.reason == end_reason::stopped);
    }
    pool.join();
}

BOOST_AUTO_TEST_CASE(an_enclosing_deadline_interrupts_items_on_any_thread) {
    asio::thread_pool pool{4};
    asio::thread_pool elsewhere{1};
    for (int round = 0; round < 10; ++round) {
        int read = 0;
        int sunk = 0;
        const auto source = [&]() -> awaitable<std::optional<int>> { co_return read++; };
        const auto op = [&](int item) -> awaitable<void> {
            if (item % 10 == 9) co_await async_sleep(1h);
            if (item % 10 == 3) co_await asio::post(asio::bind_executor(elsewhere, asio::use_awaitable));
        };
        const auto sink = [&](int, const retry::outcome<void>&) { ++sunk; };
        const auto stage = [&] { return retry::async_for_each(source, op, sink); };
        auto done = asio::co_spawn(pool, retry::async_retry(stage, retry::policy{}.deadline(5ms * round)),
                                   asio::use_future);
        BOOST_CHECK_THROW(static_cast<void>(done.get()), retry::retry_error);
        BOOST_TEST(sunk == read);
    }
    pool.join();
}

BOOST_AUTO_TEST_SUITE_END()
