// How much useful work a service does behind the concurrency limit. Times are in seconds.

#include "library_limits.hpp"
#include "reference_limits.hpp"
#include "scenarios.hpp"
#include "services.hpp"
#include "studies.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <iomanip>
#include <iostream>
#include <limits>
#include <vector>

namespace storm {
namespace {

/// Over the whole of a steady workload, as a share of capacity.
[[nodiscard]] double useful_share(const workload& offered, const tally& seen) {
    return seen.useful_rate(0, offered.phases[0].length) / offered.phases[0].capacity();
}

[[nodiscard]] double useful_with_fixed(const workload& offered, int limit) {
    fixed_limits limits{offered.server.clients, limit};
    return useful_share(offered, run(offered, limits));
}

[[nodiscard]] double useful_with_best_fixed(const workload& offered) {
    double best = 0;
    for (const double times_capacity : {1.0, 1.1, 1.25, 1.5, 2.0}) {
        const double limit = times_capacity * offered.server.workers / offered.server.clients;
        best = std::max(best, useful_with_fixed(offered, static_cast<int>(std::ceil(limit))));
    }
    return best;
}

struct comparison {
    double none = 0;
    double best_fixed = 0;
    double gradient2 = 0;
    double adaptive = 0;
    double latency = 0; // with the adaptive limit, in round trips
};

constexpr std::array columns{&comparison::none, &comparison::best_fixed, &comparison::gradient2,
                             &comparison::adaptive};

[[nodiscard]] comparison compare(const workload& offered) {
    gradient2_limits gradient2{offered.server.clients};
    const tally adaptive = run_with_library(offered);
    const phase& only = offered.phases[0];
    return {.none = useful_with_fixed(offered, std::numeric_limits<int>::max()),
            .best_fixed = useful_with_best_fixed(offered),
            .gradient2 = useful_share(offered, run(offered, gradient2)),
            .adaptive = useful_share(offered, adaptive),
            .latency = adaptive.mean_latency(only.length / 2, only.length) / only.latency};
}

void print_comparisons(const std::string& name, const comparison& at_3, const comparison& at_10) {
    std::cout << "| " << name << " |" << std::setprecision(0);
    for (const auto column : columns) std::cout << ' ' << 100 * at_3.*column << ", " << 100 * at_10.*column << " |";
    std::cout << std::setprecision(1) << ' ' << at_3.latency << ", " << at_10.latency << " |\n";
}

[[nodiscard]] comparison worst_of(const std::vector<comparison>& all) {
    comparison worst;
    for (const auto column : columns) worst.*column = std::ranges::min(all, {}, column).*column;
    worst.latency = std::ranges::max(all, {}, &comparison::latency).latency;
    return worst;
}

[[nodiscard]] comparison mean_of(const std::vector<comparison>& all) {
    comparison mean;
    for (const comparison& one : all) {
        for (const auto column : columns) mean.*column += one.*column / static_cast<double>(all.size());
        mean.latency += one.latency / static_cast<double>(all.size());
    }
    return mean;
}

/// The share of capacity that is useful from the moment of a change, and from the moment that it is undone.
[[nodiscard]] std::array<double, 2> useful_after(const workload& offered) {
    const tally seen = run_with_library(offered);
    const double changed = offered.phases[0].length;
    const double undone = changed + offered.phases[1].length;
    return {seen.useful_rate(changed, undone) / offered.phases[1].capacity(),
            seen.useful_rate(undone, offered.length()) / offered.phases[2].capacity()};
}

struct distribution {
    double mean = 0;
    double tenth_percentile = 0;
    double minimum = 0;
};

/// Prints a table row of percentages.
distribution print_distribution(const std::string& name, std::vector<double> fractions) {
    std::ranges::sort(fractions);
    const distribution result{std::ranges::fold_left(fractions, 0.0, std::plus{}) /
                                  static_cast<double>(fractions.size()),
                              fractions[fractions.size() / 10], fractions.front()};
    std::cout << "| " << name << " | " << std::setprecision(1) << 100 * result.mean << " | "
              << 100 * result.tenth_percentile << " | " << 100 * result.minimum << " |\n";
    return result;
}

} // namespace

void study_random_services(extent size) {
    std::mt19937_64 random{20270110}; // held out: develop the limit on other seeds
    std::vector<workload> workloads(size == extent::quick ? 5 : 100);
    for (workload& offered : workloads) offered = draw_overload(random);
    std::cout << '\n'
              << workloads.size() << " random services, from the first call. Percentages.\n\n"
              << "| Measure | Mean | 10th percentile | Worst |\n| --- | ---: | ---: | ---: |\n";
    for (const bool has_deadline : {true, false}) {
        std::vector<double> goodputs;
        std::vector<double> success_rates;
        for (workload offered : workloads) {
            offered.is_deadline_enforced = has_deadline;
            goodputs.push_back(useful_share(offered, run_with_library(offered)));
            success_rates.push_back(run_with_library(set_load(offered, 0.7)).share_answered(0, offered.length()));
        }
        const std::string suffix = has_deadline ? ", with a deadline" : ", with no deadline";
        const distribution goodput = print_distribution("Goodput in overload" + suffix, goodputs);
        const distribution success_rate = print_distribution("Calls in time at 70% load" + suffix, success_rates);
        if (size == extent::quick) continue;
        // The lowest values that round to the documented 92%, 81% and 44%.
        const distribution required = has_deadline ? distribution{0.915, 0.805, 0.435} : distribution{0.75, 0, 0};
        claim(goodput.mean >= required.mean && goodput.tenth_percentile >= required.tenth_percentile &&
                  goodput.minimum >= required.minimum,
              "the limit maintains goodput on random services");
        claim(success_rate.mean >= 0.96, "the limit admits calls to random services that have spare capacity");
    }
}

void study_no_deadline(extent size) {
    std::cout << "\nGoodput as a percentage of capacity, at 3 times that, for calls with no deadline.\n\n"
              << "| Service, workers / clients | Goodput |\n| --- | ---: |\n"
              << std::setprecision(0);
    for (const studied_service& one : services(size)) {
        const workload offered = remove_deadline(steady(one.server, 3));
        const double goodput = useful_share(offered, run_with_library(offered));
        std::cout << "| " << describe(one.server) << " | " << 100 * goodput << " |\n";
        // With more clients than workers, even the first responses include queueing.
        claim(goodput >= 0.8 || one.server.clients > one.server.workers,
              "the limit needs no timeouts to detect overload");
    }
}

void study_lasting_overload(extent size) {
    std::cout << "\nUseful work as a percentage of capacity, at 3 and at 10 times that, from the first call.\n\n"
              << "| Service, workers / clients | No limit | Best fixed | Gradient2 | `concurrency_limit` | Its "
                 "latency |\n"
              << "| --- | ---: | ---: | ---: | ---: | ---: |\n";
    std::vector<comparison> at_3;
    std::vector<comparison> at_10;
    for (const studied_service& one : services(size)) {
        at_3.push_back(compare(steady(one.server, 3)));
        at_10.push_back(compare(steady(one.server, 10)));
        print_comparisons(describe(one.server), at_3.back(), at_10.back());
        claim(std::min(at_3.back().adaptive, at_10.back().adaptive) >= one.least_in_overload,
              "the limit keeps this service useful");
    }
    print_comparisons("Worst", worst_of(at_3), worst_of(at_10));
    print_comparisons("Mean", mean_of(at_3), mean_of(at_10));
    for (const comparison& summary : {worst_of(at_3), worst_of(at_10), mean_of(at_3), mean_of(at_10)}) {
        claim(summary.adaptive > summary.gradient2, "the limit is ahead of Gradient2");
    }
}

void study_changes(extent size) {
    std::cout << "\nUseful work as a percentage of capacity, from the moment of a change.\n\n"
              << "| Service, workers / clients | A quarter of the workers | Restored | 3 times slower | Restored | "
                 "A surge |\n"
              << "| --- | ---: | ---: | ---: | ---: | ---: |\n";
    for (const studied_service& one : services(size)) {
        const service& server = one.server;
        const auto [fewer, more] = useful_after(changing(server, server.workers / 4, server.latency));
        const auto [slower, faster] = useful_after(changing(server, server.workers, 3 * server.latency));
        const double surge = useful_after(changing(server, server.workers, server.latency, 0.7))[0];
        std::cout << "| " << describe(server) << " |" << std::setprecision(0);
        for (const double share : {fewer, more, slower, faster, surge}) std::cout << ' ' << 100 * share << " |";
        std::cout << '\n';
        // No limit helps once one attempt from each client is enough to make them all late.
        const int workers_left = server.workers / 4;
        const bool is_hopeless = server.clients > deadline_in_round_trips * workers_left;
        claim(std::min({is_hopeless ? 1 : fewer, more, slower, faster, surge}) >= one.least_after_change,
              "the limit follows a change in this service");
    }
}

void study_normal_load(extent size) {
    std::cout << "\nThe percentage of calls answered in time at 70% of capacity, from the first call.\n\n"
              << "| Service, workers / clients | Answered |\n| --- | ---: |\n";
    for (const studied_service& one : services(size)) {
        const workload offered = steady(one.server, 0.7);
        const double answered = run_with_library(offered).share_answered(0, offered.length());
        std::cout << "| " << describe(one.server) << " | " << std::setprecision(1) << 100 * answered << " |\n";
        claim(answered >= 0.99, "the limit seldom costs a call that this service has room for");
    }
}

void study_healthy_services() {
    std::cout
        << "\nThe percentage of calls that a service with room answers in time, by the spread of their costs.\n\n"
        << "| Workload | Narrow | Exponential |\n| --- | ---: | ---: |\n"
        << std::setprecision(1);
    const std::array cases{healthy_cases(spread::narrow), healthy_cases(spread::exponential)};
    for (std::size_t row = 0; row < cases[0].size(); ++row) {
        std::cout << "| " << cases[0][row].name << " |";
        for (const auto& column : cases) {
            const workload& offered = column[row].offered;
            const double answered = run_with_library(offered).share_answered(column[row].from, offered.length());
            std::cout << ' ' << 100 * answered << " |";
            claim(answered >= 0.99, "the limit admits the calls of a healthy service");
        }
        std::cout << '\n';
    }
}

void study_tight_deadlines() {
    std::cout << "\nThe percentage of a first fan-out of 500 that a service with room answers in time.\n\n"
              << "| Deadline in round trips | Narrow | Exponential | Exponential, with no limit |\n| ---: | ---: | "
                 "---: | ---: |\n"
              << std::setprecision(1);
    for (const int round_trips : {3, 4, 5, 7, 10}) {
        const auto fan_out = [&](spread costs) {
            return workload{
                {discipline::fifo, costs, 1, unlimited}, {{1, unlimited, 1, 0, 500}}, 1.0 * round_trips};
        };
        fixed_limits none{1, unlimited};
        const double narrow = run_with_library(fan_out(spread::narrow)).share_answered(0, 1);
        std::cout << "| " << round_trips << " | " << 100 * narrow << " | "
                  << 100 * run_with_library(fan_out(spread::exponential)).share_answered(0, 1) << " | "
                  << 100 * run(fan_out(spread::exponential), none).share_answered(0, 1) << " |\n";
        claim(round_trips < 4 || narrow >= 0.99, "calls that cannot wait for the limit start in time");
    }
}

void study_priorities(extent size) {
    std::cout
        << "\nAt 10 times capacity, with calls of high priority that would fill a third of it. Percentages.\n\n"
        << "| Service, workers / clients | High calls answered | In the second half | Useful work |\n"
        << "| --- | ---: | ---: | ---: |\n"
        << std::setprecision(1);
    for (const studied_service& one : services(size)) {
        workload offered = steady(one.server, 10);
        offered.share_high = 1.0 / 30;
        const tally seen = run_with_library(offered);
        const double later = seen.share_of_high_answered(offered.length() / 2, offered.length());
        std::cout << "| " << describe(one.server) << " | " << 100 * seen.share_of_high_answered(0, offered.length())
                  << " | " << 100 * later << " | " << 100 * useful_share(offered, seen) << " |\n";
        claim(later >= 0.98 && useful_share(offered, seen) >= one.least_in_overload,
              "calls of high priority get through");
    }
}

void study_rising_load(extent size, std::ostream& series) {
    const auto loads = size == extent::quick ? std::vector{0.5, 2.0} : std::vector{0.2, 0.5,  0.7, 0.8, 0.9, 1.0,
                                                                                   1.1, 1.25, 1.5, 2.0, 3.0, 4.0};
    for (const discipline kind : {discipline::fifo, discipline::thrashing}) {
        for (const double load : loads) {
            const comparison seen = compare(steady({kind, spread::exponential, 0.05, 50, 1}, load));
            series << load;
            for (const auto column : columns) series << ' ' << 100 * seen.*column;
            series << '\n';
        }
        series << "\n\n";
    }
}

} // namespace storm
