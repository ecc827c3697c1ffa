#pragma once

/// @file
/// The circuit breaker.

#include <asio_retry/any_duration.hpp>
#include <asio_retry/shared_function.hpp>

#include <chrono>
#include <iosfwd>
#include <memory>
#include <string_view>

namespace ASIO_RETRY_NAMESPACE {

namespace detail {
class admission_controller;
} // namespace detail

/// The state of a circuit_breaker.
enum class circuit_state {
    closed,    ///< Attempts are admitted, and their results are sampled.
    open,      ///< Attempts are rejected.
    half_open, ///< Only probes are admitted, to test whether the service has recovered.
};

/// Returns the name of an enumerator.
/// @param state The enumerator.
[[nodiscard]] std::string_view to_string(circuit_state state) noexcept;
/// Writes `to_string(state)` to `out`.
std::ostream& operator<<(std::ostream& out, circuit_state state);

/// The options of a circuit_breaker.
struct breaker_options {
    /// The fraction of failed samples at which a failure opens the breaker, above 0 and at most 1.
    double failure_ratio = 0.5;
    /// The number of samples that the window needs before the breaker can open, at least 1. Each call adds one.
    int min_attempts = 20;
    /// The length of the sliding window, above zero. Samples expire in steps of a tenth of it.
    saturated_duration window = std::chrono::seconds{10};
    /// How long the breaker stays open, and how long a probe may hang before it is replaced. It must be above zero.
    saturated_duration open_for = std::chrono::seconds{5};

    /// The number of attempts admitted while half open, at least 1. If all succeed the breaker closes, and one
    /// failure reopens it.
    int probes = 1;
};

/// A circuit breaker: rejects attempts while a service is failing, so that calls fail fast and the service can
/// recover.
///
/// Add it to policies with policy::breaker. It opens when `failure_ratio` of the calls in a sliding window have
/// failed. After `open_for` it admits probes, and closes if they succeed. A call that it rejects ends as
/// end_reason::circuit_open. [Circuit breaker](docs/circuit_breaker.md) has the exact rules.
///
/// @par Thread safety
/// Copies are handles to one thread-safe state.
class circuit_breaker {
public:
    /// Constructs a closed breaker with the default options.
    circuit_breaker() : circuit_breaker{breaker_options{}} {}

    /// Constructs a closed breaker.
    /// @param options When it opens and closes.
    /// @throws std::invalid_argument for an invalid option.
    explicit circuit_breaker(const breaker_options& options);

    /// Constructs a handle to the same state. A move also copies, so that no handle is ever empty.
    circuit_breaker(const circuit_breaker&) = default;
    /// Makes this a handle to the state of another.
    circuit_breaker& operator=(const circuit_breaker&) = default;
    ~circuit_breaker() = default;

    /// Returns the state as of the most recent call. The breaker has no timer, so it is `open` until a call arrives
    /// after `open_for`.
    [[nodiscard]] circuit_state state() const;

    /// Opens the breaker until reset(), and admits no probes. A call with unlimited attempts keeps retrying
    /// meanwhile.
    void hold_open() const;
    /// Closes the breaker and empties its window. The results of attempts that are already running are ignored.
    void reset() const;

    /// Adds a listener for changes of state.
    ///
    /// The listener runs inside the call that caused the change, under no lock, so invocations on several threads
    /// may overlap. If it throws, the other listeners still run, and the exception then ends that call.
    ///
    /// @param listener Receives the new state. The breaker owns it, and it cannot be removed.
    /// @throws std::invalid_argument if `listener` is empty.
    void on_change(const shared_function<void(circuit_state to)>& listener) const;

    /// Adds a listener that also receives the previous state. Otherwise it is the same as the other overload.
    /// @param listener Receives the previous state and the new state.
    /// @throws std::invalid_argument if `listener` is empty.
    void on_change(const shared_function<void(circuit_state from, circuit_state to)>& listener) const;

private:
    friend class policy;
    std::shared_ptr<detail::admission_controller> guard_;
};

} // namespace ASIO_RETRY_NAMESPACE
