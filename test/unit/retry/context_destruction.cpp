// When a context is destroyed, every coroutine that a call has started is destroyed before the call's caller.

#include "harness.hpp"

#include <asio_retry/for_each.hpp>

#include ASIO_RETRY_DETAIL_ASIO(co_spawn.hpp)
#include ASIO_RETRY_DETAIL_ASIO(detached.hpp)
#include ASIO_RETRY_DETAIL_ASIO(steady_timer.hpp)

BOOST_AUTO_TEST_SUITE(context_destruction)

namespace {

/// Counts the live attempts, and how many of them outlived their caller.
struct lifetimes {
    int started_count = 0;
    int live_count = 0;
    std::optional<int> live_after_caller;

    awaitable<int> run_attempt() {
        ++started_count;
        const std::unique_ptr<int, void (*)(int*)> counted{&++live_count, [](int* count) { --*count; }};
        asio::steady_timer timer{co_await asio::this_coro::executor, 1h};
        co_await timer.async_wait(asio::use_awaitable);
        co_return 0;
    }
};

using call_factory = std::function<awaitable<void>(lifetimes&)>;

awaitable<void> run_caller(lifetimes& counts, call_factory make_call) {
    const std::unique_ptr<lifetimes, void (*)(lifetimes*)> local{
        &counts, [](lifetimes* ended) { ended->live_after_caller = ended->live_count; }};
    co_await make_call(counts);
}

/// Destroys the context after each number of handlers in turn, until `attempt_count` attempts are waiting.
void check_destruction_order(int attempt_count, const call_factory& make_call) {
    for (const int concurrency_hint : {1, 4}) {
        for (int handler_count = 1, started_count = 0; started_count < attempt_count; ++handler_count) {
            BOOST_REQUIRE_LT(handler_count, 50);
            lifetimes counts;
            {
                asio::io_context io{concurrency_hint};
                asio::co_spawn(io, run_caller(counts, make_call), asio::detached);
                for (int index = 0; index < handler_count; ++index) io.poll_one();
            }
            BOOST_TEST_INFO("after " << handler_count << " handlers, with concurrency hint " << concurrency_hint);
            BOOST_TEST(counts.live_after_caller.value_or(-1) == 0);
            started_count = counts.started_count;
        }
    }
}

const retry::policy three_at_once = retry::policy{}.hedge_after(0s, 3);

awaitable<int> run_hedged(lifetimes& counts) {
    return retry::async_hedge([&counts] { return counts.run_attempt(); }, three_at_once);
}

} // namespace

BOOST_AUTO_TEST_CASE(hedged_attempts_are_destroyed_before_their_caller) {
    check_destruction_order(3, [](lifetimes& counts) -> awaitable<void> { co_await run_hedged(counts); });
}

BOOST_AUTO_TEST_CASE(nested_hedged_attempts_are_destroyed_before_their_caller) {
    check_destruction_order(9, [](lifetimes& counts) -> awaitable<void> {
        co_await retry::async_hedge([&counts] { return run_hedged(counts); }, three_at_once);
    });
}

BOOST_AUTO_TEST_CASE(attempts_of_an_awaited_token_form_are_destroyed_before_their_caller) {
    check_destruction_order(3, [](lifetimes& counts) -> awaitable<void> {
        const auto op = [&counts] { return counts.run_attempt(); };
        co_await retry::async_hedge(co_await asio::this_coro::executor, op, three_at_once, asio::use_awaitable);
    });
}

BOOST_AUTO_TEST_CASE(branches_are_destroyed_before_their_caller) {
    check_destruction_order(4, [](lifetimes& counts) -> awaitable<void> {
        co_await retry::when_all(run_hedged(counts), counts.run_attempt());
    });
}

BOOST_AUTO_TEST_CASE(pipeline_items_are_destroyed_before_their_caller) {
    check_destruction_order(6, [](lifetimes& counts) -> awaitable<void> {
        const auto op = [&counts](int /*item*/) { return run_hedged(counts); };
        co_await retry::async_for_each(std::vector{1, 2}, op, [](int, const retry::outcome<int>&) {});
    });
}

BOOST_AUTO_TEST_SUITE_END()
