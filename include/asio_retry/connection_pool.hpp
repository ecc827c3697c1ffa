#pragma once

/// @file
/// A connection pool for any protocol.

#include <asio_retry/detail/pool/pooled_attempt.hpp>
#include <asio_retry/detail/retry/diagnostics.hpp>
#include <asio_retry/pool_options.hpp>
#include <asio_retry/replicas.hpp>

#include <concepts>
#include <functional>
#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

namespace ASIO_RETRY_NAMESPACE {

/// A callable that makes one attempt on a connection, as `op(Connection&, attempt&)` or else as `op(Connection&)`.
template <class Op, class Connection>
concept connection_operation =
    std::constructible_from<std::decay_t<Op>, Op> &&
    (std::invocable<std::decay_t<Op>&, Connection&, attempt&> || std::invocable<std::decay_t<Op>&, Connection&>);

/// The operation that connection_pool::with returns. It shares ownership of the pool.
template <std::move_constructible Connection, replica Replica, connection_operation<Connection> Op>
class pool_operation {
public:
    /// Used by connection_pool::with.
    /// @param pool The pool's state.
    /// @param op Makes one attempt on a connection.
    template <class Given>
        requires std::constructible_from<Op, Given>
    pool_operation(std::shared_ptr<const detail::pool_state<Connection, Replica>> pool, Given&& op)
        : pool_{std::move(pool)}, op_(std::forward<Given>(op)) {
        if (detail::is_empty_function(op_)) detail::reject_empty_function("with");
    }

private:
    friend detail::invoker<pool_operation>;
    friend detail::invoker<const pool_operation>;

    std::shared_ptr<const detail::pool_state<Connection, Replica>> pool_;
    Op op_;
};

namespace detail {

template <class T>
inline constexpr bool is_pool_operation = false;
template <class Connection, class Replica, class Op>
inline constexpr bool is_pool_operation<pool_operation<Connection, Replica, Op>> = true;

template <class Pooled>
    requires is_pool_operation<std::remove_const_t<Pooled>>
struct invoker<Pooled> {
    static auto call(Pooled& pooled, attempt& current) {
        return pooled_attempt(*pooled.pool_, pooled.op_, current);
    }
    [[nodiscard]] static bool accepts(Pooled& /*pooled*/, const auto& /*value*/) noexcept { return true; }
    static void begin_call(Pooled& pooled, detail::call_state& call) { pooled.pool_->core.begin_call(call); }
};

/// The diagnostic for an argument of `with` that is no `connection_operation`. It returns an operation with the
/// result that the caller most likely expects, so that the static_assert is the only error.
template <class Connection, class Op>
auto explain_connection_operation() {
    using stored = std::decay_t<Op>;
    if constexpr (!std::constructible_from<stored, Op>) {
        explain_operation<Op>();
    } else {
        static_assert(false,
                      "asio_retry: the pool keeps the connection, so the operation must take it by reference, "
                      "as op(Connection&) or op(Connection&, asio_retry::attempt&)");
    }
    if constexpr (std::invocable<stored&, Connection, attempt&>) {
        return std::function<std::invoke_result_t<stored&, Connection, attempt&>()>{};
    } else if constexpr (std::invocable<stored&, Connection>) {
        return std::function<std::invoke_result_t<stored&, Connection>()>{};
    } else {
        return std::function<void()>{};
    }
}

} // namespace detail

/// A pool of connections of any protocol, to one server or to the replicas of a service.
///
/// [Sockets](docs/sockets.md) has its rules, and examples.
///
/// @tparam Connection A movable connection type, such as `asio::ip::tcp::socket`.
/// @tparam Replica The value that identifies a server.
///
/// @par Object lifetimes
/// The pool and the execution contexts that use it may be destroyed in any order. A connection is closed at the
/// latest with the context that opened it, or with the last handle and operation.
///
/// @par Thread safety
/// Copies are handles to one thread-safe state. A connection is leased only to calls on the execution context that
/// opened it. An idle one may be destroyed on any thread, under the pool's lock.
template <std::move_constructible Connection, replica Replica = host_service>
class connection_pool {
public:
    /// A function that connects to a replica and performs any handshake.
    ///
    /// Calls on several threads may invoke it concurrently. It runs as a separate coroutine, which may continue for
    /// up to `open_timeout` after its call has timed out, so it must own everything that it uses. Any failure of it
    /// but a local error counts against the replica.
    using opener = shared_function<asio::awaitable<Connection>(const Replica&)>;

    /// Constructs a pool for a set of replicas. It opens no connection until a call needs one.
    /// @param replicas The set, whose handle is copied.
    /// @param open Opens one connection.
    /// @param options The pool's limits and timeouts.
    /// @throws std::invalid_argument if `open` is empty or an option is invalid.
    connection_pool(const replica_set<Replica>& replicas, opener open, const pool_options& options = {})
        : state_{std::make_shared<state>(replicas, std::move(open), options, "pool_options")} {}

    /// Constructs a pool for one server.
    /// @param server The server.
    /// @param open Opens one connection.
    /// @param options The pool's limits and timeouts.
    /// @throws std::invalid_argument if `open` is empty or an option is invalid.
    connection_pool(const Replica& server, opener open, const pool_options& options = {})
        : connection_pool{replica_set<Replica>{std::vector<Replica>(1, server)}, std::move(open), options} {}

    /// Constructs a handle to the same state. A move also copies, so that no handle is ever empty.
    connection_pool(const connection_pool&) = default;
    /// Makes this a handle to the state of another.
    connection_pool& operator=(const connection_pool&) = default;
    ~connection_pool() = default;

    /// Returns an operation for async_retry() or async_hedge() that leases a connection for each attempt.
    ///
    /// It selects replicas as failover() does. The connection returns to the pool if the attempt was not
    /// interrupted, and either succeeded or called attempt::keep_connection. Otherwise it is closed.
    ///
    /// @param op Invoked as `op(connection, attempt)` or `op(connection)`, and stored by value. It must take the
    ///     connection by reference, and has exclusive use of it until the attempt ends.
    /// @throws std::invalid_argument if `op` is an empty function.
    ///
    /// @par Cancellation
    /// If the connection is a socket or has `lowest_layer()`, it is closed when its attempt is interrupted.
    ///
    /// @par Object lifetimes
    /// The result shares ownership of the pool, so this handle need not outlive the call.
    template <connection_operation<Connection> Op>
    [[nodiscard]] pool_operation<Connection, Replica, std::decay_t<Op>> with(Op&& op) const {
        return {state_, std::forward<Op>(op)};
    }

    /// @cond
    // Exists only for its compile error.
    template <class Op>
        requires(!connection_operation<Op, Connection>)
    auto with(Op&& /*op*/) const {
        return detail::explain_connection_operation<Connection, Op>();
    }
    /// @endcond

    /// Returns the pool's replica set, for its status or to replace its replicas.
    [[nodiscard]] const replica_set<Replica>& replicas() const noexcept { return state_->replicas; }

private:
    using state = detail::pool_state<Connection, Replica>;

    std::shared_ptr<const state> state_;
};

} // namespace ASIO_RETRY_NAMESPACE
