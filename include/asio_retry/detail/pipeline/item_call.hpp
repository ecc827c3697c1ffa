#pragma once

#include <asio_retry/detail/pipeline/batch_splitter.hpp>
#include <asio_retry/detail/pipeline/task_state.hpp>
#include <asio_retry/detail/retry/retry_loop.hpp>

#include <optional>
#include <vector>

namespace ASIO_RETRY_NAMESPACE::detail {

class stage_driver; // NOLINT(cppcoreguidelines-virtual-class-destructor): it is final
struct task_failure;

/// What a batch keeps from one call to the next. Each set of items has a call of its own, and so a key.
struct batch_state {
    struct member {
        std::uint64_t index = 0;
        report item_report{};
        operation_result last_result{};
        bool is_done = false;
    };

    std::vector<member> members;
    std::size_t result_count = 0;                     // of the latest response
    std::optional<retry_state_machine> state_machine; // of the previous call, if some of its items remain
    time_point started_at = never;
    batch_splitter splitter;
};

/// A task, with what its calls need.
struct item_task : task_state {
    stage_driver* stage = nullptr;
    call_runtime* runtime = nullptr; // while it is in a call
    batch_state* batch = nullptr;
    duration time_left{}; // of its own deadline. Zero starts a new one
    unsigned status = 0;  // of the latest attempt's value, if that is an HTTP response
    bool has_worker = false;
    bool needs_bisection = false;
};

/// The `retry_controller` of a task. Its `call_state` decides as for any call, and the stage's scheduler then
/// decides whether and when the task runs again.
class item_call {
public:
    item_call(const policy& retry_policy, item_task& task, call_runtime& runtime);

    [[nodiscard]] next_action admit_attempt(attempt_state& next, cancellation cancelled);
    [[nodiscard]] next_action complete_attempt(attempt_state& done, operation_result& result,
                                               cancellation cancelled);
    [[nodiscard]] operator call_state&() noexcept { return call_; }
    [[nodiscard]] item_task& task() const noexcept { return *task_; }

private:
    /// Each item of a batch has failed with a result of its own, which has been recorded.
    struct item_failures {
        failure_kind kind;
        delivery delivered;
    };

    [[nodiscard]] next_action complete_items(attempt_state& done, operation_result& result, cancellation cancelled);
    [[nodiscard]] next_action complete_failure(attempt_state& done, operation_result& result,
                                               cancellation cancelled, std::optional<item_failures> items = {});
    [[nodiscard]] next_action apply_decision(const task_failure& failed, next_action planned, time_point now);
    /// Unless `ends_items`, a batch's remaining items continue in another call.
    [[nodiscard]] next_action end_call(end_reason reason, bool ends_items = true);

    call_state call_;
    item_task* task_;
    bool has_timed_out_ = false; // by `patience`
};

/// The completion mode of a task's call. The task takes the outcome.
template <class Task>
struct item_form : outcome_form {
    template <class Op>
    using result = void;
    template <class Op>
    using executor = asio::any_io_executor;

    template <class Op>
    static void finish(item_call& call, results<Op>& values) {
        static_cast<Task&>(call.task()).finish(call, values);
    }

    [[nodiscard]] item_call make_controller(const policy& retry_policy, call_runtime& runtime) const {
        return {retry_policy, *task, runtime};
    }
    void inspect_value(const auto& value) const { task->inspect_value(value); }

    Task* task;
};

} // namespace ASIO_RETRY_NAMESPACE::detail
