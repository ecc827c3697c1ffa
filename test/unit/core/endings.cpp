#include "harness.hpp"

#include <stop_token>

namespace {

template <class E>
E nested_in(const retry::retry_error& error) {
    return thrown_by<E>([&] { error.rethrow_nested(); });
}

retry::budget empty_budget() { return retry::budget{{.ratio = 0, .per_second = 0, .burst = 0}}; }

} // namespace

BOOST_FIXTURE_TEST_SUITE(endings, on_virtual_time)

BOOST_AUTO_TEST_CASE(a_success_reports_what_came_before) {
    script op{{.throws = refused}, {.throws = reset}, {.takes = 5ms}};
    const auto outcome = run(op, every_second());
    BOOST_TEST(outcome.value() == 3);
    BOOST_TEST(outcome.report().reason == end_reason::succeeded);
    BOOST_TEST(!outcome.report().code());
    BOOST_TEST(outcome.report().elapsed == 2005ms);
    BOOST_TEST(outcome.report().failures.size() == 2U);
    BOOST_TEST(outcome.report().last_failure()->code() == reset);
}

// Every cause holds at once, and they are removed from the top.
BOOST_AUTO_TEST_CASE(the_first_row_that_holds_decides) {
    const std::vector rows{end_reason::succeeded,          end_reason::cancelled,
                           end_reason::deadline_exceeded,  end_reason::committed,
                           end_reason::not_retryable,      end_reason::stopped,
                           end_reason::attempts_exhausted, end_reason::retry_after_too_long,
                           end_reason::deadline_exceeded,  end_reason::circuit_open,
                           end_reason::budget_exhausted};
    const std::vector<error_code> codes{{},      aborted, timed_out, refused, refused, refused,
                                        refused, refused, timed_out, refused, refused};
    for (std::size_t top = 0; top < rows.size(); ++top) {
        const auto holds = [top](std::size_t row) { return row >= top; };
        std::stop_source stop;
        retry::circuit_breaker breaker{{.min_attempts = holds(9) ? 1 : 100}};
        auto policy =
            every_second(holds(6) ? 1 : 5).stop_on(stop.get_token()).breaker(breaker).budget(empty_budget());
        if (holds(8)) policy = policy.deadline(holds(2) ? 500ms : 1500ms);
        if (holds(4)) policy = policy.give_up_on(refused);
        if (holds(5)) stop.request_stop();

        const auto first = [&](retry::attempt& attempt) {
            if (holds(3)) attempt.commit();
            if (holds(7)) attempt.retry_after(1h);
        };
        script op{{.takes = 1s,
                   .throws = holds(0) ? error_code{} : refused,
                   .ignores_cancellation = true,
                   .first = first}};
        const auto call = spawn(outcome_of(op, policy));
        time.advance(100ms);
        if (holds(1)) cancel();
        time.run();

        BOOST_TEST_CONTEXT("row " << top) {
            BOOST_TEST(call->get().report().reason == rows[top]);
            BOOST_TEST(call->get().report().code() == codes[top]);
            BOOST_TEST(call->get().report().elapsed == 1s);
            if (top == 1 || top == 3 || top == 4) {
                BOOST_TEST(thrown_by<system_error>([&] { return call->get().value(); }).code() == codes[top]);
            } else if (top > 0) {
                const auto error = thrown_by<retry::retry_error>([&] { return call->get().value(); });
                BOOST_TEST(error.code() == codes[top]);
                BOOST_TEST(error.reason() == rows[top]);
            }
        }
    }
}

BOOST_AUTO_TEST_CASE(a_failure_without_a_code_gets_the_reason_as_its_code) {
    std::stop_source stop;
    stop.request_stop();
    const auto base = every_second().retry_on<std::runtime_error>();
    const std::vector<std::pair<retry::policy, retry::errc>> cases{
        {base.stop_on(stop.get_token()), retry::errc::stopped},
        {base, retry::errc::attempts_exhausted},
        {base.max_retry_after(0s), retry::errc::retry_after_too_long},
        {base.breaker(retry::circuit_breaker{{.min_attempts = 1}}), retry::errc::circuit_open},
        {base.budget(empty_budget()), retry::errc::budget_exhausted}};
    for (const auto& row : cases) {
        script op{{.first = [](retry::attempt& attempt) {
            attempt.retry_after(1ms);
            throw std::runtime_error{"no code"};
        }}};
        const auto error = thrown_by<retry::retry_error>([&] { return run(retry_script(op, row.first)); });
        BOOST_TEST(error.code() == make_error_code(row.second));
        BOOST_TEST(error.code().category().name() == "asio_retry");
        BOOST_TEST(error.code().message().find("unknown") == std::string::npos);
        BOOST_TEST(nested_in<std::runtime_error>(error).what() == "no code");
    }
}

BOOST_AUTO_TEST_CASE(the_error_names_everything) {
    script op{{.throws = reset}, {.throws = refused}};
    const auto error =
        thrown_by<retry::retry_error>([&] { return run(retry_script(op, every_second(3).name("db"))); });
    BOOST_TEST(error.what() == "db: gave up (attempts_exhausted) after 3 attempts in 2.00 s: " + refused.message());
    BOOST_TEST(nested_in<system_error>(error).code() == refused);
    BOOST_TEST(error.report().failures.front().code() == reset);
}

BOOST_AUTO_TEST_CASE(no_wait_after_the_last_attempt) {
    script op{{.throws = refused}};
    BOOST_TEST(run(op, every_second(2).backoff(retry::constant(2s))).report().attempts == 2);
    BOOST_TEST(time.elapsed() == 2s);
}

BOOST_AUTO_TEST_CASE(no_wait_for_an_attempt_that_could_not_start_before_the_deadline) {
    script op{{.throws = refused}};
    const auto report = run(op, every_second(9).deadline(2s)).report();
    BOOST_TEST(report.reason == end_reason::deadline_exceeded);
    BOOST_TEST(report.last_failure()->code() == refused);
    BOOST_TEST(time.elapsed() == 1s);
    BOOST_TEST(run(op, every_second(9).deadline(2s + 1ns)).report().attempts == 3);
}

BOOST_AUTO_TEST_CASE(a_deadline_already_past_means_no_attempt) {
    script op{{}};
    const retry::policy base;
    for (const auto& policy :
         {base.deadline(0s), base.deadline(-1s), base.deadline(std::chrono::hours::min()),
          base.deadline(retry::now(io.get_executor())), base.deadline(retry::time_point::min())}) {
        const auto error = thrown_by<retry::retry_error>([&] { return run(retry_script(op, policy)); });
        BOOST_TEST(error.reason() == end_reason::deadline_exceeded);
        BOOST_TEST(!error.report().last_failure());
        BOOST_TEST(nested_in<system_error>(error).code() == timed_out);
    }
    BOOST_TEST(op.starts.empty());
}

BOOST_AUTO_TEST_CASE(the_report_is_bounded_and_keeps_both_ends) {
    script op{{.throws = reset}, {.first = [](retry::attempt& attempt) { throw attempt.number(); }}};
    const auto report = run(op, every_second(1000).retry_on<std::int64_t>()).report();
    BOOST_TEST(report.attempts == 1000);
    BOOST_TEST(report.failures.size() == retry::report::max_failures);
    BOOST_TEST(report.failures.front().code() == reset);
    BOOST_TEST(*report.last_failure()->as<std::int64_t>() == 1000);
}

BOOST_AUTO_TEST_CASE(a_throwing_predicate_or_observer_ends_the_call) {
    const auto explode = [](const auto&) -> bool { throw std::domain_error{"mine"}; };
    const auto base = every_second().retry_on<std::domain_error>();
    for (const auto& policy :
         {base.retry_if(explode).retry_only_if(explode), base.give_up_if(explode), base.on_event(explode)}) {
        script op{{.throws = refused}};
        BOOST_CHECK_THROW(static_cast<void>(run(op, policy)), std::domain_error);
        BOOST_TEST(op.starts.size() == 1U);
    }
}

BOOST_AUTO_TEST_CASE(a_default_outcome_is_a_failure) {
    const retry::outcome<int> outcome;
    BOOST_TEST(!outcome);
    BOOST_TEST(!outcome.last_result());
    BOOST_TEST(thrown_by<system_error>([&] { return outcome.value(); }).code() == aborted);
}

BOOST_AUTO_TEST_SUITE_END()
