#pragma once

#include "harness.hpp"

#include <asio_retry/replica_options.hpp>

#include <random>
#include <string>
#include <vector>

namespace seeded_fleet {

using retry::duration;

enum class fault_kind { refusing, unresolvable, hung, slow, unavailable, not_found, retry_after, over_quota };

struct fault {
    fault_kind kind;
    int replica; // or `all_replicas`
    duration from;
    duration until;
};
inline constexpr int all_replicas = -1;

/// A `poison` request fails on every replica, and a `hanging` one hangs on every replica.
enum class request_kind { valid, short_timeout, poison, hanging };

struct request {
    duration start_time;
    request_kind kind;
    duration cost;
    retry::priority priority;
};

/// A limit of 0 is none.
struct limit_settings {
    bool is_adaptive = false;
    int fixed = 0;
    int per_second = 0;
    int burst = 0;
};

/// The scenario that a seed generates. The service and the limits have capacity for its requests, except in a
/// fault.
struct fleet_plan {
    static constexpr duration length = 20s;
    static constexpr duration faults_end = 11s;

    explicit fleet_plan(unsigned seed);

    int replica_count;
    retry::replica_choice choice;
    duration latency; // of the cheapest request
    int max_attempts;
    std::optional<duration> timeout;
    std::optional<duration> deadline;
    enum class hedging { none, fixed, adaptive } hedges;
    bool has_budget;
    bool has_breaker;
    limit_settings initial_limits;
    limit_settings reloaded_limits;

    std::vector<request> requests; // by time
    std::vector<fault> faults;
    std::optional<duration> replace_at;
    std::optional<duration> reload_at;
};

/// The table `[fleet]` of a policy file, which changes every guard of the plan.
[[nodiscard]] std::string format_reloaded_settings(const fleet_plan& scenario);

[[nodiscard]] std::string to_string(const fleet_plan& scenario);

} // namespace seeded_fleet
