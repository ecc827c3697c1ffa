#pragma once

/// @file
/// Awaiting several awaitables concurrently.

#include <asio_retry/detail/runtime/spawn.hpp>
#include <asio_retry/outcome.hpp>

#include <concepts>
#include <cstddef>
#include <iterator>
#include <optional>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

namespace ASIO_RETRY_NAMESPACE {

namespace detail {
ASIO_RETRY_DETAIL_COROUTINES_BEGIN

[[nodiscard]] asio::awaitable<void> run_concurrently(std::vector<asio::awaitable<void>> branches);

template <class... T>
using all_results = std::conditional_t<(std::is_void_v<T> && ...), void, std::tuple<storable<T>...>>;

template <class T>
using each_result = std::conditional_t<std::is_void_v<T>, void, std::vector<storable<T>>>;

template <class Range>
using awaited_in = typename std::remove_cvref_t<decltype(*std::begin(std::declval<Range&>()))>::value_type;

template <class Range>
concept range_of_awaitables = requires(Range& range) {
    { std::move(*std::begin(range)) } -> std::same_as<asio::awaitable<awaited_in<Range>>&&>;
    std::end(range);
};

template <std::size_t... Index, class... T>
asio::awaitable<all_results<T...>> await_all(std::index_sequence<Index...>, asio::awaitable<T>... tasks) {
    std::tuple<std::optional<storable<T>>...> results;
    std::vector<asio::awaitable<void>> branches;
    branches.reserve(sizeof...(tasks));
    (branches.push_back(detail::store_result(std::move(tasks), std::get<Index>(results))), ...);
    co_await run_concurrently(std::move(branches));
    if constexpr (!std::is_void_v<all_results<T...>>) {
        co_return all_results<T...>{std::move(*std::get<Index>(results))...};
    }
}

template <class T>
asio::awaitable<each_result<T>> await_each(std::vector<asio::awaitable<T>> tasks) {
    std::vector<std::optional<storable<T>>> results(tasks.size());
    std::vector<asio::awaitable<void>> branches;
    branches.reserve(tasks.size());
    for (auto& task : tasks) branches.push_back(detail::store_result(std::move(task), results[branches.size()]));
    co_await run_concurrently(std::move(branches));
    if constexpr (!std::is_void_v<T>) {
        std::vector<T> values;
        values.reserve(results.size());
        for (auto& result : results) values.push_back(std::move(*result));
        co_return values;
    }
}

ASIO_RETRY_DETAIL_COROUTINES_END
} // namespace detail

/// Awaits several awaitables concurrently. Unlike Asio's `&&`, it never replaces an error with the cancellation
/// that the error caused.
///
/// If a task throws, the others are cancelled. It completes only when every task has finished.
///
/// @param tasks The awaitables. They start when the result is awaited, and inherit the enclosing attempt's context.
/// @return A tuple of the results, with `std::monostate` for a `void` task, or `void` if all tasks are `void`.
/// @throws ... The first exception that is not a cancellation error, or else the first exception.
///
/// @par Cancellation
/// A cancellation is forwarded to every task.
///
/// @par Thread safety
/// The tasks never run in parallel: if the executor may use several threads, they run on one strand.
template <class... T>
[[nodiscard]] asio::awaitable<detail::all_results<T...>> when_all(asio::awaitable<T>... tasks) {
    return detail::await_all(std::index_sequence_for<T...>{}, std::move(tasks)...);
}

/// Awaits a range of awaitables concurrently, with the errors and cancellation of the variadic overload.
/// @param tasks A range of `awaitable<T>`, which may be empty. Its elements are moved out before this returns.
/// @return A `std::vector<T>` of the results in the order of `tasks`, or `void` if `T` is `void`.
template <detail::range_of_awaitables Range>
[[nodiscard]] asio::awaitable<detail::each_result<detail::awaited_in<Range>>> when_all(Range&& tasks) {
    std::vector<asio::awaitable<detail::awaited_in<Range>>> moved_tasks;
    // NOLINTNEXTLINE(performance-inefficient-vector-operation): a range need not know its size
    for (auto&& task : tasks) moved_tasks.push_back(std::move(task));
    return detail::await_each(std::move(moved_tasks));
}

} // namespace ASIO_RETRY_NAMESPACE
