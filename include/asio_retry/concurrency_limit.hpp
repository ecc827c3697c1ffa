#pragma once

/// @file
/// Adaptive and fixed concurrency limits, for load shedding and bulkheads.

#include <asio_retry/detail/platform/build.hpp>

#include <memory>

namespace ASIO_RETRY_NAMESPACE {

namespace detail {
class admission_controller;
} // namespace detail

/// The options of an adaptive concurrency_limit.
struct concurrency_options {
    /// The initial limit, at least 1. It is clamped to the range from `lowest` to `highest`.
    int initial = 20;
    /// The minimum limit, at least 1. With 1, a failing service can also have its attempts spaced in time.
    int lowest = 1;
    /// The maximum limit, at least `lowest`.
    int highest = 1000;

    /// The maximum number of calls that wait for a permit during overload, zero or more. Beyond it, the newest
    /// calls of the lowest priority are rejected. With a `highest` below the default, it applies at that limit too.
    int max_queue = 0;
};

/// Limits the number of attempts that run at once, over all calls that share it, for load shedding or as a
/// bulkhead.
///
/// Add it to policies with policy::concurrency. By default the limit is adaptive: from latency, timeouts and
/// overload responses, it estimates how many attempts the service can run without queueing them.
/// [Overload](docs/overload.md) has the rules and formulas.
///
/// - A call over the limit waits, by priority and then by arrival, which is backpressure.
/// - Once the service shows overload, calls beyond `max_queue` end at once as end_reason::overloaded.
/// - A call that would miss its deadline by waiting may start beyond the limit, if more concurrency has not raised
///   latency.
/// - An attempt shares its permit with one nested attempt at a time. Other nested attempts acquire a free permit or
///   wait for the shared one, even if `max_queue` is 0.
///
/// @par Thread safety
/// Copies are handles to one thread-safe state.
class concurrency_limit {
public:
    /// Constructs an adaptive limit with the default options.
    concurrency_limit() : concurrency_limit{concurrency_options{}} {}

    /// Constructs an adaptive limit.
    /// @param options The initial limit, its bounds and the queue length.
    /// @throws std::invalid_argument for an invalid option.
    explicit concurrency_limit(const concurrency_options& options);

    /// Returns a limit that never changes: a bulkhead.
    /// @param limit The maximum number of attempts that run at once.
    /// @param max_queue The maximum number of calls that wait for a permit. Further calls are rejected.
    /// @throws std::invalid_argument if `limit` is less than 1 or `max_queue` is negative.
    [[nodiscard]] static concurrency_limit fixed(int limit, int max_queue = 0);

    /// Constructs a handle to the same state. A move also copies, so that no handle is ever empty.
    concurrency_limit(const concurrency_limit&) = default;
    /// Makes this a handle to the state of another.
    concurrency_limit& operator=(const concurrency_limit&) = default;
    ~concurrency_limit() = default;

    /// Returns the current limit.
    [[nodiscard]] int limit() const;
    /// Returns the number of permits in use, which may temporarily exceed limit().
    [[nodiscard]] int in_flight() const;

private:
    friend class policy;
    std::shared_ptr<detail::admission_controller> guard_;
};

} // namespace ASIO_RETRY_NAMESPACE
