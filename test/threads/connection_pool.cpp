// One pool on several contexts and threads, while contexts and replicas come and go.

#include "harness.hpp"
#include "soak.hpp"

#include <asio_retry/connection_pool.hpp>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/thread_pool.hpp>

#include <atomic>

namespace {

/// Like a socket, it must not outlive its context. A race on `uses` is a connection that two attempts share.
struct context_bound_link {
    asio::steady_timer timer;
    std::shared_ptr<void> closes;
    std::int64_t uses = 0;
};

} // namespace

/// Every third use ends in a drain, and every other drain fails.
template <>
struct asio_retry::detail::connection_traits<context_bound_link> {
    static bool is_idle_and_open(context_bound_link& /*idle*/) { return true; }
    static void close(context_bound_link& /*leased*/) noexcept {}
    static void open_failed(const std::exception& /*thrown*/, attempt& /*current*/) noexcept {}
    static void begin_use(context_bound_link& /*leased*/, const lease_context& /*lease*/) noexcept {}
    static connection_use end_use(context_bound_link& link) noexcept { return {.needs_drain = link.uses % 3 == 2}; }
    static awaitable<bool> drain(context_bound_link& link) {
        co_await asio::post(asio::use_awaitable);
        co_return ++link.uses % 12 != 0;
    }
};

namespace {

struct shared_pool {
    static constexpr int max_open = 3;

    awaitable<context_bound_link> open() {
        ++open_links;
        const asio::any_io_executor here = co_await asio::this_coro::executor;
        // Not the call's strand, whose count of references has a fence that ThreadSanitizer does not see.
        context_bound_link made{asio::steady_timer{*retry::detail::plain_executor_under(here)},
                                {nullptr, [this](void*) { --open_links; }}};
        co_return made;
    }

    awaitable<void> use(context_bound_link& link, retry::attempt& attempt) {
        const asio::any_io_executor here = co_await asio::this_coro::executor;
        if (&asio::query(here, asio::execution::context) !=
            &asio::query(link.timer.get_executor(), asio::execution::context)) {
            ++faults;
        }
        const std::int64_t before = link.uses++;
        co_await asio::post(here, asio::use_awaitable);
        if (link.uses != before + 1) ++faults;
        if (attempt.number() == 1 && before % 7 == 6) throw system_error{reset};
    }

    awaitable<void> make_calls(std::int64_t calls) {
        const auto op = pool.with([this](context_bound_link& link, retry::attempt& now) { return use(link, now); });
        const auto policy = retry::policy{}.backoff(retry::constant(0s));
        for (std::int64_t i = 0; i < calls; ++i) {
            if (i % 50 == 49) pool.replicas().replace({0, 1 + static_cast<int>(i / 50 % 2)});
            co_await retry::async_retry(op, policy);
            ++succeeded;
        }
    }

    std::atomic<int> open_links = 0;
    std::atomic<int> faults = 0;
    std::atomic<std::int64_t> succeeded = 0;
    retry::connection_pool<context_bound_link, int> pool{retry::replica_set<int>{{0, 1}},
                                                         [this](int /*replica*/) { return open(); },
                                                         {.max_open = max_open, .idle_timeout = 1ms}};
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(pool_on_threads, shared_pool)

BOOST_AUTO_TEST_CASE(contexts_share_it_and_get_only_their_own_connections) {
    constexpr int callers = 8;
    const std::int64_t calls = soak_length(2400) / (std::int64_t{3} * callers);
    {
        asio::io_context single{1};
        asio::io_context shared;
        asio::thread_pool threads{2};
        for (int i = 0; i < callers; ++i) {
            asio::co_spawn(single, make_calls(calls), asio::detached);
            asio::co_spawn(shared, make_calls(calls), asio::detached);
            asio::co_spawn(threads, make_calls(calls), asio::detached);
        }
        const std::jthread alone{[&] { single.run(); }};
        run_on_threads(2, [&] { shared.run(); });
        threads.join();
    }
    BOOST_TEST(succeeded == 3 * calls * callers);
    BOOST_TEST(faults == 0);
    BOOST_TEST(open_links == 0);
}

BOOST_AUTO_TEST_CASE(contexts_are_destroyed_with_calls_running_and_waiting) {
    run_on_threads(3, [&] {
        for (int handlers = 1; handlers < 200; handlers += 3) {
            asio::io_context io;
            for (int i = 0; i < 5; ++i) asio::co_spawn(io, make_calls(60), asio::detached);
            for (int i = 0; i < handlers; ++i) io.poll_one();
        }
    });
    BOOST_TEST(open_links == 0);

    succeeded = 0; // no place has been lost
    asio::io_context io;
    for (int i = 0; i < 10; ++i) asio::co_spawn(io, make_calls(10), asio::detached);
    io.run_for(20s);
    BOOST_TEST(succeeded == 100);
    BOOST_TEST(faults == 0);
}

BOOST_AUTO_TEST_CASE(background_connects_race_with_their_callers_and_with_the_destruction_of_the_pool) {
    const auto open_slowly = [this](int /*replica*/) -> awaitable<context_bound_link> {
        context_bound_link link = co_await open();
        if (open_links > max_open) ++faults;
        link.timer.expires_after(1ms);
        co_await link.timer.async_wait(asio::use_awaitable);
        co_return link;
    };
    using pool_type = retry::connection_pool<context_bound_link, int>;
    const auto call = [this](pool_type shared, retry::duration limit) -> awaitable<void> {
        const auto op =
            shared.with([this](context_bound_link& link, retry::attempt& now) { return use(link, now); });
        static_cast<void>(co_await retry::async_retry(op, retry::policy{}.deadline(limit), retry::as_outcome));
    };
    for (std::int64_t round = 0; round < soak_length(2400) / 24; ++round) {
        asio::io_context shared;
        asio::thread_pool threads{2};
        std::optional<pool_type> slow{std::in_place, 0, open_slowly, retry::pool_options{.max_open = max_open}};
        for (int i = 1; i <= 3; ++i) {
            asio::co_spawn(shared, call(*slow, i * (round % 10 + 1) * 100us), asio::detached);
            asio::co_spawn(threads, call(*slow, i * (round % 10 + 1) * 100us), asio::detached);
        }
        slow.reset(); // the last call destroys it, on any thread
        run_on_threads(2, [&] { shared.run(); });
        threads.join();
        BOOST_TEST(open_links == 0);
    }
    BOOST_TEST(faults == 0);
}

BOOST_AUTO_TEST_CASE(an_idle_connection_keeps_no_thread_pool_from_joining) {
    const retry::connection_pool<context_bound_link, int> patient{
        0, [this](int /*replica*/) { return open(); }, {.idle_timeout = 24h}};
    asio::thread_pool threads{2};
    asio::co_spawn(threads, retry::async_retry(patient.with([](context_bound_link&) {})), asio::detached);
    threads.join();
    BOOST_TEST(open_links == 1);
}

BOOST_AUTO_TEST_SUITE_END()
