#pragma once

// The baselines: the loop that people write, as lean as it honestly gets. No jitter, no report, and a timer
// only when there is something to wait for.

#include <utility>

#include <boost/asio/as_tuple.hpp>
#include <boost/asio/awaitable.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/this_coro.hpp>
#include <boost/asio/use_awaitable.hpp>

#include <optional>
#include <tuple>

namespace hand_written {

namespace asio = boost::asio;
using boost::system::error_code;

constexpr int max_attempts = 4;

template <class Op>
asio::awaitable<int> retry_throwing(Op op, std::chrono::nanoseconds delay) {
    std::optional<asio::steady_timer> timer;
    for (int attempt = 1;; ++attempt) {
        try {
            co_return co_await op();
        } catch (const boost::system::system_error& error) {
            if (attempt == max_attempts || error.code() != asio::error::connection_refused) throw;
        }
        if (!timer) timer.emplace(co_await asio::this_coro::executor);
        timer->expires_after(delay);
        co_await timer->async_wait(asio::use_awaitable);
    }
}

template <class Op>
asio::awaitable<std::tuple<error_code, int>> retry_codes(Op op, std::chrono::nanoseconds delay) {
    std::optional<asio::steady_timer> timer;
    for (int attempt = 1;; ++attempt) {
        const auto result = co_await op();
        if (attempt == max_attempts || std::get<0>(result) != asio::error::connection_refused) co_return result;
        if (!timer) timer.emplace(co_await asio::this_coro::executor);
        timer->expires_after(delay);
        co_await timer->async_wait(asio::as_tuple(asio::use_awaitable));
    }
}

} // namespace hand_written
