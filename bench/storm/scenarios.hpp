#pragma once

// The workloads on which the concurrency limit is studied. Times are in seconds.

#include "workload.hpp"

#include <algorithm>
#include <cmath>
#include <random>
#include <string>
#include <vector>

namespace storm {

inline constexpr double deadline_in_round_trips = 10;
inline constexpr int unlimited = 1'000'000; // workers

/// Long enough for 10 s and 2,000 replies too, so that chance moves a figure little.
[[nodiscard]] inline workload steady(const service& server, double load) {
    const double round_trips = std::max({600.0, 2000.0 / server.workers, 10 / server.latency});
    const phase only{round_trips * server.latency, server.workers, server.latency,
                     load * server.workers / server.latency};
    return {server, {only}, deadline_in_round_trips * server.latency};
}

[[nodiscard]] inline workload remove_deadline(workload offered) {
    offered.is_deadline_enforced = false;
    return offered;
}

/// Draws a service, a load of 1.2 to 10 times its capacity, and a deadline of 4 to 30 round trips.
[[nodiscard]] inline workload draw_overload(std::mt19937_64& random) {
    const auto draw_log_uniform = [&](double low, double high) {
        return std::exp(std::uniform_real_distribution{std::log(low), std::log(high)}(random));
    };
    const service server{static_cast<discipline>(random() % 5), static_cast<spread>(random() % 5),
                         draw_log_uniform(0.002, 1), static_cast<int>(draw_log_uniform(4, 300)),
                         random() % 3 == 0 ? 1 : static_cast<int>(draw_log_uniform(2, 25))};
    const double load = draw_log_uniform(1.2, 10);
    const double deadline = draw_log_uniform(4, 30);
    const phase only{600 * server.latency, server.workers, server.latency, load * server.workers / server.latency};
    return {server, {only}, deadline * server.latency, 0, random()};
}

/// Sets the arrival rate of a workload of one phase to `load` times its capacity.
[[nodiscard]] inline workload set_load(workload offered, double load) {
    offered.phases[0].calls_per_second = load * offered.server.workers / offered.server.latency;
    return offered;
}

/// A service under `load_before`, then changed and under twice its first capacity, and then as it was.
[[nodiscard]] inline workload changing(const service& server, int workers, double latency, double load_before = 2) {
    const double capacity = server.workers / server.latency;
    const auto lasting = [](int count, double each, double calls_per_second) {
        return phase{std::max(300.0, 1000.0 / count) * each, count, each, calls_per_second};
    };
    const phase usual = lasting(server.workers, server.latency, load_before * capacity);
    return {server, {usual, lasting(workers, latency, 2 * capacity), usual}, deadline_in_round_trips * latency};
}

/// A service that has room for every call that begins from `from` on.
struct healthy_case {
    std::string name;
    workload offered;
    double from = 0;
};

/// Requests take 200 ms, and have 2 s unless the name says otherwise.
[[nodiscard]] inline std::vector<healthy_case> healthy_cases(spread costs) {
    constexpr double latency = 0.2;
    const auto of = [&](const std::vector<phase>& phases, double deadline = 2) {
        return workload{{discipline::fifo, costs, latency, unlimited}, phases, deadline};
    };
    const auto bursts = [&](int calls, std::size_t times, double share_quick = 0, int workers = unlimited) {
        return std::vector(times, phase{5, workers, latency, 0, calls, share_quick});
    };
    const auto busy = [&](double length, trouble suffers = trouble::none, double share_quick = 0) {
        return phase{length, unlimited, latency, 500, 0, share_quick, suffers};
    };
    const auto after = [&](const std::string& name, trouble suffers, double length, double deadline) {
        return healthy_case{name, of({busy(10), busy(length, suffers), busy(10)}, deadline),
                            10 + length + 10 * latency};
    };
    std::vector<phase> shifting;
    for (const double share : {1.0, 0.9, 0.0, 1.0, 0.5, 0.99, 0.1, 0.7})
        shifting.push_back(busy(3, trouble::none, share));

    return {{"One fan-out of 100", of(bursts(100, 1))},
            {"One fan-out of 500", of(bursts(500, 1))},
            {"60 fan-outs of 500", of(bursts(500, 60))},
            {"Fan-outs of 500, nine in ten of 2 ms", of(bursts(500, 5, 0.9))},
            {"Fan-outs of 100 to 10 workers, with 5 s", of(bursts(100, 20, 0, 10), 5)},
            {"A start at 500 calls a second", of({busy(10)})},
            {"A start at 2,000 calls a second", of({{10, unlimited, latency, 2000}})},
            {"A shifting mix of 2 ms and 200 ms", of(shifting)},
            after("After a stall of 2 s, with 10 s", trouble::stall, 2, 10),
            after("After a stall of 2 s, with 1.5 s", trouble::stall, 2, 1.5),
            after("After a stall of 30 s", trouble::stall, 30, 2),
            after("After hints for 100 ms", trouble::hints, 0.1, 2),
            after("After hints for 30 s", trouble::hints, 30, 2)};
}

} // namespace storm
