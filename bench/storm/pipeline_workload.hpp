#pragma once

// A random workload for a pipeline stage. Times are in seconds.

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <limits>
#include <random>

namespace storm::pipelines {

inline constexpr double infinite = std::numeric_limits<double>::infinity();

enum class response : std::uint8_t { success, refused, throttled, error, unavailable, retry_after, none };
enum class guard : std::uint8_t { none, breaker, budget, concurrency_limit, rate_limit };

struct workload {
    std::uint64_t seed = 0;
    bool is_batched = false;
    bool is_ordered = false;
    bool is_idempotent = false;
    bool has_item_results = false; // otherwise one poison item fails its whole batch
    int item_count = 3000;
    double latency = 0.02;
    double arrival_interval = 0;

    response outage_response = response::error;
    double outage_start = 0;
    double outage_length = 0;
    double uptime = 0; // between two outages
    int outage_count = 1;
    double retry_after = 10;

    response random_response = response::error;
    double error_rate = 0;

    response poison_response = response::error;
    double poison_rate = 0;
    int run_start = 0; // of consecutive poison items
    int run_length = 0;

    response shedding_response = response::unavailable;
    double max_concurrency = infinite;
    double requests_per_second = infinite;
    double items_per_second = infinite; // which a queue of 200 drains

    guard guarded_by = guard::none;
    double deadline = infinite;
    bool has_replicas = false; // two, of which one refuses connections half of the time
    bool commits = false;
    double stop_time = infinite;
    double sink_latency = 0;
};

class workload_generator {
public:
    explicit workload_generator(std::uint64_t seed) : seed_{seed}, random_{seed} {}

    /// Each kind of fault is drawn independently. All the outages together are shorter than `patience`.
    [[nodiscard]] workload draw_faults() {
        using enum response;
        workload drawn{seed_, draw_bool(0.5), draw_bool(0.5), draw_bool(0.5), draw_bool(0.5)};
        drawn.latency = draw_from({0.005, 0.02, 0.1, 0.5});
        drawn.item_count = drawn.is_batched ? draw_integer(3000, 12000) : draw_integer(300, 2500);
        if (draw_bool(0.15)) {
            drawn.item_count = draw_integer(20, 200);
            drawn.arrival_interval = draw_from({0.1, 1.0, 10.0});
        } else if (draw_bool(0.08)) {
            drawn.item_count = draw_integer(1, 20);
        }
        if (draw_bool(0.6)) {
            const bool flaps = draw_bool(0.3);
            drawn.outage_response = draw_from({refused, throttled, error, unavailable, retry_after, none});
            drawn.outage_start = draw_real(0, get_healthy_time(drawn));
            drawn.outage_length = flaps ? draw_real(0.2, 10) : draw_real(1, 280);
            drawn.uptime = draw_real(0.1, 5);
            drawn.outage_count = flaps ? draw_integer(2, 15) : 1;
            drawn.retry_after = draw_from({1.0, 10.0, 30.0});
        }
        if (draw_bool(0.45)) {
            drawn.random_response = draw_from({error, error, unavailable, none});
            drawn.error_rate = draw_from({0.01, 0.05, 0.1, 0.2, 0.4, 0.6});
        }
        if (draw_bool(0.55)) {
            drawn.poison_response = draw_from({error, unavailable, none});
            drawn.poison_rate = draw_from({0.0005, 0.002, 0.01, 0.03});
            drawn.run_start = draw_integer(0, drawn.item_count - 1);
            drawn.run_length = draw_bool(0.3) ? draw_integer(2, 60) : 0;
            // A batch that has timed out cannot be split otherwise.
            drawn.is_idempotent = drawn.is_idempotent || drawn.poison_response == none;
        }
        const double capacity = get_concurrency(drawn) / drawn.latency * draw_real(0.05, 0.7);
        const int overload = draw_integer(0, 9);
        if (overload == 0) drawn.max_concurrency = draw_integer(1, drawn.is_batched ? 3 : 12);
        if (overload == 1) drawn.requests_per_second = std::max(2.0, capacity);
        if (overload == 2) drawn.items_per_second = capacity * (drawn.is_batched ? 100 : 1);
        return drawn;
    }

    /// The same faults, and the features that a stage may be used with.
    [[nodiscard]] workload draw_faults_and_features() {
        using enum guard;
        workload drawn = draw_faults();
        if (draw_bool(0.4)) drawn.guarded_by = draw_from({breaker, budget, concurrency_limit, rate_limit});
        if (draw_bool(0.25)) drawn.deadline = draw_from({10.0, 60.0});
        if (draw_bool(0.25)) drawn.sink_latency = drawn.latency * draw_real(0.01, 0.5);
        if (draw_bool(0.2)) drawn.stop_time = draw_real(0, get_healthy_time(drawn) + drawn.outage_length);
        drawn.has_replicas = !drawn.is_batched && draw_bool(0.3);
        drawn.commits = draw_bool(0.15);
        return drawn;
    }

    [[nodiscard]] static double get_concurrency(const workload& drawn) { return drawn.is_batched ? 4 : 16; }

    // Not the standard distributions, whose results differ between libraries.
    [[nodiscard]] double draw_real(double low, double high) {
        return low + (high - low) * static_cast<double>(random_() >> 11U) * 0x1p-53;
    }
    [[nodiscard]] bool draw_bool(double probability) { return draw_real(0, 1) < probability; }

private:
    [[nodiscard]] static double get_healthy_time(const workload& drawn) {
        return drawn.item_count * std::max(drawn.arrival_interval, drawn.latency / (drawn.is_batched ? 400 : 16));
    }
    [[nodiscard]] int draw_integer(int low, int high) { return static_cast<int>(draw_real(low, high + 1)); }
    template <class T>
    [[nodiscard]] T draw_from(std::initializer_list<T> choices) {
        return choices.begin()[draw_integer(0, static_cast<int>(choices.size()) - 1)];
    }

    std::uint64_t seed_;
    std::mt19937_64 random_;
};

} // namespace storm::pipelines
