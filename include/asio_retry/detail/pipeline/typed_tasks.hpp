#pragma once

#include <asio_retry/detail/pipeline/source_and_sink.hpp>

#include <span>
#include <vector>

// The tasks that hold a stage's items, and the operations of their calls.
namespace ASIO_RETRY_NAMESPACE::detail {
ASIO_RETRY_DETAIL_COROUTINES_BEGIN

/// What `failover` or `with` returns.
template <class Op>
concept configures_call = requires(Op& op, call_state& call) { invoker<Op>::begin_call(op, call); };

/// The operation of a call for `input`, which is an item or a span of them.
template <class Op, class Input>
    requires std::invocable<Op&, const Input&, attempt&> || std::invocable<Op&, const Input&>
[[nodiscard]] auto make_operation(Op& op, const Input& input) {
    if constexpr (std::invocable<Op&, const Input&, attempt&>) {
        return [&op, &input](attempt& current) { return std::invoke(op, input, current); };
    } else if constexpr (configures_call<std::remove_cvref_t<std::invoke_result_t<Op&, const Input&>>>) {
        return std::invoke(op, input);
    } else {
        return [&op, &input] { return std::invoke(op, input); };
    }
}

template <class Op, class Input>
using operation_of =
    decltype(detail::make_operation(std::declval<std::decay_t<Op>&>(), std::declval<const Input&>()));

/// Owns the tasks, and makes their calls. `Base` is a `source_and_sink`, and `Task` one of the classes below.
template <class Base, class Op, class Task>
class typed_stage : public Base {
public:
    template <class Source, class GivenOp, class Sink>
    typed_stage(Source&& source, GivenOp&& op, Sink&& sink, bool is_ordered)
        : Base{std::forward<Source>(source), std::forward<Sink>(sink), is_ordered}, op_(std::forward<GivenOp>(op)) {
        if (is_empty_function(op_)) reject_empty_function("a stage's operation");
    }

private:
    [[nodiscard]] Task& allocate_task() {
        if (free_tasks_.empty()) return tasks_.emplace_back(*this);
        Task& task = *free_tasks_.back();
        free_tasks_.pop_back();
        return task;
    }

    void add_to_open_task(typename Base::item&& next) final {
        if (open_task_ == nullptr) open_task_ = &allocate_task();
        open_task_->add_item(std::move(next), static_cast<std::uint64_t>(this->report.taken));
    }

    [[nodiscard]] item_task& close_task() final { return *std::exchange(open_task_, nullptr); }

    [[nodiscard]] asio::awaitable<void> make_call(item_task& task, const policy& retry_policy) final {
        auto& typed = static_cast<Task&>(task);
        return retry_loop(item_form<Task>{{}, &typed}, detail::make_operation(op_, typed.input()), retry_policy);
    }

    void fail_task(item_task& task, end_reason reason, const std::exception_ptr& thrown) final {
        static_cast<Task&>(task).fail(reason, thrown);
    }

    [[nodiscard]] item_task& split_task(item_task& task, [[maybe_unused]] item_range retained) final {
        if constexpr (requires { &Task::split; }) return static_cast<Task&>(task).split(retained, allocate_task());
        return task;
    }

    void recycle_task(item_task& task) final {
        task = {};
        free_tasks_.push_back(&static_cast<Task&>(task));
    }

    Op op_;
    std::deque<Task> tasks_;
    std::vector<Task*> free_tasks_;
    Task* open_task_ = nullptr;
};

template <class Stage, class R>
class single_task : public item_task {
public:
    explicit single_task(Stage& owner) noexcept : owner_{&owner} {}

    void add_item(typename Stage::item&& next, std::uint64_t item_index) {
        item_.emplace(std::move(next));
        index = item_index;
    }
    [[nodiscard]] const typename Stage::item& input() const noexcept { return *item_; }

    void inspect_value([[maybe_unused]] const auto& value) {
        if constexpr (requires { value.result_int(); }) status = value.result_int();
    }

    void finish(item_call& call, auto& values) { queue_for_sink(outcome_form::finish(call, values)); }
    void fail(end_reason reason, const std::exception_ptr& thrown) {
        report failed{.reason = reason, .failures = {}};
        if (thrown) failed.failures.emplace_back(thrown);
        queue_for_sink(outcome_form::make_outcome<R>(std::move(failed), std::nullopt, {}));
    }

private:
    void queue_for_sink(outcome<R>&& result) {
        owner_->queue_for_sink(index, std::move(*item_), std::move(result));
        size = 0;
    }

    Stage* owner_;
    std::optional<typename Stage::item> item_;
};

template <class Stage, class R>
class batch_task : public item_task {
public:
    using item = typename Stage::item;

    explicit batch_task(Stage& owner) noexcept : owner_{&owner} {}

    void add_item(item&& next, std::uint64_t item_index) { append({.index = item_index}, std::move(next), {}); }
    [[nodiscard]] const std::span<const item>& input() noexcept { return span_ = items_; }

    void inspect_value(const std::vector<R>& values) {
        state_.result_count = values.size();
        for (std::size_t i = 0; values.size() == items_.size() && i < values.size(); ++i)
            results<R (*)()>::find_failure(values[i], state_.members[i].last_result = {});
    }

    void finish(item_call& call, auto& values) {
        auto& latest = values.success ? values.success : values.last_failed;
        for (std::size_t i = 0; latest && latest->size() == items_.size() && i < items_.size(); ++i)
            last_values_[i].emplace(std::move((*latest)[i]));
        distribute_items({0, items_.size()}, *this, static_cast<call_state&>(call).get_error_details());
    }

    void fail(end_reason reason, const std::exception_ptr& thrown) {
        for (auto& member : state_.members) {
            if (std::exchange(member.is_done, true)) continue;
            member.item_report.reason = reason;
            if (thrown) member.item_report.failures.emplace_back(thrown);
        }
        distribute_items({}, *this, {});
    }

    [[nodiscard]] batch_task& split(item_range retained, batch_task& part) {
        distribute_items(retained, part, {});
        index = state_.members.front().index;
        part.state_.started_at = state_.started_at;
        return part;
    }

private:
    void append(batch_state::member&& member, item&& next, std::optional<R>&& last_value) {
        if (std::exchange(batch, &state_) == nullptr) {
            state_ = {};
            index = member.index;
        }
        state_.members.push_back(std::move(member));
        items_.push_back(std::move(next));
        last_values_.push_back(std::move(last_value));
        size = items_.size();
    }

    /// Finished items go to the sink. Of the others, those outside `retained` go to `part`.
    void distribute_items(item_range retained, batch_task& part, const error_details& details) {
        std::vector<item> items = std::exchange(items_, {});
        std::vector<std::optional<R>> values = std::exchange(last_values_, {});
        std::vector<batch_state::member> members = std::exchange(state_.members, {});
        size = 0;
        for (std::size_t i = 0; i < items.size(); ++i) {
            if (members[i].is_done) {
                owner_->queue_for_sink(members[i].index, std::move(items[i]),
                                       outcome_form::make_outcome<R>(std::move(members[i].item_report),
                                                                     std::move(values[i]), details));
            } else {
                batch_task& target = i >= retained.offset && i < retained.offset + retained.count ? *this : part;
                target.append(std::move(members[i]), std::move(items[i]), std::move(values[i]));
            }
        }
    }

    Stage* owner_;
    batch_state state_;
    std::vector<item> items_;
    std::vector<std::optional<R>> last_values_;
    std::span<const item> span_;
};

template <template <class, class> class Task, class R, class Source, class Op, class Sink>
[[nodiscard]] std::unique_ptr<stage_work> make_stage(Source&& source, Op&& op, Sink&& sink, bool is_ordered) {
    using base = source_and_sink<Source, std::decay_t<Sink>, R>;
    return std::make_unique<typed_stage<base, std::decay_t<Op>, Task<base, R>>>(
        std::forward<Source>(source), std::forward<Op>(op), std::forward<Sink>(sink), is_ordered);
}

ASIO_RETRY_DETAIL_COROUTINES_END
} // namespace ASIO_RETRY_NAMESPACE::detail
