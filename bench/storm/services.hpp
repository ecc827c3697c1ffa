#pragma once

// The services on which the concurrency limit is studied.

#include "studies.hpp"
#include "workload.hpp"

#include <array>
#include <cmath>
#include <string>
#include <vector>

namespace storm {

struct studied_service {
    service server;
    extent in = extent::quick;

    // The study fails below these shares of capacity. They lie a little below the manual's figures, since another
    // standard library draws other random numbers.
    double least_in_overload = 0.9;
    double least_after_change = 0.8;
};

[[nodiscard]] inline std::vector<studied_service> services(extent size) {
    using enum discipline;
    using enum spread;
    std::vector<studied_service> all{
        {{fifo, narrow, 0.001, 5, 1}},
        {{fifo, exponential, 0.01, 50, 1}, extent::whole, 0.9, 0.6},
        {{fifo, heavy, 1, 500, 1}, extent::whole, 0.9, 0.75},
        {{fifo, two_humps, 0.1, 200, 20}, extent::whole},
        {{fifo, narrow, 1, 5, 20}, extent::quick, 0.85, 0.6},
        {{lifo, exponential, 0.02, 20, 1}, extent::quick, 0.85},
        {{sharing, narrow, 0.02, 100, 20}},
        {{sharing, heavy, 0.2, 10, 1}, extent::quick, 0.88, 0.7},
        {{thrashing, narrow, 0.05, 50, 1}, extent::quick, 0.9, 0.6},
        {{thrashing, exponential, 0.1, 200, 20}, extent::whole, 0.85, 0.6},
        {{shedding, constant, 0.5, 30, 1}},
        {{shedding, two_humps, 0.03, 100, 20}, extent::whole},
    };
    if (size == extent::quick) std::erase_if(all, [](const auto& one) { return one.in == extent::whole; });
    return all;
}

/// As the first cell of a table's row.
[[nodiscard]] inline std::string describe(const service& server) {
    constexpr std::array kinds{"FIFO", "LIFO", "Sharing", "Thrashing", "Shedding"};
    constexpr std::array costs{"constant", "narrow", "exponential", "log-normal", "two humps"};
    return std::string{kinds.at(static_cast<std::size_t>(server.kind))} + ", " +
           costs.at(static_cast<std::size_t>(server.costs)) + ", " +
           std::to_string(std::lround(1000 * server.latency)) + " ms, " + std::to_string(server.workers) + " / " +
           std::to_string(server.clients);
}

} // namespace storm
