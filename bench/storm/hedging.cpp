// What hedging does to the slowest calls, with a fixed delay and with an adaptive one.

#include "simulation.hpp"
#include "studies.hpp"

#include <asio_retry.hpp>

#include <algorithm>
#include <iomanip>
#include <iostream>
#include <limits>
#include <vector>

namespace storm {
namespace {

struct tail {
    double p99_ms = 0;
    double extra_attempts = 0; // for each call
};

/// An attempt takes 5 to 15 ms times a scale, and one in fifty takes 100 times longer.
class uneven_service : simulation {
public:
    [[nodiscard]] tail measure(const retry::policy& policy, std::size_t calls, double scale) {
        scale_ = scale;
        attempts_ = 0;
        latencies_.clear();
        spawn(keep_calling(policy, calls));
        time.run();
        std::ranges::sort(latencies_);
        return {std::chrono::duration<double, std::milli>{latencies_[calls * 99 / 100]}.count(),
                attempts_ / static_cast<double>(calls) - 1};
    }

private:
    awaitable<void> keep_calling(retry::policy policy, std::size_t calls) {
        const auto request = [this] {
            ++attempts_;
            const double usual = scale_ * std::uniform_real_distribution<>{5, 15}(random);
            return async_sleep((std::bernoulli_distribution{0.02}(random) ? 100 * usual : usual) * 1ms);
        };
        while (latencies_.size() < calls) {
            latencies_.push_back(
                (co_await retry::async_hedge(request, policy, retry::as_outcome)).report().elapsed);
        }
    }

    double scale_ = 1;
    double attempts_ = 0;
    std::vector<retry::duration> latencies_;
};

constexpr std::size_t calls_in_phase = 20'000;
constexpr double most_hedges = 2 * (1 - retry::adaptive_delay_options{}.quantile);

/// Of those that keep to the adaptive delay's bound on hedges. With no bound, the best delay is zero.
[[nodiscard]] double p99_of_best_fixed_delay(double scale) {
    double best = std::numeric_limits<double>::infinity();
    for (const double milliseconds : {14.0, 14.25, 14.5, 15.0}) {
        const auto policy = retry::policy{}.max_attempts(2).hedge_after(scale * milliseconds * 1ms);
        const tail seen = uneven_service{}.measure(policy, calls_in_phase, scale);
        if (seen.extra_attempts <= most_hedges) best = std::min(best, seen.p99_ms);
    }
    return best;
}

} // namespace

void study_hedging() {
    constexpr std::size_t calls = 100'000;
    const tail plain = uneven_service{}.measure(retry::policy{}.max_attempts(1), calls, 1);
    const tail hedged = uneven_service{}.measure(retry::policy{}.max_attempts(2).hedge_after(20ms), calls, 1);

    std::cout << "\nHedging after 20 ms: " << calls
              << " calls of 5 to 15 ms, where 2% of attempts take 100 times longer.\n"
              << std::setprecision(0) << "The 99th percentile falls from " << plain.p99_ms << " ms to "
              << hedged.p99_ms << " ms, for " << std::setprecision(1) << 100 * hedged.extra_attempts
              << "% more attempts.\n";
    claim(plain.p99_ms >= 10 * hedged.p99_ms && hedged.extra_attempts <= 0.05, "hedging cuts the tail cheaply");
}

void study_adaptive_delay() {
    std::cout << "\nOne default adaptive_delay, through three phases of " << calls_in_phase << " such calls.\n\n"
              << "| Usual latency | 99th percentile | With the best fixed delay | Ratio | Hedges |\n"
              << "| --- | ---: | ---: | ---: | ---: |\n";
    uneven_service shifting;
    const auto policy = retry::policy{}.max_attempts(2).hedge_after(retry::adaptive_delay{});
    for (const int scale : {1, 10, 1}) {
        const tail seen = shifting.measure(policy, calls_in_phase, scale);
        const double best = p99_of_best_fixed_delay(scale);
        std::cout << "| " << 5 * scale << " to " << 15 * scale << " ms | " << std::setprecision(1) << seen.p99_ms
                  << " ms | " << best << " ms | " << std::setprecision(2) << seen.p99_ms / best << " | "
                  << std::setprecision(1) << 100 * seen.extra_attempts << "% |\n";
        claim(seen.p99_ms <= 1.25 * best && seen.extra_attempts <= most_hedges,
              "an adaptive delay does nearly as well as the best fixed one");
    }
}

} // namespace storm
