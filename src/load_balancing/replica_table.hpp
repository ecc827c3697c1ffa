#pragma once

#include "../support/diagnostics.hpp"
#include "../support/listener_list.hpp"
#include "load_balancer.hpp"
#include "outlier_detector.hpp"
#include "replica_source.hpp"
#include "waker_list.hpp"

#include <asio_retry/detail/load_balancing/replica_list.hpp>
#include <asio_retry/detail/support/clock.hpp>

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

namespace ASIO_RETRY_NAMESPACE::detail {

struct failover_candidates {
    std::size_t replica_count = 0;
    bool has_untried = false;
    bool any_paused = false; // set only if none is untried
};

/// A failure that the rest of its call is yet to attribute.
struct replica_failure {
    replica_use use;
    failure cause;
    time_point failing_since = never; // see `attempt_classification::failing_since`
};

/// The state that copies of a `replica_set` share: the replicas, their ejections and their pauses. Thread-safe.
/// An exception from `record_result` or `record_failure` is that of a listener to `on_change`.
class replica_table {
public:
    explicit replica_table(const replica_options& options);

    void replace(const replica_values& values);
    [[nodiscard]] std::vector<replica_reading> read() const;
    void listen(const std::shared_ptr<replica_listener>& listener);
    /// Returns the first replica, or null, and the number of replicas.
    [[nodiscard]] std::pair<std::shared_ptr<const replica_value>, std::size_t> get_first_and_count() const;

    [[nodiscard]] std::optional<endpoint_pause> find_pause(const call_pauses& own, time_point now) const;
    void wake_when_resumed(const std::shared_ptr<waker>& waiting, time_point now);
    void pause_replica(const replica_use& use, const endpoint_pause& pause, time_point now);

    /// The result has no replica if the set is empty, or if the preferred replicas are full.
    [[nodiscard]] replica_use acquire(const selection_request& request, clock time);
    /// Whether `acquire` would give a replica. The set must not be empty.
    [[nodiscard]] bool can_acquire(const selection_request& request) const;
    /// Returns true for a failure that must be passed to `record_failure` or `ignore_failure`.
    [[nodiscard]] bool record_result(replica_use& use, replica_result result,
                                     const attempt_classification& attempt);
    void record_failure(const replica_failure& failed, bool is_confirmed, time_point now);
    void ignore_failure(const replica_use& use, time_point now);
    void release(const replica_use& use) noexcept;

    /// Unless `accepts_hung`, a replica that was ejected for timeouts counts only if all are ejected or paused.
    [[nodiscard]] failover_candidates find_candidates(replica_ids tried, bool accepts_hung, time_point now) const;

    std::shared_ptr<replica_source> source; // for a set that starts empty; assigned before the set is shared
    listener_list<const replica_event&> change_listeners;
    last_error connect_error;

private:
    [[nodiscard]] replica_states match(const replica_values& values);
    [[nodiscard]] bool is_any_unpaused(time_point now) const noexcept;
    void seed_ejections(replica_state& replica) const noexcept;
    [[nodiscard]] std::vector<std::shared_ptr<replica_listener>> get_listeners() const;

    std::mutex replacing_; // so that comparing the user's values keeps no attempt waiting
    std::uint64_t last_id_ = 0;

    mutable std::mutex mutex_;
    replica_states all_; // changed under both locks
    load_balancer balancer_;
    outlier_detector detector_;
    success_history successes_; // of all replicas
    std::int64_t in_flight_ = 0;
    std::optional<std::uint64_t> seed_; // drawn by the first attempt, which knows whether time is virtual
    std::uint64_t seed_generation_ = 0; // the fork generation that drew `seed_`
    time_point next_pause_probe_;
    int pause_probe_count_ = 0; // that are running
    waker_list paused_calls_;
    std::vector<std::weak_ptr<replica_listener>> listeners_;
};

} // namespace ASIO_RETRY_NAMESPACE::detail
