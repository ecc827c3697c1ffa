// The storm study. It drives the real library on virtual time, prints its tables, and writes the series for its
// figures into the given directory. It fails if a figure that the docs claim no longer holds.

#include "studies.hpp"

#include <filesystem>
#include <fstream>
#include <iostream>
#include <string_view>

namespace {

[[nodiscard]] std::ofstream create_file(const std::filesystem::path& path) {
    std::ofstream file;
    file.exceptions(std::ios::failbit | std::ios::badbit);
    file.open(path);
    return file;
}

} // namespace

int main(int argc, char** argv) try {
    const bool quick = argc == 3 && std::string_view{argv[2]} == "--quick";
    if (argc != 2 && !quick) throw std::invalid_argument{"usage: storm DIRECTORY [--quick]"};
    const storm::extent size = quick ? storm::extent::quick : storm::extent::whole;
    std::ofstream outage_series = create_file(std::filesystem::path{argv[1]} / "series.dat");
    std::ofstream overload_series = create_file(std::filesystem::path{argv[1]} / "overload.dat");

    std::cout << std::fixed;
    storm::study_outage(size, 0.7, &outage_series);
    if (!quick) {
        storm::study_outage(size, 0.15, nullptr);
        storm::study_total_outage();
        storm::study_clients_in_step();
        storm::study_hedging();
    }
    storm::study_adaptive_delay();
    storm::study_random_services(size);
    storm::study_lasting_overload(size);
    storm::study_no_deadline(size);
    storm::study_changes(size);
    storm::study_normal_load(size);
    storm::study_healthy_services();
    storm::study_tight_deadlines();
    storm::study_priorities(size);
    storm::study_rising_load(size, overload_series);
    storm::study_pipelines(size);
} catch (const std::exception& error) {
    std::cerr << "storm: " << error.what() << '\n';
    return 1;
}
