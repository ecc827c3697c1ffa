#pragma once

#include "../core/policy_data.hpp"
#include "flow_control.hpp"

#include <asio_retry/detail/support/backoff_cursor.hpp>

#include <deque>
#include <functional>
#include <optional>
#include <set>
#include <tuple>

namespace ASIO_RETRY_NAMESPACE::detail {

struct task_failure {
    failure_kind kind = failure_kind::error;
    duration latency{};
    duration retry_after{};
    /// The end of the policy's backoff. Empty if the policy would not retry.
    std::optional<time_point> retry_time{};
    bool has_used_attempts = false;
    bool is_past_deadline = false;
    bool is_repeatable = true; // false after a commit
};

enum class task_decision : std::uint8_t { retry, bisect, fail, time_out };

/// Decides which task starts next, and when one has failed for good. It does no I/O and reads no clock.
///
/// 1. A 429 or a `Retry-After` never counts against an item. Any other retryable failure, a failure to connect
///    included, counts only while other items succeed.
/// 2. An item fails once it has used `max_attempts` and its counted failures are too many to be chance (likelihood
///    below 1e-6), at the error rate of the items that went on to succeed.
/// 3. A 429, a 503 or a failure to connect halves the concurrency, and successes restore it. During an outage it
///    falls to one probe per backoff interval, taken from the items that have failed least.
/// 4. A batch that fails as a whole is bisected, if that is safe: at once after a final error such as a 413, and
///    after a retryable one only while other requests succeed.
/// 5. An item fails after `patience` of failures. After `patience` in which three or more items have failed and
///    none has succeeded, the stage ends.
/// 6. A stop shortens `patience` to 5 s.
class scheduler {
public:
    /// `retry_policy` must outlive it. `timeout` is the option `patience`.
    scheduler(int concurrency, duration timeout, const policy_data& retry_policy);

    void add_task(task_state& task);
    /// `part` has been split off `whole`, which is running. A probe continues, and a bisected task is queued again.
    void add_part(task_state& part, task_state& whole);
    void remove_task(task_state& task);
    /// Marks a task as running and returns it, or returns null. After `close`, it returns every waiting task.
    [[nodiscard]] task_state* start_next_task(time_point now);

    /// Some item of `task` has succeeded. `task` is still running.
    void record_success(task_state& task) noexcept;
    /// After `retry` the task waits, and otherwise it is still running. `is_input_blocked` means that no new task
    /// can arrive until one ends.
    [[nodiscard]] task_decision record_failure(task_state& task, const task_failure& failed, bool is_input_blocked,
                                               time_point now);

    void request_stop(time_point now);
    /// No request starts any more.
    void close(end_reason reason) noexcept { end_reason_ = end_reason_.value_or(reason); }
    [[nodiscard]] const std::optional<end_reason>& get_end_reason() const noexcept { return end_reason_; }
    /// The reason for a task or a stage that runs out of `timeout`.
    [[nodiscard]] end_reason get_timeout_reason() const noexcept { return timeout_reason_; }

    /// When `start_next_task` must be called again, if nothing else happens.
    [[nodiscard]] time_point get_next_time() const noexcept;
    /// While false, `start_next_task` ignores `now`, so the caller need not read a clock.
    [[nodiscard]] bool needs_time() const noexcept {
        return !delayed_.empty() || outage_start_ != never || flow_.is_probing();
    }
    /// `reads_ahead` is for a source that takes time. During an outage the window is filled, so that a probe can
    /// pass a run of poison items.
    [[nodiscard]] bool needs_task(bool reads_ahead) const noexcept {
        return flow_.is_probing() || (!has_ready_task() && (reads_ahead || running_count_ < flow_.get_limit()));
    }
    /// True from a failed probe until the next `add_task`.
    [[nodiscard]] bool needs_probe_item() const noexcept { return needs_probe_item_; }

private:
    /// Orders tasks by `Key`, then by index.
    template <auto Key>
    struct order_by {
        bool operator()(const task_state* left, const task_state* right) const noexcept {
            return std::tuple{std::invoke(Key, *left), left->index} <
                   std::tuple{std::invoke(Key, *right), right->index};
        }
    };
    /// The fewest errors first, and among equals the one that ran least recently.
    static std::pair<int, std::uint64_t> get_probe_rank(const task_state& task) noexcept {
        return {task.history.error_count, task.sequence};
    }

    static constexpr double poison_likelihood = 1e-6;
    static constexpr double bisection_likelihood = 0.1;
    static constexpr duration stop_timeout = std::chrono::seconds{5};
    static constexpr duration refill_time = std::chrono::seconds{1}; // of the window, between the final rounds

    [[nodiscard]] bool has_ready_task() const noexcept { return !untried_.empty() || !ready_.empty(); }
    [[nodiscard]] bool is_idle() const noexcept {
        return running_count_ == 0 && !has_ready_task() && delayed_.empty();
    }
    [[nodiscard]] bool is_final_round() const noexcept { return final_round_end_ != never; }
    void make_ready(task_state& task);
    void unlink_task(task_state& task);
    void move_due_tasks(time_point now);
    void update_final_round(time_point now);
    void record_service_failure(std::size_t new_item_count, duration retry_after, time_point now);
    [[nodiscard]] duration draw_delay(std::int64_t retry_number, duration retry_after);

    const policy_data* retry_policy_;
    int concurrency_;
    duration timeout_;
    failure_estimator estimator_;
    flow_control flow_{concurrency_};
    backoff_cursor delays_;

    // Each task is running or in one of these, and `probe_order_` is a second index of `ready_`.
    std::deque<task_state*> untried_;
    std::set<task_state*, order_by<&task_state::index>> ready_;
    std::set<task_state*, order_by<&get_probe_rank>> probe_order_;
    std::set<task_state*, order_by<&task_state::retry_time>> delayed_;
    int running_count_ = 0;
    std::uint64_t last_sequence_ = 0;

    // Since the latest success.
    time_point outage_start_ = never;
    std::size_t failed_item_count_ = 0;
    std::int64_t probe_count_ = 0;
    time_point probe_time_{};
    time_point final_round_end_ = never;
    bool needs_probe_item_ = false;
    bool has_retried_oldest_ = false; // the first final round has ended

    end_reason timeout_reason_ = end_reason::deadline_exceeded;
    std::optional<end_reason> end_reason_;
};

} // namespace ASIO_RETRY_NAMESPACE::detail
