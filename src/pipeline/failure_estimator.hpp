#pragma once

#include <asio_retry/detail/pipeline/task_state.hpp>

#include <algorithm>
#include <cmath>

namespace ASIO_RETRY_NAMESPACE::detail {

/// So many failures with no success between them suggest an outage, and no longer a few poison items.
inline constexpr int outage_failure_count = 3;

/// Rules 1 and 2 of `scheduler`: which failures count against a task, and how likely they are to be chance.
class failure_estimator {
public:
    void record_success(const task_state& task) noexcept {
        error_weight_ = error_weight_ * decay + task.history.error_count;
        success_weight_ = success_weight_ * decay + 1;
        success_sequence_ = std::max(success_sequence_, task.sequence);
        service_failure_count_ = 0;
    }

    /// Adds the failure to `task.history`. Returns true if it is a service failure: it does not count against the
    /// task, and no later request has succeeded.
    ///
    /// An error counts if a request that started after the task's previous failure has succeeded. If
    /// `is_input_blocked` no such request may come, so any earlier success suffices.
    [[nodiscard]] bool record_failure(task_state& task, failure_kind kind, bool is_input_blocked) noexcept {
        failure_history& history = task.history;
        const bool is_error = kind < failure_kind::throttled;
        history.is_last_counted = is_error && history.error_count > 0 &&
                                  service_failure_count_ < outage_failure_count &&
                                  success_sequence_ > (is_input_blocked ? 0 : history.last_sequence);
        history.failure_count += 1;
        history.error_count += is_error ? 1 : 0;
        history.counted_failure_count += history.is_last_counted ? 1 : 0;
        history.last_sequence = task.sequence;

        const bool is_service_failure = !history.is_last_counted && task.sequence > success_sequence_;
        if (is_service_failure && kind != failure_kind::blocked) ++service_failure_count_;
        return is_service_failure;
    }

    [[nodiscard]] bool has_failed_since_success(const task_state& task) const noexcept {
        return task.history.last_sequence > success_sequence_;
    }

    /// The error rate of the tasks that went on to succeed, so poison items do not raise it. It starts at 1.
    [[nodiscard]] double get_error_rate() const noexcept {
        return (error_weight_ + 1) / (error_weight_ + success_weight_ + 1);
    }

    /// The probability that a good task has so many counted failures in a row.
    [[nodiscard]] double get_likelihood(const task_state& task) const noexcept {
        return std::pow(get_error_rate(), task.history.counted_failure_count);
    }

private:
    static constexpr double decay = 1 - 1.0 / 128; // a moving average over about 128 successes

    double error_weight_ = 0;
    double success_weight_ = 0;
    std::uint64_t success_sequence_ = 0; // the highest that has succeeded
    std::int64_t service_failure_count_ = 0;
};

} // namespace ASIO_RETRY_NAMESPACE::detail
