#pragma once

#include <asio_retry/detail/platform/asio.hpp>
#include <asio_retry/detail/support/coroutine_types.hpp>

#include <type_traits>
#include <utility>

// Detects the coroutine types of other libraries. Treated as a plain value, one would count as a success without
// having run.
namespace ASIO_RETRY_NAMESPACE::detail {

/// Only for a coroutine type, since a program may give any type, such as `std::future`, a free operator.
template <class T>
concept has_free_co_await = has_promise<T> && requires(T task) { operator co_await(std::move(task)); };

/// Asio's `experimental::coro`, which has no operator if it takes input.
template <class T>
concept is_asio_coro = has_promise<T> && requires {
    typename T::input_type;
    typename T::signature_type;
};

template <class T>
concept unsupported_task = is_awaiter<T> || has_member_co_await<T> || has_free_co_await<T> || is_asio_coro<T>;

/// The result type of awaiting `Task`, or `void` if it cannot be deduced.
template <class Task>
struct awaited {
    using type = void;
};
template <is_awaiter Task>
struct awaited<Task> {
    using type = std::remove_cvref_t<decltype(std::declval<Task&>().await_resume())>;
};
template <class Task>
    requires(!is_awaiter<Task>) && requires(Task task) { std::move(task).operator co_await(); }
struct awaited<Task> : awaited<decltype(std::declval<Task>().operator co_await())> {};
template <has_free_co_await Task>
    requires(!is_awaiter<Task> && !has_member_co_await<Task>)
struct awaited<Task> : awaited<decltype(operator co_await(std::declval<Task>()))> {};

template <class Task>
void explain_unsupported_task() {
    static_assert(false,
                  "asio_retry: the operation returns a coroutine that a call cannot run. For a Cobalt task or "
                  "promise, include <asio_retry/cobalt.hpp>; otherwise return an asio::awaitable or a deferred "
                  "operation that runs it");
}

} // namespace ASIO_RETRY_NAMESPACE::detail
