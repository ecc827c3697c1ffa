#pragma once

/// @file
/// The options of a connection pool.

#include <asio_retry/any_duration.hpp>

#include <chrono>
#include <optional>

namespace ASIO_RETRY_NAMESPACE {

/// The options of a connection_pool.
struct pool_options {
    /// The maximum number of connections to each replica, at least 1. By default it is unlimited. At the maximum, a
    /// call selects another replica or waits, by priority and then by arrival. Connections that are being opened or
    /// drained in the background count.
    std::optional<int> max_open{};
    /// The maximum number of idle connections to each replica. With zero, none is reused.
    int max_idle = 64;
    /// The maximum number of idle connections in the pool. By default it is the larger of 256 and `max_idle`.
    std::optional<int> max_idle_total{};
    /// The time after which an idle connection is closed. It must not be negative.
    saturated_duration idle_timeout = std::chrono::seconds{30};

    /// The age after which a connection is not reused, reduced by a random jitter of up to 20%. It must not be
    /// negative.
    saturated_duration max_age = std::chrono::minutes{5};

    /// The connect timeout, including the look-up, if the call's own policy sets no time limit. It also bounds a
    /// connect that continues in the background after its call has timed out, measured from its start. It must be
    /// above zero.
    saturated_duration open_timeout = std::chrono::seconds{10};
};

} // namespace ASIO_RETRY_NAMESPACE
