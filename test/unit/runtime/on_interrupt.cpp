#include "harness.hpp"

#include ASIO_RETRY_DETAIL_ASIO(steady_timer.hpp)

#include <stop_token>

namespace {

struct stoppable : on_virtual_time {
    /// Ignores cancellation, and ends only through its hook.
    awaitable<int> deaf(retry::attempt& attempt) {
        asio::steady_timer timer{io, 1h};
        const auto guard = attempt.on_interrupt([&] {
            ++stops;
            timer.cancel();
        });
        co_await asio::this_coro::reset_cancellation_state(asio::disable_cancellation{});
        co_await timer.async_wait(asio::use_awaitable);
        co_return 1;
    }

    std::function<awaitable<int>(retry::attempt&)> op = [this](retry::attempt& attempt) { return deaf(attempt); };
    int stops = 0;
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(on_interrupt, stoppable)

BOOST_AUTO_TEST_CASE(it_runs_for_a_timeout_the_deadline_a_cancellation_and_a_lost_hedge) {
    const auto timed = every_second().attempt_timeout(2s).deadline(4s);
    BOOST_TEST(run(retry::async_retry(op, timed, retry::as_outcome)).report().elapsed == 4s);
    BOOST_TEST(stops == 2);

    const auto call = spawn(retry::async_retry(op, every_second(), retry::as_outcome));
    time.advance(1s);
    cancel();
    time.run();
    BOOST_TEST(call->get().report().elapsed == 1s);
    BOOST_TEST(stops == 3);

    const auto second_wins = [&](retry::attempt& attempt) -> awaitable<int> {
        if (attempt.number() == 1) co_await deaf(attempt);
        co_return 2;
    };
    BOOST_TEST(run(retry::async_hedge(second_wins, hedged_every(1s))) == 2);
    BOOST_TEST(stops == 4);
}

BOOST_AUTO_TEST_CASE(it_runs_once_and_at_once_if_the_attempt_was_already_interrupted) {
    script slow{{.takes = 9s, .ignores_cancellation = true}};
    const auto late = [&](retry::attempt& attempt) -> awaitable<void> {
        const auto early = attempt.on_interrupt([&, owned = std::make_unique<int>(1)] { stops += *owned; });
        co_await slow(attempt);
        const auto guard = attempt.on_interrupt([&] { stops += 10; });
        BOOST_TEST(stops == 11);
    };
    run(retry::async_retry(late, every_second().attempt_timeout(1s).deadline(5s)));
    BOOST_TEST(stops == 11);
}

BOOST_AUTO_TEST_CASE(a_guard_can_be_moved_dropped_and_outlive_its_attempt) {
    std::string ran;
    std::vector<retry::interrupt_guard> kept;
    const auto hooks = [&](retry::attempt& attempt) -> awaitable<void> {
        if (attempt.number() == 1) {
            kept.push_back(attempt.on_interrupt([&] { ran += "stale "; }));
            throw system_error{refused};
        }
        auto replaced = attempt.on_interrupt([&] { ran += "replaced "; });
        replaced = attempt.on_interrupt([&] { ran += "moved "; });
        kept.push_back(std::move(replaced));
        kept.push_back(attempt.on_interrupt([&] {
            kept.clear(); // its own guard, and one that has yet to run
            ran += "clears";
        }));
        kept.push_back(attempt.on_interrupt([&] { ran += " cleared"; }));
        co_await async_sleep(1h);
    };
    BOOST_TEST(!run(retry::async_retry(hooks, every_second().deadline(5s), retry::as_outcome)));
    BOOST_TEST(ran == "moved clears");
}

BOOST_AUTO_TEST_CASE(a_graceful_stop_is_no_interruption) {
    std::stop_source stop;
    const auto call =
        spawn(retry::async_retry(op, every_second().deadline(9s).stop_on(stop.get_token()), retry::as_outcome));
    time.advance(1s);
    stop.request_stop();
    time.advance(1s);
    BOOST_TEST(stops == 0);
    time.run();
}

BOOST_AUTO_TEST_CASE(its_exception_ends_the_call_once_every_hook_has_run_and_the_attempt_has_ended) {
    const auto throwing = [&](retry::attempt& attempt) -> awaitable<int> {
        const auto guard = attempt.on_interrupt([] { throw system_error{refused}; });
        co_return co_await deaf(attempt);
    };
    const auto policy = every_second().attempt_timeout(1s);
    thrown_by<system_error>([&] { return run(retry::async_retry(throwing, policy, retry::as_outcome)); });
    BOOST_TEST(stops == 1);
    thrown_by<system_error>(
        [&] { return run(retry::async_hedge(throwing, hedged_every(600ms, policy), retry::as_outcome)); });
    BOOST_TEST(stops == 3);
    BOOST_TEST(time.elapsed() == 2s);
}

BOOST_AUTO_TEST_CASE(an_empty_function_is_refused) {
    const auto empty = [](retry::attempt& attempt) { return attempt.on_interrupt(std::function<void()>{}); };
    CHECK_REJECTED(run(retry::async_retry(empty)), "on_interrupt", "empty");
}

BOOST_AUTO_TEST_SUITE_END()
