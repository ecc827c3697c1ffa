#pragma once

#include "../../core/success_history.hpp"
#include "sample_window.hpp"

#include <asio_retry/circuit_breaker.hpp>
#include <asio_retry/detail/core/guard_chain.hpp>

#include <algorithm>

namespace ASIO_RETRY_NAMESPACE::detail {

/// The states of a circuit breaker. It does no I/O, reads no clock and takes no lock.
///
/// 1. Each call adds one sample to a sliding window: a success, a retryable failure or a timeout. Repeated failures
///    count only while the window holds no success.
/// 2. Cancellations, short timeouts, local errors and attempts that fail over to another replica add none.
/// 3. A failure opens the breaker if the window has `min_attempts` samples and `failure_ratio` of them failed. A
///    success never opens it.
/// 4. After `open_for` it admits `probes` attempts, with the calls nested in them, and rejects the rest. If all
///    succeed it closes. A failure reopens it, and a probe that hangs for `open_for` is replaced.
/// 5. Beside an adaptive limit, overload signals count only while the window holds no success.
/// 6. In the first second of a burst, running attempts count as successes in the ratio, because poison requests
///    fail sooner than other requests succeed. A burst begins when an attempt starts and none is running.
///
/// A permit is the generation in which it was granted. That changes with the state, and when probes are replaced.
class breaker_state_machine {
public:
    explicit breaker_state_machine(const breaker_options& options) noexcept
        : options_{options}, window_{options.window}, provisional_failures_{options.window} {}

    [[nodiscard]] circuit_state get_state() const noexcept { return state_; }
    [[nodiscard]] bool is_held_open() const noexcept { return is_held_open_; }
    /// When the next probe may start, whatever the running ones do.
    [[nodiscard]] time_point get_probe_time() const noexcept {
        return add_saturating(blocked_since_, options_.open_for);
    }
    /// The window's counts when a failure last opened the breaker.
    [[nodiscard]] sample_window::counts get_opening_counts() const noexcept { return opening_counts_; }
    [[nodiscard]] bool is_probe(permit held) const noexcept {
        return state_ == circuit_state::half_open && held == generation_;
    }

    [[nodiscard]] bool can_acquire(time_point now) const noexcept {
        if (is_held_open_) return false;
        if (state_ == circuit_state::closed || now >= get_probe_time()) return true;
        return state_ == circuit_state::half_open && has_free_probe();
    }

    /// Requires `can_acquire(now)`. The permit must be passed to `release`, unless `record_result` consumes it.
    [[nodiscard]] permit acquire(time_point now) noexcept {
        if (state_ == circuit_state::open) enter_state(circuit_state::half_open, now);
        if (state_ == circuit_state::half_open) {
            // The results of hung probes still count, or a service slower than `open_for` could never close it.
            if (!has_free_probe()) start_generation();
            ++running_probe_count_;
            blocked_since_ = now;
        }
        if (++running_count_ == 1) burst_end_ = add_saturating(now, burst_length);
        return generation_;
    }

    /// Returns true if it has consumed `held`.
    [[nodiscard]] bool record_result(permit held, const attempt_classification& result,
                                     const failure_attribution& attribution) noexcept {
        const time_point now = result.ended_at;
        if (!result.is_healthy || attribution.is_endpoint_failure) return false;
        if (result.is_timeout() && successes_.is_short_timeout(result.latency, now, running_count_ > 1))
            return false;
        if (result.is_success() && result.blame != party::caller) successes_.record_success(result.latency, now);

        release(held);
        if (generation_ - held > generation_ - first_generation_of_state_) return true;
        if (state_ == circuit_state::closed && *result.is_healthy) {
            last_success_ = now;
            provisional_failures_.clear();
            if (!attribution.follows_service_failure) window_.add(false, now);
        } else if (state_ == circuit_state::closed) {
            record_failure(now, attribution.follows_service_failure || result.is_repeated_failure() ||
                                    attribution.is_handled_as_overload);
        } else if (!*result.is_healthy) {
            enter_state(circuit_state::open, now);
        } else if (++passed_probe_count_ >= options_.probes) {
            enter_state(circuit_state::closed, now);
        }
        return true;
    }

    void release(permit held) noexcept {
        --running_count_;
        if (is_probe(held)) --running_probe_count_;
    }

    void set_options(const breaker_options& options) noexcept {
        options_ = options;
        window_.resize(options.window);
        provisional_failures_.resize(options.window);
        passed_probe_count_ =
            std::min(passed_probe_count_, options.probes - 1); // so that the next success closes it
    }

    /// Holds it open, or closes it. Neither state depends on the time.
    void force_state(circuit_state to) noexcept {
        enter_state(to, {});
        is_held_open_ = to == circuit_state::open;
    }

private:
    static constexpr duration burst_length = std::chrono::seconds{1};

    [[nodiscard]] bool has_free_probe() const noexcept {
        return running_probe_count_ + passed_probe_count_ < options_.probes;
    }

    void record_failure(time_point now, bool is_provisional) noexcept {
        if (is_provisional && now < add_saturating(last_success_, options_.window)) return;
        (is_provisional ? provisional_failures_ : window_).add(true, now);
        sample_window::counts total = window_.get_total(now);
        const std::int64_t provisional_count = provisional_failures_.get_total(now).failures;
        total.samples += provisional_count;
        total.failures += provisional_count;
        const std::int64_t count = total.samples + (now < burst_end_ ? running_count_ : 0);
        const double ratio = static_cast<double>(total.failures) / static_cast<double>(count);
        if (total.samples < options_.min_attempts || ratio < options_.failure_ratio) return;
        opening_counts_ = total;
        enter_state(circuit_state::open, now);
    }

    void start_generation() noexcept {
        if (++generation_ == 0) ++generation_;
        running_probe_count_ = 0;
    }

    void enter_state(circuit_state to, time_point now) noexcept {
        state_ = to;
        start_generation();
        first_generation_of_state_ = generation_;
        blocked_since_ = now;
        passed_probe_count_ = 0;
        last_success_ = time_point::min();
        window_.clear();
        provisional_failures_.clear();
    }

    breaker_options options_;
    circuit_state state_ = circuit_state::closed;
    bool is_held_open_ = false;
    permit generation_ = 1;
    permit first_generation_of_state_ = 1;
    time_point blocked_since_; // when it opened, or the latest probe began
    int running_probe_count_ = 0;
    int passed_probe_count_ = 0;
    sample_window window_;
    sample_window provisional_failures_; // repeated failures and overload signals, which a success discards
    sample_window::counts opening_counts_;
    success_history successes_;
    time_point last_success_ = time_point::min(); // of any kind, in this state
    std::int64_t running_count_ = 0;
    time_point burst_end_;
};

} // namespace ASIO_RETRY_NAMESPACE::detail
