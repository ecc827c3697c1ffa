#pragma once

#include <asio_retry/detail/pipeline/item_call.hpp>
#include <asio_retry/for_each_options.hpp>

#include <memory>
#include <string>

namespace ASIO_RETRY_NAMESPACE::detail {

/// Called from any thread after each asynchronous read. True if `stage` has taken the item and needs another now.
[[nodiscard]] bool complete_read(stage_driver& stage);

/// The part of a stage that knows the user's types. The rest is compiled once.
class stage_work {
public:
    stage_work(bool async_source, bool async_sink) noexcept
        : is_source_async{async_source}, is_sink_async{async_sink} {}
    stage_work(const stage_work&) = delete;
    stage_work& operator=(const stage_work&) = delete;
    virtual ~stage_work() = default;

    /// For an asynchronous source: stores each item for `read_item`, until `complete_read` returns false.
    [[nodiscard]] virtual asio::awaitable<void> async_read_items(stage_driver& stage) = 0;
    /// Adds an item to the open task. False at the end of the source.
    [[nodiscard]] virtual bool read_item() = 0;
    /// Returns the open task. The next item opens another.
    [[nodiscard]] virtual item_task& close_task() = 0;

    /// The call queues its finished items for the sink. Throws if `op` does, in making a `failover` or the like.
    [[nodiscard]] virtual asio::awaitable<void> make_call(item_task& task, const policy& retry_policy) = 0;
    /// Queues all the items of a task that is in no call. `thrown` may be null.
    virtual void fail_task(item_task& task, end_reason reason, const std::exception_ptr& thrown) = 0;
    /// Returns a new task with the items that are outside `retained`.
    [[nodiscard]] virtual item_task& split_task(item_task& task, item_range retained) = 0;
    virtual void recycle_task(item_task& task) = 0;

    /// Either removes one item from the queue, even if the sink throws.
    virtual void sink_item() = 0;
    [[nodiscard]] virtual asio::awaitable<void> async_sink_item() = 0;

    const bool is_source_async;
    const bool is_sink_async;
    bool is_source_at_end = false; // the latest item read is known to be the last
    bool has_item_for_sink = false;
    for_each_report report;
};

/// Throws `std::invalid_argument` at once for an invalid option.
[[nodiscard]] asio::awaitable<for_each_report> run_stage(std::unique_ptr<stage_work> work, policy retry_policy,
                                                         const batch_options& options,
                                                         const std::string& options_name);

} // namespace ASIO_RETRY_NAMESPACE::detail
