#pragma once

// Servers that degrade in different ways, as arithmetic with no I/O. Times are in seconds.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <deque>
#include <functional>
#include <limits>
#include <queue>
#include <random>
#include <utility>
#include <vector>

namespace storm {

/// What a server does with more requests than it has workers.
enum class discipline {
    fifo,      // queues them, and serves the oldest
    lifo,      // queues them, and serves the newest
    sharing,   // runs them all, more slowly
    thrashing, // the same, and loses a fifth of its throughput at twice its capacity, and half at five times
    shedding,  // queues as many as it has workers, and refuses the rest with a hint
};

/// How the cost of requests is spread about its mean of 1.
enum class spread {
    constant,
    narrow, // within a fifth
    exponential,
    heavy,     // log-normal, with a sigma of 1
    two_humps, // a tenth of them cost ten times as much as the rest
};

[[nodiscard]] inline double draw_cost(spread costs, std::mt19937_64& random) {
    const auto near_one = [&] { return std::uniform_real_distribution<>{0.8, 1.2}(random); };
    switch (costs) {
    case spread::constant: return 1;
    case spread::narrow: return near_one();
    case spread::exponential: return std::exponential_distribution<>{}(random);
    case spread::heavy: return std::lognormal_distribution<>{-0.5, 1}(random);
    case spread::two_humps: return (std::bernoulli_distribution{0.1}(random) ? 10 : 1) / 1.9 * near_one();
    }
    return 1;
}

/// It never notices that a client has gone, and does that work anyway.
class server_model {
public:
    using request = std::uint64_t;

    server_model(discipline kind, int workers) : kind_{kind}, workers_{static_cast<std::size_t>(workers)} {}

    /// False if it is shed.
    [[nodiscard]] bool accept(double now, request id, double work) {
        if (kind_ == discipline::shedding && queued_.size() >= workers_) return false;
        advance(now);
        queued_.emplace_back(work, id);
        start_queued();
        return true;
    }

    [[nodiscard]] double next_reply_at() const {
        if (running_.empty() || stalled_) return std::numeric_limits<double>::infinity();
        return now_ + std::max(running_.top().first - progress_, 0.0) / speed();
    }

    /// At `next_reply_at`.
    [[nodiscard]] request reply() {
        advance(next_reply_at());
        const request id = running_.top().second;
        running_.pop();
        start_queued();
        return id;
    }

    void change(double now, int workers, bool stalled) {
        advance(now);
        stalled_ = stalled;
        workers_ = static_cast<std::size_t>(workers);
        start_queued();
    }

private:
    using job = std::pair<double, request>;

    [[nodiscard]] bool shares() const { return kind_ == discipline::sharing || kind_ == discipline::thrashing; }

    /// Of each running request.
    [[nodiscard]] double speed() const {
        const double crowding = static_cast<double>(running_.size()) / static_cast<double>(workers_);
        if (!shares() || crowding <= 1) return 1;
        return 1 / crowding / (kind_ == discipline::thrashing ? std::min(1 + (crowding - 1) / 4, 3.0) : 1);
    }

    void advance(double now) {
        if (!stalled_) progress_ += std::max(now - now_, 0.0) * speed();
        now_ = std::max(now, now_);
    }

    void start_queued() {
        while (!queued_.empty() && (shares() || running_.size() < workers_)) {
            const bool newest = kind_ == discipline::lifo;
            const auto [work, id] = newest ? queued_.back() : queued_.front();
            newest ? queued_.pop_back() : queued_.pop_front();
            running_.emplace(progress_ + work, id);
        }
    }

    discipline kind_;
    std::size_t workers_;
    bool stalled_ = false;
    double now_ = 0;
    double progress_ = 0;    // the work done on a request that had been running all along
    std::deque<job> queued_; // with their work
    std::priority_queue<job, std::vector<job>, std::greater<>> running_; // with the progress at which they end
};

} // namespace storm
