#pragma once

#include <asio_retry/detail/telemetry/opentelemetry/call_spans.hpp>

#include <any>
#include <memory>
#include <new>
#include <stdexcept>
#include <utility>

namespace ASIO_RETRY_NAMESPACE::detail {

class span_monitor final : public monitor {
public:
    span_monitor(tracer_pointer tracer, otel::context::Context parent, span_kinds kinds = {})
        : tracer_{std::move(tracer)}, parent_{std::move(parent)}, kinds_{kinds} {
        if (!tracer_)
            throw std::invalid_argument{"asio_retry: opentelemetry_monitor needs a tracer, got a null pointer"};
    }

    void call_started(call_info& call) noexcept override {
        unless_out_of_memory(
            [&] { call.state = state{std::make_shared<call_spans>(tracer_, parent_of(call), call.name, kinds_)}; });
    }
    void attempt_started(call_info& call, const attempt_info& started) noexcept override {
        with_spans(call, [&](call_spans& spans) { spans.start_attempt(started); });
    }
    void attempt_ended(call_info& call, const attempt_info& ended) noexcept override {
        with_spans(call, [&](call_spans& spans) { spans.end_attempt(ended); });
    }
    void call_ended(call_info& call, const report& ended) noexcept override {
        with_spans(call, [&](call_spans& spans) { spans.end_call(ended); });
    }

private:
    using state = std::shared_ptr<traced_call>;

    [[nodiscard]] otel::context::Context parent_of(const call_info& call) const {
        if (call.enclosing == nullptr || otel::trace::GetSpan(parent_)->GetContext().IsValid()) return parent_;
        const traced_attempt outer = find_trace(*call.enclosing);
        return outer ? static_cast<const call_spans*>(outer.trace.get())->context_of(outer.number) : parent_;
    }

    template <class Action>
    static void unless_out_of_memory(const Action& action) {
        try {
            action();
        } catch (const std::bad_alloc&) { // NOLINT(bugprone-empty-catch): the call goes on, with a gap in its trace
        }
    }

    template <class Action>
    static void with_spans(call_info& call, const Action& action) {
        const auto* const stored = std::any_cast<state>(&call.state);
        if (stored != nullptr) unless_out_of_memory([&] { action(static_cast<call_spans&>(**stored)); });
    }

    tracer_pointer tracer_;
    otel::context::Context parent_;
    span_kinds kinds_;
};

} // namespace ASIO_RETRY_NAMESPACE::detail
