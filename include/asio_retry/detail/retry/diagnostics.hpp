#pragma once

#include <asio_retry/detail/retry/operation/operation.hpp>
#include <asio_retry/detail/retry/token_form.hpp>
#include <asio_retry/outcome.hpp>
#include <asio_retry/policy.hpp>

#include <concepts>
#include <type_traits>
#include <utility>

// Diagnostics for calls that match no real overload. Each diagnostic overload returns the type that the caller most
// likely expects, so that the static_assert is the only error.
namespace ASIO_RETRY_NAMESPACE::detail {

template <class T>
struct expected_result {
    using type = void;
};
template <operation T>
struct expected_result<T> {
    using type = result_of_t<T>;
};
template <started_operation T>
struct expected_result<T> {
    using type = typename return_traits<std::decay_t<T>>::result;
};

template <class Op>
using expected_awaitable = asio::awaitable<typename expected_result<Op>::type>;

template <class Op>
using expected_outcome = asio::awaitable<outcome<typename expected_result<Op>::type>>;

template <class T>
concept not_operation = !operation<T>;

/// A last argument that can only be meant as a completion token.
template <class T>
concept misplaced_token = !std::same_as<std::decay_t<T>, as_outcome_t>;

template <class Op>
void explain_operation() {
    if constexpr (started_operation<Op>) {
        static_assert(false, "asio_retry: an awaitable or deferred operation runs only once; pass a "
                             "callable that makes one, such as [&] { return fetch(); }");
    } else if constexpr (!std::constructible_from<std::decay_t<Op>, Op>) {
        static_assert(false, "asio_retry: the call keeps its own operation, and this one cannot be "
                             "copied; pass std::move(op) or std::ref(op)");
    } else {
        static_assert(false, "asio_retry: the operation must be callable as op() or op(asio_retry::attempt&)");
    }
}

template <class Op>
void explain_token_without_executor() {
    static_assert(false, "asio_retry: a completion token needs an executor as the first argument, as "
                         "in async_retry(executor, op, policy, token); in a coroutine, drop the token");
}

template <class Op>
void explain_token_form() {
    if constexpr (!operation<Op>) {
        explain_operation<Op>();
    } else {
        static_assert(false, "asio_retry: the token form needs a default-constructible result; use "
                             "co_spawn(executor, async_retry(op, policy, as_outcome), token)");
    }
}

} // namespace ASIO_RETRY_NAMESPACE::detail

// The overloads of `call` that exist only for their diagnostics, one for each misuse.
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names
#define ASIO_RETRY_DETAIL_DIAGNOSTIC_OVERLOADS(call)                                                               \
    template <detail::not_operation Op>                                                                            \
    detail::expected_awaitable<Op> call(Op&&, const policy& = {}) {                                                \
        detail::explain_operation<Op>();                                                                           \
        return {};                                                                                                 \
    }                                                                                                              \
    template <detail::not_operation Op>                                                                            \
    detail::expected_outcome<Op> call(Op&&, const policy&, as_outcome_t) {                                         \
        detail::explain_operation<Op>();                                                                           \
        return {};                                                                                                 \
    }                                                                                                              \
    template <class Op, detail::misplaced_token Token>                                                             \
    detail::expected_awaitable<Op> call(Op&&, const policy&, Token&&) {                                            \
        detail::explain_token_without_executor<Op>();                                                              \
        return {};                                                                                                 \
    }                                                                                                              \
    template <class Op, class Token>                                                                               \
        requires(!detail::token_operation<Op>)                                                                     \
    detail::expected_awaitable<Op> call(const executor_or_context&, Op&&, const policy&, Token&&) {                \
        detail::explain_token_form<Op>();                                                                          \
        return {};                                                                                                 \
    }
// NOLINTEND(bugprone-macro-parentheses)
