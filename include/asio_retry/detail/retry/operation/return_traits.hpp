#pragma once

#include <asio_retry/detail/core/operation_result.hpp>
#include <asio_retry/detail/platform/asio.hpp>
#include <asio_retry/detail/retry/operation/unsupported_task.hpp>
#include <asio_retry/outcome.hpp>
#include <asio_retry/result_traits.hpp>

#include ASIO_RETRY_DETAIL_ASIO(as_tuple.hpp)
#include ASIO_RETRY_DETAIL_ASIO(deferred.hpp)
#include ASIO_RETRY_DETAIL_ASIO(use_awaitable.hpp)

#include <cstddef>
#include <exception>
#include <optional>
#include <tuple>
#include <type_traits>

// For each type that an operation may return: its result, and how that is stored.
namespace ASIO_RETRY_NAMESPACE::detail {

/// Whether a failed read or write transferred bytes, so that a retry would start at the wrong offset.
template <class Result>
[[nodiscard]] bool has_transferred_bytes(const Result& /*any other*/) noexcept {
    return false;
}
template <either_error_code Code>
[[nodiscard]] bool has_transferred_bytes(const std::tuple<Code, std::size_t>& failed) noexcept {
    return std::get<1>(failed) > 0;
}

/// The traits of an attempt that returns `Result` with no separate error code.
template <class Result, bool IsAsync, class Executor = asio::any_io_executor>
struct gives {
    using result = Result;
    using executor = Executor;
    static constexpr bool is_async = IsAsync;
    static constexpr bool reports_code = false;

    template <class Value>
    static void store(std::optional<storable<result>>& value, operation_result& /*end*/, Value&& given) {
        value.emplace(std::forward<Value>(given));
    }
};

/// An operation that returns a plain value.
template <class Returned>
struct return_traits : gives<Returned, false> {};

template <class T, class Executor>
struct return_traits<asio::awaitable<T, Executor>> : gives<T, true, Executor> {};

/// For an adapter whose failures have a value too, such as a response. The call's result is the value alone,
/// which is moved from if `T` is a reference.
template <class T>
struct with_result {
    T value;
    operation_result end;
};

template <class T>
struct return_traits<asio::awaitable<with_result<T>>> : gives<std::remove_reference_t<T>, true> {
    static void store(std::optional<std::remove_reference_t<T>>& value, operation_result& end,
                      with_result<T>&& given) {
        value.emplace(std::move(given.value));
        end = std::move(given.end);
    }
};

/// Starting such a task fails a static_assert. Its result type is defined so that this is the only error.
template <unsupported_task Task>
struct return_traits<Task> : gives<typename awaited<Task>::type, true> {};

template <class... Ts>
struct values {
    using result = std::conditional_t<sizeof...(Ts) == 0, void, std::tuple<Ts...>>;
};
template <class T>
struct values<T> {
    using result = T;
};

/// The traits of a deferred operation that completes with `Args`. `result` is the type of a `co_await` on it.
template <class Args>
struct deferred_traits;

template <class... Ts>
struct deferred_traits<std::tuple<Ts...>> : values<Ts...> {
    static constexpr bool reports_code = false;

    template <class Value>
    static void store(std::optional<Value>& value, operation_result& /*end*/, std::tuple<Ts...>&& args) {
        std::apply([&](Ts&... given) { value.emplace(std::move(given)...); }, args);
    }
};

template <class... Ts>
struct deferred_traits<std::tuple<error_code, Ts...>> : values<Ts...> {
    static constexpr bool reports_code = true;
    using arguments = std::tuple<error_code, Ts...>;

    template <class Value>
    static void store(std::optional<Value>& value, operation_result& end, arguments&& args) {
        std::apply([&](error_code /*code*/, Ts&... given) { value.emplace(std::move(given)...); }, args);
        if (!std::get<0>(args)) return;
        end.failed.emplace(std::get<0>(args));
        if (has_transferred_bytes(args)) end.type = operation_result::kind::partial_transfer;
    }
};

template <class... Ts>
struct deferred_traits<std::tuple<std::exception_ptr, Ts...>> : values<Ts...> {
    static constexpr bool reports_code = false;

    template <class Value>
    static void store(std::optional<Value>& value, operation_result& end,
                      std::tuple<std::exception_ptr, Ts...>&& args) {
        if (std::get<0>(args)) {
            end.failed.emplace(std::get<0>(args));
        } else {
            std::apply([&](auto& /*none*/, Ts&... given) { value.emplace(std::move(given)...); }, args);
        }
    }
};

using as_tuple_awaitable = asio::as_tuple_t<asio::use_awaitable_t<>>;

template <class Deferred>
    requires asio::is_deferred<Deferred>::value
struct return_traits<Deferred>
    : deferred_traits<typename std::invoke_result_t<Deferred, as_tuple_awaitable>::value_type> {
    using is_deferred = void;
    using executor = asio::any_io_executor;
    static constexpr bool is_async = true;
};

} // namespace ASIO_RETRY_NAMESPACE::detail
