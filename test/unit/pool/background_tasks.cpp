// The connects and drains that outlive their attempts.

#include "fake_servers.hpp"

namespace {

struct drainable_link {
    fake_link link;
    retry::duration drain_time{}; // zero if it needs no drain
    bool is_reusable_after_drain = true;
};

} // namespace

template <>
struct asio_retry::detail::connection_traits<drainable_link> {
    static bool is_idle_and_open(drainable_link& /*idle*/) { return true; }
    static void close(drainable_link& /*leased*/) noexcept {}
    static void open_failed(const std::exception& /*thrown*/, attempt& /*current*/) noexcept {}
    static void begin_use(drainable_link& /*leased*/, const lease_context& /*lease*/) noexcept {}
    static connection_use end_use(drainable_link& leased) noexcept {
        return {.needs_drain = leased.drain_time > 0s};
    }
    static awaitable<bool> drain(drainable_link& leased) {
        co_await async_sleep(std::exchange(leased.drain_time, 0s));
        co_return leased.is_reusable_after_drain;
    }
};

namespace {

struct background_fixture : fake_servers {
    using drainable_pool = retry::connection_pool<drainable_link, char>;

    drainable_pool make_drainable_pool(const retry::pool_options& options = {}) {
        const auto open_link = [this](char server) -> awaitable<drainable_link> {
            drainable_link result;
            result.link = co_await open(server);
            co_return result;
        };
        return {'a', open_link, options};
    }

    auto start_partial_read(const drainable_pool& pool, retry::duration drain_time, bool is_reusable = true) {
        const auto op = [=](drainable_link& leased) {
            leased.drain_time = drain_time;
            leased.is_reusable_after_drain = is_reusable;
            return leased.link.number;
        };
        return spawn(retry::async_retry(pool.with(op), every_second(), retry::as_outcome));
    }
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(pool_background_tasks, background_fixture)

BOOST_AUTO_TEST_CASE(a_connect_outlives_each_kind_of_time_limit_and_joins_the_pool) {
    opening['a'] = 150ms;
    for (const auto& policy : {every_second(1).deadline(100ms), every_second(1).attempt_timeout(100ms)}) {
        for (const bool is_enclosing : {false, true}) {
            const auto pool = pool_of("a");
            const auto inner = [&] { return retry::async_retry(pool.with(taking(0s))); };
            const auto result = is_enclosing ? run(retry::async_retry(inner, policy, retry::as_outcome))
                                             : run(call(pool, taking(0s), policy));
            BOOST_TEST(!result);
            BOOST_TEST(result.report().elapsed == 100ms);
            BOOST_TEST(!result.report().committed);
            BOOST_TEST(alive->size() == 1U);
            BOOST_TEST(run(call(pool, taking(0s), policy)).report().elapsed == 0s);
        }
    }
}

BOOST_AUTO_TEST_CASE(a_cancellation_aborts_a_connect) {
    opening['a'] = 2s;
    const auto pool = pool_of("a");
    start(1, pool, 0s);
    time.advance(1s);
    cancel();
    time.run();
    BOOST_TEST(time.elapsed() == 1s);
    BOOST_TEST(opened == 0);
}

BOOST_AUTO_TEST_CASE(a_connect_ends_at_open_timeout_and_a_waiter_reports_that) {
    opening['a'] = 1h;
    const auto pool = pool_of("a", {.max_open = 1, .open_timeout = 5s});
    start(1, pool, 0s, every_second().deadline(1s));
    time.run();
    BOOST_TEST(time.elapsed() == 5s);

    start(1, pool, 0s, every_second().deadline(1s));
    const auto error = thrown_by<retry::retry_error>(
        [&] { return run(retry::async_retry(pool.with(taking(0s)), every_second().deadline(2s))); });
    BOOST_TEST(contains(error.what(), "1 of 1 in use"));
    BOOST_TEST(contains(error.what(), "last connect error: " + timed_out.message()));
}

BOOST_AUTO_TEST_CASE(a_replica_has_at_most_eight_background_connects) {
    opening['a'] = 2s;
    const auto pool = pool_of("a");
    start(50, pool, 0s, every_second().deadline(1s));
    time.run();
    BOOST_TEST(opened == 8);
}

BOOST_AUTO_TEST_CASE(a_background_connect_counts_toward_max_open) {
    opening['a'] = 3s;
    const auto pool = pool_of("a", {.max_open = 1});
    const auto result = run(call(pool, taking(0s), every_second().attempt_timeout(1s)));
    BOOST_TEST(result.report().attempts == 2);
    BOOST_TEST(result.report().elapsed == 3s);
    BOOST_TEST(opened == 1);
}

BOOST_AUTO_TEST_CASE(a_connect_ends_with_its_replica_its_pool_or_its_context) {
    opening['a'] = 5s;
    const auto policy = every_second().deadline(1s);
    std::optional pool{pool_of("a")};
    start(1, *pool, 0s, policy);
    time.advance(2s);
    pool->replicas().replace({'b'});
    time.run();
    BOOST_TEST(time.elapsed() == 2s);

    pool = pool_of("a", {.max_open = 1});
    {
        on_virtual_time other;
        other.spawn(call(*pool, taking(0s), policy));
        other.time.advance(2s);
    }
    const auto later = start(1, *pool, 0s, policy).front();
    time.advance(2s);
    BOOST_TEST(later->get().report().attempts == 1); // the slot was released
    pool.reset();
    time.run();
    BOOST_TEST(time.elapsed() == 4s);
    BOOST_TEST(opened == 0);
}

BOOST_AUTO_TEST_CASE(a_background_connect_commits_nothing_and_inherits_no_time_limit) {
    script login{{.takes = 1s, .first = [](retry::attempt& attempt) { attempt.commit(); }}};
    script handshake{{.takes = 1500ms}};
    const auto open_slowly = [&](char server) -> awaitable<fake_link> {
        co_await retry_script(handshake, {});
        co_await retry_script(login, {});
        co_return co_await open(server);
    };
    const pool_type pool{'a', open_slowly, {.max_open = 1}};
    const auto result = run(call(pool, taking(0s), every_second().attempt_timeout(1s)));
    BOOST_TEST(result.value() == 1);
    BOOST_TEST(!result.report().committed);
}

BOOST_AUTO_TEST_CASE(a_drain_counts_toward_max_open_and_blocks_a_call_for_at_most_50_ms) {
    for (const retry::duration drain_time : {20ms, 500ms}) {
        const auto pool = make_drainable_pool({.max_open = 1});
        const auto first = start_partial_read(pool, drain_time);
        const auto second = start_partial_read(pool, 0s);
        time.run();
        BOOST_TEST(first->get().report().elapsed == 0s);
        BOOST_TEST(second->get().report().elapsed == std::min<retry::duration>(drain_time, 50ms));
        BOOST_TEST((second->get().value() == first->get().value()) == (drain_time == 20ms));
    }
}

BOOST_AUTO_TEST_CASE(calls_in_a_loop_wait_at_most_10_ms_for_a_drain) {
    for (const retry::duration drain_time : {2ms, 500ms}) {
        const auto pool = make_drainable_pool();
        opened = 0;
        for (int count = 0; count < 20; ++count) {
            const auto call = start_partial_read(pool, drain_time);
            for (time.advance(0s); !call->done;) time.advance(1ms);
            BOOST_TEST(call->get().report().elapsed <= 10ms);
        }
        BOOST_TEST(opened == (drain_time == 2ms ? 2 : 20));
        time.run();
    }
}

BOOST_AUTO_TEST_CASE(a_drain_that_fails_or_exceeds_one_second_closes_its_connection) {
    const auto pool = make_drainable_pool();
    start_partial_read(pool, 1h);
    start_partial_read(pool, 1ms, false);
    time.run();
    BOOST_TEST(time.elapsed() == 1s);
    BOOST_TEST(opened == 2);
    BOOST_TEST(alive->empty());
}

BOOST_AUTO_TEST_CASE(a_drain_ends_with_its_pool_and_follows_no_interruption) {
    std::optional pool{make_drainable_pool()};
    const auto hangs = [](drainable_link& leased) {
        leased.drain_time = 1ms;
        return async_sleep(1h);
    };
    BOOST_TEST(!run(retry::async_retry(pool->with(hangs), every_second().deadline(1s), retry::as_outcome)));
    BOOST_TEST(alive->empty());

    start_partial_read(*pool, 500ms);
    time.advance(1ms);
    BOOST_TEST(alive->size() == 1U);
    pool.reset();
    time.run();
    BOOST_TEST(time.elapsed() == 1001ms);
    BOOST_TEST(alive->empty());
}

BOOST_AUTO_TEST_SUITE_END()
