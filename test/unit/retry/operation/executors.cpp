// Operations whose awaitables name an executor type.

#include "harness.hpp"

#include <asio_retry/replicas.hpp>

#include ASIO_RETRY_DETAIL_ASIO(bind_cancellation_slot.hpp)
#include ASIO_RETRY_DETAIL_ASIO(co_spawn.hpp)
#include ASIO_RETRY_DETAIL_ASIO(steady_timer.hpp)
#include ASIO_RETRY_DETAIL_ASIO(strand.hpp)
#include ASIO_RETRY_DETAIL_ASIO(thread_pool.hpp)
#include ASIO_RETRY_DETAIL_ASIO(use_future.hpp)

namespace {

using io_executor = asio::io_context::executor_type;
using io_strand = asio::strand<io_executor>;

/// Is refused once, then hangs until it is cancelled `hangs` times, and then gives the attempt's number.
template <class Executor>
struct typed_operation {
    awaitable<std::unique_ptr<int>, Executor> operator()(retry::attempt& attempt) {
        const Executor executor = co_await asio::this_coro::executor;
        BOOST_TEST(executor.running_in_this_thread());
        if (attempt.number() == 1) throw system_error{refused};
        if (attempt.number() <= 1 + hangs) {
            asio::steady_timer timer{executor, 1h};
            co_await timer.async_wait(asio::use_awaitable_t<Executor>{});
        }
        co_return std::make_unique<int>(static_cast<int>(attempt.number()));
    }

    int hangs = 0;
};

struct typed_calls : on_virtual_time {
    asio::cancellation_signal signal;
    io_strand strand = asio::make_strand(io);

    template <class T, class Executor>
    T finish(const Executor& executor, awaitable<T, Executor> call) {
        auto result = asio::co_spawn(executor, std::move(call), asio::use_future);
        time.run();
        return result.get();
    }

    template <class T>
    std::future<T> spawn_cancellable(awaitable<T, io_strand> call) {
        return asio::co_spawn(strand, std::move(call),
                              asio::bind_cancellation_slot(signal.slot(), asio::use_future));
    }
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(executor_types, typed_calls)

static_assert(std::same_as<decltype(retry::async_retry(typed_operation<io_strand>{})),
                           awaitable<std::unique_ptr<int>, io_strand>>);

BOOST_AUTO_TEST_CASE(an_attempt_is_retried_and_timed_out_on_its_own_executor_type) {
    BOOST_TEST(*finish(io.get_executor(), retry::async_retry(typed_operation<io_executor>{}, every_second())) == 2);
    BOOST_TEST(time.elapsed() == 1s);

    const auto timed = every_second().attempt_timeout(5s);
    auto ended = finish(strand, retry::async_retry(typed_operation<io_strand>{1}, timed, retry::as_outcome));
    BOOST_TEST(*ended.value() == 3);
    BOOST_TEST(ended.report().failures.back().code() == timed_out);
    BOOST_TEST(ended.report().elapsed == 7s);
}

BOOST_AUTO_TEST_CASE(a_cancellation_reaches_the_attempt) {
    auto result =
        spawn_cancellable(retry::async_retry(typed_operation<io_strand>{1}, every_second(), retry::as_outcome));
    time.advance(10s);
    signal.emit(asio::cancellation_type::terminal);
    time.run();
    const auto ended = result.get();
    BOOST_TEST(ended.report().reason == end_reason::cancelled);
    BOOST_TEST(ended.report().attempts == 2);
    BOOST_TEST(time.elapsed() == 10s);
}

BOOST_AUTO_TEST_CASE(hedges_polls_and_replicas_keep_the_executor_type) {
    const retry::replica_set<int> replicas{{1, 2, 3}};
    const auto polling = retry::poll_until(
        retry::failover(replicas, [op = typed_operation<io_strand>{1}](
                                      int, retry::attempt& attempt) mutable { return op(attempt); }),
        [](const std::unique_ptr<int>& number) { return *number > 3; });
    const auto policy = every_second(9).hedge_after(5s);
    BOOST_TEST(*finish(strand, retry::async_hedge(polling, policy, retry::as_outcome)).value() == 4);

    auto in_token_form = retry::async_hedge(strand, polling, policy, asio::use_future);
    time.run();
    BOOST_TEST(*in_token_form.get() == 4);

    auto cancelled =
        spawn_cancellable(retry::async_hedge(typed_operation<io_strand>{9}, hedged_every(5s, every_second())));
    time.advance(1min);
    signal.emit(asio::cancellation_type::terminal);
    time.run();
    BOOST_TEST(thrown_by<system_error>([&] { return cancelled.get(); }).code() == aborted);
}

BOOST_AUTO_TEST_CASE(a_dropped_signal_is_repeated_unless_the_attempt_took_charge) {
    for (const bool takes_charge : {false, true}) {
        asio::steady_timer timer{io, 1h};
        error_code second_wait;
        const auto op = [&]() -> awaitable<void, io_strand> {
            const auto token = asio::as_tuple(asio::use_awaitable_t<io_strand>{});
            co_await asio::this_coro::throw_if_cancelled(false);
            co_await timer.async_wait(token);
            if (takes_charge) co_await asio::this_coro::reset_cancellation_state();
            second_wait = std::get<0>(co_await timer.async_wait(token));
        };
        auto result =
            asio::co_spawn(strand, retry::async_retry(op, retry::policy{}.deadline(5s)), asio::use_future);
        time.advance(1min);
        BOOST_TEST(second_wait == (takes_charge ? error_code{} : aborted));
        timer.cancel();
        time.run();
        result.get();
    }
}

BOOST_AUTO_TEST_CASE(the_token_form_needs_an_executor_of_that_type) {
    auto right = retry::async_retry(strand, typed_operation<io_strand>{1}, every_second().attempt_timeout(5s),
                                    asio::use_future);
    auto wrong = retry::async_retry(io, typed_operation<io_strand>{}, every_second(), asio::use_future);
    time.run();
    BOOST_TEST(*right.get() == 3);
    BOOST_TEST(contains(thrown_by<std::invalid_argument>([&] { return wrong.get(); }).what(), "not of the type"));
}

BOOST_AUTO_TEST_CASE(a_pools_own_executor_type_is_refused_only_where_it_would_race) {
    const auto op = []() -> awaitable<int, asio::thread_pool::executor_type> { co_return 7; };
    const auto timed = retry::policy{}.deadline(1h);
    asio::thread_pool one{1};
    asio::thread_pool two{2};
    BOOST_TEST(retry::async_retry(one, op, timed, asio::use_future).get() == 7);
    BOOST_TEST(retry::async_retry(two, op, retry::policy{}, asio::use_future).get() == 7);
    const auto racing = [&] { return retry::async_retry(two, op, timed, asio::use_future).get(); };
    BOOST_TEST(contains(thrown_by<std::invalid_argument>(racing).what(), "several threads"));
}

BOOST_AUTO_TEST_CASE(destroying_the_context_frees_a_running_call) {
    const auto owned = std::make_shared<int>();
    {
        asio::io_context doomed;
        const auto op = [owned]() -> awaitable<void, io_executor> {
            asio::steady_timer timer{co_await asio::this_coro::executor, 1h};
            co_await timer.async_wait(asio::use_awaitable_t<io_executor>{});
        };
        asio::co_spawn(doomed.get_executor(), retry::async_retry(op, retry::policy{}.deadline(1h)),
                       undelayed_cancellation{signal.slot()});
        doomed.poll();
    }
    BOOST_TEST(owned.use_count() == 1);
}

BOOST_AUTO_TEST_SUITE_END()
