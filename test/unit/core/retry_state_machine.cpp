// The state machine alone: no context, no clock and no attempts.

#include "harness.hpp"

#include <asio_retry/detail/core/retry_state_machine.hpp>

#include <random>

namespace state_machine_tests {

using retry::detail::admission;
using retry::detail::attempt_classification;
using retry::detail::cancellation;
using retry::detail::failure_context;
using retry::detail::never;
using retry::detail::next_action;

const retry::time_point start{1h};
const attempt_classification retryable{.is_retryable = true, .ended_at = start};
const attempt_classification not_retryable{.ended_at = start};
const attempt_classification committed{.is_committed = true, .ended_at = start};

attempt_classification with_retry_after(retry::duration wait, retry::time_point now = start) {
    return {.is_retryable = true, .ended_at = now, .retry_after = wait};
}

struct machine_fixture {
    explicit machine_fixture(retry::policy given, retry::duration deadline = retry::duration::max())
        : policy{std::move(given)},
          machine{retry::detail::get_data(policy), retry::detail::add_saturating(start, deadline)} {}

    next_action fail(const attempt_classification& result = retryable, const failure_context& context = {}) {
        return machine.after_failure(machine.count_attempt(), result, context);
    }

    retry::policy policy;
    retry::detail::retry_state_machine machine;
};

bool ends(next_action next, end_reason reason) {
    return next.action == next_action::kind::end && next.reason == reason;
}
bool backs_off(next_action next, retry::duration delay) {
    return next.action == next_action::kind::back_off &&
           next.until == (delay == 0s ? next_action::at_once : start + delay);
}

BOOST_AUTO_TEST_SUITE(retry_state_machine)

BOOST_AUTO_TEST_CASE(it_backs_off_until_the_attempts_are_used) {
    machine_fixture call{retry::policy{}.max_attempts(3).backoff(retry::exponential(1s))};
    BOOST_TEST(backs_off(call.fail(), 1s));
    BOOST_TEST(backs_off(call.fail(), 2s));
    BOOST_TEST(ends(call.fail(), end_reason::attempts_exhausted));
}

BOOST_AUTO_TEST_CASE(the_reasons_have_their_order) {
    const attempt_classification worst{.is_committed = true, .ended_at = start + 1min, .retry_after = 1h};
    const auto get_reason = [](const attempt_classification& result, cancellation cancelled = cancellation::none,
                               int attempts = 1) {
        return machine_fixture{every_second(attempts), 1min}.fail(result, {.cancelled = cancelled}).reason;
    };
    BOOST_TEST(get_reason(worst, cancellation::terminal) == end_reason::cancelled);
    BOOST_TEST(get_reason(worst) == end_reason::deadline_exceeded);
    BOOST_TEST(get_reason({.is_committed = true, .ended_at = start, .retry_after = 1h}) == end_reason::committed);
    BOOST_TEST(get_reason({.ended_at = start, .retry_after = 1h}) == end_reason::not_retryable);
    BOOST_TEST(get_reason(with_retry_after(1h)) == end_reason::attempts_exhausted);
    BOOST_TEST(get_reason(with_retry_after(1h), {}, 2) == end_reason::retry_after_too_long);
    BOOST_TEST(get_reason(with_retry_after(1min), {}, 2) == end_reason::deadline_exceeded);

    BOOST_TEST(get_reason(retryable, cancellation::weak) == end_reason::cancelled);
    BOOST_TEST(get_reason(committed, cancellation::weak) == end_reason::committed);
}

BOOST_AUTO_TEST_CASE(a_failover_waits_only_for_retry_after) {
    const failure_context failover{.failover = {.can_fail_over = true}};
    const attempt_classification endpoint_fault{.is_endpoint_fault = true, .ended_at = start};
    machine_fixture call{every_second(9)};
    BOOST_TEST(backs_off(call.fail(retryable, failover), 0s));
    BOOST_TEST(backs_off(call.fail(endpoint_fault, failover), 0s));
    BOOST_TEST(backs_off(call.fail(with_retry_after(5s), failover), 5s));
    BOOST_TEST(ends(call.fail(endpoint_fault), end_reason::not_retryable));
}

BOOST_AUTO_TEST_CASE(progress_restarts_the_count_and_the_delays) {
    machine_fixture call{retry::policy{}.max_attempts(3).backoff(retry::exponential(1s))};
    call.fail();
    call.fail();
    BOOST_TEST(backs_off(call.fail({.is_retryable = true, .resets_attempt_count = true, .ended_at = start}), 1s));
    BOOST_TEST(backs_off(call.fail(), 2s));
    BOOST_TEST(ends(call.fail(), end_reason::attempts_exhausted));
}

BOOST_AUTO_TEST_CASE(while_others_run_only_a_final_failure_ends_the_call) {
    const failure_context others{.others_running = true};
    machine_fixture call{every_second(2), 1min};
    BOOST_TEST((call.fail(with_retry_after(3s), others).action == next_action::kind::wait));
    BOOST_TEST(call.machine.get_earliest_attempt_time() == start + 3s);
    BOOST_TEST((call.fail({.ended_at = start + 1min}, others).action == next_action::kind::wait));
    BOOST_TEST(call.machine.get_earliest_attempt_time() == never);
    BOOST_TEST(ends(call.fail(not_retryable, others), end_reason::not_retryable));
}

BOOST_AUTO_TEST_CASE(only_unlimited_attempts_wait_out_a_rejection) {
    const admission open = admission::make_rejection(end_reason::circuit_open, start + 5s);
    BOOST_TEST(
        ends(machine_fixture{every_second()}.machine.after_rejection(open, start), end_reason::circuit_open));

    const retry::policy unlimited = every_second().unlimited_attempts();
    const next_action delayed = machine_fixture{unlimited}.machine.after_rejection(open, start);
    BOOST_TEST((backs_off(delayed, 1s) && delayed.reason == end_reason::circuit_open));
    BOOST_TEST(
        ends(machine_fixture{unlimited, 5s}.machine.after_rejection(open, start), end_reason::deadline_exceeded));
    BOOST_TEST(backs_off(
        machine_fixture{unlimited.backoff(retry::constant(0s))}.machine.after_rejection(open, start), 1ms));
}

BOOST_AUTO_TEST_CASE(no_wait_passes_the_deadline_or_is_shorter_than_retry_after) {
    std::mt19937 random{18};
    const auto draw_duration = [&](unsigned max_ms) { return std::chrono::milliseconds{random() % max_ms}; };
    int wait_count = 0;
    for (int round = 0; round < 2000; ++round) {
        const retry::duration deadline = draw_duration(20'000);
        machine_fixture call{retry::policy{}.max_attempts(6).seed(random()), deadline};
        retry::time_point now = start;
        for (int attempts = 1;; ++attempts, ++wait_count) {
            now += draw_duration(2000);
            const attempt_classification result =
                with_retry_after(random() % 2 == 0 ? draw_duration(3000) : 0ms, now);
            const next_action next = call.fail(result, {.failover = {.can_fail_over = random() % 3 == 0}});
            if (next.action == next_action::kind::end) break;
            now = std::max(now, next.until);
            if (attempts >= 6 || now >= start + deadline || now < result.ended_at + result.retry_after)
                BOOST_FAIL(round);
        }
    }
    BOOST_TEST(wait_count > 2000);
}

BOOST_AUTO_TEST_SUITE_END()

} // namespace state_machine_tests
