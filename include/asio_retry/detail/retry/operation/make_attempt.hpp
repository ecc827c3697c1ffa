#pragma once

#include <asio_retry/detail/retry/operation/operation.hpp>

#include <concepts>
#include <exception>
#include <type_traits>

// Runs every kind of operation in the same steps: start it, await it unless it returns a plain value, and store the
// result.
namespace ASIO_RETRY_NAMESPACE::detail {

/// Makes an attempt of an operation that returns a plain value.
template <class Op>
void invoke_synchronous(Op& op, attempt& current, value_of<Op>& value) {
    if constexpr (std::is_void_v<returned_by<Op>>) {
        invoker<Op>::call(op, current);
        value.emplace();
    } else {
        value.emplace(invoker<Op>::call(op, current));
    }
}

/// Converts any other asynchronous return type to an `awaitable<T, Executor>`. Each specialisation is in the header
/// of the code that it needs.
template <class Returned>
struct adapter {
    template <class Executor>
    static asio::awaitable<typename return_traits<Returned>::result, Executor> adapt(const Returned& /*task*/) {
        explain_unsupported_task<Returned>();
        return {};
    }
};

/// Starts an attempt of an asynchronous operation, as an awaitable for a coroutine on an `Executor`.
template <class Executor = asio::any_io_executor, class Op>
[[nodiscard]] auto start(Op& op, attempt& current) {
    using returned = returned_by<Op>;
    if constexpr (asio::is_deferred<returned>::value) {
        return invoker<Op>::call(op, current)(as_tuple_awaitable{});
    } else if constexpr (is_awaitable_on<returned, Executor>) {
        return invoker<Op>::call(op, current);
    } else {
        return adapter<returned>::template adapt<Executor>(invoker<Op>::call(op, current));
    }
}

template <class Op>
inline constexpr bool awaits_void =
    std::is_void_v<typename decltype(start(std::declval<Op&>(), std::declval<attempt&>()))::value_type>;

// Makes one attempt inside the enclosing coroutine, and stores its value or what it threw. A macro, because a
// function that awaits would cost every attempt another frame. The last argument is that coroutine's
// executor type, if it is not the default.
#define ASIO_RETRY_DETAIL_MAKE_ATTEMPT(Op, op, current, end, value, ...)                                           \
    try {                                                                                                          \
        if constexpr (!traits_of<Op>::is_async) {                                                                  \
            invoke_synchronous(op, current, value);                                                                \
        } else if constexpr (awaits_void<Op>) {                                                                    \
            co_await start<__VA_ARGS__>(op, current);                                                              \
            (value).emplace();                                                                                     \
        } else {                                                                                                   \
            traits_of<Op>::store(value, end, co_await start<__VA_ARGS__>(op, current));                            \
        }                                                                                                          \
    } catch (const std::exception& thrown) {                                                                       \
        (end).failed = current_failure(thrown);                                                                    \
    } catch (...) {                                                                                                \
        (end).failed.emplace(std::current_exception());                                                            \
    }

} // namespace ASIO_RETRY_NAMESPACE::detail
