#pragma once

/// @file
/// Fault injection.

#include <asio_retry/any_duration.hpp>
#include <asio_retry/detail/testing/faulty_attempt.hpp>

#include ASIO_RETRY_DETAIL_ASIO(error.hpp)

#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <type_traits>
#include <utility>

namespace ASIO_RETRY_NAMESPACE {

namespace testing {

/// The options of inject_faults().
struct fault_options {
    /// The probability that an attempt fails, from 0 to 1.
    double failure_rate = 0;
    /// The code of an injected failure. It must not be zero.
    error_code code = asio::error::connection_reset;
    /// The probability that an attempt is delayed first, from 0 to 1. It is independent of `failure_rate`.
    double slow_rate = 0;
    /// The length of an injected delay. It must not be negative.
    saturated_duration delay = std::chrono::seconds{1};
    /// The same seed produces the same sequence of faults on every platform.
    std::uint64_t seed = 0;
};

} // namespace testing

namespace detail {

/// Copies draw from one thread-safe sequence, or every call would meet the same faults.
class fault_source {
public:
    explicit fault_source(const testing::fault_options& options);

    [[nodiscard]] fault next() const;

private:
    struct state;
    std::shared_ptr<state> state_;
};

} // namespace detail

namespace testing {

/// The operation that inject_faults() returns. Copies share one thread-safe random sequence.
template <class Op>
class faulty_operation {
public:
    /// Constructs the operation, as inject_faults() does.
    /// @param op The operation to wrap.
    /// @param options The faults to inject.
    /// @throws std::invalid_argument for an invalid option.
    faulty_operation(Op op, const fault_options& options) : op_{std::move(op)}, faults_{options} {}

    /// Makes the attempt `current` on `replica`. failover() invokes this if the wrapped operation takes a replica.
    template <class Replica>
        requires std::invocable<Op&, const Replica&, attempt&> || std::invocable<Op&, const Replica&>
    [[nodiscard]] auto operator()(const Replica& replica, attempt& current) {
        auto on_replica = [&, this]() -> decltype(auto) {
            if constexpr (std::invocable<Op&, const Replica&, attempt&>) {
                return std::invoke(op_, replica, current);
            } else {
                return std::invoke(op_, replica);
            }
        };
        return detail::faulty_attempt{on_replica, current, faults_.next()};
    }

private:
    friend detail::invoker<faulty_operation>;
    friend detail::invoker<const faulty_operation>;

    Op op_;
    detail::fault_source faults_;
};

/// Returns an operation that delays some attempts, and fails some without invoking the wrapped operation.
///
/// A failure is reported as `op` reports its own: as an error code, or as a thrown `system_error`. A delay follows
/// virtual time, and a timeout or a cancellation ends it. The wrapper may be inside or outside poll_until() and
/// failover().
///
/// @param op The operation to wrap, which is stored by value.
/// @param options The faults to inject.
/// @throws std::invalid_argument for an invalid option.
template <class Op>
    requires std::constructible_from<std::decay_t<Op>, Op>
[[nodiscard]] faulty_operation<std::decay_t<Op>> inject_faults(Op&& op, const fault_options& options) {
    return {std::forward<Op>(op), options};
}

} // namespace testing

namespace detail {

template <class Op>
inline constexpr bool is_polled<testing::faulty_operation<Op>> = is_polled<Op>;

template <class T>
inline constexpr bool is_faulty = false;
template <class Op>
inline constexpr bool is_faulty<testing::faulty_operation<Op>> = true;

template <class Faulty>
    requires is_faulty<std::remove_const_t<Faulty>>
struct invoker<Faulty> {
    using wrapped = std::remove_reference_t<decltype((std::declval<Faulty&>().op_))>;

    static faulty_attempt<std::reference_wrapper<wrapped>> call(Faulty& faulty, attempt& current)
        requires callable_operation<wrapped>
    {
        return {std::reference_wrapper<wrapped>{faulty.op_}, current, faulty.faults_.next()};
    }

    template <class Value>
    [[nodiscard]] static bool accepts(Faulty& faulty, const Value& value) {
        return invoker<wrapped>::accepts(faulty.op_, value);
    }

    static void begin_call(Faulty& faulty, detail::call_state& call) { detail::begin_call(faulty.op_, call); }
};

} // namespace detail
} // namespace ASIO_RETRY_NAMESPACE
