#pragma once

#include <asio_retry/detail/pool/pool_core.hpp>
#include <asio_retry/detail/retry/other_executor.hpp>
#include <asio_retry/failover.hpp>

#include <functional>
#include <memory>
#include <type_traits>
#include <utility>

// One attempt of a `pool_operation`.
namespace ASIO_RETRY_NAMESPACE::detail {

ASIO_RETRY_DETAIL_COROUTINES_BEGIN

/// What copies of a pool share with its operations.
template <class Connection, class Replica>
struct pool_state {
    using opener = shared_function<asio::awaitable<Connection>(const Replica&)>;

    pool_state(const replica_set<Replica>& given, opener how, const pool_options& options, const char* options_name)
        : replicas{given}, open{std::move(how)}, core{get_table(given), options, options_name} {
        if (!open) reject_empty_function("connection_pool");
    }

    replica_set<Replica> replicas;
    opener open;
    pool_core core;
};

template <class Op, class Connection>
using returned_on = std::remove_cvref_t<decltype(call_on(std::declval<Op&>(), std::declval<Connection&>(),
                                                         std::declval<attempt&>()))>;

template <class Result, class Op, class Connection>
asio::awaitable<Result> call_plain_on(Op& op, Connection& leased, attempt& current) {
    co_return call_on(op, leased, current);
}

/// Invokes `op`, and converts its result to an awaitable.
template <class Op, class Connection>
[[nodiscard]] auto start_on(Op& op, Connection& leased, attempt& current) {
    using returned = returned_on<Op, Connection>;
    if constexpr (is_awaitable_on<returned, asio::any_io_executor>) {
        return call_on(op, leased, current);
    } else if constexpr (asio::is_deferred<returned>::value) {
        return call_on(op, leased, current)(asio::use_awaitable);
    } else if constexpr (return_traits<returned>::is_async) {
        return adapter<returned>::template adapt<asio::any_io_executor>(call_on(op, leased, current));
    } else {
        return call_plain_on<returned>(op, leased, current);
    }
}

/// It has its own copies of `open` and `server`, since it may outlive the attempt and the pool.
template <class Connection, class Replica>
asio::awaitable<void> open_into(std::optional<Connection>& opened,
                                typename pool_state<Connection, Replica>::opener open, Replica server) {
    opened.emplace(co_await open(server));
}

template <class Connection, class Replica>
asio::awaitable<Connection*> open_pooled(const pool_state<Connection, Replica>& pool, lease_context& lease) {
    attempt& current = *lease.current;
    if (pooled_connection* const drained = co_await pool.core.async_acquire_drained(current))
        co_return std::addressof(*static_cast<pooled_connection_of<Connection>*>(drained)->opened);
    pool.core.begin_opening(lease);
    for (bool is_first_try = true;; is_first_try = false) {
        try {
            auto unopened = std::make_unique<pooled_connection_of<Connection>>();
            std::optional<Connection>& opened = unopened->opened;
            co_await pool.core.async_open(
                current, std::move(unopened),
                detail::open_into<Connection, Replica>(opened, pool.open, replica_of<Replica>(current).value));
            pool_core::end_opening(lease);
            co_return std::addressof(*opened);
        } catch (const std::exception& thrown) {
            if (pool.core.try_free_descriptors(thrown) && is_first_try) continue;
            connection_traits<Connection>::open_failed(thrown, current);
            throw;
        }
    }
}

template <class Connection, class Replica, class Op>
auto open_and_start(const pool_state<Connection, Replica>& pool, Op& op, attempt& current)
    -> decltype(start_on(op, std::declval<Connection&>(), current)) {
    if constexpr (requires { op.before_opening(current); }) op.before_opening(current);
    lease_context lease = pool_core::make_lease_context(current);
    Connection* const leased = co_await open_pooled(pool, lease);
    connection_traits<Connection>::begin_use(*leased, lease);
    co_return co_await start_on(op, *leased, current);
}

/// Starts an attempt. It is not a coroutine, so an idle connection costs no frame. The connection is released with
/// the attempt's replica lease, after the result has been classified.
template <class Connection, class Replica, class Op>
[[nodiscard]] auto pooled_attempt(const pool_state<Connection, Replica>& pool, Op& op, attempt& current)
    -> decltype(start_on(op, std::declval<Connection&>(), current)) {
    pooled_connection* const idle = pool.core.try_acquire_idle(current);
    if (idle == nullptr) return open_and_start(pool, op, current);
    Connection& leased = *static_cast<pooled_connection_of<Connection>*>(idle)->opened;
    connection_traits<Connection>::begin_use(leased, pool_core::make_lease_context(current));
    return start_on(op, leased, current);
}

ASIO_RETRY_DETAIL_COROUTINES_END

} // namespace ASIO_RETRY_NAMESPACE::detail
