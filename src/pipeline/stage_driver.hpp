#pragma once

#include "scheduler.hpp"

#include <asio_retry/detail/pipeline/stage_work.hpp>

#include <deque>
#include <memory>

namespace ASIO_RETRY_NAMESPACE::detail {

struct stage_event {
    enum class kind : std::uint8_t { state_changed, call_ended, read_ended, sink_ended, cancelled, timer_expired };

    kind type;
    item_task* task = nullptr; // for `call_ended`
};

/// Does a stage's I/O, with a coroutine for the source, one for the sink, and one for each task that is in a call.
///
/// - They all run on one strand, and report to the driver through `post_event`.
/// - They and the timer own the stage's coroutine, so a context that is destroyed destroys them before the objects
///   that they refer to.
class stage_driver final : intrusive_timer, public cancel_target {
public:
    stage_driver(stage_work& work, const policy& retry_policy, const batch_options& options, call_runtime& runtime);
    ~stage_driver() { clear(); }

    void start(stored_handler::handle resume);
    /// Returns the report, or throws.
    [[nodiscard]] for_each_report get_result() const;

    /// Queues an event. The outermost caller handles the queue, so no handler runs inside another.
    void post_event(stage_event posted);
    void cancel(asio::cancellation_type type) override;
    [[nodiscard]] bool complete_read();

    [[nodiscard]] bool is_input_blocked() const noexcept {
        return !is_reading_ || (!has_room_for_task() && !work_->has_item_for_sink && !sink_->is_busy);
    }
    [[nodiscard]] const call_runtime& runtime() const noexcept { return *runtime_; }
    [[nodiscard]] const policy& item_policy() const noexcept { return item_policy_; }
    [[nodiscard]] time_point deadline() const noexcept { return deadline_; }

    scheduler tasks;
    std::optional<failure> last_failure;
    std::int64_t attempt_count = 0;

private:
    struct coroutine {
        explicit coroutine(parent_context parent) noexcept : scope{std::move(parent)} {}

        /// Suspends until `wake`.
        [[nodiscard]] auto park() {
            const auto initiation = [this](auto resume) {
                handler.hold(std::move(resume));
                parked.emplace(handler);
            };
            return asio::async_initiate<const asio::deferred_t&, void()>(initiation, asio::deferred);
        }

        item_task* task = nullptr;
        std::optional<stored_handler::handle> parked;
        bool is_spawned = false;
        bool is_busy = false; // in the source or the sink
        stored_handler handler;
        spawned_scope scope;
    };

    /// Attempts and reads that never suspend would otherwise starve every other handler.
    static constexpr unsigned yield_interval = 64;

    void on_expiry() override { post_event({stage_event::kind::timer_expired}); }
    void abandon() noexcept override;
    void set_timer(time_point due);

    void handle_event(stage_event next);
    void handle_timer();
    [[nodiscard]] bool run_step();
    void start_task(item_task& task);
    void split_task(item_task& task, item_range retained);
    void cancel_calls(asio::cancellation_type type, bool only_probes);
    void finish();

    [[nodiscard]] bool has_room_for_task() const noexcept { return held_count_ + task_size_ <= unreserved_window_; }
    [[nodiscard]] bool needs_item() const noexcept;
    void record_read(bool has_item);
    void close_task();
    void end_reading();

    // In stage_coroutines.cpp.
    void wake(coroutine& target);
    [[nodiscard]] asio::awaitable<void> run_worker(coroutine& self);
    [[nodiscard]] asio::awaitable<void> run_source_or_sink(coroutine& self);
    [[nodiscard]] bool is_on_foreign_thread() const noexcept;
    void store_exception(const std::exception_ptr& thrown) noexcept {
        if (!thrown_) thrown_ = thrown;
    }

    stage_work* work_;
    const policy_data* given_policy_;
    policy item_policy_; // with no stop token, since the items that were taken keep their retries
    call_runtime* runtime_;
    parent_context parent_;
    clock clock_;
    time_point started_at_;
    time_point deadline_;
    std::shared_ptr<stored_handler::handle> resume_;
    std::vector<stage_event> events_;
    time_point timer_expiry_ = never;

    std::deque<coroutine> coroutines_;
    coroutine* source_ = &coroutines_.emplace_back(parent_);
    coroutine* sink_;
    std::vector<coroutine*> idle_workers_;
    std::size_t spawned_count_ = 0;

    // These count items. The reserved part of the window is for probes, in case poison items fill the rest.
    std::size_t task_size_;
    std::size_t window_;
    std::size_t unreserved_window_;
    std::size_t held_count_ = 0;
    std::size_t open_task_size_ = 0;
    duration linger_;
    time_point linger_end_ = never;

    duration sink_grace_period_ = std::chrono::seconds{5};
    time_point sink_deadline_ = never;
    std::exception_ptr thrown_;
    bool is_reading_ = true;
    bool has_source_ended_ = false;
    bool is_stopped_ = false;
    bool is_closed_ = false;
    bool is_interrupted_ = false; // by a cancellation or the deadline
    bool is_finished_ = false;
};

} // namespace ASIO_RETRY_NAMESPACE::detail
