#pragma once

/// @file
/// The options for load balancing and outlier detection.

#include <asio_retry/backoff.hpp>

#include <chrono>

namespace ASIO_RETRY_NAMESPACE {

/// The load balancing algorithm of a replica_set.
enum class replica_choice {
    /// The power of two choices: compares two replicas by latency, in-flight count and error rate.
    fastest,
    /// The healthy replicas in rotation, starting at a random one.
    round_robin,
    /// The first healthy replica in the list: a primary, and then its standbys.
    in_order,
};

/// The options of a replica_set.
struct replica_options {
    /// The load balancing algorithm.
    replica_choice choice = replica_choice::fastest;
    /// The number of consecutive failures that eject a replica, at least 1.
    int eject_after = 3;

    /// The time from an ejection to the next probe. It advances with each failed probe, and a restoration resets
    /// it.
    backoff eject_for = exponential(std::chrono::seconds{1}).cap(std::chrono::seconds{30}).equal_jitter();
};

} // namespace ASIO_RETRY_NAMESPACE
