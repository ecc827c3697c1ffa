#include "cases.hpp"

#include "hand_written.hpp"

#include <asio_retry.hpp>
#include <asio_retry/failover.hpp>
#ifdef WITH_PROMETHEUS
#include <asio_retry/prometheus.hpp>
#endif

#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/experimental/awaitable_operators.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/strand.hpp>

#if BOOST_VERSION >= 108600
#include <boost/asio/cancel_after.hpp>
#endif

#include <numeric>

namespace bench {
namespace {

namespace retry = asio_retry;
using namespace std::chrono_literals;
using namespace asio::experimental::awaitable_operators;
using asio::awaitable;
using asio::use_awaitable;
using retry::error_code;

// Not zero, which the library would serve with a post while the baseline used its timer.
constexpr auto delay = 1ns;
constexpr auto deadline = 10h;

const retry::policy& plain() {
    static const auto policy = retry::policy{}.backoff(retry::constant(delay));
    return policy;
}

// The operations post once, and fail while `failures` is above zero.

awaitable<int> throwing(int& failures) {
    co_await asio::post(co_await asio::this_coro::executor, use_awaitable);
    if (failures-- > 0) throw boost::system::system_error{asio::error::connection_refused};
    co_return 1;
}

awaitable<std::tuple<error_code, int>> coded(int& failures) {
    co_await asio::post(co_await asio::this_coro::executor, use_awaitable);
    co_return std::tuple{failures-- > 0 ? error_code{asio::error::connection_refused} : error_code{}, 1};
}

template <int Failures>
awaitable<void> throwing_by_hand(int calls) {
    for (int failures = Failures; calls-- > 0; failures = Failures) {
        expect(co_await hand_written::retry_throwing([&] { return throwing(failures); }, delay) == 1);
    }
}

template <int Failures, const retry::policy& (*Policy)() = plain>
awaitable<void> throwing_in_library(int calls) {
    const retry::policy& policy = Policy();
    for (int failures = Failures; calls-- > 0; failures = Failures) {
        expect(co_await retry::async_retry([&] { return throwing(failures); }, policy) == 1);
    }
}

/// The same calls, in a coroutine that something could cancel.
template <caller Calls>
awaitable<void> cancellable(int calls) {
    asio::cancellation_signal signal;
    auto token = asio::bind_cancellation_slot(signal.slot(), use_awaitable);
    co_await asio::co_spawn(co_await asio::this_coro::executor, Calls(calls), token);
}

awaitable<void> codes_by_hand(int calls) {
    for (int failures = 2; calls-- > 0; failures = 2) {
        expect(!std::get<0>(co_await hand_written::retry_codes([&] { return coded(failures); }, delay)));
    }
}

awaitable<void> codes_in_library(int calls) {
    const retry::policy& policy = plain();
    for (int failures = 2; calls-- > 0; failures = 2) {
        expect(!std::get<0>(co_await retry::async_retry([&] { return coded(failures); }, policy)));
    }
}

awaitable<void> or_timer(int calls, int failures, retry::duration wait) {
    asio::steady_timer timer{co_await asio::this_coro::executor};
    while (calls-- > 0) {
        timer.expires_after(deadline);
        const auto op = [&] { return throwing(failures); };
        expect((co_await (hand_written::retry_throwing(op, wait) || timer.async_wait(use_awaitable))).index() == 0);
    }
}

awaitable<void> with_deadline(int calls, int failures, const retry::policy& policy) {
    while (calls-- > 0) {
        expect(co_await retry::async_retry([&] { return throwing(failures); }, policy.deadline(deadline)) == 1);
    }
}

awaitable<void> first_try_with_deadline(int calls) { return with_deadline(calls, 0, plain()); }

/// The same calls, on a strand of the caller's.
template <caller Calls>
awaitable<void> on_strand(int calls) {
    auto& io =
        static_cast<asio::io_context&>(asio::query(co_await asio::this_coro::executor, asio::execution::context));
    co_await asio::co_spawn(asio::make_strand(io), Calls(calls), use_awaitable);
}

#if BOOST_VERSION >= 108600
awaitable<void> with_cancel_after(int calls) {
    const auto executor = co_await asio::this_coro::executor;
    for (int failures = 0; calls-- > 0;) {
        const auto op = [&] { return throwing(failures); };
        expect(co_await asio::co_spawn(executor, hand_written::retry_throwing(op, delay),
                                       asio::cancel_after(deadline, asio::deferred)) == 1);
    }
}
#endif

const retry::policy& with_budget() {
    static const auto policy = plain().budget(retry::budget{});
    return policy;
}

const retry::policy& with_breaker() {
    static const auto policy = plain().breaker(retry::circuit_breaker{});
    return policy;
}

// These two are wide enough to refuse nothing.

const retry::policy& with_concurrency() {
    static const auto policy = plain().concurrency(retry::concurrency_limit{{.initial = 1000, .lowest = 500}});
    return policy;
}

const retry::policy& with_rate() {
    static const auto policy = plain().rate(retry::rate_limit{{.per_second = 1e9, .burst = 1'000'000}});
    return policy;
}

const retry::policy& with_adaptive_delay() {
    static const auto policy = plain().hedge_after(retry::adaptive_delay{});
    return policy;
}

const retry::policy& with_monitor() {
    static const auto policy = plain().monitor(std::make_shared<retry::monitor>());
    return policy;
}

#ifdef WITH_PROMETHEUS
const retry::policy& with_prometheus() {
    static prometheus::Registry registry;
    static const auto policy = plain().name("bench").monitor(retry::prometheus_monitor(registry));
    return policy;
}
#endif

const retry::policy& with_open_breaker() {
    static const auto policy = [] {
        const retry::circuit_breaker breaker;
        breaker.hold_open();
        return plain().breaker(breaker);
    }();
    return policy;
}

/// The calls are rejected, and nobody asks for their messages.
template <bool Throws>
awaitable<void> rejected(int calls) {
    const retry::policy& policy = with_open_breaker();
    for (int failures = 0; calls-- > 0;) {
        const auto op = [&] { return throwing(failures); };
        if constexpr (Throws) {
            try {
                expect(co_await retry::async_retry(op, policy) != 1);
            } catch (const retry::retry_error& error) {
                expect(error.reason() == retry::end_reason::circuit_open);
            }
        } else {
            expect(!co_await retry::async_retry(op, policy, retry::as_outcome));
        }
    }
}

/// The operation does nothing at all, so that the choice is as much as it can be of what is measured.
template <int Count>
awaitable<void> choosing(int calls) {
    static const retry::replica_set<int> replicas{[] {
        std::vector<int> all(Count);
        std::iota(all.begin(), all.end(), 1);
        return all;
    }()};
    const auto op = retry::failover(replicas, [](int replica) { return replica; });
    while (calls-- > 0) {
        expect(co_await retry::async_retry(std::ref(op), plain()) > 0);
    }
}

} // namespace

std::vector<named_case> all_cases() {
    std::vector<named_case> cases{
        {"first_try/baseline", throwing_by_hand<0>, 200},
        {"first_try/library", throwing_in_library<0>, 200},
        {"cancellable/baseline", cancellable<throwing_by_hand<0>>, 200},
        {"cancellable/library", cancellable<throwing_in_library<0>>, 200},
        {"thrown/baseline", throwing_by_hand<2>, 10},
        {"thrown/library", throwing_in_library<2>, 10},
        {"codes/baseline", codes_by_hand, 40},
        {"codes/library", codes_in_library, 40},
        {"deadline/baseline", [](int calls) { return or_timer(calls, 0, delay); }, 100},
        {"deadline/library", first_try_with_deadline, 100},
        {"both/library", cancellable<first_try_with_deadline>, 200},
#if BOOST_VERSION >= 108600
        {"both/cancel_after", cancellable<with_cancel_after>, 100},
#endif
        {"strand/baseline", on_strand<cancellable<throwing_by_hand<0>>>, 200},
        {"strand/library", on_strand<cancellable<first_try_with_deadline>>, 200},
        {"no_hint/baseline", throwing_by_hand<0>, 200, no_hint},
        {"no_hint/library", first_try_with_deadline, 200, no_hint},
        {"first_try/budget", throwing_in_library<0, with_budget>, 200},
        {"first_try/breaker", throwing_in_library<0, with_breaker>, 200},
        {"first_try/concurrency", throwing_in_library<0, with_concurrency>, 200},
        {"first_try/rate", throwing_in_library<0, with_rate>, 200},
        {"first_try/adaptive_delay", throwing_in_library<0, with_adaptive_delay>, 200},
        {"first_try/monitor", throwing_in_library<0, with_monitor>, 200},
#ifdef WITH_PROMETHEUS
        {"first_try/prometheus", throwing_in_library<0, with_prometheus>, 200},
#endif
        {"rejected/outcome", rejected<false>, 200},
        {"rejected/thrown", rejected<true>, 10},
        {"choosing/3", choosing<3>, 200},
        {"choosing/1000", choosing<1000>, 200},
    };
    for (auto& one : interface_cases()) cases.push_back(std::move(one));
    for (auto& one : tcp_cases()) cases.push_back(std::move(one));
    for (auto& one : http_cases()) cases.push_back(std::move(one));
    return cases;
}

void run_callers(asio::io_context& io, caller make, int calls_each) {
    for (int i = 0; i < callers; ++i) asio::co_spawn(io, make(calls_each), rethrow);
    io.restart();
    io.run();
}

awaitable<void> park_by_hand() { return or_timer(1, 1, 1h); }

awaitable<void> park_in_library() {
    static const auto policy = retry::policy{}.backoff(retry::constant(1h));
    return with_deadline(1, 1, policy);
}

} // namespace bench
