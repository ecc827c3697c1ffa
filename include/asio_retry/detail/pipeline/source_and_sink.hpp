#pragma once

#include <asio_retry/detail/pipeline/stage_work.hpp>

#include <deque>
#include <functional>
#include <iterator>
#include <ranges>
#include <tuple>

namespace ASIO_RETRY_NAMESPACE::detail {
ASIO_RETRY_DETAIL_COROUTINES_BEGIN

/// Makes a range a callable source. `Range` is a reference unless the stage owns it.
template <class Range>
class range_source {
public:
    using item = std::ranges::range_value_t<Range>;

    explicit range_source(Range range) : range_(std::forward<Range>(range)) {}

    // An input range is advanced only when the next item is needed, since the increment is what reads it.
    [[nodiscard]] std::optional<item> operator()() {
        if (!iterator_) {
            iterator_.emplace(std::ranges::begin(range_));
        } else if constexpr (!std::ranges::forward_range<Range>) {
            ++*iterator_;
        }
        if (*iterator_ == std::ranges::end(range_)) return std::nullopt;
        std::optional<item> next;
        if constexpr (owns_items || !std::constructible_from<item, std::ranges::range_reference_t<Range>>) {
            next.emplace(std::ranges::iter_move(*iterator_));
        } else {
            next.emplace(**iterator_);
        }
        if constexpr (std::ranges::forward_range<Range>) ++*iterator_;
        return next;
    }

    [[nodiscard]] bool is_at_end() {
        return std::ranges::forward_range<Range> && *iterator_ == std::ranges::end(range_);
    }

private:
    static constexpr bool owns_items = !std::ranges::borrowed_range<Range> && !std::ranges::view<Range>;

    Range range_;
    std::optional<std::ranges::iterator_t<Range>> iterator_;
};

template <class Source>
struct stored_source : std::decay<Source> {};
template <std::ranges::input_range Source>
struct stored_source<Source> {
    using type = range_source<std::conditional_t<std::is_reference_v<Source>, Source, std::remove_cv_t<Source>>>;
};

/// What a stage stores for a source, where `Source` is deduced from a forwarding reference.
template <class Source>
using source_of = typename stored_source<Source>::type;

template <class Callable, class... Args>
using traits_of_call = return_traits<std::remove_cvref_t<std::invoke_result_t<Callable&, Args...>>>;

template <class Source>
using item_of = typename traits_of_call<source_of<Source>>::result::value_type;

/// Reads the source, and queues finished items for the sink.
template <class Source, class Sink, class R>
class source_and_sink : public stage_work {
public:
    using item = item_of<Source>;

    template <class GivenSink>
    source_and_sink(Source&& source, GivenSink&& sink, bool is_ordered)
        : stage_work{reads_async, sinks_async}, source_(std::forward<Source>(source)),
          sink_(std::forward<GivenSink>(sink)), is_ordered_{is_ordered} {
        if (is_empty_function(source_) || is_empty_function(sink_))
            reject_empty_function("a stage's source or sink");
    }

    void queue_for_sink(std::uint64_t index, item&& finished, outcome<R>&& result) {
        const std::size_t offset = is_ordered_ ? static_cast<std::size_t>(index - sunk_count_) : queue_.size();
        while (queue_.size() <= offset) queue_.emplace_back();
        ++(result ? report.succeeded : report.failed);
        queue_[offset].emplace(std::move(finished), std::move(result));
        has_item_for_sink = has_item_for_sink || offset == 0;
    }

protected:
    virtual void add_to_open_task(item&& next) = 0;

private:
    using entry = std::pair<item, outcome<R>>;

    static constexpr bool reads_async = traits_of_call<source_of<Source>>::is_async;
    static constexpr bool sinks_async = traits_of_call<Sink, item, outcome<R>>::is_async;

    [[nodiscard]] asio::awaitable<void> async_read_items([[maybe_unused]] stage_driver& stage) final {
        if constexpr (reads_async) {
            do {
                if (std::optional<item> next = co_await std::invoke(source_)) received_.emplace(std::move(*next));
            } while (complete_read(stage));
        }
        co_return;
    }

    [[nodiscard]] bool read_item() final {
        if constexpr (!reads_async) {
            if (std::optional<item> next = std::invoke(source_)) received_.emplace(std::move(*next));
        }
        if (!received_) return false;
        if constexpr (requires { source_.is_at_end(); }) is_source_at_end = source_.is_at_end();
        add_to_open_task(std::move(*received_));
        received_.reset();
        return true;
    }

    [[nodiscard]] entry pop_entry() {
        entry next = std::move(*queue_.front());
        queue_.pop_front();
        ++sunk_count_;
        has_item_for_sink = !queue_.empty() && queue_.front();
        return next;
    }

    void sink_item() final {
        if constexpr (!sinks_async) static_cast<void>(std::apply(sink_, pop_entry()));
    }

    [[nodiscard]] asio::awaitable<void> async_sink_item() final {
        if constexpr (sinks_async) {
            entry next = pop_entry();
            static_cast<void>(co_await std::apply(sink_, std::move(next)));
        }
        co_return;
    }

    source_of<Source> source_;
    Sink sink_;
    bool is_ordered_;
    std::optional<item> received_;
    std::deque<std::optional<entry>> queue_; // if `is_ordered_`, with a gap for each unfinished item
    std::uint64_t sunk_count_ = 0;
};

ASIO_RETRY_DETAIL_COROUTINES_END
} // namespace ASIO_RETRY_NAMESPACE::detail
