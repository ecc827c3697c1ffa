#pragma once

#include <asio_retry/detail/platform/build.hpp>

#include <type_traits>
#include <utility>

// Structural detection of coroutine return types, for any coroutine library.
namespace ASIO_RETRY_NAMESPACE::detail {

template <class T>
concept is_awaiter = requires(T& awaiter) {
    awaiter.await_ready();
    awaiter.await_resume();
};

template <class T>
concept has_member_co_await =
    requires(T task) { std::move(task).operator co_await(); } || requires(T task) { task.operator co_await(); };

template <class T>
concept has_promise = requires { typename T::promise_type; };

struct any_completion {
    template <class... Results>
    void operator()(Results&&... /*results*/) const noexcept {}
};

/// An operation that waits to be given a completion handler, as Asio's deferred ones do.
template <class T>
concept takes_completion = std::is_class_v<T> && std::is_invocable_v<T, any_completion>;

template <class T>
concept coroutine_type = is_awaiter<T> || has_member_co_await<T> || has_promise<T> || takes_completion<T>;

template <class F, class... Args>
concept returns_coroutine = coroutine_type<std::invoke_result_t<std::decay_t<F>&, Args...>>;

/// For a function that is called with `Args` and never awaited, so that a coroutine's body would not run.
template <class F, class... Args>
constexpr void reject_coroutine() noexcept {
    static_assert(!returns_coroutine<F, Args...>,
                  "asio_retry: this function is called and never awaited, so it cannot be a coroutine or return a "
                  "deferred operation. Pass a plain function; to start asynchronous work, call co_spawn in it");
}

} // namespace ASIO_RETRY_NAMESPACE::detail
