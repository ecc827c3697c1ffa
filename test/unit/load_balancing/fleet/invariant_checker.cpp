#include "invariant_checker.hpp"

#include <algorithm>

namespace seeded_fleet {

void invariant_checker::expect(bool condition, const char* invariant, duration now) {
    if (!condition) violations.emplace(invariant, now);
}

bool invariant_checker::has_had_fault(int replica, duration now) const {
    return std::ranges::any_of(plan_->faults, [&](const fault& one) {
        return (one.replica == replica || one.replica == all_replicas) && one.from <= now;
    });
}

/// Counts only the replicas that are neither ejected nor paused.
bool invariant_checker::has_untried_replica(const call_record& call, duration now) {
    return !call.is_caller_fault && std::ranges::any_of(replicas_.status(), [&](const auto& one) {
        const int number = one.value.number;
        return !one.ejected && std::ranges::contains(call.initial_replicas, number) &&
               !std::ranges::contains(call.tried_replicas, number) &&
               possibly_paused_until_[number] <= std::min(now, call.input->start_time);
    });
}

void invariant_checker::on_call_start(call_record& call) {
    for (const auto& one : replicas_.status()) call.initial_replicas.push_back(one.value.number);
    waiting_calls_.insert(&call);
}

void invariant_checker::on_attempt_start(call_record& call, int replica, duration now) {
    waiting_calls_.erase(&call);
    ++running_count_;
    if (std::ranges::contains(call.tried_replicas, replica))
        expect(!has_untried_replica(call, now), "a call repeats no replica while another is untried", now);
    check_ejections(now);
    check_pauses(call, replica, now);
    check_limits(call, now);
    check_queue_order(call, now);
    call.tried_replicas.push_back(replica);
}

void invariant_checker::check_ejections(duration now) {
    const auto is_wrongly_ejected = [&](const auto& one) {
        return one.ejected && !has_had_fault(one.value.number, now);
    };
    expect(2 * std::ranges::count_if(replicas_.status(), is_wrongly_ejected) <= plan_->replica_count,
           "ejected healthy replicas are no majority", now);
}

void invariant_checker::check_pauses(const call_record& call, int replica, duration now) {
    const auto own = call.paused_until.find(replica);
    expect(own == call.paused_until.end() || now >= own->second, "a call obeys each Retry-After that it received",
           now);
    // An attempt that starts at the same instant as a pause may have been admitted before it.
    if (now >= certainly_paused_until_[replica] || now == replica_paused_at_) return;
    const auto is_paused = [&](const auto& one) { return now < possibly_paused_until_[one.value.number]; };
    expect(std::ranges::all_of(replicas_.status(), is_paused), "a paused replica is probed only if all are paused",
           now);
    expect(now >= next_pause_probe_, "at most one call a second probes a pause", now);
    next_pause_probe_ = now + 1s;
}

void invariant_checker::on_replica_pause(call_record& call, int replica, duration now, duration until) {
    has_had_pause_ = true;
    if (now >= certainly_paused_until_[replica]) replica_paused_at_ = now;
    call.paused_until[replica] = possibly_paused_until_[replica] = certainly_paused_until_[replica] = until;
}

void invariant_checker::on_rate_limit_pause(duration now, duration until) noexcept {
    if (now >= rate_paused_until_) rate_paused_at_ = now;
    rate_paused_until_ = until;
    has_had_pause_ = true;
}

void invariant_checker::on_response(int replica, duration started_at) {
    if (started_at <= possibly_paused_until_[replica]) certainly_paused_until_.clear(); // it may have been a probe
}

void invariant_checker::on_reload_start(duration now) {
    limits_ = plan_->reloaded_limits;
    reloaded_at_ = now;
    next_rate_slot_ = std::min(next_rate_slot_, now);
}

void invariant_checker::on_reload_end(duration now) {
    if (limits_.is_adaptive || limits_.fixed > 0 || limits_.per_second > 0) return;
    expect(waiting_calls_.empty() || has_had_pause_, "no call waits for a limit that is disabled", now);
}

void invariant_checker::check_limits(const call_record& call, duration now) {
    // A call that began before a reload may have acquired its permit under the initial limit.
    const int max_running =
        std::max(limits_.fixed, call.input->start_time < reloaded_at_ ? plan_->initial_limits.fixed : 0);
    if (limits_.fixed > 0) expect(running_count_ <= max_running, "a fixed limit is not exceeded", now);
    if (limits_.per_second == 0) return;
    const duration interval = duration{1s} / limits_.per_second;
    expect(now >= next_rate_slot_ - interval * (limits_.burst - 1) - 1us, "attempts start no faster than the rate",
           now);
    next_rate_slot_ = std::max(next_rate_slot_, now) + interval;
    expect(now >= rate_paused_until_ || now == rate_paused_at_, "no attempt starts while the rate limit is paused",
           now);
}

/// Only a rate limit alone has an observable order: concurrency permits that are released at one instant are
/// granted in order but used in any, and a pause reorders the calls.
void invariant_checker::check_queue_order(const call_record& call, duration now) {
    const auto is_rate_only = [](const limit_settings& all) {
        return all.per_second > 0 && all.fixed == 0 && !all.is_adaptive;
    };
    const bool had_one_queue =
        is_rate_only(limits_) && (call.input->start_time >= reloaded_at_ || is_rate_only(plan_->initial_limits));
    if (!had_one_queue || has_had_pause_ || !call.tried_replicas.empty() || now == call.input->start_time) return;
    const auto has_precedence = [&](const call_record* other) {
        return other->input->priority > call.input->priority && other->input->start_time < now;
    };
    expect(std::ranges::none_of(waiting_calls_, has_precedence), "waiting calls start in order of priority", now);
}

void invariant_checker::on_call_end(const call_record& call, duration now) {
    waiting_calls_.erase(&call);
    const end_reason reason = call.report->reason;
    const bool has_time_left = call.deadline && now < *call.deadline;
    if (reason == end_reason::not_retryable || reason == end_reason::retry_after_too_long ||
        (reason == end_reason::deadline_exceeded && has_time_left &&
         rate_paused_until_ <= call.input->start_time)) {
        expect(!has_untried_replica(call, now), "a call does not end while a replica is untried", now);
    }
}

void invariant_checker::on_simulation_end(const std::vector<call_record>& calls, duration now) {
    expect(std::ranges::all_of(calls, [](const auto& call) { return call.report.has_value(); }), "every call ends",
           now);
    for (const auto& one : replicas_.status()) expect(one.in_flight == 0, "nothing is left in flight", now);
}

} // namespace seeded_fleet
