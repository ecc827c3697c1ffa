#pragma once

/// @file
/// Failover and load balancing over a replica_set.

#include <asio_retry/detail/core/call_state.hpp>
#include <asio_retry/detail/retry/operation/operation.hpp>
#include <asio_retry/replica_set.hpp>

#include <concepts>
#include <functional>
#include <type_traits>
#include <utility>

namespace ASIO_RETRY_NAMESPACE {

/// A callable that makes one attempt on one replica, as `op(const T&, attempt&)` or else as `op(const T&)`.
template <class Op, class T>
concept replica_operation =
    std::constructible_from<std::decay_t<Op>, Op> &&
    (std::invocable<std::decay_t<Op>&, const T&, attempt&> || std::invocable<std::decay_t<Op>&, const T&>);

/// The operation that failover() returns. It has no call operator, so that no wrapper can hide the replicas from
/// the call.
template <replica T, replica_operation<T> Op>
class failover_operation {
public:
    /// Constructs the operation, as failover() does.
    /// @param replicas The set, whose handle is copied.
    /// @param op Makes one attempt on one replica.
    /// @throws std::invalid_argument if `op` is an empty function.
    failover_operation(const replica_set<T>& replicas, Op op) : replicas_{replicas}, op_{std::move(op)} {
        if (detail::is_empty_function(op_)) detail::reject_empty_function("failover");
    }

private:
    friend detail::invoker<failover_operation>;
    friend detail::invoker<const failover_operation>;

    replica_set<T> replicas_;
    Op op_;
};

namespace detail {

/// The `value` and `id` of an attempt's replica, valid for that attempt. Its call's set must be a `replica_set<T>`,
/// and not empty.
template <replica T>
[[nodiscard]] const replica_value_of<T>& replica_of(attempt& current) {
    return replica_value_of<T>::from(get_replica(current));
}

/// Invokes `op(target, current)`, or `op(target)` if `op` takes no attempt.
template <class Op, class Target>
decltype(auto) call_on(Op& op, Target& target, attempt& current) {
    if constexpr (std::invocable<Op&, Target&, attempt&>) {
        return std::invoke(op, target, current);
    } else {
        return std::invoke(op, target);
    }
}

template <class Failover>
struct replica_type {};
template <class T, class Op>
struct replica_type<failover_operation<T, Op>> {
    using type = T;
};

template <class Failover>
    requires requires { typename replica_type<std::remove_const_t<Failover>>::type; }
struct invoker<Failover> {
    using value_type = typename replica_type<std::remove_const_t<Failover>>::type;

    static decltype(auto) call(Failover& failover, attempt& current) {
        return call_on(failover.op_, replica_of<value_type>(current).value, current);
    }

    template <class Value>
    [[nodiscard]] static bool accepts(Failover& /*failover*/, const Value& /*value*/) noexcept {
        return true;
    }

    static void begin_call(Failover& failover, detail::call_state& call) {
        use_replicas(call, get_table(failover.replicas_));
    }
};

} // namespace detail

/// Returns an operation for async_retry() or async_hedge() that selects a replica for each attempt.
///
/// After a retryable failure, the call fails over at once to a replica that it has not tried. When none is left, it
/// waits for its backoff and starts another round. See [Replicas](docs/replicas.md).
///
/// @param replicas The set. The result holds a handle to it, so the argument need not outlive the call.
/// @param op Invoked as `op(replica, attempt)` or `op(replica)`, and stored by value. The reference to the replica
///     is valid until that attempt ends, even if the set is replaced.
/// @throws std::invalid_argument if `op` is an empty function.
template <replica T, replica_operation<T> Op>
[[nodiscard]] failover_operation<T, std::decay_t<Op>> failover(const replica_set<T>& replicas, Op&& op) {
    return {replicas, std::forward<Op>(op)};
}

} // namespace ASIO_RETRY_NAMESPACE
