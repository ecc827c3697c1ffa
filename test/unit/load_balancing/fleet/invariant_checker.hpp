#pragma once

#include "fleet.hpp"
#include "fleet_plan.hpp"

#include <map>
#include <set>

namespace seeded_fleet {

/// One call, as its caller and the servers observed it.
struct call_record {
    const request* input = nullptr;
    std::vector<int> initial_replicas; // the members of the set when the call began
    std::vector<int> tried_replicas;
    std::map<int, duration> paused_until; // by replica, from each `Retry-After` that this call received
    bool is_caller_fault = false;         // so any replica would have given the same response
    std::optional<duration> deadline;
    std::optional<retry::report> report;
};

/// Checks the safety invariants, which hold for every seed. It uses the plan and the library's public API only.
class invariant_checker {
public:
    invariant_checker(const fleet_plan& plan, const retry::replica_set<shard>& replicas)
        : plan_{&plan}, replicas_{replicas} {}

    void on_call_start(call_record& call);
    void on_attempt_start(call_record& call, int replica, duration now);
    void on_attempt_end() noexcept { --running_count_; }
    void on_replica_pause(call_record& call, int replica, duration now, duration until);
    void on_rate_limit_pause(duration now, duration until) noexcept;
    void on_response(int replica, duration started_at);
    /// Before any waiting call has seen the new settings, and after all have.
    void on_reload_start(duration now);
    void on_reload_end(duration now);
    void on_call_end(const call_record& call, duration now);
    void on_simulation_end(const std::vector<call_record>& calls, duration now);

    /// Each invariant that was violated, with the time of its first violation.
    std::map<std::string, duration> violations;

private:
    void expect(bool condition, const char* invariant, duration now);
    [[nodiscard]] bool has_had_fault(int replica, duration now) const;
    [[nodiscard]] bool has_untried_replica(const call_record& call, duration now);
    void check_ejections(duration now);
    void check_pauses(const call_record& call, int replica, duration now);
    void check_limits(const call_record& call, duration now);
    void check_queue_order(const call_record& call, duration now);

    const fleet_plan* plan_;
    retry::replica_set<shard> replicas_;
    limit_settings limits_ = plan_->initial_limits;
    duration reloaded_at_ = -1s;
    std::set<const call_record*> waiting_calls_;    // for their first attempt
    std::map<int, duration> possibly_paused_until_; // by replica; a probe may have ended the pause
    std::map<int, duration> certainly_paused_until_;
    duration next_pause_probe_{};
    duration replica_paused_at_{};
    duration rate_paused_at_{};
    duration rate_paused_until_{};
    duration next_rate_slot_{}; // the earliest start of an attempt, without the burst
    bool has_had_pause_ = false;
    int running_count_ = 0;
};

} // namespace seeded_fleet
