#pragma once

// Each study prints its figures, and throws if one that the docs claim no longer holds.

#include <iosfwd>
#include <stdexcept>
#include <string>

namespace storm {

/// A quick study leaves out the rows that take longest. The figures of the rest are the same.
enum class extent { quick, whole };

inline void claim(bool holds, const std::string& what) {
    if (!holds) throw std::runtime_error{"this no longer holds: " + what};
}

/// `series` gets what plot.gnuplot draws.
void study_outage(extent size, double load, std::ostream* series);
void study_total_outage();
void study_clients_in_step();

void study_hedging();
void study_adaptive_delay();

/// A quick study has the first 5 of the 100 services.
void study_random_services(extent size);
void study_lasting_overload(extent size);
void study_no_deadline(extent size);
void study_changes(extent size);
void study_normal_load(extent size);
void study_healthy_services();
void study_tight_deadlines();
void study_priorities(extent size);
/// `series` gets what overload.gnuplot draws.
void study_rising_load(extent size, std::ostream& series);

void study_pipelines(extent size);

} // namespace storm
