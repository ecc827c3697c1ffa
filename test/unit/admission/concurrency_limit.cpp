#include "limits.hpp"

#include <algorithm>

namespace {

/// Callers that call again as soon as they can, and a service that queues what its workers cannot take.
struct with_busy_service : with_limits {
    std::vector<retry::duration> free_at = std::vector<retry::duration>(8); // of each worker
    retry::duration cost = 100ms;
    int replies = 0;

    awaitable<void> serve() {
        retry::duration& worker = *std::ranges::min_element(free_at);
        worker = std::max(worker, time.elapsed()) + cost;
        co_await async_sleep(worker - time.elapsed());
        ++replies;
    }

    awaitable<void> keep_calling(retry::policy policy, retry::duration until) {
        const auto op = [this] { return serve(); };
        while (time.elapsed() < until) co_await retry::async_retry(op, policy);
    }

    /// The share of the service's capacity that was used.
    double offer(const retry::concurrency_limit& limit, int callers, retry::duration length) {
        const auto policy = every_second(1).concurrency(limit);
        for (int i = 0; i < callers; ++i) spawn(keep_calling(policy, time.elapsed() + length));
        replies = 0;
        time.advance(length);
        const double used =
            replies * std::chrono::duration<double>{cost} / length / static_cast<double>(free_at.size());
        settled_limit = limit.limit();
        time.run();
        return used;
    }

    int settled_limit = 0;
    retry::concurrency_limit adaptive{{.max_queue = 1000}};
    retry::concurrency_limit one_slot = retry::concurrency_limit::fixed(1, 2);
    retry::policy one_at_once = every_second(1).concurrency(one_slot);
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(concurrency_limit, with_busy_service)

BOOST_AUTO_TEST_CASE(by_default_twenty_run_and_the_next_waits) {
    const retry::concurrency_limit limit;
    const auto policy = every_second().concurrency(limit);
    BOOST_TEST(limit.limit() == 20);
    for (int i = 0; i < 20; ++i) start(slow, policy);
    BOOST_TEST(limit.in_flight() == 20);
    BOOST_TEST(run(instant, policy).report().elapsed == 10s);
}

BOOST_AUTO_TEST_CASE(one_that_cannot_grow_refuses_at_once) {
    const retry::concurrency_limit limit{{.highest = 20}};
    const auto policy = every_second().concurrency(limit);
    for (int i = 0; i < 20; ++i) start(slow, policy);

    const retry::report refusal = ended(start(instant, policy));
    BOOST_TEST(refusal.reason == end_reason::overloaded);
    BOOST_TEST(refusal.code() == make_error_code(retry::errc::overloaded));
    BOOST_TEST(refusal.attempts == 0);
    const auto error = thrown_by<retry::retry_error>([&] { return run(retry_script(instant, policy)); });
    BOOST_TEST(error.code() == make_error_code(retry::errc::overloaded));
    BOOST_TEST(limit.in_flight() == 0);
}

BOOST_AUTO_TEST_CASE(the_queue_is_bounded_and_the_deadline_frees_a_place_in_it) {
    start(slow, one_at_once);
    const auto hurried = start(instant, one_at_once.deadline(1s));
    start(instant, one_at_once);
    BOOST_TEST(ended(start(instant, one_at_once)).reason == end_reason::overloaded);
    time.advance(1s);
    BOOST_TEST(ended(hurried).reason == end_reason::deadline_exceeded);
    BOOST_TEST(ended(hurried).attempts == 0);
    BOOST_TEST(run(instant, one_at_once).report().elapsed == 9s);
}

BOOST_AUTO_TEST_CASE(no_slot_is_held_through_a_backoff) {
    start(failing, every_second(2).concurrency(one_slot));
    BOOST_TEST(one_slot.in_flight() == 0);
    start(slow, one_at_once);
    time.run();
    BOOST_TEST(failing.start_times() == (durations{0s, 10s}), boost::test_tools::per_element());
}

BOOST_AUTO_TEST_CASE(a_slot_granted_to_a_call_that_is_then_cancelled_passes_on) {
    const auto holder = start(slow, one_at_once);
    const auto cancelled = start(instant, one_at_once);
    const auto behind = start(instant, one_at_once);
    while (!holder->done) time.step();
    BOOST_TEST(one_slot.in_flight() == 1);
    cancel(asio::cancellation_type::terminal, 1);
    time.run();
    BOOST_TEST(ended(cancelled).attempts == 0);
    BOOST_TEST(ended(behind).elapsed == 10s);
    BOOST_TEST(one_slot.in_flight() == 0);
}

BOOST_AUTO_TEST_CASE(a_slot_granted_to_a_call_whose_context_is_gone_passes_on) {
    start(slow, one_at_once);
    auto doomed = std::make_unique<with_limits>();
    doomed->start(instant, one_at_once);
    const auto behind = start(instant, one_at_once);
    time.run();
    BOOST_TEST(!behind->done);
    doomed.reset();
    time.run();
    BOOST_TEST(ended(behind).reason == end_reason::succeeded);
    BOOST_TEST(one_slot.in_flight() == 0);
}

BOOST_AUTO_TEST_CASE(it_falls_to_what_the_service_takes_and_rises_with_that) {
    offer(adaptive, 50, 10s);
    BOOST_TEST(offer(adaptive, 50, 10s) > 0.9);
    BOOST_TEST(settled_limit <= 12);
    free_at.resize(24);
    offer(adaptive, 50, 5s);
    BOOST_TEST(offer(adaptive, 50, 3s) > 0.9);
    BOOST_TEST(settled_limit <= 36);
}

BOOST_AUTO_TEST_CASE(it_grows_quickly_at_the_start) {
    free_at.resize(100);
    BOOST_TEST(offer(adaptive, 200, 2s) > 0.55); // 20 at once would use a fifth of it
}

BOOST_AUTO_TEST_CASE(a_service_that_becomes_slower_is_not_taken_for_one_with_a_queue) {
    offer(adaptive, 30, 5s);
    cost *= 4;
    offer(adaptive, 30, 20s);
    BOOST_TEST(offer(adaptive, 30, 20s) > 0.9);
}

BOOST_AUTO_TEST_CASE(timeouts_and_hints_lower_it_as_far_as_lowest_and_other_failures_do_not) {
    script hinting{{.throws = refused, .first = [](retry::attempt& attempt) { attempt.retry_after(1s); }}};
    const auto limit_after = [&](script& op) {
        const retry::concurrency_limit limit{{.lowest = 3}};
        for (int i = 0; i < 30; ++i) BOOST_TEST(!run(op, every_second(1).attempt_timeout(1s).concurrency(limit)));
        return limit.limit();
    };
    BOOST_TEST(limit_after(slow) == 3);
    BOOST_TEST(limit_after(hinting) == 3);
    BOOST_TEST(limit_after(failing) == 20);
}

BOOST_AUTO_TEST_CASE(it_stays_within_highest) {
    const retry::concurrency_limit capped{{.highest = 4, .max_queue = 100}};
    BOOST_TEST(capped.limit() == 4);
    const double used = offer(capped, 20, 5s);
    BOOST_TEST(used <= 0.5);
    BOOST_TEST(used > 0.4);
}

BOOST_AUTO_TEST_CASE(a_fixed_limit_never_moves) {
    const auto bulkhead = retry::concurrency_limit::fixed(30, 100);
    offer(bulkhead, 50, 2s);
    for (int i = 0; i < 30; ++i) BOOST_TEST(!run(slow, every_second(1).attempt_timeout(1s).concurrency(bulkhead)));
    BOOST_TEST(bulkhead.limit() == 30);
}

BOOST_AUTO_TEST_CASE(bad_options) {
    using limit = retry::concurrency_limit;
    CHECK_REJECTED(limit({.initial = 0}), "initial", "0");
    CHECK_REJECTED(limit({.lowest = 0}), "lowest", "0");
    CHECK_REJECTED(limit({.lowest = 5, .highest = 4}), "highest", "4");
    CHECK_REJECTED(limit::fixed(0), "fixed", "0");
    CHECK_REJECTED(limit::fixed(1, -1), "max_queue", "-1");
}

BOOST_AUTO_TEST_SUITE_END()
