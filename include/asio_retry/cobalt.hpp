#pragma once

/// @file
/// Lets an operation return a Boost.Cobalt `task` or `promise`. It declares no public names.
///
/// From a Cobalt coroutine, use the overload with a completion token:
///
/// @code
/// co_await async_retry(co_await cobalt::this_coro::executor, op, policy, cobalt::use_op);
/// @endcode

#if !__has_include(<boost/cobalt/task.hpp>)
#error "asio_retry/cobalt.hpp needs Boost.Cobalt, which came with Boost 1.84"
#endif

#include <asio_retry/detail/retry/operation/make_attempt.hpp>
#include <asio_retry/detail/retry/other_executor.hpp>

#include <boost/cobalt/promise.hpp>
#include <boost/cobalt/spawn.hpp>
#include <boost/cobalt/task.hpp>

#include <optional>
#include <type_traits>
#include <utility>

namespace asio_retry::detail {
ASIO_RETRY_DETAIL_COROUTINES_BEGIN

template <class T>
struct return_traits<boost::cobalt::task<T>> : gives<T, true> {};
template <class T>
struct return_traits<boost::cobalt::promise<T>> : gives<T, true> {};

/// `cobalt::spawn` takes no promise, and no result without a default constructor.
template <class Coroutine, class T>
boost::cobalt::task<void> store_cobalt_result(Coroutine& body, std::optional<T>& value) {
    co_await asio::this_coro::throw_if_cancelled(false); // a promise is running already, and must be awaited
    if constexpr (std::is_void_v<typename return_traits<Coroutine>::result>) {
        co_await body;
    } else {
        value.emplace(co_await body);
    }
}

template <class Coroutine>
struct cobalt_adapter {
    using result = typename return_traits<Coroutine>::result;

    template <class Executor>
    static asio::awaitable<result, Executor> adapt(Coroutine body) {
        const asio::cancellation_state caller = co_await asio::this_coro::cancellation_state;
        const auto executor =
            executor_as<boost::cobalt::executor>(co_await asio::this_coro::executor, caller.slot().is_connected());
        std::optional<storable<result>> value;
        auto running =
            boost::cobalt::spawn(executor, store_cobalt_result(body, value), asio::use_awaitable_t<Executor>{});
        co_await std::move(running);
        if constexpr (!std::is_void_v<result>) co_return std::move(*value);
    }
};

template <class T>
struct adapter<boost::cobalt::task<T>> : cobalt_adapter<boost::cobalt::task<T>> {};
template <class T>
struct adapter<boost::cobalt::promise<T>> : cobalt_adapter<boost::cobalt::promise<T>> {};

ASIO_RETRY_DETAIL_COROUTINES_END
} // namespace asio_retry::detail
