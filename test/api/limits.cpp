// The concurrency limit, the rate limit, the adaptive delay and a breaker's manual control.

#include "check.hpp"

#include <asio_retry/adaptive_delay.hpp>
#include <asio_retry/async_hedge.hpp>
#include <asio_retry/circuit_breaker.hpp>
#include <asio_retry/concurrency_limit.hpp>
#include <asio_retry/rate_limit.hpp>
#include <asio_retry/testing.hpp>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/use_future.hpp>

#include <optional>

namespace asio = boost::asio;
namespace retry = asio_retry;
using namespace std::chrono_literals;

void api::use_limits() {
    asio::io_context io;
    retry::testing::virtual_time time{io};
    const auto op = [] { return retry::testing::async_sleep(1s); };
    const auto start = [&](const retry::policy& policy) {
        auto call = asio::co_spawn(io, retry::async_hedge(op, policy, retry::as_outcome), asio::use_future);
        time.advance(0s);
        return call;
    };
    const auto finish = [&](auto call) {
        time.run();
        return retry::report{call.get().report()};
    };

    const retry::concurrency_options bounds{.initial = 2, .lowest = 1, .highest = 10, .max_queue = 0};
    const retry::concurrency_limit adaptive{bounds};
    check(adaptive.limit() == 2 && retry::concurrency_limit{}.limit() == 20 &&
          retry::concurrency_limit::fixed(3, 5).limit() == 3);

    const retry::concurrency_limit bulkhead = retry::concurrency_limit::fixed(1);
    start(retry::policy{}.concurrency(bulkhead));
    check(bulkhead.in_flight() == 1);
    const retry::report full = finish(start(retry::policy{}.concurrency(bulkhead)));
    check(full.reason == retry::end_reason::overloaded && full.code() == retry::errc::overloaded);

    const retry::rate_limit rate{retry::rate_options{.per_second = 0.5, .burst = 1, .max_wait = 3s}};
    const auto spaced = retry::policy{}.rate(retry::rate_limit{}).rate(rate);
    start(spaced);
    auto second = start(spaced);
    const retry::report third = finish(start(spaced));
    check(second.get().report().elapsed == 3s && third.reason == retry::end_reason::rate_limited &&
          third.code() == retry::errc::rate_limited);

    const retry::adaptive_delay delay{
        retry::adaptive_delay_options{.quantile = 0.9, .lowest = 1ms, .initial = 400ms}};
    const std::optional<retry::duration> current = delay.current();
    check(current == 400ms && !retry::adaptive_delay{}.current() &&
          finish(start(retry::policy{}.hedge_after(delay))).attempts == 2 &&
          finish(start(retry::policy{}.hedge_after(delay, 3))).attempts == 3);

    const retry::circuit_breaker breaker;
    breaker.hold_open();
    check(finish(start(retry::policy{}.breaker(breaker))).reason == retry::end_reason::circuit_open);
    breaker.reset();
    check(breaker.state() == retry::circuit_state::closed);
}
