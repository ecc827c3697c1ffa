#pragma once

#include <asio_retry/detail/retry/operation/results.hpp>
#include <asio_retry/detail/retry/other_executor.hpp>
#include <asio_retry/testing/async_sleep.hpp>

#include ASIO_RETRY_DETAIL_ASIO(error.hpp)

#include <exception>
#include <utility>

namespace ASIO_RETRY_NAMESPACE::detail {
ASIO_RETRY_DETAIL_COROUTINES_BEGIN

/// The fault injected into one attempt: a delay, then an error. Both are optional.
struct fault {
    duration stall{};
    error_code code;
};

/// An attempt of `op` with a pending fault. It has the return traits of `op`, so the call's result and signature
/// are the same as in production.
template <class Op>
struct faulty_attempt {
    faulty_attempt(Op given, attempt& running, fault injected)
        : op{std::move(given)}, current{&running}, drawn{injected} {}

    Op op;
    attempt* current;
    fault drawn;
};

template <class Op>
struct return_traits<faulty_attempt<Op>> : traits_of<Op> {
    static constexpr bool is_async = true;

    static void store(value_of<Op>& value, operation_result& end, with_result<value_of<Op>>&& given) {
        if (given.value) value.emplace(std::move(*given.value));
        end = std::move(given.end);
    }
};

template <class Op>
struct adapter<faulty_attempt<Op>> {
    template <class Executor>
    static asio::awaitable<with_result<value_of<Op>>, Executor> adapt(faulty_attempt<Op> next) {
        error_code code = next.drawn.code;
        if (next.drawn.stall > duration::zero()) {
            try {
                co_await with_executor_type<Executor>(testing::async_sleep(next.drawn.stall));
            } catch (const system_error& cancelled) {
                code = cancelled.code();
            }
            if (get_state(*next.current).interrupted != interruption::none) code = asio::error::operation_aborted;
        }

        with_result<value_of<Op>> made;
        if (!code) {
            ASIO_RETRY_DETAIL_MAKE_ATTEMPT(Op, next.op, *next.current, made.end, made.value, Executor)
        } else if constexpr (traits_of<Op>::reports_code || reports_by_value<typename traits_of<Op>::result>) {
            made.end.failed.emplace(code);
        } else {
            made.end.failed.emplace(std::make_exception_ptr(system_error{code}));
        }
        co_return std::move(made);
    }
};

ASIO_RETRY_DETAIL_COROUTINES_END
} // namespace ASIO_RETRY_NAMESPACE::detail
