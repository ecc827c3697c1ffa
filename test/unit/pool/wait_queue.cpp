// The number of handlers that a pool's wait queue runs is linear in the number of calls.

#include "harness.hpp"

#include <asio_retry/connection_pool.hpp>

BOOST_AUTO_TEST_SUITE(pool_wait_queue)

namespace {

/// A mock connection is the name of its replica.
using mock_pool = retry::connection_pool<char, char>;
using mock_operation = std::function<awaitable<char>(char&, retry::attempt&)>;

struct pool_queue_fixture : on_virtual_time {
    static mock_pool make_pool(std::string_view replica_names, int max_open, int eject_after = 1'000'000) {
        const retry::replica_set<char> replicas{{replica_names.begin(), replica_names.end()},
                                                {.choice = retry::replica_choice::in_order,
                                                 .eject_after = eject_after,
                                                 .eject_for = retry::constant(24h)}};
        return {replicas, [](char name) -> awaitable<char> { co_return name; }, {.max_open = max_open}};
    }

    auto start_call(const mock_pool& pool, mock_operation operation, const retry::policy& policy = every_second()) {
        return spawn(retry::async_retry(pool.with(std::move(operation)), policy, retry::as_outcome));
    }

    /// Runs the context until every call has succeeded, and returns the number of handlers for each call.
    std::size_t count_handlers_per_call(std::size_t call_count, const mock_pool& pool,
                                        const mock_operation& operation, const retry::policy& policy) {
        std::vector<std::shared_ptr<spawned<retry::outcome<char>>>> calls(call_count);
        for (auto& call : calls) call = start_call(pool, operation, policy);
        std::size_t handler_count = 0;
        for (const auto& call : calls) {
            while (!call->done) {
                BOOST_REQUIRE(time.elapsed() < 1h);
                time.stall(1ms);
                io.restart();
                handler_count += io.poll();
            }
            BOOST_REQUIRE(call->get().report().reason == end_reason::succeeded);
        }
        return handler_count / call_count;
    }
};

/// The first attempt fails after 1 ms, and the second succeeds after 20 ms.
awaitable<char> fail_first_attempt(char& replica, retry::attempt& attempt) {
    co_await async_sleep(attempt.number() == 1 ? 1ms : 20ms);
    if (attempt.number() == 1) throw system_error{asio::error::try_again};
    co_return replica;
}

void check_linear_handler_count(std::string_view replica_names, const mock_operation& operation,
                                const std::function<retry::policy()>& make_policy, int eject_after = 1'000'000) {
    const auto count_handlers = [&](std::size_t call_count) {
        return pool_queue_fixture{}.count_handlers_per_call(
            call_count, pool_queue_fixture::make_pool(replica_names, 8, eject_after), operation, make_policy());
    };
    const std::size_t small_count = count_handlers(200);
    const std::size_t large_count = count_handlers(2000);
    BOOST_TEST_INFO("handlers for each of 200 calls: " << small_count);
    BOOST_TEST(large_count <= 2 * small_count);
}

} // namespace

BOOST_AUTO_TEST_CASE(retries_that_wait_for_the_only_replica) {
    check_linear_handler_count("a", fail_first_attempt,
                               [] { return every_second().backoff(retry::constant(1ms)); });
}

BOOST_AUTO_TEST_CASE(retries_that_exclude_a_replica_with_free_capacity) {
    const auto fail_on_first_replica = [](char& replica, retry::attempt& /*attempt*/) -> awaitable<char> {
        if (replica == 'a') throw system_error{asio::error::try_again};
        co_await async_sleep(20ms);
        co_return replica;
    };
    for (const int eject_after : {3, 1'000'000}) {
        check_linear_handler_count("ab", fail_on_first_replica, [] { return every_second(); }, eject_after);
    }
}

BOOST_AUTO_TEST_CASE(retries_that_exclude_different_replicas) {
    check_linear_handler_count("abcd", fail_first_attempt, [] { return every_second(); });
}

BOOST_AUTO_TEST_CASE(calls_that_also_wait_for_a_rate_limit) {
    const auto succeed_slowly = [](char& replica, retry::attempt& /*attempt*/) -> awaitable<char> {
        co_await async_sleep(200ms);
        co_return replica;
    };
    check_linear_handler_count("a", succeed_slowly, [] {
        return every_second().rate(retry::rate_limit{{.per_second = 20'000, .burst = 1, .max_wait = 1h}});
    });
}

BOOST_FIXTURE_TEST_CASE(a_waiter_takes_the_replica_that_those_ahead_of_it_exclude, pool_queue_fixture) {
    const auto pool = make_pool("ab", 1);
    const auto use_connection = [](retry::duration hold_time, bool fails_on_first_replica) -> mock_operation {
        return [=](char& replica, retry::attempt& /*attempt*/) -> awaitable<char> {
            if (fails_on_first_replica && replica == 'a') throw system_error{asio::error::try_again};
            co_await async_sleep(hold_time);
            co_return replica;
        };
    };
    for (int index = 0; index < 4; ++index) { // the first occupies b, and the others wait for it
        start_call(pool, use_connection(1min, true));
        time.advance(1ms);
    }
    start_call(pool, use_connection(100ms, false));
    const auto last = start_call(pool, use_connection(100ms, false));
    time.run();
    BOOST_TEST(last->get().value() == 'a');
    BOOST_TEST(last->get().report().elapsed == 200ms);
}

BOOST_AUTO_TEST_SUITE_END()
