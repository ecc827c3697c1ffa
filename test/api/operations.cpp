// Every kind of operation and result, in every form of call.

#include "check.hpp"

#include <asio_retry.hpp>
#include <asio_retry/http.hpp>
#include <asio_retry/tcp.hpp>

#include <boost/asio/as_tuple.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/deferred.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/use_future.hpp>
#include <boost/system/result.hpp>

#include <functional>
#include <memory>
#include <tuple>

namespace asio = boost::asio;
namespace retry = asio_retry;
using retry::error_code;
using namespace std::chrono_literals;

namespace {

using api::check;

error_code refused() { return asio::error::connection_refused; }

error_code refused_at_first(const retry::attempt& attempt) {
    return attempt.number() == 1 ? refused() : error_code{};
}

retry::policy attempts(int count) { return retry::policy{}.max_attempts(count).backoff(retry::constant(0s)); }

/// A deferred `void(error_code, int)` that gives the attempt's number, and fails the first time.
auto deferred_number(const asio::any_io_executor& executor) {
    return [executor](retry::attempt& attempt) {
        const auto complete = [code = refused_at_first(attempt), number = static_cast<int>(attempt.number())] {
            return asio::deferred.values(code, number);
        };
        return asio::post(executor, asio::deferred(complete));
    };
}

asio::awaitable<void> deferred_operations() {
    const auto number = deferred_number(co_await asio::this_coro::executor);
    static_assert(std::same_as<retry::result_of_t<decltype(number)>, int>);
    check(co_await retry::async_retry(number, attempts(2)) == 2);
    check(co_await retry::async_hedge(number, attempts(2).hedge_after(1h)) == 2);
    error_code thrown;
    try {
        co_await retry::async_retry(number, attempts(1));
    } catch (const retry::retry_error& error) {
        thrown = error.code();
    }
    check(thrown == refused());
}

void completions() {
    asio::io_context io;
    int completed = 0;
    const auto number = deferred_number(io.get_executor());
    retry::async_retry(io, number, attempts(2), [&](error_code code, int n) { completed += !code && n == 2; });
    retry::async_retry(io, number, attempts(1), [&](error_code code, int) { completed += code == refused(); });
    retry::async_hedge(io, number, attempts(2).hedge_after(1h),
                       [&](error_code code, int n) { completed += !code && n == 2; });

    const auto nothing = []() -> asio::awaitable<void> { co_return; };
    retry::async_retry(io, nothing, attempts(1), [&](const std::exception_ptr& error) { completed += !error; });
    const auto throws = []() -> int { throw std::range_error{"final"}; };
    auto later = retry::async_retry(io, throws, attempts(2), asio::deferred);
    std::move(later)([&](const std::exception_ptr& error, int n) { completed += error && n == 0; });

    check(completed == 0);
    io.run();
    check(completed == 5);
}

asio::awaitable<void> results() {
    check(!co_await retry::async_retry(refused_at_first, attempts(2)));
    check(co_await retry::async_retry(refused_at_first, attempts(1)) == refused());

    using pair = std::tuple<error_code, std::string>;
    const auto tuple = [](retry::attempt& attempt) -> asio::awaitable<pair> {
        co_return pair{refused_at_first(attempt), "text"};
    };
    check(co_await retry::async_retry(tuple, attempts(2)) == pair{error_code{}, "text"});
    check(co_await retry::async_retry(tuple, attempts(1)) == pair{refused(), "text"});

    const auto result = [](retry::attempt& attempt) -> boost::system::result<int> {
        if (attempt.number() == 1) return refused();
        return 7;
    };
    check((co_await retry::async_retry(result, attempts(2))).value() == 7);
    check((co_await retry::async_retry(result, attempts(1))).error() == refused());

    const auto standard = [](retry::attempt& attempt) {
        return attempt.number() == 1 ? std::make_error_code(std::errc::connection_reset) : std::error_code{};
    };
    check(!co_await retry::async_retry(standard, attempts(2)));
    check(co_await retry::async_retry(standard, attempts(1)) == std::errc::connection_reset);

    const auto standard_tuple = [&](retry::attempt& attempt) { return std::tuple{standard(attempt), true}; };
    check(!std::get<std::error_code>(co_await retry::async_retry(standard_tuple, attempts(2))));
}

asio::awaitable<void> ownership() {
    auto counts = [calls = 0]() mutable { return ++calls; };
    check(co_await retry::async_retry(counts) == 1); // a copy
    check(co_await retry::async_retry(std::ref(counts)) == 1);
    check(counts() == 2);

    auto move_only = [owned = std::make_unique<int>(7)]() mutable { return std::move(owned); };
    auto call = retry::async_retry(std::ref(move_only), attempts(1), retry::as_outcome);
    check(*(co_await std::move(call)).value() == 7 && move_only() == nullptr);
}

// Temporaries that own a capture, in every position that takes a callable.
asio::awaitable<void> owning_temporaries(std::shared_ptr<int> seven) {
    const auto executor = co_await asio::this_coro::executor;
    const auto make = [&] { return [seven, move_only = std::unique_ptr<int>{}] { return *seven; }; };

    auto retried = retry::async_retry(make());
    check(co_await std::move(retried) == 7);
    auto retried_outcome = retry::async_retry(make(), attempts(1), retry::as_outcome);
    check((co_await std::move(retried_outcome)).value() == 7);
    auto retried_token = retry::async_retry(executor, make(), attempts(1), asio::use_awaitable);
    check(co_await std::move(retried_token) == 7);

    const retry::policy hedging = attempts(2).hedge_after(1h);
    auto hedged = retry::async_hedge(make(), hedging);
    check(co_await std::move(hedged) == 7);
    auto hedged_outcome = retry::async_hedge(make(), hedging, retry::as_outcome);
    check((co_await std::move(hedged_outcome)).value() == 7);
    auto hedged_token = retry::async_hedge(executor, make(), hedging, asio::use_awaitable);
    check(co_await std::move(hedged_token) == 7);

    auto polled = retry::async_retry(retry::poll_until(make(), [seven](int n) { return n == *seven; }));
    check(co_await std::move(polled) == 7);

    int events = 0;
    const auto policy = retry::policy{}
                            .backoff(retry::custom([seven](std::int64_t) { return *seven * 1ns; }))
                            .retry_only_if([seven](const retry::failure&) { return *seven == 0; })
                            .retry_if([seven](const retry::failure&) { return *seven == 7; })
                            .give_up_if([seven](const retry::failure&) { return *seven == 0; })
                            .on_event([seven, &events](const retry::event&) { ++events; });
    check(!co_await retry::async_retry(refused_at_first, policy) && events == 2);

    const boost::beast::http::request<boost::beast::http::string_body> get{boost::beast::http::verb::get, "/", 11};
    auto requested = retry::http::async_request(
        [seven]() -> asio::awaitable<asio::ip::tcp::socket> { throw std::range_error{std::to_string(*seven)}; },
        get);
    std::string thrown;
    try {
        co_await std::move(requested);
    } catch (const std::range_error& error) {
        thrown = error.what();
    }
    check(thrown == "7");
}

void run_to_end(asio::awaitable<void> calls) {
    asio::io_context io;
    auto done = asio::co_spawn(io, std::move(calls), asio::use_future);
    io.run();
    done.get();
}

} // namespace

void api::use_operations() {
    completions();
    run_to_end(deferred_operations());
    run_to_end(results());
    run_to_end(ownership());
    const auto seven = std::make_shared<int>(7);
    run_to_end(owning_temporaries(seven));
    check(seven.use_count() == 1);
}
