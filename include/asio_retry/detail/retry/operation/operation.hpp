#pragma once

#include <asio_retry/attempt.hpp>
#include <asio_retry/detail/retry/operation/return_traits.hpp>

#include <concepts>
#include <functional>
#include <optional>
#include <type_traits>

// What an operation is, and how it is called.
namespace ASIO_RETRY_NAMESPACE::detail {

/// Invokes an operation, and tests whether its value is acceptable. Specialised for `std::ref` and the library's
/// wrappers.
template <class Op>
struct invoker {
    static decltype(auto) call(Op& op, attempt& current)
        requires std::invocable<Op&, attempt&> || std::invocable<Op&>
    {
        if constexpr (std::invocable<Op&, attempt&>) {
            return std::invoke(op, current);
        } else {
            return std::invoke(op);
        }
    }

    template <class Value>
    [[nodiscard]] static bool accepts(Op& /*op*/, const Value& /*value*/) noexcept {
        return true;
    }
};

template <class Op>
concept callable_operation = requires(Op& op, attempt& current) { invoker<Op>::call(op, current); };

/// Lets an operation that has a `begin_call`, such as `failover`, set its call up. A wrapper must pass it on.
template <class Op>
void begin_call([[maybe_unused]] Op& op, [[maybe_unused]] detail::call_state& call) {
    if constexpr (requires { invoker<Op>::begin_call(op, call); }) invoker<Op>::begin_call(op, call);
}

template <callable_operation Op>
struct invoker<std::reference_wrapper<Op>> {
    static decltype(auto) call(std::reference_wrapper<Op> op, attempt& current) {
        return invoker<Op>::call(op.get(), current);
    }

    template <class Value>
    [[nodiscard]] static bool accepts(std::reference_wrapper<Op> op, const Value& value) {
        return invoker<Op>::accepts(op.get(), value);
    }

    static void begin_call(std::reference_wrapper<Op> op, detail::call_state& call) {
        detail::begin_call(op.get(), call);
    }
};

/// Whether a `poll_until` predicate tests the operation's values.
template <class Op>
inline constexpr bool is_polled = false;
template <class Op>
inline constexpr bool is_polled<const Op> = is_polled<Op>;
template <class Op>
inline constexpr bool is_polled<std::reference_wrapper<Op>> = is_polled<Op>;

template <class T, class Executor>
inline constexpr bool is_awaitable_on = false;
template <class T, class Executor>
inline constexpr bool is_awaitable_on<asio::awaitable<T, Executor>, Executor> = true;

template <class T>
inline constexpr bool is_awaitable = false;
template <class T, class Executor>
inline constexpr bool is_awaitable<asio::awaitable<T, Executor>> = true;

/// An awaitable or deferred operation, as opposed to a callable that creates one.
template <class T>
concept started_operation = is_awaitable<std::decay_t<T>> || asio::is_deferred<std::decay_t<T>>::value;

template <class Op>
using returned_by = std::remove_cvref_t<decltype(invoker<Op>::call(std::declval<Op&>(), std::declval<attempt&>()))>;

template <class Op>
using traits_of = return_traits<returned_by<Op>>;

/// Whether its attempts are Asio's own operations, and no coroutines.
template <class Op>
inline constexpr bool is_deferred_operation = requires { typename traits_of<Op>::is_deferred; };

template <class Op>
using value_of = std::optional<storable<typename traits_of<Op>::result>>;

} // namespace ASIO_RETRY_NAMESPACE::detail

namespace ASIO_RETRY_NAMESPACE {

/// A callable that makes one attempt each time it is invoked.
///
/// It is invoked as `op(attempt&)` if that is valid, and otherwise as `op()`. It may be move-only, mutable or a
/// `std::ref`. It returns an `awaitable`, a deferred operation or a plain value: the [reference](docs/reference.md)
/// lists how each reports a failure. The results of poll_until(), failover() and connection_pool::with are
/// operations too. An awaitable itself is not one, because it can run only once.
///
/// @headerfile async_retry.hpp <asio_retry/async_retry.hpp>
template <class Op>
concept operation = !detail::started_operation<Op> && std::constructible_from<std::decay_t<Op>, Op> &&
                    detail::callable_operation<std::decay_t<Op>>;

/// The result type of one attempt of `Op`: `T` for an `awaitable<T>`, or what `co_await` yields for a deferred
/// operation.
template <operation Op>
using result_of_t = typename detail::traits_of<std::decay_t<Op>>::result;

/// The executor type of the awaitable that `Op` returns, or `any_io_executor` if it returns no awaitable.
template <operation Op>
using executor_of_t = typename detail::traits_of<std::decay_t<Op>>::executor;

} // namespace ASIO_RETRY_NAMESPACE
