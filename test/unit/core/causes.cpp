// What a failure means when it is wrapped, when Asio has dropped it, and when it hides a count.

#include "harness.hpp"

#include <asio_retry/failover.hpp>
#include <asio_retry/for_each.hpp>

#include ASIO_RETRY_DETAIL_ASIO(experimental/awaitable_operators.hpp)
#include ASIO_RETRY_DETAIL_ASIO(experimental/channel_error.hpp)

namespace causes_of_failures {

struct wrapper : std::runtime_error {
    wrapper() : runtime_error{"loading the cart"} {}
};
struct busy : std::runtime_error {
    busy() : runtime_error{"busy"} {}
};
struct bare_wrapper {};

template <class Outer = wrapper>
std::exception_ptr wrapped(const std::exception_ptr& cause, int depth = 1) {
    if (depth == 0) return cause;
    try {
        try {
            std::rethrow_exception(cause);
        } catch (...) {
            std::throw_with_nested(Outer{});
        }
    } catch (...) {
        return wrapped<Outer>(std::current_exception(), depth - 1);
    }
}

std::exception_ptr thrown(error_code code) { return std::make_exception_ptr(system_error{code}); }
std::exception_ptr among_several(const std::exception_ptr& first) {
    return std::make_exception_ptr(asio::multiple_exceptions{first});
}

awaitable<void> fail_after(retry::duration wait, error_code code) {
    co_await async_sleep(wait);
    throw system_error{code};
}

struct failing : on_virtual_time {
    retry::report report_of(const std::exception_ptr& error, const retry::policy& policy = every_second()) {
        script op{{.first = [&](retry::attempt&) { std::rethrow_exception(error); }}};
        return run(op, policy).report();
    }
};

BOOST_FIXTURE_TEST_SUITE(causes, failing)

BOOST_AUTO_TEST_CASE(a_wrapped_error_is_retried_and_counts_against_the_service) {
    for (const auto& error :
         {wrapped(thrown(reset)), wrapped(thrown(reset), 30), wrapped<bare_wrapper>(thrown(reset)),
          wrapped(among_several(wrapped(thrown(reset))))}) {
        const retry::circuit_breaker breaker{{.min_attempts = 4}};
        const retry::report report = report_of(error, every_second().breaker(breaker));
        BOOST_TEST(report.attempts == 4);
        BOOST_TEST(report.code() == reset);
        BOOST_TEST(contains(report.last_failure()->message(), reset.message()));
        BOOST_TEST(breaker.state() == retry::circuit_state::open);
    }
    BOOST_TEST(retry::failure{wrapped(thrown(reset))}.message() == "loading the cart: " + reset.message());
}

BOOST_AUTO_TEST_CASE(the_lists_look_through_wrappers_and_giving_up_wins) {
    const auto error = wrapped(among_several(std::make_exception_ptr(busy{})));
    BOOST_TEST(report_of(error).attempts == 1);
    BOOST_TEST(report_of(error, every_second().retry_on<busy>()).attempts == 4);
    BOOST_TEST(retry::failure{error}.as<busy>() != nullptr);
    BOOST_TEST(report_of(error, every_second().retry_on<wrapper>().give_up_on<busy>()).attempts == 1);
    BOOST_TEST(report_of(wrapped(thrown(reset)), every_second().give_up_on<wrapper>()).attempts == 1);
    BOOST_TEST(report_of(wrapped(thrown(reset)), every_second().give_up_on(reset)).attempts == 1);
}

BOOST_AUTO_TEST_CASE(a_wrapper_hides_no_layer) {
    const auto gave_up = wrapped(std::make_exception_ptr(retry::retry_error{report_of(thrown(reset))}), 2);
    BOOST_TEST(report_of(gave_up).reason == end_reason::not_retryable);
    BOOST_TEST(report_of(gave_up, every_second().retry_on<std::exception>()).attempts == 1);
    BOOST_TEST(report_of(gave_up, every_second().retry_on<retry::retry_error>()).attempts == 4);
}

BOOST_AUTO_TEST_CASE(an_error_that_asio_dropped_is_retried_only_under_idempotent) {
    const auto session = []() -> awaitable<void> {
        using namespace asio::experimental::awaitable_operators;
        co_await (async_sleep(1h) && fail_after(1s, asio::error::eof));
    };
    const auto once = run(retry::async_retry(session, every_second(), retry::as_outcome));
    BOOST_TEST(once.report().attempts == 1);
    BOOST_TEST(contains(once.report().last_failure()->message(), "when_all"));
    BOOST_CHECK_THROW(once.value(), asio::multiple_exceptions);
    BOOST_CHECK_EXCEPTION(once.value(), std::exception,
                          [](const auto& error) { return contains(error.what(), "when_all"); });
    BOOST_TEST(run(retry::async_retry(session, every_second().idempotent(), retry::as_outcome)).report().attempts ==
               4);

    // A writer that waits on a channel answers its cancellation with another code.
    const auto from_channel = wrapped(among_several(thrown(asio::experimental::error::channel_cancelled)));
    BOOST_TEST(contains(report_of(from_channel).last_failure()->message(), "when_all"));
    BOOST_TEST(report_of(from_channel, every_second().retry_on<std::exception>()).attempts == 1);
    BOOST_TEST(report_of(from_channel, every_second().idempotent()).attempts == 4);
}

BOOST_AUTO_TEST_CASE(a_timeout_of_both_sides_has_a_known_cause) {
    const auto session = []() -> awaitable<void> {
        using namespace asio::experimental::awaitable_operators;
        co_await (async_sleep(1h) && async_sleep(1h));
    };
    const auto policy = every_second().attempt_timeout(1s);
    BOOST_TEST(run(retry::async_retry(session, policy, retry::as_outcome)).report().attempts == 4);
}

BOOST_AUTO_TEST_CASE(a_timeout_of_both_sides_keeps_the_commit_of_either) {
    const auto keyed = [](retry::attempt& attempt) { static_cast<void>(attempt.idempotency_key()); };
    for (const act& payment : {act{.takes = 1h, .first = &retry::attempt::commit}, act{.takes = 1h, .first = keyed},
                               act{.throws = reset, .first = keyed}}) {
        script pay{payment};
        const auto order = [&]() -> awaitable<void> {
            using namespace asio::experimental::awaitable_operators;
            co_await (async_sleep(1h) && retry_script(pay, every_second()));
        };
        const auto ended = run(retry::async_retry(order, every_second().attempt_timeout(500ms), retry::as_outcome));
        BOOST_TEST((pay.starts.size() == 1U && ended.report().committed));
    }
}

BOOST_AUTO_TEST_CASE(a_bare_count_may_have_moved_bytes_whoever_timed_it_out) {
    const auto read = []() -> awaitable<std::size_t> {
        co_await async_sleep(1h);
        co_return 4;
    };
    const auto under_deadline = [&] { return retry::async_retry(read, every_second(1).deadline(1s)); };
    const auto own_timer = []() -> awaitable<std::size_t> {
        co_await fail_after(1s, timed_out);
        co_return 4;
    };
    BOOST_TEST(run(retry::async_retry(under_deadline, every_second(), retry::as_outcome)).report().attempts == 1);
    BOOST_TEST(run(retry::async_retry(own_timer, every_second(), retry::as_outcome)).report().attempts == 1);
}

BOOST_AUTO_TEST_CASE(a_bare_count_is_not_retried_under_failover_or_in_a_pipeline) {
    int read_count = 0;
    const auto read = [&](int /*replica_or_item*/) -> awaitable<std::size_t> {
        ++read_count;
        co_await async_sleep(1h);
        co_return 4;
    };
    const auto timed = every_second().attempt_timeout(1s);
    const retry::replica_set<int> replicas{{1, 2}};
    const auto outcome = run(retry::async_retry(retry::failover(replicas, read), timed, retry::as_outcome));
    BOOST_TEST(outcome.report().reason == end_reason::committed);
    BOOST_TEST(read_count == 1);

    for (const retry::policy& policy : {timed, every_second().deadline(1s)}) {
        read_count = 0;
        const auto sink = [](int, const retry::outcome<std::size_t>&) {};
        BOOST_TEST(run(retry::async_for_each(std::vector{1}, read, sink, policy)).failed == 1);
        BOOST_TEST(read_count == 1);
    }
}

BOOST_AUTO_TEST_CASE(a_bare_count_that_times_out_may_have_moved_bytes) {
    int reads = 0;
    const auto read = [&]() -> awaitable<std::size_t> {
        ++reads;
        co_await async_sleep(1h);
        co_return 4;
    };
    const auto timed = every_second().attempt_timeout(1s);
    const auto reads_in = [&](auto call) {
        reads = 0;
        const auto ended = run(std::move(call));
        BOOST_TEST(!ended);
        return reads;
    };

    const auto outcome = run(retry::async_retry(read, timed, retry::as_outcome));
    BOOST_TEST((outcome.report().reason == end_reason::committed && outcome.report().committed && reads == 1));
    const auto error = thrown_by<system_error>([&] { return outcome.value(); });
    BOOST_TEST(error.code() == timed_out);
    BOOST_TEST((contains(error.what(), "idempotent()") && contains(error.what(), "as_tuple")));

    BOOST_TEST(reads_in(retry::async_retry(read, timed.idempotent(), retry::as_outcome)) == 4);
    const retry::replica_set<int> replicas{{1, 2}};
    const auto on_replica = [&](int) { return read(); };
    BOOST_TEST(reads_in(retry::async_retry(retry::failover(replicas, on_replica), timed, retry::as_outcome)) == 4);

    // An attempt around it may start again with a new connection, unless it too gives only the count.
    const auto exchange = [&]() -> awaitable<void> { co_await retry::async_retry(read, timed); };
    BOOST_TEST(reads_in(retry::async_retry(exchange, every_second(), retry::as_outcome)) == 4);
    const auto same_read = [&] { return retry::async_retry(read, timed); };
    BOOST_TEST(reads_in(retry::async_retry(same_read, every_second(), retry::as_outcome)) == 1);
}

BOOST_AUTO_TEST_SUITE_END()

} // namespace causes_of_failures
