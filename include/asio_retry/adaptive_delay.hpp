#pragma once

/// @file
/// A hedge delay that follows the service's latency.

#include <asio_retry/any_duration.hpp>

#include <chrono>
#include <memory>
#include <optional>

namespace ASIO_RETRY_NAMESPACE {

namespace detail {
class admission_controller;
} // namespace detail

/// The options of an adaptive_delay.
struct adaptive_delay_options {
    /// The latency quantile after which a hedge starts, above 0 and below 1.
    double quantile = 0.95;
    /// The minimum delay. It must not be negative.
    saturated_duration lowest = std::chrono::milliseconds{1};

    /// The delay until there are enough samples, which is 40 at the default quantile. It must not be negative. By
    /// default no hedge is sent until then.
    saturated_duration initial = (duration::max)();
};

/// A delay for policy::hedge_after that follows a quantile of the latency of recent attempts.
///
/// However slow the service becomes, the long-run average is at most `2 * (1 - quantile)` hedges for each call.
/// Hedges, and attempts that blame party::caller, are not latency samples.
///
/// @par Thread safety
/// Copies are handles to one thread-safe state.
class adaptive_delay {
public:
    /// Constructs a delay with the default options.
    adaptive_delay() : adaptive_delay{adaptive_delay_options{}} {}

    /// Constructs a delay that has no samples.
    /// @param options The quantile, and the minimum and initial delays.
    /// @throws std::invalid_argument for an invalid option.
    explicit adaptive_delay(const adaptive_delay_options& options);

    /// Constructs a handle to the same state. A move also copies, so that no handle is ever empty.
    adaptive_delay(const adaptive_delay&) = default;
    /// Makes this a handle to the state of another.
    adaptive_delay& operator=(const adaptive_delay&) = default;
    ~adaptive_delay() = default;

    /// Returns the current delay, or `std::nullopt` while there are too few samples and no `initial` delay.
    [[nodiscard]] std::optional<duration> current() const;

private:
    friend class policy;
    std::shared_ptr<detail::admission_controller> guard_;
};

} // namespace ASIO_RETRY_NAMESPACE
