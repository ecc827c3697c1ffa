#pragma once

// Offers a modelled server calls through some clients' limits, and counts what comes of them.
// Times are in seconds.

#include "server_model.hpp"

#include <cstddef>
#include <cstdint>
#include <vector>

namespace storm {

struct service {
    discipline kind = discipline::fifo;
    spread costs = spread::narrow;
    double latency = 0; // the mean, with no queue: one round trip
    int workers = 0;
    int clients = 1;
};

enum class trouble { none, stall, hints };

/// A stretch of time in which neither the server nor the load changes.
struct phase {
    double length = 0;
    int workers = 0;
    double latency = 0;
    double calls_per_second = 0; // at random times
    int fan_out = 0;             // further calls, all at its start
    double share_quick = 0;      // of the requests, which cost a hundredth as much
    trouble suffers = trouble::none;

    /// In replies a second.
    [[nodiscard]] double capacity() const { return workers / latency; }
};

struct workload {
    service server;
    std::vector<phase> phases;
    double deadline = 0;
    double share_high = 0; // of the calls, which have a high priority
    std::uint64_t seed = 2024;
    /// If false, calls never time out, and `deadline` only decides which responses count as goodput.
    bool is_deadline_enforced = true;

    [[nodiscard]] double length() const {
        double total = 0;
        for (const phase& one : phases) total += one.length;
        return total;
    }
};

struct call {
    server_model::request id = 0;
    std::size_t client = 0;
    double began = 0;
    bool is_high = false;
};

enum class ending { replied, shed, timed_out };

/// One limit for each client. Time never goes back from one member's call to the next.
class client_limits {
public:
    struct answer {
        server_model::request id;
        bool admitted;
    };

    client_limits() = default;
    client_limits(const client_limits&) = delete;
    client_limits& operator=(const client_limits&) = delete;
    virtual ~client_limits() = default;

    virtual void ask(const call& made) = 0;
    /// Once for each call that was not refused, unless the run ends first. One that is waiting can only time out.
    virtual void end(const call& made, ending how, double now) = 0;

    /// Either member may add to these, for any call that has had no answer. The run takes them.
    std::vector<answer> answers;
};

/// Calls and what came of them, counted in short steps of time.
class tally {
public:
    tally(double length, double step) : step_{step}, counts_(index(length) + 1) {}

    void add_call(const call& made) {
        ++counts_.at(index(made.began)).calls;
        if (made.is_high) ++counts_.at(index(made.began)).high_calls;
    }

    void add_reply(const call& made, double now) {
        ++counts_.at(index(now)).useful;
        counts_.at(index(now)).latency += now - made.began;
        ++counts_.at(index(made.began)).answered;
        if (made.is_high) ++counts_.at(index(made.began)).high_answered;
    }

    /// Replies within their deadline, for each second.
    [[nodiscard]] double useful_rate(double from, double to) const {
        return sum(&counts::useful, from, to) / (static_cast<double>(index(to) - index(from)) * step_);
    }

    /// Of those replies, with any wait for the limit.
    [[nodiscard]] double mean_latency(double from, double to) const {
        return sum(&counts::latency, from, to) / sum(&counts::useful, from, to);
    }

    /// Of the calls that began then.
    [[nodiscard]] double share_answered(double from, double to) const {
        return sum(&counts::answered, from, to) / sum(&counts::calls, from, to);
    }
    [[nodiscard]] double share_of_high_answered(double from, double to) const {
        return sum(&counts::high_answered, from, to) / sum(&counts::high_calls, from, to);
    }

private:
    struct counts {
        double calls = 0;
        double answered = 0;
        double high_calls = 0;
        double high_answered = 0;
        double useful = 0;
        double latency = 0;
    };

    [[nodiscard]] std::size_t index(double time) const { return static_cast<std::size_t>(time / step_); }

    [[nodiscard]] double sum(double counts::* member, double from, double to) const {
        double total = 0;
        for (std::size_t i = index(from); i < index(to); ++i) total += counts_.at(i).*member;
        return total;
    }

    double step_;
    std::vector<counts> counts_;
};

/// The same workload makes its calls at the same times, whatever the limits do. The last have their whole deadline.
[[nodiscard]] tally run(const workload& offered, client_limits& limits);

} // namespace storm
