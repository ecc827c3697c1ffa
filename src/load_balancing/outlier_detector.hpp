#pragma once

#include "replica_state.hpp"

#include <asio_retry/replica_options.hpp>

#include <algorithm>
#include <utility>

namespace ASIO_RETRY_NAMESPACE::detail {

/// Ejects and restores replicas. It does no I/O, reads no clock and takes no lock.
///
/// 1. A failure to connect, or `blame(party::replica)`, counts against the replica at once.
/// 2. Another failure or timeout counts if a second replica then served the call, or if the call tried no other. A
///    call that fails on several replicas counts against none.
/// 3. `eject_after` consecutive failures eject a replica for `eject_for`. One probe at a time then tests it, and a
///    success restores it.
/// 4. Failures that no second replica has confirmed never eject more than half of the set, nor its last replica.
///    Ejection never rejects a call.
/// 5. `Retry-After` pauses that replica alone. With all paused, one call a second probes, and its success ends the
///    pauses.
/// 6. `fastest` compares two replicas by latency, in-flight count and error rate. Only successes are latency
///    samples.
/// 7. An attempt that loses to a later hedge is a timeout.
///
/// This class has rules 3 and 4. `replica_selector` has 1, 2 and 7, `replica_table` 5 and `load_balancer` 6.
class outlier_detector {
public:
    explicit outlier_detector(const replica_options& options) : options_{options} {}

    /// Begins a use of `replica`, which is its probe if one is due.
    [[nodiscard]] static replica_use begin_use(const std::shared_ptr<replica_state>& replica,
                                               time_point now) noexcept {
        const bool is_probe = replica->is_ejected && now >= replica->probe_at;
        if (is_probe) { // it is replaced if it hangs for longer than its time limit is likely to allow
            replica->probe_at =
                add_saturating(now, std::max({replica->ejected_for, replica->last_timeout * 2, duration{1}}));
        }
        return {replica, now, replica->generation, replica->success_count, is_probe};
    }

    /// Returns true if it restores the replica.
    [[nodiscard]] static bool record_success(const replica_use& use) noexcept {
        replica_state& replica = *use.replica;
        if (use.generation != replica.generation) return false;
        ++replica.success_count;
        replica.failure_count = replica.confirmed_failure_count = 0;
        if (!std::exchange(replica.is_ejected, false)) return false;
        replica.ejections.reset();
        ++replica.generation;
        return true;
    }

    /// Returns true if it ejects the replica, or extends its ejection. A failure `is_confirmed` if the request
    /// cannot have caused it.
    [[nodiscard]] bool record_failure(const replica_use& use, bool is_confirmed, const replica_states& all,
                                      time_point now) const {
        replica_state& replica = *use.replica;
        if (use.generation != replica.generation || use.success_count != replica.success_count) return false;
        replica.last_timeout = use.timeout;
        if (replica.is_ejected) {
            if (!use.is_probe) return false;
            replica.is_ejection_confirmed = replica.is_ejection_confirmed || is_confirmed;
        } else {
            replica.failure_count = std::min(replica.failure_count, options_.eject_after - 1) + 1;
            replica.confirmed_failure_count += is_confirmed ? 1 : 0;
            replica.is_ejection_confirmed = replica.confirmed_failure_count >= options_.eject_after;
            if (replica.failure_count < options_.eject_after) return false;
            if (!replica.is_ejection_confirmed && !allows_unconfirmed_ejection(all)) return false;
        }
        replica.is_ejected = true;
        replica.ejected_for = replica.ejections.next(options_.eject_for);
        replica.probe_at = add_saturating(now, replica.ejected_for);
        ++replica.generation;
        return true;
    }

    /// For a result that counts neither way. After such a probe, the next is due at once.
    static void ignore_result(const replica_use& use, time_point now) noexcept {
        if (use.is_probe && use.generation == use.replica->generation) use.replica->probe_at = now;
    }

private:
    [[nodiscard]] static bool allows_unconfirmed_ejection(const replica_states& all) noexcept {
        const auto is_unconfirmed = [](const auto& one) { return one->is_ejected && !one->is_ejection_confirmed; };
        return 2 * (std::ranges::count_if(all, is_unconfirmed) + 1) <= std::ssize(all) &&
               std::ranges::count(all, false, &replica_state::is_ejected) > 1;
    }

    replica_options options_;
};

} // namespace ASIO_RETRY_NAMESPACE::detail
