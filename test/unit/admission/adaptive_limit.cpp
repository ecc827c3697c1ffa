// What a concurrency limit with default options does to services that are healthy, recover, or have a quota.

#include "limits.hpp"

#include <asio_retry/detail/platform/error_codes.hpp>

#include <algorithm>

namespace {

const error_code busy = retry::detail::convert_std_code(std::make_error_code(std::errc::device_or_resource_busy));

struct with_service : on_virtual_time {
    using service = std::function<awaitable<error_code>(retry::attempt&)>;

    /// Every call that began from `counts_from` on.
    struct {
        int calls = 0;
        int failed = 0;
    } counted;
    retry::duration counts_from{};

    retry::concurrency_limit limit;
    retry::policy once = every_second(1).concurrency(limit);

    static awaitable<error_code> answer(retry::duration after, error_code code = {}) {
        if (after > 0s) co_await async_sleep(after);
        co_return code;
    }

    awaitable<void> call(service op, retry::policy policy, bool is_counted) {
        bool has_failed = true;
        try {
            has_failed = (co_await retry::async_retry(op, policy)).failed();
        } catch (const retry::retry_error&) { // NOLINT(bugprone-empty-catch): it ran out of time
        }
        counted.calls += is_counted ? 1 : 0;
        counted.failed += is_counted && has_failed ? 1 : 0;
    }

    void fan_out(int calls, const service& op, const retry::policy& policy) {
        for (int i = 0; i < calls; ++i) spawn(call(op, policy, time.elapsed() >= counts_from));
    }

    void call_every(retry::duration gap, retry::duration until, const service& op, const retry::policy& policy) {
        for (; time.elapsed() < until; time.advance(gap)) fan_out(1, op, policy);
    }

    /// A service with a queue, whose workers take 100 ms.
    [[nodiscard]] service with_workers(std::size_t count) {
        const auto free_at = std::make_shared<durations>(count);
        return [this, free_at](retry::attempt&) {
            retry::duration& worker = *std::ranges::min_element(*free_at);
            worker = std::max(worker, time.elapsed()) + 100ms;
            return answer(worker - time.elapsed());
        };
    }
};

struct quota {
    double per_second;
    double burst; // or zero, if it is counted anew in each second
    retry::duration latency;
    bool is_latency_constant = false;
};

void check_senders_keep_near(quota given, const retry::policy& other_guards) {
    using seconds = std::chrono::duration<double>;
    with_service world;
    const retry::duration length = given.per_second < 10 ? 200s : 30s;
    double tokens = given.burst;
    retry::duration counted_at = -1s;
    double sent = 0;
    double served = 0;
    const with_service::service op = [&](retry::attempt&) {
        const retry::duration now = world.time.elapsed();
        if (given.burst == 0 && now / 1s != counted_at / 1s) tokens = given.per_second;
        if (given.burst > 0)
            tokens = std::min(tokens + given.per_second * seconds{now - counted_at}.count(), given.burst);
        counted_at = now;
        ++sent;
        if (tokens < 1) return with_service::answer(given.latency, busy);
        --tokens;
        ++served;
        if (given.is_latency_constant) return with_service::answer(given.latency);
        return with_service::answer(given.latency * (1 + now / 700ms % 3)); // which is none of the senders' doing
    };
    const auto policy = other_guards.unlimited_attempts().retry_on(busy).seed(1).concurrency(
        retry::concurrency_limit{{.max_queue = 100}});
    const auto keep_sending = [&]() -> awaitable<void> {
        while (world.time.elapsed() < length) {
            if (co_await retry::async_retry(op, policy)) co_await async_sleep(10ms); // a refusal takes no time
        }
    };
    for (int i = 0; i < 50; ++i) world.spawn(keep_sending());
    world.time.advance(length);
    const double allowed = given.per_second * seconds{length}.count();
    BOOST_TEST_INFO_SCOPE(given.per_second << " a second, burst " << given.burst << ", " << given.latency.count()
                                           << " ns");
    BOOST_TEST(sent <= 2 * allowed);
    BOOST_TEST(served >= 0.9 * allowed);
    world.time.run();
}

} // namespace

BOOST_FIXTURE_TEST_SUITE(adaptive_limit, with_service)

BOOST_AUTO_TEST_CASE(a_fan_out_waits_for_it_to_grow) {
    for (const int calls : {100, 500, 3000, 3000}) {
        fan_out(calls, [](retry::attempt&) { return answer(200ms); }, once.deadline(3s));
        time.advance(5s);
    }
    BOOST_TEST(counted.calls == 6600);
    BOOST_TEST(counted.failed == 0);
}

BOOST_AUTO_TEST_CASE(calls_that_cannot_wait_for_it_to_grow_start_in_time) {
    const service op = [](retry::attempt&) { return answer(200ms); };
    for (const retry::duration deadline : {550ms, 700ms, 1000ms, 1500ms}) {
        BOOST_TEST_INFO_SCOPE("with " << deadline / 1ms << " ms");
        with_service burst;
        burst.fan_out(deadline < 700ms ? 100 : 900, op, burst.once.deadline(deadline));
        burst.time.run();
        BOOST_TEST(burst.counted.failed == 0);
        if (deadline < 1s) continue;

        with_service stream;
        stream.call_every(500us, 2s, op, stream.once.deadline(deadline));
        stream.time.run();
        BOOST_TEST(stream.counted.failed == 0);
    }
}

BOOST_AUTO_TEST_CASE(calls_that_cannot_wait_are_not_held_up_by_those_that_can) {
    const service op = [](retry::attempt&) { return answer(200ms); };
    for (const int one_in : {2, 10, 500}) {
        for (const retry::duration others :
             {retry::duration{250ms}, retry::duration{1min}, retry::duration::max()}) {
            with_service world;
            for (int i = 1; i <= 500; ++i) {
                const bool is_urgent = i % one_in == 0;
                world.spawn(world.call(op, world.once.deadline(is_urgent ? 1s : others), is_urgent));
            }
            world.time.run();
            BOOST_CHECK_MESSAGE(world.counted.failed == 0,
                                world.counted.failed << " of one in " << one_in << " failed");
        }
    }
}

BOOST_AUTO_TEST_CASE(nested_calls_that_cannot_wait_start_in_time) {
    const service op = [](retry::attempt&) { return answer(200ms); };
    const service fans_out = [&](retry::attempt&) -> awaitable<error_code> {
        std::vector<awaitable<void>> parts;
        parts.reserve(500);
        for (int i = 0; i < 500; ++i) parts.push_back(call(op, once, true));
        co_await retry::when_all(std::move(parts));
        co_return error_code{};
    };
    fan_out(1, fans_out, once.deadline(1s));
    time.run();
    BOOST_TEST(counted.calls == 501);
    BOOST_TEST(counted.failed == 0);
}

BOOST_AUTO_TEST_CASE(calls_that_cannot_wait_do_not_bury_a_small_service) {
    const service op = with_workers(5);
    for (const int most : {150, 40, 40}) {
        int sent = 0;
        const service counting = [&](retry::attempt& attempt) {
            ++sent;
            return op(attempt);
        };
        fan_out(500, counting, once.deadline(500ms));
        time.advance(20s);
        BOOST_TEST(sent <= most);
    }
}

BOOST_AUTO_TEST_CASE(a_call_that_cannot_wait_starts_though_nothing_else_happens) {
    const service quick = [](retry::attempt&) { return answer(200ms); };
    call_every(200ms, 20s, quick, once);
    fan_out(limit.limit(), [](retry::attempt&) { return answer(5s); }, once);
    fan_out(1, quick, once.deadline(1s));
    time.run();
    BOOST_TEST(counted.failed == 0);
}

BOOST_AUTO_TEST_CASE(a_call_that_cannot_wait_starts_though_it_comes_behind_one_that_sleeps) {
    const service quick = [](retry::attempt&) { return answer(200ms); };
    call_every(200ms, 20s, quick, once);
    fan_out(limit.limit() + 1, [](retry::attempt&) { return answer(5s); }, once);
    time.advance(200ms);
    fan_out(1, quick, once.deadline(1s));
    time.run();
    BOOST_TEST(counted.failed == 0);
}

BOOST_AUTO_TEST_CASE(calls_that_are_late_anyway_do_not_start_beyond_it) {
    const retry::concurrency_limit queued{{.max_queue = 1000}};
    const service op = [&](retry::attempt&) {
        BOOST_TEST(queued.in_flight() <= queued.limit());
        return answer(200ms);
    };
    fan_out(500, op, once.concurrency(queued).deadline(300ms));
    time.run();
    BOOST_TEST(counted.failed == 480);
}

BOOST_AUTO_TEST_CASE(calls_that_cannot_wait_keep_within_highest) {
    const retry::concurrency_limit capped{{.highest = 60}};
    int most = 0;
    const service op = [&](retry::attempt&) {
        most = std::max(most, capped.in_flight());
        return answer(200ms);
    };
    fan_out(500, op, once.concurrency(capped).deadline(700ms));
    time.run();
    BOOST_TEST(most == 60);
}

BOOST_AUTO_TEST_CASE(a_queue_that_is_draining_is_no_overload) {
    const service op = with_workers(5);
    fan_out(300, op, once);
    call_every(100ms, 10s, op, once);
    time.run();
    BOOST_TEST(counted.failed == 0);
}

BOOST_AUTO_TEST_CASE(a_shifting_mix_is_no_overload) {
    int served = 0;
    const service op = [&](retry::attempt&) {
        const auto second = time.elapsed() / 1s;
        return answer(++served % 10 < second * 7 % 11 ? 200ms : 2ms);
    };
    call_every(4ms, 11s, op, once.deadline(2s));
    time.run();
    BOOST_TEST(counted.failed == 0);
}

BOOST_AUTO_TEST_CASE(it_grows_for_a_service_that_answers_only_with_errors) {
    const service not_found = [](retry::attempt& attempt) {
        attempt.blame(retry::party::caller);
        return answer(200ms);
    };
    call_every(4ms, 6s, not_found, once.deadline(2s));
    time.run();
    BOOST_TEST(counted.failed == 0);
}

BOOST_AUTO_TEST_CASE(a_queue_that_stands_is_refused_at_once_until_the_overload_is_over) {
    const service op = with_workers(10);
    call_every(3ms, 5s, op, once);
    counted = {};
    fan_out(100, op, once);
    time.advance(0s);
    BOOST_TEST(counted.failed > 90);

    time.advance(3s);
    counted = {};
    fan_out(100, op, once);
    time.run();
    BOOST_TEST(counted.failed == 0);
}

BOOST_AUTO_TEST_CASE(a_limit_at_its_highest_does_not_queue_without_end) {
    call_every(
        500us, 12s, [](retry::attempt&) { return answer(1s); },
        every_second(1).concurrency(retry::concurrency_limit{{.initial = 1000}}));
    BOOST_TEST(counted.failed > 5000);
    time.run();
    BOOST_TEST(counted.calls - counted.failed > 10'000);
}

BOOST_AUTO_TEST_CASE(calls_are_admitted_ten_round_trips_after_a_stall_or_a_spell_of_refusals) {
    enum class trouble { stall, stall_with_timeouts, hints, busy };
    for (const trouble kind : {trouble::stall, trouble::stall_with_timeouts, trouble::hints, trouble::busy}) {
        for (const retry::duration lasts : {2s, 20s}) {
            with_service world;
            const retry::duration over = 4s + lasts;
            const service op = [&](retry::attempt& attempt) {
                const retry::duration now = world.time.elapsed();
                if (now < 4s || now >= over) return answer(200ms);
                if (kind == trouble::hints) attempt.retry_after(1s);
                if (kind >= trouble::hints) return answer(0s, kind == trouble::busy ? busy : refused);
                return answer(over - now + 200ms);
            };
            world.counts_from = over + 2s;
            const auto policy = kind == trouble::stall_with_timeouts ? world.once.attempt_timeout(1s) : world.once;
            world.call_every(10ms, over, op, policy);
            BOOST_TEST((kind == trouble::stall || world.limit.limit() < 20));
            world.call_every(10ms, over + 4s, op, policy);
            world.time.run();
            BOOST_TEST(world.counted.calls == 200);
            BOOST_CHECK_MESSAGE(world.counted.failed == 0,
                                "trouble " << static_cast<int>(kind) << " for " << lasts / 1s << " s");
        }
    }
}

// Neither a tight timeout nor a full limit shows that load was the cause.
BOOST_AUTO_TEST_CASE(an_outage_is_not_taken_for_overload) {
    for (const int together : {1, 100}) {
        with_service world;
        const service op = [&](retry::attempt&) {
            const retry::duration now = world.time.elapsed();
            return answer(now > 10'300ms && now < 14s ? 1h : 200ms);
        };
        const auto policy = world.once.attempt_timeout(together == 1 ? 300ms : 2s);
        world.counts_from = 18s;
        for (; world.time.elapsed() < 22s; world.time.advance(together * 10ms)) world.fan_out(together, op, policy);
        world.time.run();
        BOOST_CHECK_MESSAGE(world.counted.failed == 0, together << " at a time");
    }
}

// Replies slow down before they are lost, as they would under load.
BOOST_AUTO_TEST_CASE(it_goes_back_to_the_usual_level_once_replies_are_quick_again) {
    const service op = [this](retry::attempt&) {
        const retry::duration now = time.elapsed();
        return answer(now < 10s || now > 16s ? 100ms : now < 13s ? 450ms : 1h);
    };
    counts_from = 18s;
    call_every(2ms, 22s, op, once.deadline(500ms));
    time.run();
    BOOST_TEST(counted.failed == 0);
}

BOOST_AUTO_TEST_CASE(a_stream_that_holds_all_that_a_cut_has_left_does_not_shut_it) {
    const service stream = [](retry::attempt& attempt) {
        attempt.progress();
        return answer(1h);
    };
    const service op = [this](retry::attempt&) { return answer(20ms, time.elapsed() < 2s ? busy : error_code{}); };
    spawn(call(stream, once, false));
    counts_from = 6s;
    call_every(50ms, 10s, op, once);
    BOOST_TEST(counted.calls == 80);
    BOOST_TEST(counted.failed == 0);
    time.run();
}

BOOST_AUTO_TEST_CASE(a_call_that_waits_behind_hung_attempts_gets_a_slot_in_the_end) {
    fan_out(1, [](retry::attempt&) { return answer(100ms); }, once);
    time.run();
    fan_out(20, [](retry::attempt&) { return answer(1h); }, once);
    fan_out(2, [](retry::attempt&) { return answer(100ms); }, once);
    time.advance(10s);
    BOOST_TEST(counted.calls == 3);
    time.run();
}

BOOST_AUTO_TEST_CASE(no_queue_builds_up_in_a_long_spell_of_refusals) {
    const service op = [this](retry::attempt&) { return answer(1ms, time.elapsed() > 1s ? busy : error_code{}); };
    call_every(50ms, 100s, op, once);
    BOOST_TEST(counted.calls > 1990); // of 2,000
    time.run();
}

BOOST_AUTO_TEST_CASE(a_start_loses_no_call_to_a_service_that_takes_over_half_of_the_deadline) {
    for (const retry::duration gap : {140ms, 100ms, 70ms, 50ms}) {
        with_service world;
        int sent = 0;
        const service op = [&](retry::attempt&) { return answer(550ms + ++sent * 37 % 200 * 1ms); };
        world.call_every(gap, 10s, op, world.once.deadline(1s));
        world.time.run();
        BOOST_CHECK_MESSAGE(world.counted.failed == 0,
                            world.counted.failed << " failed, " << gap / 1ms << " ms apart");
    }
}

// A call that has waited a little would time out, and those timeouts would keep the limit down.
BOOST_AUTO_TEST_CASE(it_grows_for_a_service_that_takes_most_of_the_deadline) {
    for (const retry::duration usual : {600ms, 850ms}) {
        for (const retry::duration gap : {100ms, 5ms}) {
            with_service world;
            int sent = 0;
            const service op = [&](retry::attempt&) { return answer(usual + ++sent * 37 % 100 * 1ms); };
            world.counts_from = 10s;
            world.call_every(gap, 15s, op, world.once.deadline(1s));
            world.time.run();
            BOOST_TEST(world.counted.calls == 5s / gap);
            BOOST_TEST(world.counted.failed == 0);
        }
    }
}

BOOST_AUTO_TEST_CASE(it_grows_for_a_slow_service_whose_first_attempts_fail) {
    int sent = 0;
    const service op = [&](retry::attempt&) { return ++sent <= 20 ? answer(1ms, refused) : answer(5s); };
    fan_out(500, op, once.deadline(50s));
    time.run();
    BOOST_TEST(counted.failed == 20);
}

BOOST_AUTO_TEST_CASE(calls_that_a_breaker_refuses_do_not_put_off_the_next_attempt) {
    const retry::circuit_breaker breaker;
    const auto policy = once.breaker(breaker).retry_on(busy);
    const service refuses = [](retry::attempt&) { return answer(0s, busy); };
    call_every(10ms, 5s, refuses, once);
    breaker.hold_open();
    call_every(10ms, 10s, refuses, policy);
    breaker.reset();
    counted = {};
    fan_out(1, [](retry::attempt&) { return answer(0s); }, policy);
    time.advance(0s);
    BOOST_TEST(counted.calls == 1);
    BOOST_TEST(counted.failed == 0);
}

BOOST_AUTO_TEST_CASE(requests_that_always_find_the_service_busy_cost_the_others_nothing) {
    const auto policy = once.max_attempts(4).backoff(retry::constant(50ms)).retry_on(busy);
    for (int i = 0; i < 4000; ++i) {
        const bool is_bad = i * 7919 % 100 < 10;
        spawn(call([is_bad](retry::attempt&) { return answer(20ms, is_bad ? busy : error_code{}); }, policy,
                   !is_bad));
        time.advance(2ms);
    }
    time.run();
    BOOST_TEST(counted.failed == 0);
}

BOOST_AUTO_TEST_CASE(requests_that_always_time_out_cost_the_others_nothing) {
    for (const int percent : {3, 15}) {
        for (const int together : {1, 100}) {
            with_service world;
            const auto policy = world.once.max_attempts(5).backoff(retry::constant(10ms)).attempt_timeout(200ms);
            for (int i = 1; i <= 1000; ++i) {
                const bool is_bad = i * 7919 % 100 < percent;
                world.spawn(
                    world.call([is_bad](retry::attempt&) { return answer(is_bad ? 1h : 20ms); }, policy, !is_bad));
                if (i % together == 0) world.time.advance(together * 20ms);
            }
            world.time.run();
            BOOST_CHECK_MESSAGE(world.counted.failed == 0, percent << "% of " << together << " at a time");
        }
    }
}

BOOST_AUTO_TEST_CASE(callers_that_only_wait_for_the_quick_answers_cost_the_others_nothing) {
    for (int i = 0; i < 2000; ++i) {
        const bool is_hasty = i % 3 != 0;
        const service op = [i](retry::attempt&) { return answer(i % 5 < 2 ? 10ms : 100ms); };
        spawn(call(op, is_hasty ? once.deadline(60ms) : once, !is_hasty));
        time.advance(5ms);
    }
    time.run();
    BOOST_TEST(counted.failed == 0);
}

// Calls that have waited time out sooner than the slowest replies came, and must not pass for hasty ones.
BOOST_AUTO_TEST_CASE(a_service_whose_queue_has_outgrown_the_deadline_is_made_useful_again) {
    const service op = with_workers(2);
    counts_from = 15s;
    call_every(10ms, 30s, op, once.deadline(1s));
    time.run();
    BOOST_TEST(counted.calls - counted.failed > 270); // of 300 that it could serve
}

// The limit has room all along, so it takes each new latency for normal.
BOOST_AUTO_TEST_CASE(a_queue_that_builds_slowly_is_overload_once_calls_time_out) {
    counts_from = 60s;
    call_every(19ms, 180s, with_workers(5), once.deadline(1s));
    time.run();
    BOOST_TEST(counted.failed <= counted.calls / 8);
}

// The inner breaker opens once. Each time that it closes, a limit that had not fallen would open it again.
BOOST_AUTO_TEST_CASE(the_timeouts_of_a_nested_call_cut_it) {
    const service worker = with_workers(1);
    const auto inner = retry::policy{}.seed(1).attempt_timeout(1s).breaker(retry::circuit_breaker{});
    const service handler = [&](retry::attempt&) { return retry::async_retry(worker, inner); };
    counts_from = 15s;
    call_every(10ms, 30s, handler, once.deadline(2s));
    time.run();
    BOOST_TEST(counted.calls - counted.failed > 135); // of 150 that it could serve
}

// The limit is too high to fill, so only the answers between the timeouts show that this is no outage.
BOOST_AUTO_TEST_CASE(an_answer_among_many_timeouts_does_not_restore_it) {
    fan_out(3000, [](retry::attempt&) { return answer(100ms); }, once);
    time.advance(10s);
    BOOST_TEST(limit.limit() > 500);
    int sent = 0;
    const service op = [&](retry::attempt&) { return answer(++sent % 4 == 0 ? 100ms : 1h); };
    const auto call_next = [&] { call_every(10ms, time.elapsed() + 10ms, op, once.attempt_timeout(1s)); };
    while (limit.limit() > 500 && time.elapsed() < 30s) call_next();
    for (int i = 0; i < 20; ++i) {
        call_next();
        BOOST_TEST_REQUIRE(limit.limit() < 200);
    }
    time.run();
}

BOOST_AUTO_TEST_CASE(a_few_losses_do_not_keep_it_down_after_an_overload) {
    for (const bool time_out : {false, true}) {
        with_service world;
        const service workers = world.with_workers(20);
        int sent = 0;
        const service op = [&](retry::attempt& attempt) {
            return ++sent % 12 != 0 ? workers(attempt) : answer(time_out ? 1h : 0s, busy);
        };
        const auto policy = world.once.attempt_timeout(500ms);
        world.counts_from = 20s;
        world.call_every(2ms, 10s, op, policy);
        world.call_every(10ms, 25s, op, policy);
        world.time.run();
        BOOST_TEST(world.counted.failed <= world.counted.calls / 12 + 1);
    }
}

BOOST_AUTO_TEST_CASE(senders_that_queue_keep_near_a_quota_that_gives_no_hint) {
    for (const quota given : {quota{10, 0, 5ms},
                              {10, 0, 0s},
                              {10, 5, 50ms},
                              {10, 5, 1ms},
                              {10, 1, 1ms},
                              {100, 1, 1ms},
                              {100, 0, 1ms},
                              {100, 5, 200us},
                              {1, 3, 20ms}})
        check_senders_keep_near(given, {});
}

// These quotas need a limit of 1 or more, so pacing alone does not follow them.
BOOST_AUTO_TEST_CASE(queued_senders_follow_a_quota_whose_latency_exceeds_its_interval) {
    for (const quota given : {quota{10, 0, 100ms, true}, {30, 0, 50ms, true}, {10, 5, 200ms, true}})
        check_senders_keep_near(given, {});
}

BOOST_AUTO_TEST_CASE(calls_without_a_deadline_do_not_overload_a_lifo_service) {
    std::vector<bool*> stack; // of the requests that wait for one of 20 workers
    int busy_workers = 0;
    int timely_responses = 0;
    const service lifo = [&](retry::attempt&) -> awaitable<error_code> {
        bool has_worker = busy_workers < 20;
        if (has_worker) ++busy_workers;
        if (!has_worker) stack.push_back(&has_worker);
        while (!has_worker) co_await async_sleep(20ms);
        co_await async_sleep(200ms);
        if (stack.empty()) {
            --busy_workers;
        } else {
            *stack.back() = true;
            stack.pop_back();
        }
        co_return error_code{};
    };
    const auto timed_call = [&]() -> awaitable<void> {
        const retry::duration start = time.elapsed();
        const bool has_failed = (co_await retry::async_retry(lifo, once)).failed();
        if (!has_failed && time.elapsed() - start <= 2s && time.elapsed() > 20s) ++timely_responses;
    };
    for (; time.elapsed() < 30s; time.advance(3ms)) spawn(timed_call());
    BOOST_TEST(timely_responses >= 800); // of 1,000 that it could serve in the last 10 s
    time.run();
}

BOOST_AUTO_TEST_CASE(a_budget_and_a_breaker_beside_it_do_not_waste_the_quota) {
    for (const quota given : {quota{10, 0, 5ms}, {10, 1, 1ms}, {100, 1, 1ms}, {100, 5, 200us}})
        check_senders_keep_near(given, retry::policy{}.budget(retry::budget{}).breaker(retry::circuit_breaker{}));
}

BOOST_AUTO_TEST_CASE(under_overload_a_high_call_gets_the_next_slot_and_a_lower_one_is_refused) {
    const service op = with_workers(10);
    for (int i = 0; i < 8000; ++i) {
        const bool is_high = i % 30 == 0;
        spawn(call(op, once.deadline(1s).priority(is_high ? retry::priority::high : retry::priority::normal),
                   is_high));
        time.advance(1ms);
    }
    time.run();
    BOOST_TEST(counted.calls == 267);
    BOOST_TEST(counted.failed == 0);
}

BOOST_AUTO_TEST_CASE(under_overload_a_few_high_calls_start_beyond_the_limit_but_not_beyond_highest) {
    for (const int highest : {1000, 5}) {
        with_service world;
        const retry::concurrency_limit bounded{{.initial = 2, .highest = highest}};
        const auto policy = every_second(1).concurrency(bounded);
        const service op = world.with_workers(2);
        world.call_every(10ms, 20s, op, policy);
        world.fan_out(10, op, policy.priority(retry::priority::high));
        world.time.advance(0s);
        BOOST_TEST(bounded.in_flight() == std::min(bounded.limit() + 4, highest));
        world.time.run();
    }
}

BOOST_AUTO_TEST_CASE(high_calls_get_through_a_server_that_sheds_the_excess_of_many_clients) {
    int running = 0;
    const service workers = with_workers(20);
    const service op = [&](retry::attempt& attempt) -> awaitable<error_code> {
        if (running >= 40) co_return busy;
        ++running;
        const error_code code = co_await workers(attempt);
        --running;
        co_return code;
    };
    const std::vector<retry::concurrency_limit> clients(5);
    for (std::size_t i = 0; i < 30'000; ++i) {
        const bool is_high = i % 13 == 0;
        const auto policy = every_second(1).concurrency(clients[i % clients.size()]);
        spawn(call(op, is_high ? policy.priority(retry::priority::high) : policy, is_high && i > 15'000));
        time.advance(1ms);
    }
    time.run();
    BOOST_TEST(counted.calls > 1000);
    BOOST_TEST(counted.failed <= counted.calls / 100);
}

BOOST_AUTO_TEST_CASE(under_overload_a_burst_of_high_calls_waits) {
    const service op = with_workers(4);
    counts_from = 1h;
    for (int burst = 1; burst <= 10; ++burst) {
        call_every(2500us, burst * 2s, op, once);
        for (int i = 0; i < 20; ++i) spawn(call(op, once.priority(retry::priority::high), true));
    }
    time.run();
    BOOST_TEST(counted.calls == 200);
    BOOST_TEST(counted.failed == 0);
}

BOOST_AUTO_TEST_SUITE_END()
