#pragma once

// What the components of the adaptive limit share. docs/overload.md lists their rules, and `./run storm` measures
// the effect of a change. Times are in seconds. A log latency is a natural logarithm, so a difference of 0.15 is
// about 15%. None of the components does I/O, reads a clock or locks.

#include <asio_retry/time.hpp>

namespace ASIO_RETRY_NAMESPACE::detail::concurrency {

using float_seconds = std::chrono::duration<double>;

/// The smallest count of attempts or samples that is significant. It is added to each window that scales with the
/// limit.
inline constexpr double min_count = 4;

/// On virtual time a latency may be zero, which has no logarithm and no reciprocal.
inline constexpr double min_latency = 1e-6;

/// The target log latency above the baseline. It keeps a short queue in the service, so that no worker is idle.
inline constexpr double target_margin = 0.15;

/// The log latency above the baseline that indicates a queue while the limit grows.
inline constexpr double slow_start_margin = 0.45;

} // namespace ASIO_RETRY_NAMESPACE::detail::concurrency
