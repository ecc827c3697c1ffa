// A call knows the attempt around it, with no argument passed.

#include "harness.hpp"

#include ASIO_RETRY_DETAIL_ASIO(co_spawn.hpp)
#include ASIO_RETRY_DETAIL_ASIO(detached.hpp)
#include ASIO_RETRY_DETAIL_ASIO(use_awaitable.hpp)

namespace nested_calls {

using body = std::function<awaitable<void>(retry::attempt&)>;
using coded = std::function<awaitable<error_code>()>;

struct nesting : on_virtual_time {
    retry::report call(const body& op, const retry::policy& policy = every_second()) {
        return run(retry::async_retry(op, policy, retry::as_outcome)).report();
    }

    /// A call whose attempts await `inner` in the way named, ignore its result, and then fail retryably.
    retry::report around(script& inner, const retry::policy& inner_policy = every_second(),
                         const retry::policy& policy = every_second(), std::string_view way = "outcome") {
        const body op = [&](retry::attempt&) -> awaitable<void> {
            try {
                if (way == "outcome") static_cast<void>(co_await outcome_of(inner, inner_policy));
                if (way == "plain") co_await retry_script(inner, inner_policy);
                if (way == "token")
                    co_await retry::async_retry(io, std::ref(inner), inner_policy, asio::use_awaitable);
                if (way == "hedge") co_await retry::async_hedge(std::ref(inner), hedged_every(1h, inner_policy));
                if (way == "when_all")
                    co_await retry::when_all(async_sleep(1ms), retry_script(inner, inner_policy));
            } catch (const system_error&) { // NOLINT(bugprone-empty-catch): as a helper that hides it would
            }
            throw system_error{asio::error::broken_pipe};
        };
        return call(op, policy);
    }

    static constexpr std::array ways{"outcome", "plain", "token", "hedge", "when_all"};
};

void take_key(retry::attempt& attempt) { static_cast<void>(attempt.idempotency_key()); }

coded layer_over(coded inner, const retry::policy& policy = every_second()) {
    return [inner = std::move(inner), policy] { return retry::async_retry(inner, policy); };
}

BOOST_FIXTURE_TEST_SUITE(nested, nesting)

BOOST_AUTO_TEST_CASE(a_commit_reaches_the_enclosing_attempt_whatever_the_call_returns) {
    for (const char* way : ways) {
        for (const error_code result : {error_code{}, reset}) {
            script pay{{.takes = 1s, .throws = result, .first = &retry::attempt::commit}};
            const retry::report report = around(pay, every_second(), every_second(), way);
            BOOST_TEST((pay.starts.size() == 1U && report.reason == end_reason::committed && report.committed),
                       way);
        }
    }
}

BOOST_AUTO_TEST_CASE(a_call_that_made_no_attempt_does_not_show_that_a_key_was_unused) {
    int payments = 0;
    script audit{{}};
    const body pay = [&](retry::attempt& attempt) -> awaitable<void> {
        take_key(attempt);
        ++payments;
        co_await retry_script(audit, every_second().deadline(0s));
    };
    const retry::report report = call([&](retry::attempt&) -> awaitable<void> {
        static_cast<void>(co_await retry::async_retry(pay, every_second(), retry::as_outcome));
        throw system_error{reset};
    });
    BOOST_TEST((payments == 1 && report.committed));
}

BOOST_AUTO_TEST_CASE(a_commit_that_is_taken_back_leaves_earlier_ones_standing) {
    const auto undone = [](retry::attempt& attempt) {
        attempt.commit();
        attempt.uncommit();
    };
    script declined{{.first = undone}};
    BOOST_TEST(around(declined).attempts == 4);

    script pay{{.first = &retry::attempt::commit}};
    const retry::report report = call([&](retry::attempt& attempt) -> awaitable<void> {
        co_await retry_script(pay, {});
        co_await retry_script(declined, {});
        attempt.uncommit(); // it has none of its own
        throw system_error{reset};
    });
    BOOST_TEST(report.reason == end_reason::committed);
}

BOOST_AUTO_TEST_CASE(commits_stop_at_an_idempotent_call) {
    for (const bool spawned : {false, true}) {
        script log_in{{.throws = reset, .first = &retry::attempt::commit}};
        const body session = [&](retry::attempt&) -> awaitable<void> {
            auto inner = retry_script(log_in, {});
            if (spawned) inner = asio::co_spawn(io, std::move(inner), asio::use_awaitable);
            co_await std::move(inner);
        };
        const auto one_try = every_second(1).idempotent();
        const retry::report outer = call([&](retry::attempt&) { return retry::async_retry(session, one_try); });
        BOOST_TEST((outer.attempts == 4 && !outer.committed));
    }

    script own{{.throws = reset, .first = &retry::attempt::commit}};
    BOOST_TEST(around(own, every_second().idempotent()).attempts == 1);
    BOOST_TEST(own.starts.size() == 1U);
}

BOOST_AUTO_TEST_CASE(a_key_commits_the_enclosing_attempts_unless_no_attempt_connected) {
    for (const char* way : ways) {
        script lost{
            {.throws = refused, .first = take_key}, {.throws = reset, .first = take_key}, {.throws = refused}};
        BOOST_TEST(around(lost, every_second(), every_second(), way).reason == end_reason::committed, way);
        BOOST_TEST(lost.starts.size() == 4U);

        script never_connected{{.throws = refused, .first = take_key}};
        const retry::report report = around(never_connected, every_second(), every_second(), way);
        BOOST_TEST((report.attempts == 4 && !report.committed), way);
    }
    script succeeds{{.first = take_key}};
    BOOST_TEST(around(succeeds).attempts == 1);
    BOOST_TEST(around(succeeds, every_second().idempotent()).attempts == 4);
}

BOOST_AUTO_TEST_CASE(a_refusal_after_another_call_got_through_does_not_take_the_key_back) {
    script pay{{}};
    const body pay_then_notify = [&](retry::attempt& attempt) -> awaitable<void> {
        take_key(attempt);
        co_await retry_script(pay, {});
        throw system_error{refused};
    };
    const auto once = every_second(1);
    BOOST_TEST(call([&](retry::attempt&) { return retry::async_retry(pay_then_notify, once); }).attempts == 1);
}

BOOST_AUTO_TEST_CASE(keyed_effects_commit_up_to_the_call_whose_key_they_carry) {
    std::string key;
    script send{{.first = [&](retry::attempt& attempt) { attempt.commit_enclosing("order-" + key); }}};
    const body helper = [&](retry::attempt&) -> awaitable<void> {
        co_await retry_script(send, {});
        throw system_error{reset};
    };
    const retry::report report = call([&](retry::attempt& attempt) {
        key = attempt.idempotency_key();
        return retry::async_retry(helper, every_second());
    });
    BOOST_TEST((report.attempts == 4 && send.starts.size() == 4U));
    BOOST_TEST(around(send).attempts == 1);
}

BOOST_AUTO_TEST_CASE(a_spawned_coroutine_is_not_nested_but_its_exception_carries_a_commit) {
    std::optional<retry::time_point> limit;
    script pay{{.throws = reset, .first = [&](retry::attempt& attempt) {
                    attempt.commit();
                    limit = attempt.deadline();
                }}};
    const auto timed = every_second().deadline(1h);
    const auto detaching = [&](retry::attempt&) -> awaitable<void> {
        asio::co_spawn(io, retry_script(pay, {}), asio::detached);
        retry::async_retry(io, std::ref(pay), {}, asio::detached);
        co_await async_sleep(1s);
        throw system_error{reset};
    };
    BOOST_TEST(call(detaching, timed).attempts == 4);
    const auto awaiting = [&](retry::attempt&) -> awaitable<void> {
        co_await asio::co_spawn(io, retry_script(pay, {}), asio::use_awaitable);
    };
    BOOST_TEST(call(awaiting, timed).reason == end_reason::committed);
    BOOST_TEST(!limit);
}

BOOST_AUTO_TEST_CASE(layers_that_return_a_code_do_not_multiply) {
    int attempts = 0;
    const coded down = [&]() -> awaitable<error_code> {
        ++attempts;
        co_return refused;
    };
    const auto attempts_of = [&](const coded& top) {
        attempts = 0;
        BOOST_TEST(run(top()) == refused);
        return attempts;
    };
    BOOST_TEST(attempts_of(layer_over(layer_over(layer_over(down)))) == 4);
    BOOST_TEST(attempts_of(layer_over(layer_over(layer_over(down), every_second(1)))) == 4);
    BOOST_TEST(attempts_of(layer_over(layer_over(down), every_second().retry_on(refused))) == 4);
    BOOST_TEST(attempts_of(layer_over(layer_over(down), every_second().retry_on<retry::retry_error>())) == 16);
    BOOST_TEST(attempts_of(layer_over(layer_over(down, every_second(1)))) == 4);
}

BOOST_AUTO_TEST_CASE(only_the_latest_nested_call_explains_a_failure) {
    const auto attempts_after = [&](char then, error_code code) {
        script down{{.throws = refused}};
        script up{{}};
        const body op = [&](retry::attempt& attempt) -> awaitable<void> {
            if (attempt.number() == 2) co_return;
            if (then == 'w') {
                static_cast<void>(co_await retry::when_all(outcome_of(down, {}), outcome_of(up, {})));
            } else {
                static_cast<void>(co_await outcome_of(down, {}));
            }
            if (then == 's') co_await retry_script(up, {});
            if (then == 'p') attempt.progress();
            throw system_error{code};
        };
        return call(op).attempts;
    };
    BOOST_TEST(attempts_after(' ', refused) == 1);
    BOOST_TEST(attempts_after('w', refused) == 1);
    BOOST_TEST(attempts_after(' ', reset) == 2);
    BOOST_TEST(attempts_after('s', refused) == 2);
    BOOST_TEST(attempts_after('p', refused) == 2);
}

BOOST_AUTO_TEST_CASE(the_cause_of_a_call_with_one_attempt_is_judged) {
    for (const bool spawned : {false, true}) {
        script down{{.throws = refused}};
        const body op = [&](retry::attempt&) -> awaitable<void> {
            auto inner = retry_script(down, every_second(1));
            if (spawned) inner = asio::co_spawn(io, std::move(inner), asio::use_awaitable);
            co_await std::move(inner);
        };
        BOOST_TEST(call(op).attempts == 4);
        BOOST_TEST(call(op, every_second().retry_only_on(reset)).attempts == 1);
    }
}

BOOST_AUTO_TEST_CASE(an_enclosing_deadline_is_known_and_not_waited_for_in_vain) {
    for (const char* way : ways) {
        const retry::time_point began = retry::now(io.get_executor());
        script busy{{.throws = refused, .first = [&](retry::attempt& attempt) {
                         BOOST_TEST(attempt.deadline().value() == began + 300ms, way);
                         attempt.retry_after(2s);
                     }}};
        const retry::report report =
            around(busy, every_second().deadline(10s), every_second().deadline(300ms), way);
        BOOST_TEST((report.elapsed <= 1ms && busy.starts.size() == 1U), way);
    }
}

BOOST_AUTO_TEST_CASE(an_enclosing_timeout_interrupts_and_is_retried) {
    durations time_left;
    script busy{{.throws = refused, .first = [&](retry::attempt& attempt) {
                     time_left.push_back(attempt.deadline().value() - retry::now(io.get_executor()));
                     attempt.retry_after(2s);
                 }}};
    const retry::report report = around(busy, every_second().deadline(10s), every_second(2).attempt_timeout(300ms));
    BOOST_TEST((report.attempts == 2 && report.code() == timed_out));
    BOOST_TEST(time_left == (durations{300ms, 300ms}));
}

BOOST_AUTO_TEST_CASE(a_roll_back_keeps_its_retries) {
    for (const bool resets : {true, false}) {
        script roll_back{
            {.throws = refused, .first = [](retry::attempt& attempt) { BOOST_TEST(!attempt.deadline()); }},
            {.throws = refused},
            {.takes = 5s}};
        int rolled_back = 0;
        const body op = [&](retry::attempt&) -> awaitable<void> {
            try {
                co_await async_sleep(1h);
            } catch (const system_error&) { // NOLINT(bugprone-empty-catch): the roll-back follows
            }
            if (resets) co_await asio::this_coro::reset_cancellation_state();
            if (!resets) co_await asio::this_coro::throw_if_cancelled(false);
            rolled_back = co_await retry_script(roll_back, every_second());
            throw system_error{aborted};
        };
        BOOST_TEST(call(op, every_second().deadline(1s)).reason == end_reason::deadline_exceeded);
        BOOST_TEST(rolled_back == 3);
    }
}

BOOST_AUTO_TEST_CASE(a_slot_is_lent_to_one_nested_attempt_at_a_time) {
    const auto limit = retry::concurrency_limit::fixed(1);
    const auto limited = every_second().concurrency(limit);
    script work{{.takes = 1s, .first = [&](retry::attempt&) { BOOST_TEST(limit.in_flight() == 1); }}};
    const body two_helpers = [&](retry::attempt&) -> awaitable<void> {
        co_await retry::when_all(retry_script(work, limited), retry_script(work, limited));
    };
    const body unlimited_middle = [&](retry::attempt&) { return retry::async_retry(two_helpers); };
    BOOST_TEST(call(unlimited_middle, limited).reason == end_reason::succeeded);
    BOOST_TEST(work.start_times() == (durations{0s, 1s}));
    BOOST_TEST(limit.in_flight() == 0);
}

BOOST_AUTO_TEST_CASE(a_call_has_the_enclosing_priority_unless_it_sets_one) {
    const auto queued = every_second().concurrency(retry::concurrency_limit::fixed(1, 9));
    std::string order;
    script holder{{.takes = 1s}};
    script normal{{.takes = 1s, .first = [&](retry::attempt&) { order += 'n'; }}};
    script inherited{{.takes = 1s, .first = [&](retry::attempt&) { order += 'i'; }}};
    script low{{.takes = 1s, .first = [&](retry::attempt&) { order += 'l'; }}};
    const body helpers = [&](retry::attempt&) -> awaitable<void> {
        co_await retry::when_all(retry_script(low, queued.priority(retry::priority::low)),
                                 retry_script(inherited, queued));
    };
    spawn(retry_script(holder, queued));
    spawn(retry_script(normal, queued));
    call(helpers, every_second().priority(retry::priority::high));
    BOOST_TEST(order == "inl");
}

BOOST_AUTO_TEST_SUITE_END()

} // namespace nested_calls
