#pragma once

#include "invariant_checker.hpp"

namespace seeded_fleet {

struct simulation_result {
    std::vector<call_record> calls; // they point into the plan
    std::map<std::string, duration> violations;
};

/// Runs `plan` on virtual time: replicas, guards and hedges together, under its faults.
[[nodiscard]] simulation_result simulate_fleet(const fleet_plan& plan);

} // namespace seeded_fleet
