#include "harness.hpp"

#include <asio_retry/replicas.hpp>

#include ASIO_RETRY_DETAIL_ASIO(co_spawn.hpp)
#include ASIO_RETRY_DETAIL_ASIO(steady_timer.hpp)
#include ASIO_RETRY_DETAIL_ASIO(use_future.hpp)

#include <algorithm>
#include <cmath>

using retry::testing::inject_faults;

namespace {

int seven() { return 7; }

struct with_faults : on_virtual_time {
    /// For each of 1000 calls of one attempt, whether it failed and how long it took.
    std::vector<std::pair<bool, retry::duration>> fates(const retry::testing::fault_options& options) {
        const auto faulty = inject_faults(seven, options);
        std::vector<std::pair<bool, retry::duration>> met;
        while (met.size() < 1000) {
            const auto ended = run(retry::async_retry(faulty, every_second(1), retry::as_outcome));
            met.emplace_back(!ended, ended.report().elapsed);
        }
        return met;
    }
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(injected_faults, with_faults)

BOOST_AUTO_TEST_CASE(faults_come_at_their_rates_and_follow_the_seed) {
    const auto met = fates({.failure_rate = 0.3, .slow_rate = 0.1, .delay = 2s, .seed = 5});
    const auto failed = std::ranges::count_if(met, [](const auto& fate) { return fate.first; });
    const auto slow = std::ranges::count_if(met, [](const auto& fate) { return fate.second == 2s; });
    BOOST_TEST(std::abs(failed - 300) < 50);
    BOOST_TEST(std::abs(slow - 100) < 35);
    BOOST_TEST((met == fates({.failure_rate = 0.3, .slow_rate = 0.1, .delay = 2s, .seed = 5})));
    BOOST_TEST((met != fates({.failure_rate = 0.3, .slow_rate = 0.1, .delay = 2s, .seed = 6})));
}

BOOST_AUTO_TEST_CASE(a_fault_comes_before_the_operation_and_a_stall_can_be_interrupted) {
    script op{{}};
    const auto call = [&](const retry::testing::fault_options& options) {
        const auto policy = every_second(2).attempt_timeout(10s);
        return run(retry::async_retry(inject_faults(std::ref(op), options), policy, retry::as_outcome)).report();
    };
    const auto failing = call({.failure_rate = 1, .code = denied});
    BOOST_TEST(failing.reason == end_reason::not_retryable);
    BOOST_TEST(failing.failures.at(0).as<system_error>()->code() == denied);

    const auto hanging = call({.slow_rate = 1, .delay = std::chrono::hours::max()});
    BOOST_TEST(hanging.code() == timed_out);
    BOOST_TEST(hanging.elapsed == 21s);
    BOOST_TEST(op.starts.empty());

    BOOST_TEST(call({.slow_rate = 1, .delay = 3s}).elapsed == 3s);
    BOOST_TEST(op.starts.size() == 1U);
}

BOOST_AUTO_TEST_CASE(a_failure_comes_the_way_that_the_operation_reports_its_own) {
    const auto by_value = [] { return std::tuple{error_code{}, 1}; };
    BOOST_TEST(std::get<0>(run(retry::async_retry(inject_faults(by_value, {.failure_rate = 1})))) == reset);

    asio::steady_timer timer{io, -1s};
    const auto deferred = [&] { return timer.async_wait(asio::deferred); };
    std::optional<error_code> ended;
    retry::async_retry(io, inject_faults(deferred, {.slow_rate = 1}), every_second().deadline(1ms),
                       [&](error_code code) { ended = code; });
    time.run();
    BOOST_TEST(ended.value() == timed_out);
}

BOOST_AUTO_TEST_CASE(the_operations_predicate_and_executor_type_are_kept) {
    using executor = asio::io_context::executor_type;
    const auto count = [polls = 0]() mutable -> awaitable<int, executor> { co_return ++polls; };
    const auto faulty = inject_faults(retry::poll_until(count, [](int polls) { return polls == 5; }),
                                      {.failure_rate = 0.5, .slow_rate = 0.5});
    auto result =
        asio::co_spawn(io, retry::async_retry(faulty, every_second(100), retry::as_outcome), asio::use_future);
    time.run();
    const auto ended = result.get();
    BOOST_TEST(ended.value() == 5);
    BOOST_TEST(ended.report().attempts > 5);
}

BOOST_AUTO_TEST_CASE(it_goes_inside_or_around_failover) {
    const auto check = [&](auto wrap) {
        const retry::replica_set<int> replicas{{1, 2},
                                               {.choice = retry::replica_choice::in_order, .eject_after = 1}};
        BOOST_TEST(run(retry::async_hedge(wrap(replicas, 0), hedged_every(1s, every_second()))) == 1);
        BOOST_CHECK_THROW(run(retry::async_hedge(wrap(replicas, 1), hedged_every(1s, every_second(1)))),
                          retry::retry_error);
        BOOST_TEST(replicas.status().at(0).ejected);
        BOOST_TEST(run(retry::async_hedge(wrap(replicas, 0), hedged_every(1s, every_second()))) == 2);
    };
    const auto name = [](int replica) { return replica; };
    check([&](const auto& set, double rate) {
        return retry::failover(set, inject_faults(name, {.failure_rate = rate}));
    });
    check([&](const auto& set, double rate) {
        return inject_faults(retry::failover(set, name), {.failure_rate = rate});
    });
}

BOOST_AUTO_TEST_CASE(bad_options_are_refused) {
    CHECK_REJECTED(inject_faults(seven, {.failure_rate = 30}), "failure_rate", "30");
    CHECK_REJECTED(inject_faults(seven, {.slow_rate = -0.5}), "slow_rate", "-0.5");
    CHECK_REJECTED(inject_faults(seven, {.slow_rate = std::nan("")}), "slow_rate", "nan");
    CHECK_REJECTED(inject_faults(seven, {.code = {}}), "code", "0");
    CHECK_REJECTED(inject_faults(seven, {.delay = -2s}), "delay", "-2");
}

BOOST_AUTO_TEST_SUITE_END()
