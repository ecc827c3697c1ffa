// The components of a stage that do no I/O, each alone.

#include "../../../src/pipeline/scheduler.hpp"

#include <asio_retry/detail/pipeline/batch_splitter.hpp>

#include <boost/test/unit_test.hpp>

#include <deque>
#include <set>

namespace stage_components {

namespace retry = asio_retry;
using namespace std::chrono_literals;
using retry::detail::batch_splitter;
using retry::detail::delivery;
using retry::detail::failure_estimator;
using retry::detail::failure_kind;
using retry::detail::flow_control;
using retry::detail::task_decision;
using retry::detail::task_failure;
using retry::detail::task_state;

BOOST_AUTO_TEST_SUITE(stage_failure_estimator)

BOOST_AUTO_TEST_CASE(an_error_counts_only_after_a_success_since_the_previous_one) {
    failure_estimator estimator;
    task_state task{.sequence = 2};
    estimator.record_success({.sequence = 1});
    BOOST_TEST(estimator.record_failure(task, failure_kind::error, false));
    task.sequence = 3;
    BOOST_TEST(estimator.record_failure(task, failure_kind::error, false));
    estimator.record_success({.sequence = 4});
    task.sequence = 5;
    BOOST_TEST(!estimator.record_failure(task, failure_kind::unavailable, false));
    BOOST_TEST((task.history.error_count == 3 && task.history.counted_failure_count == 1));
}

BOOST_AUTO_TEST_CASE(throttling_and_guards_never_count) {
    failure_estimator estimator;
    task_state task;
    for (const failure_kind kind : {failure_kind::error, failure_kind::throttled, failure_kind::blocked}) {
        estimator.record_success({.sequence = ++task.sequence});
        ++task.sequence;
        BOOST_TEST(estimator.record_failure(task, kind, true));
    }
    BOOST_TEST((task.history.failure_count == 3 && task.history.counted_failure_count == 0));
}

BOOST_AUTO_TEST_CASE(with_blocked_input_an_earlier_success_suffices_until_three_tasks_fail) {
    failure_estimator estimator;
    estimator.record_success({.sequence = 1});
    std::deque<task_state> tasks(3, {.sequence = 2});
    const auto fail = [&](task_state& task) {
        static_cast<void>(estimator.record_failure(task, failure_kind::error, true));
        return task.history.is_last_counted;
    };
    BOOST_TEST((!fail(tasks[0]) && fail(tasks[0]) && !fail(tasks[1]) && fail(tasks[0])));
    BOOST_TEST((!fail(tasks[2]) && !fail(tasks[0])));
}

BOOST_AUTO_TEST_CASE(the_error_rate_comes_from_tasks_that_succeeded) {
    failure_estimator estimator;
    BOOST_TEST(estimator.get_error_rate() == 1);
    for (int count = 0; count < 2000; ++count) estimator.record_success({.history = {.error_count = 1}});
    BOOST_TEST(estimator.get_error_rate() == 0.5, boost::test_tools::tolerance(0.01));
    BOOST_TEST(estimator.get_likelihood({.history = {.counted_failure_count = 3}}) == 0.125,
               boost::test_tools::tolerance(0.02));
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_SUITE(stage_flow_control)

BOOST_AUTO_TEST_CASE(overload_halves_the_limit_once_per_round_trip_and_successes_restore_it) {
    flow_control flow{16};
    flow.record_overload(1, 16);
    flow.record_overload(16, 17);
    BOOST_TEST(flow.get_limit() == 8);
    for (int count = 0; count < 9; ++count) flow.record_success();
    BOOST_TEST(flow.get_limit() == 9);
    for (int count = 0; count < 1000; ++count) flow.record_success();
    BOOST_TEST(flow.get_limit() == 16);
}

BOOST_AUTO_TEST_CASE(after_probing_each_success_adds_a_slot) {
    flow_control flow{64};
    for (std::uint64_t sequence = 1; sequence < 20; ++sequence) flow.record_overload(sequence, sequence);
    BOOST_TEST(flow.is_probing());
    for (int count = 0; count < 64; ++count) flow.record_success();
    BOOST_TEST(flow.get_limit() == 64);
}

BOOST_AUTO_TEST_CASE(service_failures_remove_slots_and_three_are_needed_for_an_outage) {
    for (const auto& [concurrency, expected_count] : {std::pair{1, 3}, {16, 16}}) {
        flow_control flow{concurrency};
        int failure_count = 0;
        for (; !flow.is_probing(); ++failure_count) flow.record_service_failure();
        BOOST_TEST(failure_count == expected_count);
        flow.record_success();
        BOOST_TEST(flow.get_limit() == concurrency);
    }
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_SUITE(stage_batch_splitter)

BOOST_AUTO_TEST_CASE(a_batch_that_may_have_been_applied_stays_whole_until_its_items_get_results) {
    for (const auto& [result, is_keyed, expected] : {std::tuple{delivery::unsent, true, true},
                                                     {delivery::throttled, true, true},
                                                     {delivery::rejected, true, true},
                                                     {delivery::indeterminate, false, true},
                                                     {delivery::indeterminate, true, false},
                                                     {delivery::lost, false, false}}) {
        batch_splitter splitter;
        splitter.record_delivery(result, is_keyed);
        splitter.record_delivery(delivery::rejected, is_keyed);
        BOOST_TEST((splitter.allows_split(false) == expected && splitter.allows_split(true)));
        splitter.record_item_results();
        BOOST_TEST(splitter.allows_split(false));
    }
}

BOOST_AUTO_TEST_CASE(consecutive_probes_cover_a_batch) {
    std::set<std::size_t> offsets;
    for (std::uint64_t sequence = 1; sequence <= 100; ++sequence)
        offsets.insert(batch_splitter::select_probe(10, sequence).offset);
    BOOST_TEST((offsets.size() == 10U && *offsets.rbegin() == 9U));
}

BOOST_AUTO_TEST_SUITE_END()

struct scheduler_fixture {
    void add_tasks(int count, std::size_t size = 1) {
        for (int i = 0; i < count; ++i)
            scheduler.add_task(tasks.emplace_back(task_state{.index = tasks.size(), .size = size}));
    }
    /// Advances `now` until a task starts. Null if none ever will.
    task_state* wait_for_task() {
        for (;; now = scheduler.get_next_time()) {
            if (task_state* const task = scheduler.start_next_task(now)) return task;
            if (scheduler.get_next_time() == retry::detail::never) return nullptr;
        }
    }
    void succeed(task_state& task) {
        scheduler.record_success(task);
        scheduler.remove_task(task);
    }
    task_decision fail(task_state& task, const task_failure& failed = {}) {
        const task_decision decision = scheduler.record_failure(task, failed, true, now);
        if (decision == task_decision::fail || decision == task_decision::time_out) scheduler.remove_task(task);
        return decision;
    }
    void warm_up() {
        add_tasks(1000);
        while (task_state* const task = wait_for_task()) succeed(*task);
    }

    const retry::policy policy = retry::policy{}.backoff(retry::constant(1s));
    retry::detail::scheduler scheduler{2, 60s, retry::detail::get_data(policy)};
    std::deque<task_state> tasks;
    const retry::time_point start{1h};
    retry::time_point now = start;
};

BOOST_FIXTURE_TEST_SUITE(stage_scheduler, scheduler_fixture)

BOOST_AUTO_TEST_CASE(the_oldest_ready_task_goes_first_and_one_in_backoff_holds_no_slot) {
    add_tasks(4);
    task_state& first = *wait_for_task();
    task_state& second = *wait_for_task();
    BOOST_TEST((first.index == 0U && second.index == 1U && !scheduler.start_next_task(now)));
    fail(first);
    succeed(second);
    BOOST_TEST(wait_for_task()->index == 2U);
    now += 1s;
    BOOST_TEST(wait_for_task()->index == 0U);
}

BOOST_AUTO_TEST_CASE(a_poison_task_fails_once_it_has_used_its_attempts_and_is_improbable) {
    warm_up();
    add_tasks(1);
    for (int count = 0; count < 6; ++count) BOOST_TEST((fail(*wait_for_task()) == task_decision::retry));
    BOOST_TEST((fail(*wait_for_task(), {.has_used_attempts = true}) == task_decision::fail));
}

BOOST_AUTO_TEST_CASE(a_batch_is_bisected_at_once_after_a_final_error_and_otherwise_after_a_counted_one) {
    warm_up();
    add_tasks(1, 10);
    task_state& whole = *wait_for_task();
    BOOST_TEST((fail(whole, {.kind = failure_kind::final}) == task_decision::bisect));
    task_state part{.index = 2000, .size = 5};
    scheduler.add_part(part, whole);
    succeed(*wait_for_task());
    BOOST_TEST((fail(*wait_for_task()) == task_decision::retry));
    BOOST_TEST((fail(*wait_for_task()) == task_decision::bisect));
}

BOOST_AUTO_TEST_CASE(probes_follow_retry_after_and_take_the_task_that_has_failed_least) {
    add_tasks(10);
    for (int count = 0; count < 2; ++count)
        fail(*wait_for_task(), {.kind = failure_kind::throttled, .retry_after = 7s});
    BOOST_TEST(scheduler.needs_probe_item());
    const task_state& probe = *wait_for_task();
    BOOST_TEST((probe.is_probe && probe.index == 9U && now == start + 7s && !scheduler.start_next_task(now)));
}

BOOST_AUTO_TEST_CASE(after_the_timeout_two_failing_items_fail_alone_and_three_end_the_stage) {
    for (const int count : {2, 3}) {
        scheduler_fixture stage;
        stage.add_tasks(count);
        while (task_state* const task = stage.wait_for_task()) {
            stage.scheduler.get_end_reason() ? stage.scheduler.remove_task(*task) : void(stage.fail(*task));
        }
        BOOST_TEST(stage.scheduler.get_end_reason().has_value() == (count == 3));
        BOOST_TEST((stage.now >= start + 60s && stage.now <= start + 62s));
    }
}

BOOST_AUTO_TEST_CASE(a_stop_shortens_the_timeout_and_every_backoff) {
    add_tasks(1);
    fail(*wait_for_task(), {.kind = failure_kind::throttled, .retry_after = 50s});
    scheduler.request_stop(now);
    BOOST_TEST((fail(*wait_for_task()) == task_decision::time_out && now == start + 5s));
}

BOOST_AUTO_TEST_SUITE_END()

} // namespace stage_components
