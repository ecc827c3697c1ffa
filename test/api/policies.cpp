// Backoffs, the setters of a policy, events and reports.

#include "check.hpp"

#include <asio_retry.hpp>
#include <asio_retry/testing.hpp>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/error.hpp>
#include <boost/asio/use_future.hpp>

#include <set>
#include <sstream>
#include <stop_token>

namespace asio = boost::asio;
namespace retry = asio_retry;
using namespace std::chrono_literals;

namespace {

using api::check;

struct status {
    retry::error_code code;
};

} // namespace

template <>
struct asio_retry::result_traits<status> {
    static error_code code(const status& result) { return result.code; }
    static void set_code(status& result, error_code code) { result.code = code; }
    static status from_code(error_code code) { return {code}; }
};

namespace {

void backoffs() {
    const retry::backoff shape = retry::exponential(1s, 3.0).cap(1min);
    for (const retry::backoff& one :
         {retry::constant(1s), retry::linear(1s, 1s), retry::exponential(1s), retry::fibonacci(1s),
          retry::decorrelated(1s), retry::sequence(1s, 1ms), retry::custom([](std::int64_t n) { return n * 1s; }),
          shape.full_jitter(), shape.equal_jitter(), shape.additive_jitter(0.1), shape.proportional_jitter(0.1)}) {
        retry::schedule seeded{one, 7};
        const retry::duration first = seeded.next();
        seeded.reset();
        check(first <= 3s && retry::schedule{one}.next() <= 3s);
    }
}

retry::policy every_setter(std::ostream& log, retry::time_point now) {
    const auto never = [](const retry::failure&) { return false; };
    const retry::budget budget{retry::budget_options{.ratio = 0.1, .per_second = 10, .burst = 100}};
    const retry::circuit_breaker breaker{retry::breaker_options{
        .failure_ratio = 0.5, .min_attempts = 20, .window = 10s, .open_for = 5s, .probes = 1}};
    breaker.on_change([&log](retry::circuit_state to) { log << to; });
    breaker.on_change([](retry::circuit_state from, retry::circuit_state to) { check(from != to); });
    check(budget.available() == retry::budget{}.available() && breaker.state() == retry::circuit_breaker{}.state());
    check(to_string(retry::circuit_state::closed) == "closed" && to_string(retry::circuit_state::open) == "open" &&
          to_string(retry::circuit_state::half_open) == "half_open");

    return retry::policy{}
        .unlimited_attempts()
        .max_attempts(3)
        .backoff(retry::constant(1s))
        .deadline(1h)
        .deadline(now + 1h)
        .attempt_timeout(1min)
        .retry_only_on<std::bad_alloc>()
        .retry_only_on(std::errc::timed_out)
        .retry_only_if(retry::is_transient)
        .retry_on<std::range_error, std::domain_error>()
        .retry_on(asio::error::eof, std::errc::io_error)
        .retry_if(never)
        .give_up_on<std::bad_cast>()
        .give_up_on(asio::error::access_denied)
        .give_up_if(never)
        .reset_after(1h)
        .max_retry_after(1min)
        .stop_on(std::stop_token{})
        .name("api")
        .on_event(retry::log_to(log))
        .seed(1)
        .budget(budget)
        .breaker(breaker);
}

void observe(const retry::event& event) {
    const bool is_retry = event.kind == retry::event_kind::retrying;
    if (!is_retry)
        check((event.kind == retry::event_kind::succeeded) == (event.reason == retry::end_reason::succeeded));
    check(event.name == "api" && event.attempt >= 1 && event.delay >= 0s && event.elapsed >= 0s);
    check(is_retry ? event.failure != nullptr : !to_string(event.reason).empty());
    check(!to_string(event).empty() && !to_string(event.kind).empty());
}

asio::awaitable<int> second_time(retry::attempt& attempt) {
    const std::optional<retry::time_point> limit = attempt.deadline();
    check(limit.has_value() && attempt.idempotency_key().size() == 36);
    co_await retry::testing::async_sleep(1ms);
    if (attempt.previous() == nullptr) {
        attempt.retry_after(2s);
        throw std::range_error{"not yet"};
    }
    attempt.progress();
    attempt.commit();
    co_return static_cast<int>(attempt.number());
}

static_assert(retry::operation<decltype(second_time)> &&
              std::same_as<retry::result_of_t<decltype(second_time)>, int>);

asio::awaitable<void> calls(retry::policy policy) {
    const retry::policy hedging = policy.hedge_after(1s);
    check(co_await retry::async_retry([] { return 1; }) == 1);
    check(co_await retry::async_hedge([] { return 1; }, hedging) == 1);
    check(co_await retry::async_retry(second_time, policy) == 2);
    check(co_await retry::async_hedge(second_time, hedging) == 2);
    check((co_await retry::async_hedge(second_time, hedging, retry::as_outcome)).value() == 2);
    check((co_await retry::async_retry([] { return status{asio::error::eof}; }, policy)).code == asio::error::eof);

    const retry::as_outcome_t form = retry::as_outcome;
    const retry::outcome<int> outcome =
        co_await retry::async_retry(retry::poll_until([] { return 1; }, [](int n) { return n > 1; }), policy, form);
    const retry::report& report = outcome.report();
    check(!outcome && !retry::outcome<void>{} && outcome.last_result() == 1);
    check(report.attempts == 3 && report.elapsed == 2s && report.failures.size() <= retry::report::max_failures);
    check(report.reason == retry::end_reason::attempts_exhausted && report.code() == retry::errc::result_rejected);
    check(report.wait_time(retry::wait_cause::backoff) == 2s && !report.timed_out());
    check(to_string(report, "api").starts_with("api: gave up") && report.last_failure()->replica().empty());
    const auto keeping = [](retry::attempt& attempt) { attempt.keep_connection(); };
    co_await retry::async_retry(keeping, policy.cost(0.5));

    const retry::failure& last = *report.last_failure();
    check(last.code().category() == retry::error_category() && !last.exception() && !last.message().empty());
    try {
        check(outcome.value() == 0);
    } catch (const retry::retry_error& error) {
        check(error.reason() == error.report().reason && error.nested_ptr() && error.code() == last.code());
        check(retry::failure{std::current_exception()}.as<boost::system::system_error>() != nullptr);
    }
}

void enumerators(std::ostream& log) {
    using enum retry::end_reason;
    for (const auto reason : {succeeded, cancelled, deadline_exceeded, committed, not_retryable, stopped,
                              attempts_exhausted, retry_after_too_long, circuit_open, budget_exhausted}) {
        log << reason << retry::event_kind::gave_up;
        check(retry::retry_error{retry::report{.reason = reason, .failures = {}}, "api"}.reason() == reason);
    }
    using retry::errc;
    for (const auto code :
         {errc::result_rejected, errc::stopped, errc::attempts_exhausted, errc::retry_after_too_long,
          errc::circuit_open, errc::budget_exhausted, errc::committed, errc::not_retryable}) {
        check(retry::failure{make_error_code(code)}.code() == code);
    }
}

} // namespace

void api::use_policies() {
    std::ostringstream log;
    asio::io_context io;
    retry::testing::virtual_time time{io};
    std::set<retry::event_kind> kinds;
    const retry::policy policy =
        every_setter(log, retry::now(io.get_executor())).on_event([&](const retry::event& event) {
            observe(event);
            kinds.insert(event.kind);
        });
    backoffs();
    enumerators(log);

    auto awaited = asio::co_spawn(io, calls(policy), asio::use_future);
    auto retried = retry::async_retry(io.get_executor(), second_time, policy, asio::use_future);
    auto hedged = retry::async_hedge(io, second_time, policy.hedge_after(1s), asio::use_future);
    check(time.step());
    time.stall(0s);
    time.advance(1ms);
    time.run();
    awaited.get();
    check(retried.get() == 2 && hedged.get() == 2 && time.elapsed() > 2s);
    check(kinds == std::set{retry::event_kind::retrying, retry::event_kind::succeeded, retry::event_kind::gave_up});
}
