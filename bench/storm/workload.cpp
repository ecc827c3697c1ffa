#include "workload.hpp"

#include <algorithm>
#include <deque>
#include <limits>
#include <random>

namespace storm {
namespace {

constexpr double not_due = std::numeric_limits<double>::infinity();

class workload_run {
public:
    workload_run(const workload& offered, client_limits& limits)
        : offered_{&offered}, limits_{&limits}, server_{offered.server.kind, offered.server.workers},
          seen_{offered.length() + 2 * offered.deadline, offered.server.latency / 2}, arrivals_{offered.seed},
          costs_{~offered.seed} {}

    void go_through(const phase& current) {
        const double began = phase_ends_;
        phase_ = current;
        phase_ends_ += current.length;
        server_.change(began, current.workers, current.suffers == trouble::stall);
        for (int i = 0; i < current.fan_out; ++i) make_call(began);
        for (double call_at = next_call(began);;) {
            const double reply_at = server_.next_reply_at();
            const bool can_time_out = offered_->is_deadline_enforced && !open_.empty();
            const double deadline_at = can_time_out ? open_.front().made.began + offered_->deadline : not_due;
            const double now = std::min({reply_at, deadline_at, call_at});
            if (now >= phase_ends_) return;
            if (now == deadline_at) {
                end(oldest_, ending::timed_out, now);
            } else if (now == reply_at) {
                end(server_.reply(), ending::replied, now);
            } else {
                make_call(now);
                call_at = next_call(now);
            }
            take_answers(now);
        }
    }

    [[nodiscard]] const tally& seen() const { return seen_; }

private:
    struct open_call {
        call made;
        bool ended = false;
    };

    [[nodiscard]] double next_call(double now) {
        if (phase_.calls_per_second == 0) return not_due;
        return now + std::exponential_distribution<>{phase_.calls_per_second}(arrivals_);
    }

    void make_call(double now) {
        const call made{oldest_ + open_.size(), arrivals_() % static_cast<std::size_t>(offered_->server.clients),
                        now,
                        offered_->share_high > 0 && std::bernoulli_distribution{offered_->share_high}(arrivals_)};
        seen_.add_call(made);
        open_.push_back({made});
        limits_->ask(made);
        take_answers(now);
    }

    void take_answers(double now) {
        // NOLINTNEXTLINE(modernize-loop-convert): a request that is shed may add to them
        for (std::size_t i = 0; i < limits_->answers.size(); ++i) {
            const auto [id, admitted] = limits_->answers[i];
            admitted ? send(id, now) : close(id);
        }
        limits_->answers.clear();
    }

    void send(server_model::request id, double now) {
        const bool is_quick = phase_.share_quick > 0 && std::bernoulli_distribution{phase_.share_quick}(costs_);
        const double work = phase_.latency * draw_cost(offered_->server.costs, costs_) / (is_quick ? 100 : 1);
        if (phase_.suffers == trouble::hints || !server_.accept(now, id, work)) end(id, ending::shed, now);
    }

    void end(server_model::request id, ending how, double now) {
        if (id < oldest_ || open_[id - oldest_].ended) return; // its caller has given up
        const call made = open_[id - oldest_].made;
        limits_->end(made, how, now);
        if (how == ending::replied && now <= made.began + offered_->deadline) seen_.add_reply(made, now);
        close(id);
    }

    void close(server_model::request id) {
        if (id >= oldest_) open_[id - oldest_].ended = true;
        for (; !open_.empty() && open_.front().ended; ++oldest_) open_.pop_front();
    }

    const workload* offered_;
    client_limits* limits_;
    server_model server_;
    tally seen_;
    std::mt19937_64 arrivals_;
    std::mt19937_64 costs_;
    phase phase_;
    double phase_ends_ = 0;
    std::deque<open_call> open_; // from the oldest that has not ended, so in order of deadline
    server_model::request oldest_ = 0;
};

} // namespace

tally run(const workload& offered, client_limits& limits) {
    workload_run running{offered, limits};
    for (const phase& one : offered.phases) running.go_through(one);
    const phase& last = offered.phases.back();
    running.go_through({1.5 * offered.deadline, last.workers, last.latency});
    return running.seen();
}

} // namespace storm
