#pragma once

/// @file
/// Pipelines: a retried call for each item of a source, with bounded concurrency and backpressure.

#include <asio_retry/detail/pipeline/typed_tasks.hpp>
#include <asio_retry/for_each_options.hpp>
#include <asio_retry/outcome.hpp>
#include <asio_retry/policy.hpp>

#include <concepts>
#include <optional>
#include <span>
#include <utility>
#include <vector>

namespace ASIO_RETRY_NAMESPACE {

/// A range, or a callable that returns a `std::optional` item or an awaitable of one. An empty `optional` ends the
/// source.
template <class Source>
concept item_source = std::constructible_from<detail::source_of<Source>, Source> &&
                      std::same_as<typename detail::traits_of_call<detail::source_of<Source>>::result,
                                   std::optional<detail::item_of<Source>>>;

/// A callable that makes one attempt for an item or a batch, as `op(input, attempt&)` or `op(input)`. It may
/// instead return the result of failover() or connection_pool::with.
template <class Op, class Input>
concept item_operation =
    std::constructible_from<std::decay_t<Op>, Op> && operation<detail::operation_of<Op, Input>>;

/// A callable that receives each item and its result, as `sink(Item, outcome<R>)`. It may be a coroutine.
template <class Sink, class Item, class R>
concept item_sink =
    std::constructible_from<std::decay_t<Sink>, Sink> && std::invocable<std::decay_t<Sink>&, Item, outcome<R>>;

namespace detail {
template <class Source, class Op>
using item_result = result_of_t<operation_of<Op, item_of<Source>>>;

template <class Source>
using batch_of = std::span<const item_of<Source>>;
template <class Source, class Op>
using batch_result = typename result_of_t<operation_of<Op, batch_of<Source>>>::value_type;
} // namespace detail

/// Makes a retried call for each item of a source, with bounded concurrency, and passes the results to a sink.
///
/// Each item that is read reaches `sink` exactly once, whatever ends the stage. The stage waits for an outage to
/// end, reduces its concurrency under overload, and fails a poison item: one that fails while others succeed.
/// [Pipelines](docs/pipelines.md) has the rules.
///
/// @param source The items: see asio_retry::item_source. It is read only while the window has space.
/// @param op Makes one attempt for a `const Item&`: see asio_retry::item_operation.
/// @param sink Invoked as `sink(Item, outcome<R>)`, for one item at a time.
/// @param retry_policy Applies to each item. A guard delays the stage instead of failing an item.
/// @param options The concurrency, ordering, window and outage timeout.
/// @return The item counts, after the sink has received the last item that was read.
/// @throws std::invalid_argument at once, for an invalid option or an empty function.
/// @throws retry_error if `options.patience` or a deadline expired before the source ended.
/// @throws system_error with `operation_aborted` after a cancellation.
/// @throws ... The first exception from `source`, `sink` or an observer, after the items already read have
///     finished.
///
/// @par Cancellation
/// A cancellation stops reading and cancels the running attempts. The items still reach the sink, and each
/// invocation of it has 5 s to finish. One that takes longer is cancelled, and later ones are cancelled when they
/// suspend.
///
/// @par Object lifetimes
/// The stage owns its arguments, except that a range passed as an lvalue must stay alive until it completes.
///
/// @par Thread safety
/// `source`, `op` and `sink` run on one strand.
template <item_source Source, item_operation<detail::item_of<Source>> Op,
          item_sink<detail::item_of<Source>, detail::item_result<Source, Op>> Sink>
[[nodiscard]] asio::awaitable<for_each_report> async_for_each(Source&& source, Op&& op, Sink&& sink,
                                                              policy retry_policy = {},
                                                              const for_each_options& options = {}) {
    const batch_options of_one{options.concurrency, options.ordered, options.window, options.patience, 1};
    return detail::run_stage(
        detail::make_stage<detail::single_task, detail::item_result<Source, Op>>(
            std::forward<Source>(source), std::forward<Op>(op), std::forward<Sink>(sink), options.ordered),
        std::move(retry_policy), of_one, "for_each_options");
}

/// Like async_for_each(), for an operation that processes a batch of items in one request.
///
/// Only the items that failed retryably are sent again, under a new idempotency key. A batch that is rejected as a
/// whole is bisected. A batch that may have been applied is bisected only under policy::idempotent; otherwise it is
/// sent again with the same key, or fails.
///
/// Errors, cancellation, lifetimes and thread safety are those of async_for_each().
///
/// @param source The items: see asio_retry::item_source.
/// @param op Takes a `std::span<const Item>`, and returns a `std::vector` with one result for each item, in order.
///     If the vector has another size, all the items fail as `committed`.
/// @param sink Invoked as `sink(Item, outcome<R>)`, for one item at a time, where `R` is the vector's element type.
/// @param retry_policy Applies to each item.
/// @param options The batch size, linger time, concurrency, ordering, window and outage timeout.
/// @return The item counts, after the sink has received the last item that was read.
template <item_source Source, item_operation<detail::batch_of<Source>> Op,
          item_sink<detail::item_of<Source>, detail::batch_result<Source, Op>> Sink>
[[nodiscard]] asio::awaitable<for_each_report> async_for_each_batch(Source&& source, Op&& op, Sink&& sink,
                                                                    policy retry_policy = {},
                                                                    const batch_options& options = {}) {
    return detail::run_stage(
        detail::make_stage<detail::batch_task, detail::batch_result<Source, Op>>(
            std::forward<Source>(source), std::forward<Op>(op), std::forward<Sink>(sink), options.ordered),
        std::move(retry_policy), options, "batch_options");
}

} // namespace ASIO_RETRY_NAMESPACE
