#pragma once

// Runs a `workload` through a real stage, on virtual time.

#include "pipeline_workload.hpp"

#include <asio_retry.hpp>
#include <asio_retry/failover.hpp>
#include <asio_retry/for_each.hpp>
#include <asio_retry/http.hpp>
#include <asio_retry/testing.hpp>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>

#include <cmath>
#include <set>
#include <vector>

namespace storm::pipelines {

namespace asio = boost::asio;
namespace retry = asio_retry;

struct stage_result {
    int item_count = 0;
    int good_failed_count = 0; // without those that a commit or a stop has ended
    int unread_count = 0;      // zero after a stop
    int violation_count = 0;   // items sunk twice, never or out of order, or run again after a commit
    double attempts_per_poison_item = 0;
    double total_time = 0;
    double stop_delay = 0; // from the stop to the last response
};

class stage_simulation {
public:
    explicit stage_simulation(const workload& given) : workload_{given} {
        for (int index = 0; index < given.item_count; ++index) {
            const bool is_in_run = index >= given.run_start && index < given.run_start + given.run_length;
            items_.push_back({.is_poison = random_.draw_bool(given.poison_rate) || is_in_run});
        }
    }

    [[nodiscard]] stage_result run() {
        // If the stage throws it has left items unread, which the result shows.
        asio::co_spawn(io_, make_stage(), [&](const std::exception_ptr&, const retry::for_each_report&) {
            result_.total_time = get_time();
        });
        if (workload_.stop_time != infinite) {
            time_.advance(to_duration(workload_.stop_time));
            stop_.request_stop();
        }
        time_.run();

        double poison_count = 0;
        for (int index = 0; const item& one : items_) {
            result_.violation_count += one.sink_count != (index++ < taken_count_ ? 1 : 0) ? 1 : 0;
            if (!one.is_poison || one.attempt_count == 0) continue;
            result_.attempts_per_poison_item +=
                (one.attempt_count - result_.attempts_per_poison_item) / ++poison_count;
        }
        result_.item_count = taken_count_;
        result_.unread_count = stop_.stop_requested() ? 0 : workload_.item_count - taken_count_;
        return result_;
    }

private:
    using error_codes = std::vector<retry::error_code>;

    struct item {
        bool is_poison = false;
        bool is_committed = false;
        int attempt_count = 0;
        int sink_count = 0;
    };

    [[nodiscard]] static retry::duration to_duration(double seconds) {
        return std::chrono::round<retry::duration>(std::chrono::duration<double>{seconds});
    }
    [[nodiscard]] double get_time() const { return std::chrono::duration<double>{time_.elapsed()}.count(); }
    [[nodiscard]] item& get_item(int index) { return items_[static_cast<std::size_t>(index)]; }

    [[nodiscard]] retry::policy make_policy() const {
        retry::policy policy = retry::policy{}.retry_if(retry::http::is_transient).attempt_timeout(to_duration(2));
        policy = policy.stop_on(stop_.get_token()).seed(workload_.seed);
        if (workload_.is_idempotent) policy = policy.idempotent();
        if (workload_.deadline != infinite) policy = policy.deadline(to_duration(workload_.deadline));
        const double rate = workload_generator::get_concurrency(workload_) / workload_.latency / 2;
        switch (workload_.guarded_by) {
        case guard::none: break;
        case guard::breaker: return policy.breaker(retry::circuit_breaker{});
        case guard::budget: return policy.budget(retry::budget{});
        case guard::concurrency_limit: return policy.concurrency(retry::concurrency_limit::fixed(2, 1));
        case guard::rate_limit: return policy.rate(retry::rate_limit{{.per_second = rate}});
        }
        return policy;
    }

    [[nodiscard]] asio::awaitable<retry::for_each_report> make_stage() {
        const auto source = [this] { return read_item(); };
        const auto sink = [this](int index, const retry::outcome<retry::error_code>& outcome) {
            return sink_item(index, outcome.report().reason);
        };
        const auto send_batch = [this](std::span<const int> indexes, retry::attempt& attempt) {
            return send_request(indexes, attempt);
        };
        const auto send_one = [this](const int& index, retry::attempt& attempt) {
            return send_item(index, 0, attempt);
        };
        const auto send_with_failover = [this](const int& index) {
            return retry::failover(replicas_, [this, &index](int replica, retry::attempt& attempt) {
                return send_item(index, replica, attempt);
            });
        };
        const retry::for_each_options options{.ordered = workload_.is_ordered};
        if (workload_.is_batched)
            return retry::async_for_each_batch(source, send_batch, sink, make_policy(),
                                               {.ordered = options.ordered});
        if (workload_.has_replicas)
            return retry::async_for_each(source, send_with_failover, sink, make_policy(), options);
        return retry::async_for_each(source, send_one, sink, make_policy(), options);
    }

    [[nodiscard]] asio::awaitable<std::optional<int>> read_item() {
        if (taken_count_ == workload_.item_count) co_return std::nullopt;
        const double delay = taken_count_ * workload_.arrival_interval - get_time();
        if (delay > 0) co_await retry::testing::async_sleep(to_duration(delay));
        co_return taken_count_++;
    }

    [[nodiscard]] asio::awaitable<void> sink_item(int index, retry::end_reason reason) {
        item& sunk = get_item(index);
        ++sunk.sink_count;
        result_.violation_count += workload_.is_ordered && index != sunk_count_++ ? 1 : 0;
        const bool is_excluded = sunk.is_poison || sunk.is_committed || reason == retry::end_reason::stopped;
        result_.good_failed_count += reason != retry::end_reason::succeeded && !is_excluded ? 1 : 0;
        if (workload_.sink_latency > 0) co_await retry::testing::async_sleep(to_duration(workload_.sink_latency));
    }

    [[nodiscard]] asio::awaitable<retry::error_code> send_item(int index, int replica, retry::attempt& attempt) {
        if (replica == 1 && std::fmod(get_time(), 20) < 10) co_return asio::error::connection_refused;
        const error_codes codes = co_await get_responses({&index, 1}, attempt);
        co_return codes.back();
    }

    [[nodiscard]] asio::awaitable<error_codes> send_request(std::span<const int> indexes, retry::attempt& attempt) {
        error_codes codes = co_await get_responses(indexes, attempt);
        if (codes.size() > indexes.size()) throw retry::system_error{codes.back()};
        co_return codes;
    }

    /// A code for each item, and one more if the request has failed as a whole.
    [[nodiscard]] asio::awaitable<error_codes> get_responses(std::span<const int> indexes,
                                                             retry::attempt& attempt) {
        const double latency = workload_.latency * random_.draw_real(0.5, 1.5);
        const response whole = get_request_response(indexes, latency);
        const bool commits = workload_.commits && whole != response::refused;
        if (commits) attempt.commit();
        if (whole == response::retry_after) attempt.retry_after(to_duration(workload_.retry_after));
        error_codes codes;
        for (const int index : indexes) {
            ++get_item(index).attempt_count;
            result_.violation_count += std::exchange(get_item(index).is_committed, commits) ? 1 : 0;
            codes.push_back(to_error_code(whole == response::success ? get_item_response(index) : whole));
        }
        if (whole != response::success) codes.push_back(to_error_code(whole));
        const bool is_immediate = whole == response::refused || whole == response::throttled || was_shed_;
        const double delay = whole == response::none ? 3600 : is_immediate ? 0.002 : latency;
        result_.stop_delay = std::max(0.0, get_time() + std::min(delay, 2.0) - workload_.stop_time);
        co_await retry::testing::async_sleep(to_duration(delay));
        co_return codes;
    }

    [[nodiscard]] response get_request_response(std::span<const int> indexes, double latency) {
        const double now = get_time();
        const double period = workload_.outage_length + workload_.uptime;
        const double offset = now - workload_.outage_start;
        completion_times_.erase(completion_times_.begin(), completion_times_.upper_bound(now));
        was_shed_ = false;
        if (offset >= 0 && offset < period * workload_.outage_count &&
            std::fmod(offset, period) < workload_.outage_length)
            return workload_.outage_response;
        if (random_.draw_bool(workload_.error_rate)) return workload_.random_response;
        was_shed_ = static_cast<double>(completion_times_.size()) >= workload_.max_concurrency;
        if (was_shed_) return workload_.shedding_response;
        if (std::exchange(quota_second_, std::floor(now)) != std::floor(now)) quota_used_ = 0;
        if (++quota_used_ > workload_.requests_per_second) return response::throttled;
        const bool has_poison = std::ranges::any_of(indexes, [&](int index) { return get_item(index).is_poison; });
        if (has_poison && (!workload_.has_item_results || workload_.poison_response == response::none))
            return workload_.poison_response;
        completion_times_.insert(now + latency);
        return response::success;
    }

    [[nodiscard]] response get_item_response(int index) {
        if (get_item(index).is_poison) return workload_.poison_response;
        const double drained_at = std::max(queue_drained_at_, get_time()) + 1 / workload_.items_per_second;
        if (drained_at > get_time() + 200 / workload_.items_per_second) return response::throttled;
        queue_drained_at_ = drained_at;
        return response::success;
    }

    [[nodiscard]] static retry::error_code to_error_code(response given) {
        if (given == response::success) return {};
        if (given == response::refused) return asio::error::connection_refused;
        return retry::http::status_error(given == response::throttled ? 429U
                                         : given == response::error   ? 500U
                                                                      : 503U);
    }

    workload workload_;
    workload_generator random_{~workload_.seed};
    asio::io_context io_{1};
    retry::testing::virtual_time time_{io_};
    std::stop_source stop_;
    retry::replica_set<int> replicas_{{0, 1}};
    std::vector<item> items_;
    std::multiset<double> completion_times_;
    double quota_second_ = 0;
    double quota_used_ = 0;
    double queue_drained_at_ = 0;
    bool was_shed_ = false;
    int taken_count_ = 0;
    int sunk_count_ = 0;
    stage_result result_;
};

} // namespace storm::pipelines
