// Statistical bounds over seeded fleets. Every fleet must also keep the invariants of `invariant_checker`.
// The seeds are 1 to 30, or 1 to 2,000 with ASIO_RETRY_EXHAUSTIVE, or those of ASIO_RETRY_FLEET_SEEDS="FIRST LAST".

#include "fleet_simulation.hpp"

#include <cstdlib>
#include <format>
#include <ranges>
#include <sstream>

namespace seeded_fleet {
namespace {

constexpr unsigned full_seed_count = 2000;

auto get_seeds() {
    unsigned first = 1;
    // NOLINTBEGIN(concurrency-mt-unsafe): there is no other thread
    unsigned last = std::getenv("ASIO_RETRY_EXHAUSTIVE") != nullptr ? full_seed_count : 30;
    if (const char* const given = std::getenv("ASIO_RETRY_FLEET_SEEDS")) {
        std::istringstream seeds{given};
        seeds >> first >> last;
        BOOST_REQUIRE_MESSAGE(!seeds.fail() && first <= last, "ASIO_RETRY_FLEET_SEEDS must be \"FIRST LAST\"");
    }
    // NOLINTEND(concurrency-mt-unsafe)
    return std::views::iota(first, last + 1);
}

simulation_result simulate_and_check(const fleet_plan& plan, unsigned seed) {
    simulation_result result = simulate_fleet(plan);
    std::string violations;
    for (const auto& [invariant, time] : result.violations)
        violations += std::format("[{}] at {} ms, ", invariant, time / 1ms);
    BOOST_CHECK_MESSAGE(violations.empty(), "seed " << seed << ": " << violations << "with " << to_string(plan));
    return result;
}

/// The share of valid calls that each fleet has lost.
class loss_distribution {
public:
    /// Counts the calls that start at `since` or later. With `reason`, only those that end for it are lost.
    void add_fleet(unsigned seed, const simulation_result& result, duration since,
                   std::optional<end_reason> reason = {}) {
        int call_count = 0;
        int lost_count = 0;
        for (const call_record& call : result.calls) {
            if (call.input->kind != request_kind::valid || call.input->start_time < since || !call.report) continue;
            ++call_count;
            if (reason ? call.report->reason == reason : call.report->reason != end_reason::succeeded) ++lost_count;
        }
        if (call_count == 0) return;
        const double percent = 100.0 * lost_count / call_count;
        ++fleet_count_;
        percent_sum_ += percent;
        if (percent > 1) ++outlier_count_;
        worst_ = std::max(worst_, std::pair{percent, seed});
    }

    /// An outlier is a fleet that loses over 1%. Fewer than `full_seed_count` seeds cannot resolve the bounds, so
    /// for such a sample they are ten times as wide.
    void check_bounds(std::string_view name, double max_mean_percent, double max_outlier_percent) const {
        if (fleet_count_ == 0) return; // one seed may have no fault
        const double tolerance = get_seeds().size() >= full_seed_count ? 1 : 10;
        const double mean_percent = percent_sum_ / fleet_count_;
        const double outlier_percent = 100.0 * outlier_count_ / fleet_count_;
        BOOST_TEST_MESSAGE(
            std::format("{}: mean {:.4f}%; {} of {} fleets ({:.2f}%) lose over 1%; worst {:.1f}% (seed {})", name,
                        mean_percent, outlier_count_, fleet_count_, outlier_percent, worst_.first, worst_.second));
        BOOST_TEST_INFO_SCOPE(name);
        BOOST_TEST(mean_percent < max_mean_percent * tolerance);
        BOOST_TEST(outlier_percent <= max_outlier_percent * tolerance);
    }

private:
    int fleet_count_ = 0;
    int outlier_count_ = 0;
    double percent_sum_ = 0;
    std::pair<double, unsigned> worst_; // its loss and its seed
};

BOOST_AUTO_TEST_SUITE(seeded_fleets)

BOOST_AUTO_TEST_CASE(a_healthy_service_loses_few_calls) {
    loss_distribution losses;
    for (const unsigned seed : get_seeds()) {
        fleet_plan plan{seed};
        plan.faults.clear();
        losses.add_fleet(seed, simulate_and_check(plan, seed), 0s);
    }
    losses.check_bounds("loss on a healthy service", 0.1, 1);
}

BOOST_AUTO_TEST_CASE(a_recovered_service_loses_few_calls) {
    loss_distribution losses;
    loss_distribution overload_rejections;
    for (const unsigned seed : get_seeds()) {
        const fleet_plan plan{seed};
        if (plan.faults.empty()) continue;
        const simulation_result result = simulate_and_check(plan, seed);
        const duration recovered_at = fleet_plan::faults_end + plan.latency * 20; // after the last slow response
        overload_rejections.add_fleet(seed, result, recovered_at + plan.latency * 10, end_reason::overloaded);
        losses.add_fleet(seed, result, recovered_at + retry::breaker_options{}.open_for);
    }
    overload_rejections.check_bounds("rejections by the limit, 10 round trips after a recovery", 0.1, 1);
    // A burst that meets a half-open breaker loses all but its probe, and may be all that its fleet has left to
    // send.
    losses.check_bounds("loss, open_for after a recovery", 1, 1);
}

BOOST_AUTO_TEST_SUITE_END()

} // namespace
} // namespace seeded_fleet
