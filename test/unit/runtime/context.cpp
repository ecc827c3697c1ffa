// What a call inherits through an executor.

#include "harness.hpp"

#include <asio_retry/connection_pool.hpp>

#include ASIO_RETRY_DETAIL_ASIO(co_spawn.hpp)
#include ASIO_RETRY_DETAIL_ASIO(detached.hpp)
#include ASIO_RETRY_DETAIL_ASIO(experimental/awaitable_operators.hpp)
#include ASIO_RETRY_DETAIL_ASIO(experimental/channel.hpp)
#include ASIO_RETRY_DETAIL_ASIO(strand.hpp)

BOOST_FIXTURE_TEST_SUITE(context_propagation, on_virtual_time)

namespace {

using namespace asio::experimental::awaitable_operators;
using handler = std::function<awaitable<void>(retry::attempt&)>;

awaitable<retry::report> get_report(handler op, retry::policy policy = every_second()) {
    co_return (co_await retry::async_retry(op, policy, retry::as_outcome)).report();
}

awaitable<void> run_nested(handler op, retry::policy policy = every_second()) {
    co_await get_report(std::move(op), std::move(policy));
}

awaitable<void> commit_after(retry::duration delay, int& payment_count) {
    if (delay > 0s) co_await async_sleep(delay);
    co_await run_nested([&](retry::attempt& attempt) -> awaitable<void> {
        attempt.commit();
        ++payment_count;
        co_return;
    });
}

awaitable<void> record_deadline(std::optional<retry::time_point>& seen) {
    return run_nested([&seen](retry::attempt& attempt) -> awaitable<void> {
        seen = attempt.deadline();
        co_return;
    });
}

} // namespace

BOOST_AUTO_TEST_CASE(a_payment_that_is_raced_against_a_timer_is_not_repeated) {
    int payment_count = 0;
    const retry::report report = run(get_report([&](retry::attempt&) -> awaitable<void> {
        co_await (commit_after(1s, payment_count) || async_sleep(1h));
        throw system_error{reset};
    }));
    BOOST_TEST(payment_count == 1);
    BOOST_TEST((report.committed && report.reason == end_reason::committed));
}

BOOST_AUTO_TEST_CASE(a_commit_counts_during_a_backoff_and_during_a_later_attempt) {
    for (const auto& [delay, attempts] : {std::pair{1500ms, 1}, std::pair{2500ms, 2}}) {
        int payment_count = 0;
        const retry::report report = run(get_report([&](retry::attempt& attempt) -> awaitable<void> {
            const auto executor = co_await asio::this_coro::executor;
            if (attempt.number() == 1) asio::co_spawn(executor, commit_after(delay, payment_count), asio::detached);
            co_await async_sleep(1s);
            throw system_error{reset};
        }));
        BOOST_TEST(report.attempts == attempts);
        BOOST_TEST((report.committed && report.reason == end_reason::committed && report.code() == reset));
    }
}

BOOST_AUTO_TEST_CASE(an_executor_has_no_effect_once_its_call_has_ended) {
    int payment_count = 0;
    asio::any_io_executor escaped;
    std::optional<retry::time_point> seen = retry::time_point{};
    const retry::report report = run(get_report([&](retry::attempt&) -> awaitable<void> {
        const handler leak = [&](retry::attempt&) -> awaitable<void> {
            escaped = co_await asio::this_coro::executor;
        };
        co_await run_nested(leak, every_second().deadline(1h));
        co_await asio::co_spawn(escaped, commit_after(1s, payment_count), asio::use_awaitable);
        co_await asio::co_spawn(escaped, record_deadline(seen), asio::use_awaitable);
        throw system_error{reset};
    }));
    BOOST_TEST((report.attempts == 4 && !report.committed));
    BOOST_TEST(!seen);
}

BOOST_AUTO_TEST_CASE(only_a_coroutine_with_a_cancellation_slot_inherits_the_time_limit) {
    std::optional<retry::time_point> own, awaited, background = retry::time_point{};
    const handler op = [&](retry::attempt& attempt) -> awaitable<void> {
        own = attempt.deadline();
        asio::co_spawn(co_await asio::this_coro::executor, record_deadline(background), asio::detached);
        co_await (record_deadline(awaited) && async_sleep(1s));
    };
    run(get_report(op, every_second().deadline(1min)));
    BOOST_TEST((own && awaited == own && !background));
}

BOOST_AUTO_TEST_CASE(a_clean_up_that_spawns_inherits_no_time_limit) {
    std::optional<retry::time_point> seen = retry::time_point{};
    const handler op = [&](retry::attempt&) -> awaitable<void> {
        co_await asio::this_coro::reset_cancellation_state(asio::disable_cancellation{});
        co_await (record_deadline(seen) && async_sleep(1s));
    };
    run(get_report(op, every_second().deadline(1min)));
    BOOST_TEST(!seen);
}

BOOST_AUTO_TEST_CASE(a_clean_up_in_a_branch_or_a_bound_coroutine_inherits_no_expired_time_limit) {
    for (const bool is_bound : {false, true}) {
        std::optional<retry::time_point> seen = retry::time_point{};
        const auto work = [&]() -> awaitable<void> {
            try {
                co_await async_sleep(1h);
            } catch (const system_error&) { // NOLINT(bugprone-empty-catch): the clean-up follows
            }
            co_await asio::this_coro::reset_cancellation_state();
            co_await (record_deadline(seen) && async_sleep(1s));
        };
        const handler op = [&](retry::attempt&) -> awaitable<void> {
            const retry::context context = retry::get_context(co_await asio::this_coro::executor);
            if (is_bound) co_await asio::co_spawn(retry::bind_context(context, io), work(), asio::use_awaitable);
            if (!is_bound) co_await retry::when_all(work(), async_sleep(0s));
        };
        run(get_report(op, every_second().deadline(1min)));
        BOOST_TEST(!seen);
    }
}

BOOST_AUTO_TEST_CASE(a_commit_on_an_outer_attempts_executor_stops_the_call_that_awaits_it) {
    int payment_count = 0;
    const auto pay = [&](retry::attempt& attempt) -> awaitable<void> {
        attempt.commit();
        ++payment_count;
        co_await async_sleep(1s);
        throw system_error{reset};
    };
    run(get_report([&](retry::attempt&) -> awaitable<void> {
        const auto outer = co_await asio::this_coro::executor;
        co_await run_nested([&](retry::attempt&) -> awaitable<void> {
            co_await asio::co_spawn(outer, retry::async_retry(pay, every_second(1)), asio::use_awaitable);
        });
    }));
    BOOST_TEST(payment_count == 1);
}

BOOST_AUTO_TEST_CASE(a_pooled_connection_does_not_carry_the_context_of_the_call_that_opened_it) {
    const auto open = [](char) -> awaitable<asio::any_io_executor> {
        co_return co_await asio::this_coro::executor;
    };
    const retry::connection_pool<asio::any_io_executor, char> pool{retry::replica_set<char>{{'a'}}, open};
    int payment_count = 0;
    const auto use = [&](asio::any_io_executor& connection) -> awaitable<void> {
        co_await asio::co_spawn(connection, commit_after(0s, payment_count), asio::use_awaitable);
    };
    BOOST_TEST(!run(retry::async_retry(pool.with(use), every_second(), retry::as_outcome)).report().committed);
    BOOST_TEST(payment_count == 1);
}

BOOST_AUTO_TEST_CASE(an_awaited_spawn_borrows_the_permit_and_background_work_waits_for_its_own) {
    const retry::policy limited = every_second().concurrency(retry::concurrency_limit::fixed(1, 10));
    durations starts;
    const handler helper = [&](retry::attempt&) -> awaitable<void> {
        starts.push_back(time.elapsed());
        co_return;
    };
    // The caller has no cancellation slot and the policy no time limit, so only the permit gives the attempt a
    // slot.
    const handler op = [&](retry::attempt&) -> awaitable<void> {
        const auto executor = co_await asio::this_coro::executor;
        asio::co_spawn(executor, run_nested(helper, limited), asio::detached);
        co_await async_sleep(100ms);
        co_await (run_nested(helper, limited) && async_sleep(100ms));
        co_await asio::co_spawn(executor, run_nested(helper, limited), asio::use_awaitable);
        co_await async_sleep(100ms);
    };
    asio::co_spawn(io, run_nested(op, limited), asio::detached);
    time.run();
    BOOST_TEST(starts == (durations{100ms, 200ms, 300ms}), boost::test_tools::per_element());
}

BOOST_AUTO_TEST_CASE(spawned_work_inherits_the_priority) {
    const retry::policy limited = every_second().concurrency(retry::concurrency_limit::fixed(1, 10));
    std::string order;
    const auto query = [&](char name) {
        return run_nested(
            [&order, name](retry::attempt&) {
                order += name;
                return async_sleep(100ms);
            },
            limited);
    };
    for (const char name : {'1', '2', '3'}) spawn(query(name));
    const handler urgent = [&](retry::attempt&) -> awaitable<void> {
        co_await async_sleep(10ms);
        asio::co_spawn(co_await asio::this_coro::executor, query('d'), asio::detached);
        co_await (query('&') && async_sleep(1ms));
    };
    run(get_report(urgent, every_second().priority(retry::priority::high)));
    BOOST_TEST(order == "1d&23");
}

BOOST_AUTO_TEST_CASE(a_bound_context_carries_the_deadline_through_a_channel) {
    asio::experimental::channel<void(error_code, retry::context)> jobs{io, 1};
    std::optional<retry::report> job;
    const auto worker = [&]() -> awaitable<void> {
        const retry::context context = co_await jobs.async_receive(asio::use_awaitable);
        const handler slow = [](retry::attempt&) { return async_sleep(1s); };
        job = co_await asio::co_spawn(retry::bind_context(context, io), get_report(slow), asio::use_awaitable);
    };
    asio::co_spawn(io, worker(), asio::detached);
    const handler op = [&](retry::attempt&) -> awaitable<void> {
        jobs.try_send(error_code{}, retry::get_context(co_await asio::this_coro::executor));
        co_await async_sleep(1h);
    };
    run(get_report(op, every_second().deadline(300ms)));
    BOOST_TEST(job.value().reason == end_reason::deadline_exceeded);
    BOOST_TEST(job.value().elapsed == 300ms);
}

BOOST_AUTO_TEST_CASE(binding_an_empty_context_detaches) {
    int payment_count = 0;
    const retry::report report = run(get_report([&](retry::attempt&) -> awaitable<void> {
        const asio::any_io_executor own = co_await asio::this_coro::executor;
        const asio::any_io_executor detached = retry::bind_context({}, asio::make_strand(own));
        co_await asio::co_spawn(detached, commit_after(1s, payment_count), asio::use_awaitable);
        co_await retry::async_retry(detached, &retry::attempt::commit, every_second(), asio::use_awaitable);
        throw system_error{reset};
    }));
    BOOST_TEST((report.attempts == 4 && !report.committed && payment_count == 4));
}

BOOST_AUTO_TEST_CASE(the_context_survives_a_strand_that_the_library_makes) {
    for (const bool is_inside_strand : {true, false}) {
        int payment_count = 0;
        const auto pay = [&]() -> awaitable<void> {
            co_await (commit_after(1s, payment_count) && async_sleep(1s));
        };
        // Nothing can cancel this call, so it has no strand of its own.
        const handler op = [&](retry::attempt&) -> awaitable<void> {
            co_await retry::when_all(is_inside_strand ? pay() : async_sleep(1s), async_sleep(1s));
            if (!is_inside_strand) co_await pay();
            throw system_error{reset};
        };
        asio::co_spawn(io, run_nested(op), asio::detached);
        time.run();
        BOOST_TEST(payment_count == 1);
    }
}

BOOST_AUTO_TEST_CASE(a_token_form_with_a_callback_reports_its_commit) {
    const retry::report report = run(get_report([](retry::attempt&) -> awaitable<void> {
        retry::async_retry(co_await asio::this_coro::executor, &retry::attempt::commit, {}, asio::detached);
        co_await async_sleep(1s);
        throw system_error{reset};
    }));
    BOOST_TEST((report.attempts == 1 && report.committed));
}

BOOST_AUTO_TEST_CASE(a_tagged_executor_equals_the_plain_one_and_a_handle_outlives_the_io_context) {
    retry::context handle;
    {
        asio::io_context other{1};
        bool is_equal = false;
        const handler op = [&](retry::attempt&) -> awaitable<void> {
            const asio::any_io_executor own = co_await asio::this_coro::executor;
            is_equal = own == other.get_executor() && own.target<asio::io_context::executor_type>() != nullptr;
            handle = retry::get_context(own);
        };
        asio::co_spawn(other, run_nested(op, every_second().deadline(1h)), asio::detached);
        other.run();
        BOOST_TEST(is_equal);
    }
    std::optional<retry::time_point> seen = retry::time_point{};
    asio::co_spawn(retry::bind_context(handle, io), record_deadline(seen), asio::detached);
    time.run();
    BOOST_TEST(!seen);
}

BOOST_AUTO_TEST_SUITE_END()
