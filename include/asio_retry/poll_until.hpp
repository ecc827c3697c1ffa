#pragma once

/// @file
/// Polling until a result satisfies a predicate.

#include <asio_retry/detail/retry/operation/operation.hpp>
#include <asio_retry/shared_function.hpp>

#include <concepts>
#include <functional>
#include <type_traits>
#include <utility>

namespace ASIO_RETRY_NAMESPACE {

/// The operation that poll_until() returns. It has no call operator, so that no wrapper can drop the predicate.
template <class Op, class Predicate>
class polling_operation {
public:
    /// Constructs the operation, as poll_until() does.
    /// @param op The operation to wrap.
    /// @param is_ready Tests each value of `op`.
    /// @throws std::invalid_argument if `is_ready` is an empty function.
    polling_operation(Op op, Predicate is_ready) : op_{std::move(op)}, is_ready_{std::move(is_ready)} {
        if (detail::is_empty_function(is_ready_)) detail::reject_empty_function("poll_until");
    }

private:
    friend detail::invoker<polling_operation>;
    friend detail::invoker<const polling_operation>;

    Op op_;
    Predicate is_ready_;
};

/// A callable that takes a `const result_of_t<Op>&` and returns `bool`.
template <class Predicate, class Op>
concept result_predicate = std::predicate<std::decay_t<Predicate>&, const result_of_t<Op>&>;

namespace detail {

template <class Op, class Predicate>
inline constexpr bool is_polled<polling_operation<Op, Predicate>> = true;

template <class T>
inline constexpr bool is_polling = false;
template <class Op, class Predicate>
inline constexpr bool is_polling<polling_operation<Op, Predicate>> = true;

template <class Polling>
    requires is_polling<std::remove_const_t<Polling>>
struct invoker<Polling> {
    using inner = invoker<std::remove_reference_t<decltype((std::declval<Polling&>().op_))>>;

    static decltype(auto) call(Polling& poll, attempt& current) { return inner::call(poll.op_, current); }

    template <class Value>
    [[nodiscard]] static bool accepts(Polling& poll, const Value& value) {
        return inner::accepts(poll.op_, value) && std::invoke(poll.is_ready_, value);
    }

    static void begin_call(Polling& poll, detail::call_state& call) { detail::begin_call(poll.op_, call); }
};

} // namespace detail

/// Returns an operation for async_retry() or async_hedge() that retries until a value satisfies a predicate.
///
/// A rejected value is a retryable failure with the code errc::result_rejected, and outcome::last_result holds the
/// last one. Guards count it as a response from a healthy service. Errors of `op` are classified as usual.
///
/// @param op The operation to wrap, which is stored by value.
/// @param is_ready Invoked as `is_ready(value)` for each successful result, and stored by value. It must not be a
///     coroutine. If it throws, the call ends with that exception.
/// @throws std::invalid_argument if `is_ready` is an empty function.
template <operation Op, result_predicate<Op> Predicate>
[[nodiscard]] polling_operation<std::decay_t<Op>, std::decay_t<Predicate>> poll_until(Op&& op,
                                                                                      Predicate&& is_ready) {
    return {std::forward<Op>(op), std::forward<Predicate>(is_ready)};
}

/// @cond
// A diagnostic overload for a predicate that is a coroutine.
template <operation Op, detail::returns_coroutine<const result_of_t<Op>&> Predicate>
[[nodiscard]] std::decay_t<Op> poll_until(Op&& op, Predicate&& /*is_ready*/) {
    detail::reject_coroutine<Predicate, const result_of_t<Op>&>();
    return std::forward<Op>(op);
}
/// @endcond

} // namespace ASIO_RETRY_NAMESPACE
