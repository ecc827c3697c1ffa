#include "fleet_plan.hpp"

#include <algorithm>
#include <array>
#include <sstream>

namespace seeded_fleet {
namespace {

/// Not the standard distributions, whose results for one seed differ between libraries.
struct random_source {
    std::mt19937 random;

    int draw_between(int low, int high) {
        return low + static_cast<int>(random() % static_cast<unsigned>(high - low + 1));
    }
    bool draw_one_in(int count) { return draw_between(1, count) == 1; }
};

std::vector<request> draw_requests(random_source& source, const fleet_plan& partial_plan) {
    const int burst_size = std::array{1, 1, 10, 100}.at(static_cast<std::size_t>(source.draw_between(0, 3)));
    const bool has_mixed_costs = source.draw_one_in(2);
    const bool has_poison = source.draw_one_in(2);
    const bool has_short_timeouts = source.draw_one_in(3);
    const bool has_hanging = source.draw_one_in(4) && (partial_plan.timeout || partial_plan.deadline);

    std::vector<request> all;
    for (duration at = 0s; at < fleet_plan::length; at += 1ms * source.draw_between(20, 80) * burst_size) {
        for (int i = 0; i < burst_size; ++i) {
            auto kind = request_kind::valid;
            if (has_poison && source.draw_one_in(10)) kind = request_kind::poison;
            if (has_hanging && source.draw_one_in(30)) kind = request_kind::hanging;
            if (has_short_timeouts && source.draw_one_in(4)) kind = request_kind::short_timeout;
            const int percent = source.draw_between(100, 120);
            const duration cost =
                partial_plan.latency * percent / 100 * (has_mixed_costs && source.draw_one_in(8) ? 5 : 1);
            all.push_back({at, kind, cost, static_cast<retry::priority>(source.draw_between(0, 2))});
        }
    }
    return all;
}

std::vector<fault> draw_faults(random_source& source, int replica_count) {
    std::vector<fault> all;
    if (source.draw_one_in(6)) { // a rolling restart
        const duration interval = (fleet_plan::faults_end - 1s) / replica_count;
        for (int i = 0; i < replica_count; ++i)
            all.push_back({fault_kind::refusing, i, 1s + interval * i, 1s + interval * i + interval * 3 / 4});
        return all;
    }
    for (int remaining = source.draw_between(-1, 3); remaining > 0; --remaining) {
        const auto kind = static_cast<fault_kind>(source.draw_between(0, 7));
        const int replica = source.draw_one_in(4)
                                ? all_replicas
                                : source.draw_between(0, source.draw_one_in(2) ? 0 : replica_count - 1);
        const duration from = 1ms * source.draw_between(0, 5000);
        all.push_back(
            {kind, replica, from, std::min(from + 1ms * source.draw_between(500, 12'000), fleet_plan::faults_end)});
    }
    return all;
}

} // namespace

fleet_plan::fleet_plan(unsigned seed) {
    random_source source{std::mt19937{seed}};
    replica_count = source.draw_between(1, source.draw_one_in(3) ? 20 : 4);
    choice = static_cast<retry::replica_choice>(source.draw_between(0, 2));
    latency = 1ms * source.draw_between(2, 100);
    max_attempts = source.draw_between(2, 5);
    if (source.draw_one_in(2)) timeout = latency * 10;
    if (source.draw_one_in(2)) deadline = latency * 10 + 2s;
    hedges = static_cast<hedging>(std::max(source.draw_between(-1, 2), 0));
    has_budget = source.draw_one_in(2);
    has_breaker = source.draw_one_in(2);
    initial_limits.is_adaptive = source.draw_one_in(3);
    initial_limits.fixed = !initial_limits.is_adaptive && source.draw_one_in(3) ? source.draw_between(40, 60) : 0;
    initial_limits.per_second = source.draw_one_in(3) ? source.draw_between(200, 400) : 0;
    initial_limits.burst = source.draw_between(1, 10);
    requests = draw_requests(source, *this);
    faults = draw_faults(source, replica_count);
    if (source.draw_one_in(4)) replace_at = 1ms * source.draw_between(0, 10'000);
    if (source.draw_one_in(4)) reload_at = 1ms * source.draw_between(0, 10'000);
    reloaded_limits.is_adaptive = initial_limits.is_adaptive && source.draw_one_in(2);
    reloaded_limits.fixed = initial_limits.fixed > 0 && source.draw_one_in(2) ? source.draw_between(40, 60) : 0;
    reloaded_limits.per_second =
        initial_limits.per_second > 0 && source.draw_one_in(2) ? source.draw_between(200, 400) : 0;
    reloaded_limits.burst = source.draw_between(1, 10);
}

std::string format_reloaded_settings(const fleet_plan& scenario) {
    const limit_settings& next = scenario.reloaded_limits;
    std::ostringstream text;
    text << "[fleet]\nmax_attempts = 6\nmax_retry_after = '4s'\n";
    if (scenario.has_budget) text << "budget = { ratio = 0.2, burst = 150 }\n";
    if (scenario.has_breaker) text << "breaker = { window = '8s', min_attempts = 30, open_for = '4s' }\n";
    if (next.is_adaptive) text << "concurrency.highest = 500\n";
    if (next.fixed > 0) text << "concurrency.fixed = " << next.fixed << '\n';
    if (!next.is_adaptive && next.fixed == 0) text << "concurrency.enabled = false\n";
    if (next.per_second > 0)
        text << "rate = { per_second = " << next.per_second << ", burst = " << next.burst << " }\n";
    if (next.per_second == 0) text << "rate.enabled = false\n";
    return text.str();
}

std::string to_string(const fleet_plan& scenario) {
    std::ostringstream text;
    text << scenario.replica_count << " replicas of " << scenario.latency / 1ms << " ms, choice "
         << static_cast<int>(scenario.choice) << ", " << scenario.max_attempts << " attempts";
    const std::array features{std::pair{scenario.timeout.has_value(), "timeout"},
                              std::pair{scenario.deadline.has_value(), "deadline"},
                              std::pair{scenario.hedges != fleet_plan::hedging::none, "hedges"},
                              std::pair{scenario.has_budget, "budget"},
                              std::pair{scenario.has_breaker, "breaker"},
                              std::pair{scenario.initial_limits.is_adaptive, "adaptive limit"},
                              std::pair{scenario.initial_limits.fixed > 0, "fixed limit"},
                              std::pair{scenario.initial_limits.per_second > 0, "rate"},
                              std::pair{scenario.reload_at.has_value(), "a reload"}};
    for (const auto& [is_enabled, name] : features) {
        if (is_enabled) text << ", " << name;
    }
    text << "; " << std::ranges::count(scenario.requests, 0s, &request::start_time) << " calls at a time";
    for (const auto& [kind, name] :
         {std::pair{request_kind::short_timeout, "short_timeout"}, std::pair{request_kind::poison, "poison"},
          std::pair{request_kind::hanging, "hanging"}}) {
        if (std::ranges::count(scenario.requests, kind, &request::kind) > 0) text << ", some " << name;
    }
    for (const fault& one : scenario.faults) {
        text << "; fault " << static_cast<int>(one.kind) << " on " << one.replica << " from " << one.from / 1ms
             << " to " << one.until / 1ms;
    }
    return text.str();
}

} // namespace seeded_fleet
