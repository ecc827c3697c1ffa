#include "harness.hpp"

#include <asio_retry/connection_pool.hpp>
#include <asio_retry/failover.hpp>
#include <asio_retry/for_each.hpp>

#include <sstream>

namespace {

struct diagnostics_fixture : on_virtual_time {
    using wait_cause = retry::wait_cause;

    /// Runs `op`, and returns the line that describes its end.
    std::string describe_call(script op, const retry::policy& policy) {
        last_report = run(op, policy).report();
        return to_string(last_report, "api");
    }

    /// Starts a call that holds whatever `policy` grants for an hour.
    void start_long_call(const retry::policy& policy) {
        spawn(outcome_of(long_call, policy.deadline(2h)));
        io.poll();
    }

    static awaitable<int> use_replica(const std::string& name) {
        if (name.starts_with("hung")) co_await async_sleep(1h);
        throw system_error{reset};
    }

    script long_call{{.takes = 1h}};
    retry::report last_report;
    const std::string reset_text = retry::failure{reset}.message();
    const std::string timeout_text = timed_out.message();
};

struct formatting_counter : std::runtime_error {
    explicit formatting_counter(int& count) : runtime_error{"counted"}, call_count{&count} {}
    [[nodiscard]] const char* what() const noexcept override {
        ++*call_count;
        return runtime_error::what();
    }
    int* call_count;
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(diagnostics, diagnostics_fixture)

BOOST_AUTO_TEST_CASE(a_first_try_success_records_nothing) {
    BOOST_TEST(describe_call({{.takes = 20ms}}, {}) == "api: succeeded after 1 attempt in 20 ms");
    BOOST_TEST(!last_report.diagnostics);
    BOOST_TEST(last_report.wait_time(wait_cause::backoff) == 0s);
}

BOOST_AUTO_TEST_CASE(wait_times_are_split_by_cause) {
    const auto ask_for_wait = [](retry::attempt& attempt) { attempt.retry_after(5s); };
    describe_call({{.takes = 1ms, .throws = reset}, {.throws = reset, .first = ask_for_wait}, {}}, every_second());
    BOOST_TEST(last_report.wait_time(wait_cause::backoff) == 1s);
    BOOST_TEST(last_report.wait_time(wait_cause::retry_after) == 5s);

    const auto limited = every_second().rate(retry::rate_limit{{.per_second = 0.25}});
    describe_call({{.throws = reset}, {}}, limited);
    BOOST_TEST(last_report.wait_time(wait_cause::backoff) == 1s);
    BOOST_TEST(last_report.wait_time(wait_cause::rate_limit) == 3s);
    BOOST_TEST(last_report.wait_time(wait_cause::concurrency_limit) == 0s);
}

BOOST_AUTO_TEST_CASE(a_cancelled_backoff_counts_only_the_time_that_passed) {
    script op{{.throws = reset}};
    const auto call = spawn(outcome_of(op, every_second()));
    time.advance(300ms);
    cancel();
    time.run();
    BOOST_TEST(call->get().report().wait_time(wait_cause::backoff) == 300ms);
    BOOST_TEST(!call->get().report().timed_out());
}

BOOST_AUTO_TEST_CASE(a_timeout_names_its_limit) {
    BOOST_TEST(contains(describe_call({{.takes = 1h}}, every_second(1).attempt_timeout(2s)),
                        "in 2.00 s: " + timeout_text + ": attempt_timeout (2.00 s) expired"));
    BOOST_TEST(last_report.last_failure()->code() == timed_out);
    BOOST_TEST(contains(describe_call({{.takes = 1h}}, every_second().attempt_timeout(2s).deadline(4s)),
                        "expired; " + timeout_text + ": the deadline expired"));
    BOOST_TEST(contains(describe_call({{.throws = reset}}, every_second().deadline(500ms)),
                        "; the next backoff would end after the deadline"));
}

BOOST_AUTO_TEST_CASE(a_retry_after_names_the_limit_that_it_exceeds) {
    const script op{{.throws = reset, .first = [](retry::attempt& attempt) { attempt.retry_after(30s); }}};
    BOOST_TEST(contains(describe_call(op, every_second().deadline(2s)),
                        "; the server's Retry-After lasts another 30.00 s, which exceeds the deadline"));
    BOOST_TEST(contains(describe_call(op, every_second().max_retry_after(10s)),
                        "which exceeds max_retry_after (10.00 s)"));
}

BOOST_AUTO_TEST_CASE(a_commit_says_why_there_was_no_retry) {
    BOOST_TEST(contains(describe_call({{.throws = reset, .first = &retry::attempt::commit}}, {}),
                        "; not retried, because the attempt may have had side effects"));
}

BOOST_AUTO_TEST_CASE(a_concurrency_limit_gives_its_numbers) {
    const auto limited = every_second(1).concurrency(retry::concurrency_limit::fixed(1, 1));
    describe_call({{.throws = reset}}, limited);
    start_long_call(limited);
    script op{{}};
    const auto waiting = spawn(outcome_of(op, limited.deadline(100ms)));
    const auto rejected = spawn(outcome_of(op, limited));
    time.run();
    const std::string figures = "the concurrency limit (1 of 1 in use, 1 waiting; last error: " + reset_text + ')';
    BOOST_TEST(to_string(waiting->get().report()) ==
               "retry: gave up (deadline_exceeded) after 0 attempts in 100 ms: waited 100 ms for " + figures);
    BOOST_TEST(waiting->get().report().wait_time(wait_cause::concurrency_limit) == 100ms);
    BOOST_TEST(contains(to_string(rejected->get().report()), "ms: rejected by " + figures));
}

BOOST_AUTO_TEST_CASE(a_rate_limit_and_a_budget_give_their_numbers) {
    const auto limited = every_second().rate(retry::rate_limit{{.per_second = 2}}).deadline(100ms);
    describe_call({{}}, limited);
    BOOST_TEST(
        contains(describe_call({{}}, limited), "rejected by the rate limit (2 a second, burst of 1, 0 waiting)"));

    const retry::budget budget{{.ratio = 0, .per_second = 0, .burst = 1}};
    BOOST_TEST(contains(describe_call({{.throws = reset}}, every_second().budget(budget)),
                        "; retry budget is empty (0.0 of 1 retries left"));
}

BOOST_AUTO_TEST_CASE(an_open_breaker_gives_its_counts_and_its_last_error) {
    const retry::circuit_breaker breaker{{.min_attempts = 3}};
    const auto guarded = every_second(1).breaker(breaker);
    for (const error_code code : {error_code{}, reset, reset}) describe_call({{.throws = code}}, guarded);
    time.advance(1800ms);
    BOOST_TEST(describe_call({{}}, guarded) ==
               "api: gave up (circuit_open) after 0 attempts in 0.0 ms: circuit breaker is open for another 3.20 s "
               "(2 of 3 calls failed; last error: " +
                   reset_text + ')');
    breaker.hold_open();
    time.advance(100s);
    BOOST_TEST(contains(describe_call({{}}, guarded),
                        "is held open by hold_open() (last error: " + reset_text + ", 101.80 s ago)"));
}

BOOST_AUTO_TEST_CASE(every_caller_of_a_full_pool_sees_the_connect_error) {
    const auto open = [](const std::string& /*replica*/) -> awaitable<int> {
        co_await async_sleep(300ms);
        throw system_error{refused};
    };
    const retry::connection_pool<int, std::string> pool{
        retry::replica_set<std::string>{{"db:5432"}}, open, {.max_open = 4}};
    std::vector<std::shared_ptr<spawned<retry::outcome<int>>>> calls(50);
    for (auto& call : calls)
        call = spawn(retry::async_retry(pool.with([](int& value) { return value; }), retry::policy{}.deadline(1s),
                                        retry::as_outcome));
    time.run();
    for (const auto& call : calls) BOOST_TEST(contains(to_string(call->get().report()), refused.message()));

    const retry::report& queued = calls.back()->get().report();
    BOOST_TEST(contains(to_string(queued), "waited 1.00 s for the connection pool of db:5432 ("));
    BOOST_TEST(contains(to_string(queued), " waiting; last connect error: " + refused.message() + ')'));
    BOOST_TEST(queued.wait_time(wait_cause::connection_pool) == 1s);
}

BOOST_AUTO_TEST_CASE(failures_and_log_lines_name_the_replica) {
    const retry::replica_set<std::string> replicas{{"broken", "hung"}, {.choice = retry::replica_choice::in_order}};
    std::ostringstream log;
    const auto policy = every_second().deadline(2s).on_event(retry::log_to{log});
    const auto outcome = run(retry::async_retry(retry::failover(replicas, use_replica), policy, retry::as_outcome));
    BOOST_TEST(outcome.report().last_failure()->replica() == "broken");
    BOOST_TEST(contains(log.str(), " from broken; retrying in"));
    BOOST_TEST(contains(log.str(), " from broken; " + timeout_text + ": the deadline expired on hung\n"));
    BOOST_TEST(retry::failure{reset}.replica().empty());
}

BOOST_AUTO_TEST_CASE(an_enclosing_call_names_the_replica_that_hung) {
    const retry::replica_set<std::string> replicas{{"e", "hung"}, {.choice = retry::replica_choice::in_order}};
    const auto nested = [&] { return retry::async_retry(retry::failover(replicas, use_replica)); };
    const auto outer = run(retry::async_retry(nested, retry::policy{}.deadline(2s), retry::as_outcome));
    BOOST_TEST(contains(to_string(outer.report()), "the deadline expired on hung"));

    const auto once =
        run(retry::async_retry(retry::failover(replicas, use_replica), every_second(1), retry::as_outcome));
    BOOST_TEST(to_string(once.report()).ends_with(" from e"));
}

BOOST_AUTO_TEST_CASE(an_item_names_patience_and_its_replica) {
    const retry::replica_set<std::string> replicas{{"db"}};
    const auto send = [&](std::span<const int> /*items*/) {
        return retry::failover(replicas, [](const std::string& /*replica*/) { return std::vector{reset}; });
    };
    std::string line;
    const auto sink = [&](int, const retry::outcome<error_code>& ended) { line = to_string(ended.report()); };
    run(retry::async_for_each_batch(std::vector{1}, send, sink, every_second().deadline(1h), {.patience = 10s}));
    BOOST_TEST(contains(line, reset.message() + " from db; patience expired"));
}

BOOST_AUTO_TEST_CASE(a_replica_name_has_no_credential_query_or_control_character) {
    const std::vector<std::pair<std::string, std::string>> names{
        {"https://user:p@ss@host/v1?key=secret", "https://host/v1"},
        {"host=db Password=secret", "host=db "},
        {"host=password-db password = secret", "host=password-db "},
        {"pwd=secret host=db", "#1"},
        {"postgres://user:se?cret@db", "#1"},
        {"user:secret@db:5432", "db:5432"},
        {"db\nerror: forged", "db\\nerror: forged"},
        {std::string(5000, 'x'), std::string(256, 'x') + "..."}};
    for (const auto& [given, expected] : names) {
        const retry::replica_set<std::string> replicas{{given}};
        const auto outcome =
            run(retry::async_retry(retry::failover(replicas, use_replica), every_second(1), retry::as_outcome));
        BOOST_TEST(outcome.report().last_failure()->replica() == expected);
    }
}

BOOST_AUTO_TEST_CASE(a_long_message_is_truncated) {
    const retry::failure failed{std::make_exception_ptr(std::runtime_error{std::string(100'000, '\n')})};
    const std::string line = to_string(retry::report{.failures = {failed}}, std::string(100'000, 'n'));
    BOOST_TEST(line.size() < 1500U);
    BOOST_TEST(!line.contains('\n'));
}

BOOST_AUTO_TEST_CASE(an_enclosing_time_limit_is_logged_as_an_error) {
    const std::vector<std::pair<retry::policy, std::string>> cases{
        {every_second(1).deadline(300ms), "the deadline (300 ms)"},
        {every_second(1).attempt_timeout(300ms), "attempt_timeout (300 ms)"}};
    for (const auto& [outer, limit] : cases) {
        std::ostringstream log;
        script hung{{.takes = 1h}};
        retry::report nested;
        const auto handler = [&]() -> awaitable<void> {
            nested =
                (co_await outcome_of(hung, retry::policy{}.name("stock").on_event(retry::log_to{log}))).report();
        };
        static_cast<void>(run(retry::async_retry(handler, outer.name("checkout"), retry::as_outcome)));
        BOOST_TEST(nested.reason == end_reason::cancelled);
        BOOST_TEST(nested.timed_out());
        BOOST_TEST(log.str() == "error: stock: gave up (cancelled) after 1 attempt in 300 ms: " + timeout_text +
                                    ": " + limit + " of the enclosing call \"checkout\" expired\n");
    }
}

BOOST_AUTO_TEST_CASE(a_cancelled_nested_call_is_no_error) {
    std::ostringstream log;
    script hung{{.takes = 1h}};
    const auto handler = [&] { return retry_script(hung, retry::policy{}.on_event(retry::log_to{log})); };
    spawn(retry::async_retry(handler, retry::policy{}.deadline(1s), retry::as_outcome));
    time.advance(100ms);
    cancel();
    time.run();
    BOOST_TEST(log.str() == "info: retry: gave up (cancelled) after 1 attempt in 100 ms\n");
}

BOOST_AUTO_TEST_CASE(an_exception_formats_its_message_on_demand) {
    int call_count = 0;
    const auto op = [&]() -> int { throw formatting_counter{call_count}; };
    const auto error = thrown_by<retry::retry_error>(
        [&] { return run(retry::async_retry(op, every_second(2).retry_on<formatting_counter>())); });
    BOOST_TEST(call_count == 0);
    BOOST_TEST(contains(error.what(), "after 2 attempts in 1.00 s: counted"));
    BOOST_TEST(call_count > 0);
}

BOOST_AUTO_TEST_SUITE_END()
