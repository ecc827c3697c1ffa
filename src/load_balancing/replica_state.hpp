#pragma once

#include "../core/success_history.hpp"

#include <asio_retry/detail/core/endpoint_selector.hpp>
#include <asio_retry/detail/load_balancing/replica_value.hpp>
#include <asio_retry/detail/support/backoff_cursor.hpp>

#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

namespace ASIO_RETRY_NAMESPACE::detail {

/// One replica. All members except `id`, `value` and `is_removed` are protected by the table's lock.
struct replica_state {
    std::uint64_t id = 0;
    std::shared_ptr<const replica_value> value;
    std::atomic<bool> is_removed = false; // set before the listeners are notified
    std::int64_t in_flight = 0;
    success_history successes;
    endpoint_pause pause;

    // The load balancer's estimates.
    double typical_latency = 0; // in seconds; zero until the first success
    double success_rate = 1;

    // The outlier detector's state.
    std::uint32_t success_count = 0;
    std::uint32_t generation = 0; // changes with each ejection and restoration, which outdate the running attempts
    int failure_count = 0;        // since its last success
    int confirmed_failure_count = 0;
    bool is_ejected = false;
    bool is_ejection_confirmed = false;
    duration last_timeout{}; // zero unless its latest failure was a timeout
    backoff_cursor ejections;
    duration ejected_for{};
    time_point probe_at;
};

using replica_states = std::vector<std::shared_ptr<replica_state>>;

/// The result of an attempt, as it affects its replica.
enum class replica_result : std::uint8_t {
    succeeded,     // the only latency sample
    lasted,        // a session that was healthy for `reset_after`
    client_error,  // a response that rejects the request
    replica_fault, // a failure to connect, or `blame(party::replica)`
    failed,
    timed_out,
    overtaken, // by a later hedge
    unknown,
};

/// One attempt's use of a replica, from `replica_table::acquire` to `release`.
struct replica_use {
    std::shared_ptr<replica_state> replica;
    time_point started_at;
    std::uint32_t generation = 0;
    std::uint32_t success_count = 0; // the replica's, when the attempt failed, or began if it got no response
    bool is_probe = false;
    bool is_pause_probe = false;
    duration timeout{}; // how long it waited, if it got no response
};

} // namespace ASIO_RETRY_NAMESPACE::detail
