#pragma once

// With ORDER_SERVICE_OPERATORS set, the order service uses Asio's `&&` in place of `when_all`, and races its
// payment against a timer. Otherwise it runs as the manual has it.

#include <asio_retry/when_all.hpp>

#include <boost/asio/experimental/awaitable_operators.hpp>
#include <boost/asio/steady_timer.hpp>

#include <cstdlib>
#include <expected>

// NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread has started
inline const bool uses_operators = std::getenv("ORDER_SERVICE_OPERATORS") != nullptr;

template <class T>
boost::asio::awaitable<std::tuple<T, T>> join_lookups(boost::asio::awaitable<T> first,
                                                      boost::asio::awaitable<T> second) {
    using namespace boost::asio::experimental::awaitable_operators;
    return uses_operators ? std::move(first) && std::move(second)
                          : asio_retry::when_all(std::move(first), std::move(second));
}

/// `||` waits for the first success, so the error must be a value.
template <class T>
boost::asio::awaitable<std::expected<T, std::exception_ptr>> catch_error(boost::asio::awaitable<T> task) {
    try {
        co_return co_await std::move(task);
    } catch (...) {
        co_return std::unexpected{std::current_exception()};
    }
}

template <class T>
boost::asio::awaitable<T> race_payment(boost::asio::awaitable<T> payment) {
    using namespace boost::asio::experimental::awaitable_operators;
    if (!uses_operators) co_return co_await std::move(payment);
    boost::asio::steady_timer timer{co_await boost::asio::this_coro::executor, std::chrono::hours{1}};
    auto result =
        std::get<0>(co_await (catch_error(std::move(payment)) || timer.async_wait(boost::asio::use_awaitable)));
    if (!result) std::rethrow_exception(result.error());
    co_return *std::move(result);
}
