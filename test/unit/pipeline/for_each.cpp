#include "stage_fixture.hpp"

#include <asio_retry/failover.hpp>

#include ASIO_RETRY_DETAIL_ASIO(experimental/channel.hpp)

#include <sstream>

namespace stages {

BOOST_FIXTURE_TEST_SUITE(for_each, stage_fixture)

BOOST_AUTO_TEST_CASE(it_runs_so_many_at_once_and_reports) {
    count = 160;
    service = [](int item) { return reply{.fails = item == 7 ? denied : error_code{}}; };
    const auto report = run(stage());
    BOOST_TEST((report.taken == 160 && report.succeeded == 159 && report.failed == 1));
    BOOST_TEST(report.reason == end_reason::succeeded);
    BOOST_TEST(time.elapsed() == 100ms);
    BOOST_TEST((is_whole() && most_held == 16 && attempts_of(7) == 1));
}

BOOST_AUTO_TEST_CASE(an_empty_source_ends_at_once) {
    count = 0;
    BOOST_TEST(run(stage()).taken == 0);
    BOOST_TEST(run(batches()).taken == 0);
    BOOST_TEST(time.elapsed() == 0s);
}

BOOST_AUTO_TEST_CASE(a_bad_option_is_named) {
    CHECK_REJECTED(stage({.concurrency = 0}), "for_each_options.concurrency", "0");
    CHECK_REJECTED(stage({.window = -2}), "for_each_options.window", "-2");
    CHECK_REJECTED(stage({.patience = -1s}), "for_each_options.patience", "-1");
    CHECK_REJECTED(batches({.size = 0}), "batch_options.size", "0");
    CHECK_REJECTED(batches({.linger = -3s}), "batch_options.linger", "-3");
}

BOOST_AUTO_TEST_CASE(in_order_a_slow_item_lets_the_window_fill_and_no_more) {
    service = [](int item) { return reply{.takes = item == 3 ? 10s : 10ms}; };
    run(stage({.concurrency = 4, .ordered = true}));
    BOOST_TEST((is_whole(true) && most_held == 28)); // an eighth is reserved for probes
}

BOOST_AUTO_TEST_CASE(a_slow_sink_holds_the_source_back) {
    before_sink = [](int) { return async_sleep(1s); };
    run(stage({.window = 20}));
    BOOST_TEST((is_whole() && most_held <= 21)); // the rig counts an item as sunk when its sink begins
    BOOST_TEST(time.elapsed() == 100s + 10ms);
}

BOOST_AUTO_TEST_CASE(an_item_in_backoff_holds_no_place) {
    policy = every_second();
    count = 50;
    service = [&](int item) { return reply{.fails = item == 0 && time.elapsed() < 1s ? busy : error_code{}}; };
    run(stage({.concurrency = 1}));
    BOOST_TEST((sunk.back().item == 0 && failed().empty() && time.elapsed() == 1020ms));
}

BOOST_AUTO_TEST_CASE(any_range_is_a_source_and_only_an_owned_one_is_emptied) {
    std::string seen;
    const auto length = [](const std::string& text) { return text.size(); };
    const auto join = [&](const std::string& text, const retry::outcome<std::size_t>& size) {
        seen += text + std::to_string(size.value());
    };
    std::vector<std::string> words{"a", "bb"};
    run(retry::async_for_each(words, length, join));
    std::istringstream input{"ccc d"};
    run(retry::async_for_each(std::views::istream<std::string>(input), length, join));
    BOOST_TEST((seen == "a1bb2ccc3d1" && words[1] == "bb"));

    std::vector<std::unique_ptr<int>> boxes;
    boxes.push_back(std::make_unique<int>(4));
    std::unique_ptr<int> kept;
    auto later = retry::async_for_each(
        std::move(boxes), [](const std::unique_ptr<int>&) {},
        [&](std::unique_ptr<int> box, const retry::outcome<void>&) { kept = std::move(box); });
    run(std::move(later));
    BOOST_TEST(*kept == 4);
}

BOOST_AUTO_TEST_CASE(a_channel_feeds_it_and_failover_gives_each_item_a_replica) {
    asio::experimental::channel<void(error_code, std::optional<int>)> in{io, 100};
    for (int i = 0; i < 50; ++i) in.try_send(error_code{}, i);
    in.try_send(error_code{}, std::nullopt);
    const retry::replica_set<int> replicas{{1, 2}};
    const auto op = [&](const int& item) {
        return retry::failover(replicas,
                               [&item](int replica) { return replica == 1 ? throw system_error{refused} : item; });
    };
    const auto check = [](int item, const retry::outcome<int>& ended) { BOOST_TEST(ended.value() == item); };
    BOOST_TEST(
        run(retry::async_for_each([&] { return in.async_receive(asio::use_awaitable); }, op, check)).succeeded ==
        50);
    BOOST_TEST(time.elapsed() == 0s);
}

BOOST_AUTO_TEST_CASE(an_op_that_cannot_make_its_failover_fails_only_that_item) {
    const retry::replica_set<int> replicas{{1, 2}};
    const auto op = [&](const int& item) {
        if (item == 3) throw std::range_error{"no route"};
        return retry::failover(replicas, [](int replica) { return replica; });
    };
    const auto check = [](int item, const retry::outcome<int>& ended) { BOOST_TEST(bool{ended} == (item != 3)); };
    BOOST_TEST(run(retry::async_for_each(std::views::iota(0, 200), op, check)).succeeded == 199);
}

BOOST_AUTO_TEST_CASE(move_only_items_from_a_channel_outlast_the_loss_of_all_replicas_in_order) {
    using box = std::unique_ptr<int>;
    asio::experimental::channel<void(error_code, std::optional<box>)> in{io, 2000};
    const retry::replica_set<int> replicas{{1, 2}};
    const auto source = [&] { return in.async_receive(asio::use_awaitable); };
    const auto ask = [&](int item) -> awaitable<error_code> {
        co_await async_sleep(10ms);
        co_return between(100ms, 60s) || between(70s, 200s) ? refused : item == 500 ? busy : error_code{};
    };
    const auto op = [&](const box& item) {
        return retry::failover(replicas, [&](int /*replica*/) { return ask(*item); });
    };
    int next = 0;
    const auto check = [&](box item, const retry::outcome<error_code>& ended) {
        BOOST_TEST((*item == next++ && bool{ended} == (*item != 500)));
    };
    for (int i = 0; i < 1000; ++i) in.try_send(error_code{}, std::make_unique<int>(i));
    in.try_send(error_code{}, std::nullopt);
    const auto rules = policy.breaker(retry::circuit_breaker{}).concurrency(retry::concurrency_limit::fixed(4));
    BOOST_TEST(run(retry::async_for_each(source, op, check, rules, {.ordered = true})).succeeded == 999);
}

BOOST_AUTO_TEST_CASE(after_an_exception_each_item_is_still_sunk_and_the_first_is_thrown) {
    before_read = [](int item) { return item == 40 ? throw std::range_error{"source"} : async_sleep(0s); };
    BOOST_CHECK_THROW(run(stage()), std::range_error);
    BOOST_TEST((is_whole() && taken == 40 && failed().empty()));

    before_read = {};
    before_sink = [](int item) {
        return item >= 45 ? throw std::domain_error{std::to_string(item)} : async_sleep(0s);
    };
    BOOST_TEST(thrown_by<std::domain_error>([&] { run(stage({.ordered = true})); }).what() == std::string{"45"});
    BOOST_TEST((is_whole() && taken < count && failed().empty()));
}

BOOST_AUTO_TEST_CASE(an_observers_exception_ends_the_stage_and_loses_no_item) {
    policy = policy.on_event([](const retry::event&) { throw std::range_error{"observer"}; });
    BOOST_CHECK_THROW(run(stage()), std::range_error);
    BOOST_TEST((is_whole() && taken < count));
}

BOOST_AUTO_TEST_CASE(a_cancellation_interrupts_the_attempts_and_never_the_sink) {
    service = [](int) { return reply{.takes = 1h}; };
    before_sink = [](int) { return async_sleep(1s); };
    const auto result = spawn(stage({.concurrency = 4}));
    time.advance(1s);
    cancel();
    time.run();
    BOOST_TEST(thrown_by<system_error>([&] { result->get(); }).code() == aborted);
    BOOST_TEST((is_whole() && sunk.back().report.reason == end_reason::cancelled));
    BOOST_TEST(time.elapsed() == 1s + taken * 1s);
}

BOOST_AUTO_TEST_CASE(a_frozen_sink_has_five_seconds_after_a_cancellation_or_a_deadline) {
    before_sink = [](int) { return async_sleep(24h); };
    count = 1000;
    const auto cancelled = spawn(stage());
    time.advance(1min);
    cancel();
    time.run();
    BOOST_TEST(thrown_by<system_error>([&] { cancelled->get(); }).code() == aborted);
    BOOST_TEST((is_whole() && taken == 112 && time.elapsed() == 65s));

    const auto in_attempt = [&] { return stage(); };
    BOOST_CHECK_THROW(run(retry::async_retry(in_attempt, retry::policy{}.deadline(35s))), retry::retry_error);
    BOOST_TEST((is_whole() && taken == 224 && time.elapsed() == 105s));
}

BOOST_AUTO_TEST_CASE(operations_that_never_suspend_let_other_handlers_run) {
    std::int64_t sunk_first = -1;
    std::int64_t so_far = 0;
    const auto sink = [&](int item, const retry::outcome<void>&) {
        if (++so_far; item == 100) asio::post(io, [&] { sunk_first = so_far; });
    };
    run(retry::async_for_each(std::views::iota(0, 5000), [](int) {}, sink));
    BOOST_TEST((sunk_first > 0 && sunk_first < 2500));
}

BOOST_AUTO_TEST_CASE(taking_an_item_commits_the_enclosing_attempt) {
    const auto then_fail = [&]() -> awaitable<void> {
        co_await stage();
        throw system_error{reset};
    };
    BOOST_TEST(run(retry::async_retry(then_fail, {}, retry::as_outcome)).report().reason == end_reason::committed);
    BOOST_TEST(run(retry::async_retry(then_fail, {}, retry::as_outcome)).report().attempts == 4); // it takes none
}

BOOST_AUTO_TEST_CASE(guards_make_the_stage_wait_and_use_up_no_deadline) {
    policy = policy.deadline(100ms)
                 .rate(retry::rate_limit{{.per_second = 10}})
                 .concurrency(retry::concurrency_limit::fixed(1));
    BOOST_TEST(run(stage()).succeeded == 100);
    BOOST_TEST((time.elapsed() > 8s && attempts.size() == 100U));
}

BOOST_AUTO_TEST_CASE(an_empty_budget_delays_a_retry) {
    policy = policy.budget(retry::budget{{.ratio = 0, .per_second = 1, .burst = 1}});
    service = [&](int item) {
        return reply{.fails = item % 10 == 0 && attempts_of(item) == 0 ? busy : error_code{}};
    };
    BOOST_TEST(run(stage()).succeeded == 100);
    BOOST_TEST(time.elapsed() >= 9s);
}

BOOST_AUTO_TEST_CASE(a_guard_that_never_relents_uses_up_the_patience) {
    policy = policy.budget(retry::budget{{.ratio = 0, .per_second = 0, .burst = 0}});
    service = [](int item) { return reply{.fails = item == 5 ? busy : error_code{}}; };
    BOOST_TEST(run(stage({.patience = 10s})).failed == 1);
    BOOST_TEST((sunk.back().report.reason == end_reason::deadline_exceeded && time.elapsed() < 13s));
}

BOOST_AUTO_TEST_CASE(a_stop_leaves_the_items_in_backoff_their_retries) {
    std::stop_source stopping;
    policy = every_second().stop_on(stopping.get_token());
    count = 20;
    service = [&](int) { return reply{.fails = between(0s, 2s) ? busy : error_code{}}; };
    const auto result = spawn(stage({.concurrency = 20}));
    time.advance(500ms);
    stopping.request_stop();
    time.run();
    BOOST_TEST((result->get().succeeded == 20 && result->get().reason == end_reason::stopped));
}

BOOST_AUTO_TEST_CASE(a_stop_ends_the_wait_for_an_outage_whatever_the_attempts) {
    service = [](int) { return reply{.fails = refused}; };
    count = 1000;
    for (const auto& rules :
         {every_second(), every_second().unlimited_attempts(), every_second().breaker(retry::circuit_breaker{})}) {
        std::stop_source stopping;
        policy = rules.stop_on(stopping.get_token());
        const auto result = spawn(stage());
        time.advance(10s);
        stopping.request_stop();
        time.advance(10s);
        BOOST_TEST((result->get().failed >= 112 && result->get().reason == end_reason::stopped && is_whole()));
    }
}

BOOST_AUTO_TEST_CASE(a_stop_cancels_a_pending_read_and_an_item_that_still_arrives_is_taken) {
    for (const bool arrives : {false, true}) {
        std::stop_source stopping;
        policy = policy.stop_on(stopping.get_token());
        before_read = [arrives](int) -> awaitable<void> {
            try {
                co_await async_sleep(1h);
            } catch (const system_error&) {
                if (!arrives) throw;
            }
        };
        const auto result = spawn(stage());
        time.advance(1s);
        stopping.request_stop();
        time.advance(1s);
        BOOST_TEST((result->get().succeeded == int{arrives} && result->get().reason == end_reason::stopped));
    }
}

BOOST_AUTO_TEST_SUITE_END()

} // namespace stages
