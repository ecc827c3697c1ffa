#pragma once

#include "../../core/success_history.hpp"
#include "baseline_limit.hpp"
#include "early_admission.hpp"
#include "limit_update.hpp"
#include "min_rtt_probe.hpp"
#include "overload_detector.hpp"
#include "pacer.hpp"

#include <asio_retry/concurrency_limit.hpp>

#include <limits>

namespace ASIO_RETRY_NAMESPACE::detail::concurrency {

/// The state machine of the adaptive limit. It passes each event to the components that the phase uses. A slot time
/// is one RTT, or the pacer's spacing if that is longer.
///
/// 1. A call over the limit moves it from `unsaturated` to `slow_start`. A standing queue, or drops that load
///    caused, move it to `congestion_avoidance`. A rejection at a limit below 4 is a quota, and moves it back.
/// 2. It is `unsaturated` again once no call has waited for 5 slot times, or for 40 in congestion avoidance.
/// 3. A drop decreases the limit at a high drop rate, as does a paced rejection. Any other is a slow sample in
/// congestion
///    avoidance. A call's repeated drops count only when they would decrease the limit or, for rejections, within
///    40 slot times of a decrease. Short timeouts are not drops.
/// 4. The first response after an outage restores the previous limit. After other drops it restores the limit that
///    the measured throughput needs (Little's law).
/// 5. In slow start with no deadline, a period of the queue check times out after 10 minimum RTTs and 0.5 s.
/// 6. If warm-up has used half of the calls' timeout, the limit falls below the in-flight count.
/// 7. If every slot is in use and no attempt starts or ends for 10 slot times and 1 s, the limit gains a slot.
class concurrency_controller {
public:
    enum class phase : std::uint8_t { unsaturated, slow_start, congestion_avoidance };

    explicit concurrency_controller(const concurrency_options& options) noexcept
        : limit_{static_cast<double>(options.initial)}, last_good_limit_{limit_.value()} {
        set_bounds(options);
    }

    [[nodiscard]] static bool is_drop(const attempt_classification& result) noexcept {
        return !result.is_success() && !result.is_not_ready() &&
               (is_timeout(result) || result.retry_after > duration::zero() ||
                result.error == error_class::overloaded);
    }

    [[nodiscard]] static latency_sample make_sample(const attempt_classification& result) noexcept {
        return {result.ended_at - result.latency, std::max(float_seconds{result.latency}.count(), min_latency)};
    }

    [[nodiscard]] int limit() const noexcept { return effective_limit_; }
    [[nodiscard]] phase current_phase() const noexcept { return phase_; }
    [[nodiscard]] bool is_overloaded() const noexcept { return detector_.is_overloaded(); }
    /// No attempt may start before this.
    [[nodiscard]] time_point get_paced_start() const noexcept {
        return pacer_.get_next_start(latency_.rtt(), limit_.value());
    }

    /// When rule 7 adds a slot. Streams or hung attempts may occupy all that a decrease has left.
    [[nodiscard]] time_point get_stall_time() const noexcept {
        const float_seconds timeout{std::max(stall_slot_times * get_slot_time(), 1.0)};
        return effective_limit_ < max_limit_ ? add_saturating(last_activity_, saturate(timeout)) : never;
    }

    [[nodiscard]] bool is_recent(time_point event) const noexcept {
        return event != time_point::min() && get_elapsed(event) <= recent_slot_times * get_slot_time();
    }

    /// Whether a call has waited for half of its slack and would probably time out, wasting the service's work.
    [[nodiscard]] bool is_stale(time_point queued_at, time_point deadline) const noexcept {
        if (deadline == never || !latency_.has_samples()) return false;
        const double remaining = -get_elapsed(deadline);
        const double waited = get_elapsed(queued_at);
        // A call whose whole timeout is below the RTT may be a fast one.
        const double slack = remaining + waited > latency_.rtt() ? remaining - latency_.rtt() : remaining;
        const double deviation = latency_.is_warming_up() ? 0 : latency_.get_standard_error(1);
        return slack < waited && remaining < (1 + deviation) * latency_.rtt();
    }

    /// The earliest deadline that an attempt can meet if it starts now.
    [[nodiscard]] time_point get_min_deadline() const noexcept {
        return add_saturating(now_, saturate(float_seconds{latency_.rtt()}));
    }

    /// When a waiting call may exceed the limit to meet `deadline`, or `never`.
    [[nodiscard]] time_point get_early_start(time_point deadline, int in_flight) const noexcept {
        if (phase_ != phase::slow_start || latency_.is_warming_up() || in_flight >= max_limit_ || is_overloaded())
            return never;
        return early_admission_.get_start_time(deadline, in_flight / limit_.value(), latency_, probe_);
    }

    void set_bounds(const concurrency_options& options) noexcept {
        min_limit_ = options.lowest;
        max_limit_ = options.highest;
        apply_bounds();
    }

    /// Must precede each request for a slot, and each `record_result`. `epoch` aligns the probes of all clients.
    void advance_time(time_point now, time_point epoch, int in_flight, bool has_queue) noexcept {
        const time_point previous = std::exchange(now_, std::max(now_, now));
        if (is_overloaded()) {
            // An idle period drains the virtual queue in the same time at any limit, also during a probe.
            const bool is_idle = in_flight == 0 && !limit_.is_paced();
            const double unused = is_idle ? limit_.value() + min_count : std::max(effective_limit_ - in_flight, 0);
            detector_.drain_virtual_queue(unused * get_elapsed(previous) / get_slot_time());
        }
        // Timeouts would show that the initial limit is too high only after many more attempts had been sent.
        if (latency_.is_warming_up() && now_ > warm_up_deadline_ && in_flight >= min_count) {
            limit_.set_value(std::min<double>(limit_.value(), in_flight - 1));
            last_good_limit_ = 1;
            apply_bounds();
        }
        if (phase_ == phase::unsaturated) {
            if (!has_queue) return;
            set_phase(phase::slow_start); // the calls were queued under a fixed limit
            last_activity_ = now_;
        }
        if (in_flight >= effective_limit_ && now_ >= get_stall_time()) {
            last_activity_ = now_;
            raise_limit(in_flight + 1.0);
            limit_.reset_floor();
            probe_.cancel_probe();
            apply_bounds();
        }
        if (has_queue) last_saturated_ = now_;
        // A short period would let a client with more than its share take queueing for the baseline.
        if (get_elapsed(last_saturated_) > (is_congested() ? recent_slot_times : idle_slot_times) * get_slot_time())
            set_phase(phase::unsaturated);
        const bool was_probing = probe_.is_probing();
        if (is_congested() && probe_.advance_time(now_, epoch, latency_)) limit_.reset_floor();
        if (was_probing != probe_.is_probing()) apply_bounds();
    }

    /// `in_flight` includes this attempt.
    void record_start(int in_flight, time_point deadline) noexcept {
        if (in_flight == 1) warm_up_deadline_ = busy_since_ = now_;
        warm_up_deadline_ =
            deadline != never ? std::max(warm_up_deadline_, busy_since_ + (deadline - now_) / 2) : never;
        has_deadline_ = deadline != never;
        last_activity_ = now_;
        pacer_.record_start(now_);
    }

    void record_unused_slot() noexcept { pacer_.refund_start(); }

    void record_call_over_limit() noexcept {
        last_saturated_ = now_;
        if (phase_ == phase::unsaturated) {
            set_phase(phase::slow_start);
            probe_.reset_baseline();
        }
        early_admission_.record_call_over_limit(now_);
        detector_.record_call_over_limit(limit_.value());
    }

    /// `sample` is `make_sample(result)`. Both in-flight counts include this attempt.
    void record_result(const attempt_classification& result, const latency_sample& sample, time_point queued_at,
                       int in_flight_at_start, int in_flight, int queue_length) noexcept {
        last_activity_ = now_;
        // An aborted attempt's time limit also covered its wait in the queue.
        const duration waited = result.is_aborted() ? result.ended_at - queued_at : result.latency;
        if (result.is_success() && result.blame != party::caller)
            successes_.record_success(waited, result.ended_at);
        const bool is_short_timeout =
            is_timeout(result) && successes_.is_short_timeout(waited, result.ended_at, true);
        if (is_drop(result) && !is_short_timeout) {
            const double timeout = is_timeout(result) ? float_seconds{waited}.count() : 0;
            record_drop(timeout, sample.started_at, result.failing_since, in_flight);
        } else if (result.is_healthy.value_or(false)) {
            const bool is_sample = result.blame != party::caller;
            record_response(is_sample ? &sample : nullptr, in_flight, queue_length);
            if (is_sample && phase_ == phase::slow_start)
                early_admission_.record_response(in_flight_at_start, limit_.value());
        } else if (limit_.is_paced() && last_timeout_ > 0) {
            if (is_short_timeout) pacer_.refund_start();
        } else if (limit_.is_paced() && !is_congested()) {
            increase_paced_limit(); // no quota rejected the attempt
        }
        apply_bounds();
    }

private:
    static constexpr double idle_slot_times = 5;
    static constexpr double stall_slot_times = 10;
    static constexpr double recent_slot_times = 40;
    static constexpr double period_timeout_rtts = 5;
    static constexpr double min_period_timeout = 0.5; // a change from fast to slow requests needs time to show
    static constexpr double near_timeout_ratio = 4;   // a latency above timeout / this is near the timeout
    static constexpr double slow_drop_weight = 3;     // of a timeout after latency has risen near it
    static constexpr double drop_penalty = 5;         // log latency: a server that sheds load responds quickly
    static constexpr double min_timeout_ratio = 1.5;  // log(timeout) - baseline, at a high rate of timeouts

    /// Includes a time limit inside the operation, such as that of a nested call.
    [[nodiscard]] static bool is_timeout(const attempt_classification& result) noexcept {
        return result.is_timeout() || result.error == error_class::timeout;
    }

    [[nodiscard]] double get_elapsed(time_point since) const noexcept {
        return float_seconds{now_ - since}.count();
    }
    [[nodiscard]] double get_slot_time() const noexcept { return latency_.rtt() / std::min(limit_.value(), 1.0); }
    [[nodiscard]] bool is_congested() const noexcept { return phase_ == phase::congestion_avoidance; }
    [[nodiscard]] double get_target() const noexcept { return probe_.baseline() + limit_.margin(); }
    void raise_limit(double minimum) noexcept { limit_.set_value(std::max(limit_.value(), minimum)); }

    [[nodiscard]] bool is_latency_near(double timeout) const noexcept {
        return timeout > 0 && near_timeout_ratio * latency_.latest() > timeout;
    }
    [[nodiscard]] bool has_latency_risen() const noexcept {
        return (latency_.is_warming_up() && last_good_limit_ <= 1) ||
               std::log(latency_.latest()) > probe_.baseline() + slow_start_margin;
    }

    /// Load raises latency before it causes timeouts. An outage happens at any limit, and has no responses.
    [[nodiscard]] bool is_caused_by_load(double timeout) const noexcept {
        if (is_latency_near(
                timeout)) // the baseline follows a queue that builds slowly, but the minimum RTT does not
            return was_saturated_ || has_latency_risen() || latency_.latest() > latency_.max_unloaded_rtt();
        const bool is_responding = timeout == 0 || near_timeout_ratio * get_elapsed(last_response_) < timeout;
        return was_saturated_ && last_good_limit_ >= min_count && is_responding;
    }

    void set_phase(phase next) noexcept {
        if (std::exchange(phase_, next) == next) return;
        phase_start_ = now_;
        if (next == phase::slow_start) early_admission_.begin_slow_start(limit_.value());
        if (is_congested()) early_admission_.record_overload();
        if (!is_congested()) detector_.reset_queue_check();
        limit_.reset_floor();
        probe_.cancel_probe();
        apply_bounds();
    }

    /// `timeout` is how long the caller waited, or zero for a rejection.
    void record_drop(double timeout, time_point started_at, time_point failing_since, int in_flight) noexcept {
        const bool is_rate_high = detector_.is_drop_rate_high() || (limit_.is_paced() && timeout == 0);
        const bool is_repeated = failing_since != never;
        const bool is_only_hung_call = timeout > 0 && limit_.is_paced() && last_response_ > failing_since;
        const bool counts_repeats = is_rate_high || (timeout == 0 && is_recent(last_decrease_));
        if (is_only_hung_call || (is_repeated && !counts_repeats)) return; // probably a poison request
        detector_.record_attempt(true, limit_.value(),
                                 is_latency_near(timeout) && has_latency_risen() ? slow_drop_weight : 1);
        if (is_rate_high) {
            decrease_limit(timeout, in_flight);
            // A retry may have had only a fraction of its call's timeout.
            if (timeout > 0 && is_congested() && !is_repeated)
                probe_.cap_baseline(std::log(timeout) - min_timeout_ratio);
            // While paced, every rejection decreases the limit, so the rate is left to measure timeouts.
            if (limit_.is_paced() && timeout == 0) detector_.cap_drop_rate(0.5);
        } else if (is_congested() && !limit_.is_paced()) {
            // Poison requests are dropped during probes too, so they raise the baseline equally.
            avoid_congestion(std::log(latency_.rtt()) + drop_penalty, started_at, true, true);
        }
    }

    void decrease_limit(double timeout, int in_flight) noexcept {
        last_timeout_ = timeout;
        last_decrease_ = now_;
        limit_.apply_drop(in_flight, pacer_.record_drop());
        apply_bounds();
        detector_.begin_overload(limit_.value());
        baseline_limit_.record_decrease();
        if (limit_.value() < min_count && timeout == 0) {
            if (is_congested()) set_phase(phase::slow_start); // latency does not reveal a quota
        } else if (!is_congested() && is_caused_by_load(timeout)) {
            detector_.reset_queue_check();
            set_phase(phase::congestion_avoidance);
        }
        early_admission_.record_overload();
    }

    /// `sample` is null for an error response, whose latency is not representative.
    void record_response(const latency_sample* sample, int in_flight, int queue_length) noexcept {
        const double gap = get_elapsed(last_response_);
        const bool was_dropping = detector_.is_drop_rate_high() || limit_.is_paced();
        detector_.record_attempt(false, limit_.value());
        if (was_dropping) recover_limit();
        const bool is_utilized = limit_.is_utilized(in_flight);
        if (sample != nullptr) {
            record_latency(*sample);
            if (is_congested())
                restore_limit(baseline_limit_.record_response(sample->log < get_target()));
            else if (queue_length == 0 && !was_dropping && !latency_.is_warming_up())
                baseline_limit_.record_concurrency(in_flight - 1);
        } else {
            warm_up_deadline_ = never;
        }
        last_response_ = now_;
        if (!was_dropping) was_saturated_ = queue_length > 0 || is_congested();
        if (!was_dropping && !latency_.is_warming_up()) last_good_limit_ = limit_.value();

        if (limit_.is_paced()) {
            increase_paced_limit();
        } else {
            pacer_.reset_streak();
            if (is_congested() && sample != nullptr)
                avoid_congestion(sample->log, sample->started_at, is_utilized, false);
            if (!is_congested() && is_utilized) {
                // The standard error keeps noise from stopping a fan-out.
                const double noise = 1.5 * latency_.get_standard_error(probe_.sample_count());
                limit_.apply_slow_start(probe_.baseline() + slow_start_margin + noise - latency_.recent_log());
            }
        }
        if (phase_ != phase::unsaturated && !limit_.is_paced()) check_queue(queue_length, gap);
    }

    /// Without timeouts, latency detects overshoot too late, or never if the service starves its oldest requests.
    void check_queue(int queue_length, double gap) noexcept {
        const double unloaded_rtt = latency_.max_unloaded_rtt();
        const double timeout = is_congested() || has_deadline_
                                   ? std::numeric_limits<double>::infinity()
                                   : std::max(period_timeout_rtts * unloaded_rtt, min_period_timeout);
        // A stall counts as one RTT, since it is no evidence of overload.
        const std::optional<double> maximum = detector_.check_queue(
            queue_length, limit_.value(), std::min(gap, latency_.rtt()), timeout, unloaded_rtt);
        if (!maximum) return;
        limit_.set_value(*maximum);
        set_phase(phase::congestion_avoidance);
    }

    void record_latency(const latency_sample& sample) noexcept {
        latency_.record_sample(sample, get_elapsed(last_response_), limit_.value());
        // The service may only be slow, so warm-up gets one more RTT.
        if (now_ > warm_up_deadline_)
            warm_up_deadline_ = add_saturating(now_, saturate(float_seconds{sample.seconds}));
        if (probe_.sample_count() > 0) latency_.discard_stall(probe_.baseline());
        const bool precedes_growth = sample.started_at <= phase_start_ || probe_.sample_count() < min_count;
        if (phase_ == phase::unsaturated || (phase_ == phase::slow_start && precedes_growth))
            probe_.record_unloaded_sample(sample.log, limit_.value());
    }

    void recover_limit() noexcept {
        const double timeout = std::exchange(last_timeout_, 0);
        // Rejections for longer than this are not a quota that is renewed each second.
        const double min_outage = timeout > 0 ? timeout : 2 * (1 + latency_.response_interval());
        if (!is_congested()) detector_.end_overload();
        if (!is_congested() && get_elapsed(last_response_) > min_outage) {
            raise_limit(last_good_limit_);
            detector_.cap_drop_rate(0);
        } else if (latency_.has_samples()) {
            raise_limit(latency_.rtt() / latency_.response_interval());
        }
    }

    void restore_limit(double baseline) noexcept {
        if (baseline <= limit_.value()) return;
        limit_.set_value(baseline);
        detector_.end_overload();
        detector_.cap_drop_rate(0);
        detector_.reset_queue_check();
        probe_.confirm_baseline();
    }

    void increase_paced_limit() noexcept {
        limit_.set_value(limit_.value() * pacer_.record_response(is_congested()));
        detector_.reset_queue_check();
    }

    void avoid_congestion(double log_latency, time_point started_at, bool may_increase, bool is_drop) noexcept {
        if (!probe_.try_record_probe_sample(log_latency, started_at, is_drop))
            limit_.apply_congestion_avoidance(get_target() - log_latency, may_increase);
    }

    void apply_bounds() noexcept {
        const bool can_pace = min_limit_ <= 1 && limit_.is_paced();
        const double minimum = can_pace ? pacer::get_min_limit(latency_, last_timeout_ > 0) : min_limit_;
        limit_.set_value(std::clamp(limit_.value(), minimum, max_limit_));
        const double probe_factor = probe_.is_probing() ? std::exp(-limit_.margin() - probe_.depth()) : 1;
        effective_limit_ = static_cast<int>(std::max(limit_.value() * probe_factor, min_limit_));
    }

    limit_update limit_;
    double last_good_limit_; // at the last response before the drop rate was high
    double min_limit_ = 1;
    double max_limit_ = 1;
    double last_timeout_ = 0; // of the last decrease, or zero if that was for a rejection
    int effective_limit_ = 1; // lower during a probe
    phase phase_ = phase::unsaturated;
    bool has_deadline_ = false;  // of the call that started last
    bool was_saturated_ = false; // at the last response before the drop rate was high

    time_point now_ = time_point::min();
    time_point busy_since_; // when the in-flight count last rose from zero
    time_point warm_up_deadline_ = never;
    time_point last_activity_; // the last start or result
    time_point last_response_;
    time_point last_saturated_;
    time_point last_decrease_ = time_point::min();
    time_point phase_start_;

    pacer pacer_;
    latency_estimator latency_;
    success_history successes_;
    baseline_limit baseline_limit_;
    overload_detector detector_;
    min_rtt_probe probe_;
    early_admission early_admission_;
};

} // namespace ASIO_RETRY_NAMESPACE::detail::concurrency
