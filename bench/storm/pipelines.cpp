// What a pipeline stage loses on random workloads.

#include "pipeline_simulation.hpp"
#include "studies.hpp"

#include <format>
#include <iostream>

namespace storm {
namespace {

using pipelines::response;
using pipelines::stage_result;
using pipelines::stage_simulation;
using pipelines::workload_generator;

/// The scheduler's constants were not chosen on these seeds. Develop on others.
constexpr std::uint64_t first_seed = 500'000;

void print_row(const char* title, std::uint64_t count, pipelines::workload (workload_generator::*draw)()) {
    stage_result total;
    int lossy_count = 0;
    std::vector<double> poison_attempts;
    for (std::uint64_t seed = first_seed; seed < first_seed + count; ++seed) {
        workload_generator generator{seed};
        const stage_result result = stage_simulation{(generator.*draw)()}.run();
        claim(result.violation_count == 0, std::format("seed {} sinks each item once and repeats no commit", seed));
        total.item_count += result.item_count;
        total.good_failed_count += result.good_failed_count;
        total.unread_count += result.unread_count > 0 ? 1 : 0;
        total.stop_delay = std::max(total.stop_delay, result.stop_delay);
        lossy_count += result.good_failed_count > 0 ? 1 : 0;
        if (result.attempts_per_poison_item > 0) poison_attempts.push_back(result.attempts_per_poison_item);
    }
    std::ranges::sort(poison_attempts);
    std::cout << std::format("| {} | {} | {} | {} | {} | {} | {:.1f} | {:.0f} s |\n", title, count,
                             total.item_count, total.good_failed_count, lossy_count, total.unread_count,
                             poison_attempts[poison_attempts.size() / 2], total.stop_delay);
    claim(total.good_failed_count * 200 < total.item_count, "a stage fails under 0.5% of good items");
}

} // namespace

void study_pipelines(extent size) {
    const std::uint64_t count = size == extent::quick ? 40 : 400;
    std::cout
        << "\n| Drawn | Workloads | Items | Good items failed | Workloads that fail one | Ended with items unread "
           "| Median attempts for a poison item | Longest stop |\n|---|---:|---:|---:|---:|---:|---:|---:|\n";
    print_row("Faults", count, &workload_generator::draw_faults);
    print_row("Faults and features", count, &workload_generator::draw_faults_and_features);

    const stage_result shed = stage_simulation{{.shedding_response = response::error, .max_concurrency = 4}}.run();
    std::cout << std::format("\nAgainst a server that sheds load with 500, {} of {} good items fail.\n",
                             shed.good_failed_count, shed.item_count);
}

} // namespace storm
