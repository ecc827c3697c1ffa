#include "harness.hpp"

#include <manual/cobalt.hpp>

#include <asio_retry/replicas.hpp>

#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_future.hpp>

namespace {

/// Waits until it is cancelled.
cobalt::task<void> hang() {
    asio::steady_timer timer{co_await cobalt::this_coro::executor, 1h};
    co_await timer.async_wait(cobalt::use_op);
}

/// Is refused, then hangs, and then gives the attempt's number.
template <template <class> class Coroutine>
Coroutine<std::unique_ptr<int>> third_time_lucky(retry::attempt& attempt) {
    if (attempt.number() == 1) throw system_error{refused};
    if (attempt.number() == 2) co_await hang();
    co_return std::make_unique<int>(static_cast<int>(attempt.number()));
}

struct with_cobalt : on_virtual_time {
    with_cobalt() { cobalt::this_thread::set_executor(io.get_executor()); }
    with_cobalt(const with_cobalt&) = delete;
    with_cobalt& operator=(const with_cobalt&) = delete;
    ~with_cobalt() { cobalt::this_thread::set_executor(asio::system_executor{}); }

    template <class T>
    T finish(std::future<T> result) {
        time.run();
        return result.get();
    }
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(cobalt_operations, with_cobalt)

BOOST_AUTO_TEST_CASE(the_manuals_task_is_retried_and_timed_out) {
    int attempts = 0;
    const auto ask = [&]() -> cobalt::task<std::string> {
        if (++attempts == 1) throw system_error{refused};
        if (attempts == 2) co_await hang();
        co_return "1.50";
    };
    BOOST_TEST(finish(cobalt::spawn(io, read_price(ask), asio::use_future)) == "1.50");
    BOOST_TEST(attempts == 3);
}

BOOST_AUTO_TEST_CASE(cancelling_the_caller_reaches_the_attempt) {
    int attempts = 0;
    const auto ask = [&]() -> cobalt::task<std::string> {
        ++attempts;
        co_await hang();
        co_return "";
    };
    asio::cancellation_signal signal;
    auto result = cobalt::spawn(io, read_price(ask), asio::bind_cancellation_slot(signal.slot(), asio::use_future));
    time.advance(100ms);
    signal.emit(asio::cancellation_type::terminal);
    BOOST_TEST(thrown_by<system_error>([&] { return finish(std::move(result)); }).code() == aborted);
    BOOST_TEST(attempts == 1);
    BOOST_TEST(time.elapsed() == 100ms);
}

BOOST_AUTO_TEST_CASE(a_promise_is_timed_out_and_held_to_the_deadline) {
    const auto op = third_time_lucky<cobalt::promise>;
    BOOST_TEST(*finish(retry::async_retry(io, op, every_second().attempt_timeout(5s), asio::use_future)) == 3);
    BOOST_TEST(time.elapsed() == 7s);

    const auto late = [&] {
        return finish(retry::async_retry(io, op, every_second().deadline(3s), asio::use_future));
    };
    BOOST_TEST(thrown_by<retry::retry_error>(late).reason() == end_reason::deadline_exceeded);
    BOOST_TEST(time.elapsed() == 10s);
}

BOOST_AUTO_TEST_CASE(a_dropped_signal_is_repeated_unless_cancellation_is_disabled) {
    for (const bool cleans_up : {false, true}) {
        asio::steady_timer timer{io, 1h};
        bool ended = false;
        const auto op = [&]() -> cobalt::task<void> {
            co_await asio::this_coro::throw_if_cancelled(false);
            co_await timer.async_wait(asio::as_tuple(cobalt::use_op));
            if (cleans_up) co_await asio::this_coro::reset_cancellation_state(asio::disable_cancellation());
            co_await timer.async_wait(asio::as_tuple(cobalt::use_op));
            ended = true;
        };
        auto result = retry::async_retry(io, op, retry::policy{}.deadline(5s), asio::use_future);
        time.advance(1min);
        BOOST_TEST(ended == !cleans_up);
        timer.cancel();
        finish(std::move(result));
    }
}

BOOST_AUTO_TEST_CASE(every_wrapper_and_form_takes_a_task) {
    const retry::replica_set<int> replicas{{1, 2, 3}};
    auto on_replica = [](int, retry::attempt& attempt) { return third_time_lucky<cobalt::task>(attempt); };
    const auto polling = retry::poll_until(retry::failover(replicas, std::ref(on_replica)),
                                           [](const std::unique_ptr<int>& number) { return *number > 3; });
    const auto op = retry::testing::inject_faults(std::ref(polling), {.slow_rate = 1, .delay = 1ms});
    const auto policy = every_second(9).hedge_after(5s);
    BOOST_TEST(*finish(retry::async_hedge(io, op, policy, asio::use_future)) == 4);
    BOOST_TEST(*run(retry::async_retry(op, policy.attempt_timeout(1s), retry::as_outcome)).value() == 4);
}

BOOST_AUTO_TEST_CASE(a_result_needs_no_default_constructor_and_may_hold_the_failure) {
    int attempts = 0;
    const auto op = [&]() -> cobalt::task<std::tuple<error_code, std::reference_wrapper<int>>> {
        co_return std::tuple{++attempts < 3 ? refused : error_code{}, std::ref(attempts)};
    };
    BOOST_TEST(std::get<1>(run(retry::async_retry(op))).get() == 3);
}

BOOST_AUTO_TEST_CASE(destroying_the_context_frees_a_running_task) {
    const auto owned = std::make_shared<int>();
    {
        asio::io_context doomed;
        const auto op = [owned]() -> cobalt::task<void> {
            const auto copy = owned; // NOLINT(performance-unnecessary-copy-initialization): the frame must own one
            co_await hang();
        };
        retry::async_retry(doomed, op, retry::policy{}.deadline(1h), [](const std::exception_ptr&) {});
        doomed.poll();
        BOOST_TEST(owned.use_count() == 4);
    }
    BOOST_TEST(owned.use_count() == 1);
}

BOOST_AUTO_TEST_SUITE_END()
