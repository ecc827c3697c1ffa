#include "fake_servers.hpp"

BOOST_FIXTURE_TEST_SUITE(connection_pool, fake_servers)

BOOST_AUTO_TEST_CASE(keeps_a_connection_only_after_an_undisturbed_success) {
    const auto pool = pool_of("a");
    BOOST_TEST(number_from(pool) == 1);
    BOOST_TEST(run(retry::async_retry(pool.with([](fake_link& link) { return link.number; }))) == 1);

    BOOST_TEST(run(retry::async_retry(pool.with([](fake_link&) { return denied; }))) == denied);
    BOOST_TEST(alive->empty());

    const use outlasts_its_timeout = [](fake_link& link, retry::attempt&) -> awaitable<int> {
        co_await asio::this_coro::reset_cancellation_state(asio::disable_cancellation{});
        co_await async_sleep(2s);
        co_return link.number;
    };
    BOOST_TEST(run(call(pool, outlasts_its_timeout, every_second().attempt_timeout(1s))).value() == 2);
    BOOST_TEST(alive->empty());
}

BOOST_AUTO_TEST_CASE(keep_connection_gives_the_retry_the_same_connection_and_lasts_for_one_attempt) {
    const auto pool = pool_of("a");
    const use fails = [](fake_link&, retry::attempt& attempt) -> awaitable<int> {
        if (attempt.number() < 3) attempt.keep_connection();
        attempt.blame(retry::party::caller);
        throw system_error{attempt.number() == 1 ? reset : denied};
    };
    const auto result = run(call(pool, fails, every_second()));
    BOOST_TEST(result.report().attempts == 2);
    BOOST_TEST(result.report().reason == end_reason::not_retryable);
    BOOST_TEST((*alive == std::set{1}));

    BOOST_TEST(!run(call(pool, fails, every_second(3).retry_on(denied))));
    BOOST_TEST(opened == 1);
    BOOST_TEST(alive->empty());
}

BOOST_AUTO_TEST_CASE(keep_connection_has_no_effect_after_an_interruption_or_without_a_pool) {
    const auto pool = pool_of("a");
    const use hangs = [](fake_link&, retry::attempt& attempt) -> awaitable<int> {
        attempt.keep_connection();
        co_await async_sleep(1h);
        co_return 0;
    };
    BOOST_TEST(!run(call(pool, hangs, every_second(1).attempt_timeout(1s))));
    BOOST_TEST(alive->empty());
    script unpooled{{.first = [](retry::attempt& attempt) { attempt.keep_connection(); }}};
    BOOST_TEST(run(unpooled, {}).value() == 1);
}

BOOST_AUTO_TEST_CASE(a_replica_that_is_removed_before_its_connect_starts_keeps_no_connection) {
    const auto pool = pool_of("a");
    struct operation {
        void before_opening(retry::attempt& /*attempt*/) const { replicas.replace({'b'}); }
        char operator()(fake_link& link) const { return link.server; }
        retry::replica_set<char> replicas;
    };
    BOOST_TEST(run(retry::async_retry(pool.with(operation{pool.replicas()}))) == 'a');
    BOOST_TEST(alive->empty());
}

BOOST_AUTO_TEST_CASE(any_failure_to_open_ejects_the_replica_and_moves_on) {
    refusal['a'] = denied;
    opening['b'] = 24h;
    const auto pool = pool_of("abc");
    const auto ended = run(call(pool, taking(1min), every_second()));
    BOOST_TEST(ended.report().attempts == 3);
    BOOST_TEST(ended.report().failures.at(1).code() == timed_out);
    BOOST_TEST(time.elapsed() == 70s); // the limit is on opening alone
    BOOST_TEST((pool.replicas().status()[0].ejected && pool.replicas().status()[1].ejected));
}

BOOST_AUTO_TEST_CASE(a_limit_of_the_policy_replaces_open_timeout) {
    opening['a'] = 20s;
    BOOST_TEST(run(call(pool_of("a"), taking(0s), every_second().deadline(1min))).report().attempts == 1);
    BOOST_TEST(run(call(pool_of("a"), taking(0s), every_second(1).attempt_timeout(30s))).report().reason ==
               end_reason::succeeded);
}

BOOST_AUTO_TEST_CASE(silent_kept_connections_cost_one_attempt_and_no_health) {
    const auto pool = pool_of("ab");
    fill(pool, 16);
    silent_up_to = 16;
    const auto call = start(1, pool, 0s, every_second().attempt_timeout(200ms)).front();
    time.advance(500ms);
    BOOST_TEST(!pool.replicas().status()[0].ejected);
    time.run();
    BOOST_TEST(call->get().value() == 17);
    BOOST_TEST(call->get().report().attempts == 2);

    silent_up_to = 100; // now the new one's fate counts
    start(1, pool, 0s, every_second(1).attempt_timeout(200ms));
    time.run();
    BOOST_TEST(pool.replicas().status()[0].ejected);
}

BOOST_AUTO_TEST_CASE(a_kept_connection_that_dies_after_progress_counts) {
    for (const bool progresses : {false, true}) {
        const auto pool = pool_of("a");
        fill(pool, 3);
        const use dies = [&](fake_link&, retry::attempt& attempt) -> awaitable<int> {
            if (progresses) attempt.progress();
            throw system_error{reset};
        };
        BOOST_TEST(!run(call(pool, dies, every_second(1))));
        BOOST_TEST(alive->size() == (progresses ? 2U : 0U));
    }
}

BOOST_AUTO_TEST_CASE(ejection_and_removal_close_idle_connections) {
    const auto pool = pool_of("ab");
    fill(pool, 3);
    const use unfit = [](fake_link&, retry::attempt& attempt) -> awaitable<int> {
        attempt.blame(retry::party::replica);
        throw system_error{denied};
    };
    BOOST_TEST(!run(call(pool, unfit, every_second(1))));
    BOOST_TEST(alive->empty());

    fill(pool, 3);
    start(1, pool, 1s);
    time.advance(1ms);
    pool.replicas().replace({'c'});
    BOOST_TEST(alive->size() == 1U);
    time.run();
    BOOST_TEST(alive->empty());
}

BOOST_AUTO_TEST_CASE(the_longest_idle_goes_first) {
    fill(pool_of("a"), 3);
    BOOST_TEST(alive->empty()); // with the last handle

    const auto pool = pool_of("a", {.max_idle = 2});
    fill(pool, 3);
    BOOST_TEST((*alive == std::set{5, 6}));

    const retry::replica_set<char> many{{'a', 'b', 'c', 'd'}, {.choice = retry::replica_choice::round_robin}};
    const pool_type wide{many, [this](char server) { return open(server); }, {.max_idle_total = 2}};
    for (int i = 0; i < 4; ++i) number_from(wide);
    BOOST_TEST((*alive == std::set{5, 6, 9, 10}));

    descriptors = 4;
    BOOST_TEST(run(call(wide, taking(0s), every_second(1))).value() == 11);
    BOOST_TEST((*alive == std::set{5, 6, 11}));
}

BOOST_AUTO_TEST_CASE(an_idle_connection_is_closed_on_time_and_holds_no_run) {
    const auto pool = pool_of("a");
    start(1, pool, 0s);
    start(1, pool, 10s);
    time.run();
    BOOST_TEST(time.elapsed() == 10s);
    time.advance(20s - 1ms);
    BOOST_TEST(alive->size() == 2U);
    time.advance(1ms);
    BOOST_TEST(alive->size() == 1U);
    time.advance(10s);
    BOOST_TEST(alive->empty());
}

BOOST_AUTO_TEST_CASE(busy_connections_retire_within_the_last_fifth_of_max_age) {
    const auto pool = pool_of("a", {.max_age = 100s});
    std::set<int> counts;
    for (int second = 0; second <= 100; ++second) {
        BOOST_TEST((second > 80 || opened <= 20));
        start(20, pool, 1s);
        time.run();
        counts.insert(opened);
    }
    BOOST_TEST(*alive->begin() > 20);
    BOOST_TEST(counts.size() > 3U); // and not all at once
}

BOOST_AUTO_TEST_CASE(waiting_for_a_connection_is_in_turn_and_nobodys_fault) {
    const auto pool = pool_of("ab", {.max_open = 2});
    const auto calls = start(40, pool, 1s, every_second(1).attempt_timeout(1500ms));
    time.run();
    for (std::size_t i = 0; i < calls.size(); ++i) {
        BOOST_TEST(calls[i]->get().report().reason == end_reason::succeeded);
        BOOST_TEST(calls[i]->get().report().elapsed == std::chrono::seconds{i / 4 + 1});
    }
    BOOST_TEST(opened == 4);
    for (const auto& one : pool.replicas().status()) BOOST_TEST((!one.ejected && one.latency <= 1s));
}

BOOST_AUTO_TEST_CASE(a_waiter_goes_by_priority_and_may_leave) {
    const auto pool = pool_of("a", {.max_open = 1});
    start(1, pool, 2s);
    const auto late = start(1, pool, 1s, every_second().deadline(1s)).front();
    const auto normal = start(1, pool, 1s).front();
    const auto urgent = start(1, pool, 1s, every_second().priority(retry::priority::high)).front();
    const auto cancelled = start(1, pool, 1s).front();
    time.advance(1ms);
    cancel();
    time.run();
    BOOST_TEST(late->get().report().reason == end_reason::deadline_exceeded);
    BOOST_TEST(late->get().report().attempts == 0);
    BOOST_TEST(cancelled->get().report().elapsed == 1ms);
    BOOST_TEST(urgent->get().report().elapsed == 3s);
    BOOST_TEST(normal->get().report().elapsed == 4s);
}

BOOST_AUTO_TEST_CASE(waiters_take_a_replica_that_is_added_at_once) {
    const auto pool = pool_of("a", {.max_open = 1});
    start(1, pool, 1min);
    const auto waiting = start(2, pool, 10s);
    time.advance(1ms);
    pool.replicas().replace({'a', 'b', 'c'});
    time.run();
    for (const auto& one : waiting) BOOST_TEST(one->get().report().elapsed == 10s + 1ms);
}

BOOST_AUTO_TEST_CASE(a_waiter_finds_a_replica_that_is_due_for_a_probe_also_if_the_one_ahead_has_left) {
    const retry::replica_set<char> replicas{
        {'a', 'b'},
        {.choice = retry::replica_choice::in_order, .eject_after = 1, .eject_for = retry::constant(5s)}};
    const pool_type pool{replicas, [this](char server) { return open(server); }, {.max_open = 1}};
    refusal['a'] = denied;
    start(1, pool, 1min);
    time.advance(1ms);
    refusal.clear();
    start(1, pool, 0s, every_second().deadline(2500ms));
    const auto waiting = start(1, pool, 0s).front();
    time.run();
    BOOST_TEST(used == "ba");
    BOOST_TEST(waiting->get().report().elapsed <= 6s);
}

BOOST_AUTO_TEST_CASE(a_call_that_comes_again_at_once_does_not_pass_the_line) {
    const auto pool = pool_of("a", {.max_open = 1});
    const auto greedy = [&]() -> awaitable<void> {
        for (int i = 0; i < 5; ++i) static_cast<void>(co_await call(pool, taking(1s), every_second()));
    };
    spawn(greedy());
    const auto other = start(1, pool, 1s).front();
    time.run();
    BOOST_TEST(other->get().report().elapsed == 2s);
}

BOOST_AUTO_TEST_CASE(full_healthy_replicas_send_nobody_to_an_ejected_one_or_strand_them_on_a_hung_one) {
    refusal['a'] = denied;
    const auto pool = pool_of("abc", {.max_open = 1});
    silent_up_to = 1;
    start(1, pool, 0s);
    time.advance(1ms);
    const auto calls = start(5, pool, 1s, every_second(1));
    time.advance(5s);
    for (const auto& one : calls) BOOST_TEST(one->get().report().reason == end_reason::succeeded);
    BOOST_TEST(used == "bccccc");
}

BOOST_AUTO_TEST_CASE(a_hedge_never_waits_and_a_nested_call_may_exceed) {
    const auto pool = pool_of("a", {.max_open = 1});
    BOOST_TEST(run(call(pool, taking(1s), every_second().hedge_after(100ms))).report().attempts == 1);

    const use nests = [&](fake_link&, retry::attempt&) -> awaitable<int> {
        co_return (co_await call(pool, taking(1s), every_second())).value();
    };
    const auto first = spawn(call(pool, nests, every_second()));
    const auto second = spawn(call(pool, nests, every_second()));
    time.run();
    BOOST_TEST((first->get().report().reason == end_reason::succeeded &&
                second->get().report().reason == end_reason::succeeded));
    BOOST_TEST(most_alive == 2U);
    BOOST_TEST(alive->size() == 1U);
}

BOOST_AUTO_TEST_CASE(a_waiter_holds_nothing_of_a_guard_and_starts_no_faster_for_its_wait) {
    const auto pool = pool_of("a", {.max_open = 4});
    start(4, pool, 10s);
    const auto limited = every_second().rate(retry::rate_limit{{.per_second = 1, .burst = 1}});
    const auto calls = start(4, pool, 0s, limited);
    time.run();
    std::set<retry::duration> ends;
    for (const auto& one : calls)
        ends.insert(one->get().report().reason == end_reason::succeeded ? one->get().report().elapsed : 0s);
    BOOST_TEST((ends == std::set<retry::duration>{10s, 11s, 12s, 13s}));
}

BOOST_AUTO_TEST_CASE(each_context_has_its_own_connections_and_makes_room) {
    const auto pool = pool_of("a", {.max_open = 2});
    BOOST_TEST(number_from(pool) == 1);
    {
        on_virtual_time other;
        BOOST_TEST(other.run(call(pool, taking(0s), {})).value() == 2);
        BOOST_TEST(number_from(pool) == 1);
        other.spawn(call(pool, taking(1h), {}));
        other.spawn(call(pool, taking(1h), {}));
        other.spawn(call(pool, taking(1h), {}));
        other.time.advance(1s);
        BOOST_TEST((*alive == std::set{2, 3}));
    }
    BOOST_TEST(alive->empty());
    BOOST_TEST(number_from(pool) == 4);
    BOOST_TEST(most_alive == 2U);
}

BOOST_AUTO_TEST_CASE(bad_options_are_named) {
    CHECK_REJECTED(pool_of("a", {.max_open = 0}), "pool_options.max_open", "0");
    CHECK_REJECTED(pool_of("a", {.max_idle = -1}), "pool_options.max_idle", "-1");
    CHECK_REJECTED(pool_of("a", {.max_idle_total = -2}), "max_idle_total", "-2");
    CHECK_REJECTED(pool_of("a", {.idle_timeout = -1s}), "idle_timeout", "-1");
    CHECK_REJECTED(pool_of("a", {.max_age = -1s}), "max_age", "-1");
    CHECK_REJECTED(pool_of("a", {.open_timeout = 0s}), "open_timeout", "0");
    CHECK_REJECTED(pool_type('a', nullptr), "connection_pool", "empty");
}

BOOST_AUTO_TEST_SUITE_END()
