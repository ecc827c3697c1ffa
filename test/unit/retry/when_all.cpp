#include "harness.hpp"

#include ASIO_RETRY_DETAIL_ASIO(co_spawn.hpp)
#include ASIO_RETRY_DETAIL_ASIO(use_awaitable.hpp)

#include <list>

namespace side_by_side {

struct no_default {
    explicit no_default(int given) : value{std::make_unique<int>(given)} {}
    std::unique_ptr<int> value;
};

awaitable<no_default> give(int value, retry::duration after) {
    co_await async_sleep(after);
    co_return no_default{value};
}

awaitable<void> fail(error_code code, retry::duration after) {
    co_await async_sleep(after);
    throw system_error{code};
}

/// Cleans up for this long when it is cancelled, and then throws.
awaitable<void> linger(retry::duration clean_up, error_code then = aborted) {
    try {
        co_await async_sleep(1h);
    } catch (const system_error&) { // NOLINT(bugprone-empty-catch): the clean-up follows
    }
    co_await asio::this_coro::throw_if_cancelled(false);
    co_await fail(then, clean_up);
}

BOOST_FIXTURE_TEST_SUITE(when_all, on_virtual_time)

BOOST_AUTO_TEST_CASE(a_branch_can_be_stopped_though_the_caller_does_not_throw_if_cancelled) {
    const auto branch = []() -> awaitable<bool> { co_return co_await asio::this_coro::throw_if_cancelled(); };
    const auto caller = [&]() -> awaitable<bool> {
        co_await asio::this_coro::throw_if_cancelled(false);
        const auto [first, second] = co_await retry::when_all(branch(), branch());
        co_return first&& second;
    };
    BOOST_TEST(run(caller()));
}

BOOST_AUTO_TEST_CASE(it_gives_every_result_in_its_place) {
    const auto [slow, nothing, quick] = run(retry::when_all(give(1, 3s), async_sleep(2s), give(2, 1s)));
    static_assert(std::is_same_v<decltype(nothing), const std::monostate>);
    BOOST_TEST((*slow.value == 1 && *quick.value == 2));
    BOOST_TEST(time.elapsed() == 3s);
    static_assert(std::is_same_v<decltype(retry::when_all(async_sleep(1s), async_sleep(1s))), awaitable<void>>);
}

BOOST_AUTO_TEST_CASE(it_takes_any_range) {
    std::list<awaitable<no_default>> tasks;
    for (int i = 0; i < 100; ++i) tasks.push_back(give(i, 100s - i * 1s));
    const std::vector<no_default> values = run(retry::when_all(tasks));
    BOOST_TEST((values.size() == 100U && *values[0].value == 0 && *values[99].value == 99));
    BOOST_TEST(time.elapsed() == 100s);

    BOOST_TEST(run(retry::when_all(std::vector<awaitable<no_default>>{})).empty());
    std::array waits{async_sleep(1s), async_sleep(2s)};
    run(retry::when_all(std::move(waits)));
    BOOST_TEST(time.elapsed() == 102s);
}

BOOST_AUTO_TEST_CASE(a_failure_cancels_and_awaits_the_rest_and_is_the_error_in_either_order) {
    BOOST_TEST(thrown_by<system_error>([&] { run(retry::when_all(linger(5s), fail(reset, 1s))); }).code() == reset);
    BOOST_TEST(time.elapsed() == 6s);
    BOOST_TEST(thrown_by<system_error>([&] { run(retry::when_all(fail(reset, 1s), linger(0s, denied))); }).code() ==
               reset);
    BOOST_TEST(thrown_by<system_error>([&] {
                   run(retry::when_all(fail(aborted, 1s), linger(0s, denied)));
               }).code() == denied);
}

BOOST_AUTO_TEST_CASE(a_cancellation_reaches_every_branch_and_is_repeated_to_one_that_drops_it) {
    const auto drops_one = []() -> awaitable<void> {
        co_await asio::this_coro::throw_if_cancelled(false);
        try {
            co_await async_sleep(1h);
        } catch (const system_error&) { // NOLINT(bugprone-empty-catch): as a composed operation may
        }
        co_await async_sleep(1h);
    };
    const auto both = spawn(retry::when_all(async_sleep(1h), drops_one()));
    time.advance(1s);
    cancel();
    time.run();
    BOOST_TEST(thrown_by<system_error>([&] { return both->get(); }).code() == aborted);
    BOOST_TEST(time.elapsed() == 2s);
}

BOOST_AUTO_TEST_CASE(a_session_is_retried_whichever_side_fails) {
    const auto session = [] { return retry::when_all(async_sleep(1h), fail(asio::error::eof, 1s)); };
    BOOST_TEST(run(retry::async_retry(session, every_second(), retry::as_outcome)).report().attempts == 4);
}

BOOST_AUTO_TEST_CASE(a_commit_in_an_error_that_is_not_thrown_still_counts) {
    script pay{{.takes = 1h, .first = &retry::attempt::commit}};
    const auto spawned = [&]() -> awaitable<int> {
        co_return co_await asio::co_spawn(io, retry_script(pay, {}), asio::use_awaitable);
    };
    const auto op = [&] { return retry::when_all(fail(reset, 1s), spawned()); };
    const retry::report report = run(retry::async_retry(op, every_second(), retry::as_outcome)).report();
    BOOST_TEST((report.reason == end_reason::committed && report.code() == reset));
}

BOOST_AUTO_TEST_CASE(a_dying_context_destroys_the_branches_before_their_caller) {
    std::string order;
    const auto note = [&](char name) {
        return std::shared_ptr<void>{nullptr, [&order, name](void*) { order += name; }};
    };
    const auto branch = [&]() -> awaitable<void> {
        const auto on_exit = note('b');
        co_await async_sleep(1h);
    };
    const auto caller = [&]() -> awaitable<void> {
        const auto on_exit = note('c');
        co_await retry::when_all(branch(), branch());
    };
    {
        spawner dying;
        dying.spawn(caller());
        dying.io.poll();
    }
    BOOST_TEST(order == "bbc");
}

BOOST_AUTO_TEST_SUITE_END()

} // namespace side_by_side
