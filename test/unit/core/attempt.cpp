#include "harness.hpp"

#include <boost/uuid/string_generator.hpp>

BOOST_FIXTURE_TEST_SUITE(attempt, on_virtual_time)

BOOST_AUTO_TEST_CASE(number_previous_and_key) {
    std::vector<error_code> previous;
    std::vector<std::string> keys;
    const auto note = [&](retry::attempt& attempt) {
        previous.push_back(attempt.previous() != nullptr ? attempt.previous()->code() : error_code{});
        keys.push_back(attempt.idempotency_key());
    };
    script op{{.throws = refused, .first = note}, {.throws = reset, .first = note}, {.first = note}};
    BOOST_TEST(run(op, every_second()).value() == 3);
    BOOST_TEST(previous == (std::vector<error_code>{{}, refused, reset}));
    BOOST_TEST(std::ranges::count(keys, keys[0]) == 3);
    BOOST_TEST(boost::uuids::string_generator{}(keys[0]).version() ==
               boost::uuids::uuid::version_random_number_based);
}

BOOST_AUTO_TEST_CASE(its_deadline_is_the_earlier_limit) {
    const auto origin = retry::now(io.get_executor());
    std::vector<std::optional<retry::time_point>> seen;
    script op{{.takes = 1h, .first = [&](retry::attempt& attempt) { seen.push_back(attempt.deadline()); }}};
    BOOST_TEST(!run(op, every_second().attempt_timeout(3s).deadline(6s)));
    BOOST_TEST(!!run(op, every_second()));
    BOOST_TEST((seen == decltype(seen){origin + 3s, origin + 6s, std::nullopt}));
}

BOOST_AUTO_TEST_CASE(a_hint_is_a_floor_even_above_the_cap) {
    const auto hint = [](auto wait) { return [wait](retry::attempt& attempt) { attempt.retry_after(wait); }; };
    script op{{.throws = refused, .first = hint(30s)},
              {.throws = refused, .first = hint(10ms)},
              {.throws = refused, .first = hint(-5s)},
              {}};
    BOOST_TEST(!!run(op, every_second().backoff(retry::constant(1s).cap(1s))));
    BOOST_TEST(op.start_times() == (durations{0s, 30s, 31s, 32s}));

    script at_limit{{.throws = refused, .first = hint(5min)}, {.throws = refused, .first = hint(5min + 1ns)}};
    const auto report = run(at_limit, every_second()).report();
    BOOST_TEST(report.reason == end_reason::retry_after_too_long);
    BOOST_TEST(report.elapsed == 5min);

    durations waits;
    for (int call = 0; call < 200; ++call) {
        script jittered{{.throws = refused, .first = hint(10s)}, {}};
        waits.push_back(run(jittered, {}).report().elapsed);
    }
    const auto [low, high] = std::ranges::minmax(waits);
    BOOST_TEST((low >= 10s && high <= 12s && high - low > 1500ms));
}

BOOST_AUTO_TEST_CASE(a_hints_spread_narrows_to_fit_the_deadline) {
    durations waits;
    for (std::uint64_t seed = 0; seed < 100; ++seed) {
        script op{{.throws = refused, .first = [](retry::attempt& attempt) { attempt.retry_after(9s); }}, {}};
        const auto outcome = run(op, retry::policy{}.deadline(10s).seed(seed));
        BOOST_REQUIRE(outcome);
        waits.push_back(outcome.report().elapsed);
    }
    const auto [low, high] = std::ranges::minmax(waits);
    BOOST_TEST((low >= 9s && high <= 9500ms && high - low > 400ms));
}

BOOST_AUTO_TEST_CASE(a_committed_attempt_is_still_timed_but_not_retried) {
    script op{{.throws = refused}, {.takes = 1h, .first = &retry::attempt::commit}};
    const auto report = run(op, every_second().attempt_timeout(2s)).report();
    BOOST_TEST(report.reason == end_reason::committed);
    BOOST_TEST(report.code() == timed_out);
    BOOST_TEST(report.elapsed == 3s);
}

BOOST_AUTO_TEST_CASE(progress_restarts_the_timeout_but_not_the_deadline) {
    const auto transfer = [](retry::attempt& attempt) -> awaitable<void> {
        for (int chunk = 0; chunk < 10; ++chunk) {
            co_await async_sleep(1s);
            attempt.progress();
        }
        co_await async_sleep(1h);
    };
    const auto policy = every_second(1).attempt_timeout(2s);
    BOOST_TEST(run(retry::async_retry(transfer, policy, retry::as_outcome)).report().elapsed == 12s);
    BOOST_TEST(run(retry::async_retry(transfer, policy.deadline(4500ms), retry::as_outcome)).report().elapsed ==
               4500ms);
}

BOOST_AUTO_TEST_CASE(progress_starts_a_new_series) {
    const act fails{.throws = refused};
    script op{fails, fails, {.throws = refused, .first = &retry::attempt::progress}, fails};
    const auto report = run(op, every_second(3).backoff(retry::exponential(1s))).report();
    BOOST_TEST(op.start_times() == (durations{0s, 1s, 3s, 4s, 6s}));
    BOOST_TEST(report.attempts == 5);
}

BOOST_AUTO_TEST_CASE(a_long_run_starts_a_new_series_unless_it_timed_out) {
    const auto policy = every_second(3).backoff(retry::exponential(1s)).reset_after(10s);
    script healthy{{.throws = refused},
                   {.takes = 10s - 1ns, .throws = reset},
                   {.takes = 10s, .throws = reset},
                   {.throws = refused}};
    BOOST_TEST(run(healthy, policy).report().attempts == 5);
    BOOST_TEST(healthy.starts[3] - healthy.starts[2] == 11s);

    script hung{{.takes = 1h}};
    BOOST_TEST(run(hung, policy.attempt_timeout(20s)).report().attempts == 3);
}

BOOST_AUTO_TEST_SUITE_END()
