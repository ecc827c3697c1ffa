#pragma once

// What the library's concurrency limit is compared with.

#include "workload.hpp"

#include <algorithm>
#include <cstddef>
#include <vector>

namespace storm {

class fixed_limits final : public client_limits {
public:
    fixed_limits(int clients, int limit) : in_flight_(static_cast<std::size_t>(clients)), limit_{limit} {}

    void ask(const call& made) override {
        answers.push_back({made.id, in_flight_[made.client] < limit_});
        if (answers.back().admitted) ++in_flight_[made.client];
    }

    void end(const call& made, ending /*how*/, double /*now*/) override { --in_flight_[made.client]; }

private:
    std::vector<int> in_flight_;
    int limit_;
};

/// Netflix's Gradient2, from its formula, with the same first limit and bounds as the library's defaults.
/// It is given the mean of each window of at least 1 s and 10 samples, as by their `WindowedLimit`.
/// A timeout is a sample of latency. A request that was shed is none, or it would look like a quick reply.
class gradient2_limits final : public client_limits {
public:
    explicit gradient2_limits(int clients) : clients_(static_cast<std::size_t>(clients)) {}

    void ask(const call& made) override {
        client& own = clients_[made.client];
        answers.push_back({made.id, own.in_flight + 1 <= own.limit});
        if (answers.back().admitted) ++own.in_flight;
    }

    void end(const call& made, ending how, double now) override {
        client& own = clients_[made.client];
        if (how != ending::shed) own.add_to_window(now, now - made.began);
        --own.in_flight;
    }

private:
    struct client {
        double limit = 20;
        double in_flight = 0;
        double samples = 0;
        double long_latency = 0;

        struct {
            double ends = 0;
            double samples = 0;
            double latency = 0;
            double most_in_flight = 0;
        } window;

        void add_to_window(double now, double latency) {
            window.latency += (latency - window.latency) / ++window.samples;
            window.most_in_flight = std::max(window.most_in_flight, in_flight);
            if (now < window.ends || window.samples < 10) return;
            add(window.latency);
            window = {.ends = now + 1};
        }

        void add(double latency) {
            long_latency += (latency - long_latency) * (++samples <= 10 ? 1 / samples : 2.0 / 601);
            if (long_latency > 2 * latency) long_latency *= 0.95;
            if (window.most_in_flight < limit / 2) return;
            const double gradient = std::clamp(1.5 * long_latency / latency, 0.5, 1.0);
            limit = std::clamp(0.8 * limit + 0.2 * (limit * gradient + 4), 1.0, 1000.0);
        }
    };

    std::vector<client> clients_;
};

} // namespace storm
