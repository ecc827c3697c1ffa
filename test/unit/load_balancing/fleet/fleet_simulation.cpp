#include "fleet_simulation.hpp"

#ifdef HAS_POLICY_FILE
#include "scratch_file.hpp"
#endif

#include <functional>

namespace seeded_fleet {
namespace {

class fleet_simulation : on_virtual_time {
public:
    explicit fleet_simulation(const fleet_plan& plan) : plan_{&plan}, calls_(plan.requests.size()) {
        if (reload_at_) bind_policy_file();
    }

    [[nodiscard]] simulation_result run_calls() {
        for (std::size_t i = 0; i < calls_.size(); ++i) {
            const request& input = plan_->requests[i];
            calls_[i].input = &input;
            time.advance(input.start_time - time.elapsed());
            if (consume_if_due(replace_at_)) replicas_.replace(fleet::shards(plan_->replica_count, 1));
            spawn(make_call(calls_[i]));
            const bool ends_burst = i + 1 == calls_.size() || plan_->requests[i + 1].start_time > input.start_time;
            if (ends_burst && consume_if_due(reload_at_)) reload_settings();
        }
        time.run();
        checker_.on_simulation_end(calls_, time.elapsed());
        return {calls_, checker_.violations};
    }

private:
    [[nodiscard]] bool consume_if_due(std::optional<duration>& event_time) const {
        return event_time && time.elapsed() >= *event_time && std::exchange(event_time, std::nullopt);
    }

#ifdef HAS_POLICY_FILE
    void bind_policy_file() {
        const auto scratch = std::make_shared<scratch_file>();
        const retry::policy_file file = scratch->load("[fleet]");
        const retry::live_policy live = file.bind("fleet", policy_);
        policy_ = live.get();
        reload_file_ = [this, scratch, file, live] {
            scratch->reload(file, format_reloaded_settings(*plan_));
            policy_ = live.get();
        };
    }
#else
    void bind_policy_file() { reload_at_.reset(); }
#endif

    /// Reloads while the calls of a burst wait for the limits.
    void reload_settings() {
        time.advance(1ms);
        checker_.on_reload_start(time.elapsed());
        reload_file_();
        time.advance(0s);
        checker_.on_reload_end(time.elapsed());
    }

    [[nodiscard]] retry::policy make_policy() const {
        retry::policy policy = retry::policy{}.max_attempts(plan_->max_attempts);
        if (plan_->timeout) policy = policy.attempt_timeout(*plan_->timeout);
        if (plan_->hedges == fleet_plan::hedging::fixed) policy = policy.hedge_after(plan_->latency * 2);
        if (plan_->hedges == fleet_plan::hedging::adaptive) policy = policy.hedge_after(retry::adaptive_delay{});
        if (plan_->has_budget) policy = policy.budget(retry::budget{});
        if (plan_->has_breaker) policy = policy.breaker(retry::circuit_breaker{});
        const limit_settings& limits = plan_->initial_limits;
        if (limits.is_adaptive) policy = policy.concurrency(retry::concurrency_limit{});
        if (limits.fixed > 0) policy = policy.concurrency(retry::concurrency_limit::fixed(limits.fixed, 1000));
        if (limits.per_second == 0) return policy;
        return policy.rate(retry::rate_limit{{.per_second = 1.0 * limits.per_second, .burst = 1.0 * limits.burst}});
    }

    awaitable<void> make_call(call_record& call) {
        const request& input = *call.input;
        retry::policy policy =
            policy_.priority(input.priority).seed(static_cast<std::uint64_t>(&call - calls_.data()));
        std::optional<duration> time_limit = plan_->deadline;
        if (input.kind == request_kind::short_timeout && plan_->timeout)
            policy = policy.attempt_timeout(plan_->latency / 2);
        if (input.kind == request_kind::short_timeout && !plan_->timeout) time_limit = plan_->latency / 2;
        if (time_limit) {
            policy = policy.deadline(*time_limit);
            call.deadline = input.start_time + *time_limit;
        }
        const auto operation =
            retry::failover(replicas_, [this, &call](const shard& chosen, retry::attempt& attempt) {
                return serve_request(call, chosen.number, attempt);
            });
        checker_.on_call_start(call);
        const auto outcome = co_await retry::async_hedge(operation, policy, retry::as_outcome);
        call.report = outcome.report();
        checker_.on_call_end(call, time.elapsed());
    }

    [[nodiscard]] const fault* find_active_fault(int replica) const {
        const auto found = std::ranges::find_if(plan_->faults, [&, now = time.elapsed()](const fault& one) {
            return (one.replica == replica || one.replica == all_replicas) && one.from <= now && now < one.until;
        });
        return found != plan_->faults.end() ? &*found : nullptr;
    }

    static void blame_caller(call_record& call, retry::attempt& attempt) {
        call.is_caller_fault = true;
        attempt.blame(retry::party::caller);
    }

    /// Throws the immediate error of a replica that has the fault `active`, or returns its latency.
    duration apply_fault(const fault& active, call_record& call, int replica, retry::attempt& attempt) {
        const duration now = time.elapsed();
        switch (active.kind) {
        case fault_kind::refusing: throw system_error{refused};
        case fault_kind::unresolvable:
            attempt.blame(retry::party::replica);
            throw system_error{asio::error::host_not_found};
        case fault_kind::hung: return active.until - now + call.input->cost;
        case fault_kind::slow: return plan_->latency * 20;
        case fault_kind::not_found: blame_caller(call, attempt); return 0s;
        case fault_kind::unavailable: break;
        case fault_kind::retry_after:
            attempt.retry_after(4s);
            checker_.on_replica_pause(call, replica, now, now + 4s);
            break;
        case fault_kind::over_quota:
            if (now >= quota_refill_time_) {
                quota_refill_time_ = now + 100ms;
                return call.input->cost;
            }
            blame_caller(call, attempt);
            attempt.retry_after(100ms);
            checker_.on_rate_limit_pause(now, now + 100ms);
        }
        attempt.allow_retry();
        throw system_error{asio::error::try_again};
    }

    awaitable<int> serve_request(call_record& call, int replica, retry::attempt& attempt) {
        const duration started_at = time.elapsed();
        checker_.on_attempt_start(call, replica, started_at);
        const std::unique_ptr<invariant_checker, void (*)(invariant_checker*)> end_guard{
            &checker_, [](invariant_checker* checker) { checker->on_attempt_end(); }};
        const fault* const active = find_active_fault(replica);
        duration latency = active != nullptr ? apply_fault(*active, call, replica, attempt) : call.input->cost;
        if (call.input->kind == request_kind::hanging) latency = 1h;
        if (call.input->kind == request_kind::poison) latency /= 4;
        co_await async_sleep(latency);
        if (call.input->kind == request_kind::poison) throw system_error{reset};
        checker_.on_response(replica, started_at);
        co_return replica;
    }

    const fleet_plan* plan_;
    retry::replica_set<shard> replicas_{fleet::shards(plan_->replica_count), {.choice = plan_->choice}};
    retry::policy policy_ = make_policy();
    std::optional<duration> replace_at_ = plan_->replace_at;
    std::optional<duration> reload_at_ = plan_->reload_at;
    std::function<void()> reload_file_;
    invariant_checker checker_{*plan_, replicas_};
    std::vector<call_record> calls_;
    duration quota_refill_time_{};
};

} // namespace

simulation_result simulate_fleet(const fleet_plan& plan) { return fleet_simulation{plan}.run_calls(); }

} // namespace seeded_fleet
