#pragma once

#include <asio_retry/detail/support/field_lines.hpp>
#include <asio_retry/detail/telemetry/traced_call.hpp>

#include <opentelemetry/context/context.h>
#include <opentelemetry/context/propagation/global_propagator.h>
#include <opentelemetry/trace/propagation/http_trace_context.h>

#include <algorithm>
#include <array>
#include <concepts>
#include <forward_list>
#include <string>
#include <string_view>
#include <utility>

// Injects a trace context into request headers, and extracts it from them.
namespace ASIO_RETRY_NAMESPACE::detail {

namespace otel = ::opentelemetry;
using otel::context::propagation::TextMapCarrier;
using otel::context::propagation::TextMapPropagator;

/// Calls `use` with the global propagator, or with W3C's if the program has set none.
template <std::invocable<TextMapPropagator&> Use>
auto with_propagator(const Use& use) {
    const auto global = otel::context::propagation::GlobalTextMapPropagator::GetGlobalPropagator();
    bool is_set = false;
    global->Fields([&](otel::nostd::string_view /*name*/) { return is_set = true; });
    if (is_set) return use(*global);
    otel::trace::propagation::HttpTraceContext standard;
    return use(standard);
}

[[nodiscard]] inline header_list headers_of(const otel::context::Context& context) {
    struct writer final : TextMapCarrier {
        [[nodiscard]] otel::nostd::string_view Get(otel::nostd::string_view /*name*/) const noexcept override {
            return {};
        }
        void Set(otel::nostd::string_view name, otel::nostd::string_view value) noexcept override {
            headers.emplace_back(std::string{name.data(), name.size()}, std::string{value.data(), value.size()});
        }
        header_list headers;
    } carrier;
    with_propagator([&](TextMapPropagator& chosen) { chosen.Inject(carrier, context); });
    return std::move(carrier.headers);
}

/// Returns a view of a field's value, or an empty one, as Beast's messages do.
template <class Request>
concept has_fields = requires(const Request& request, std::string_view name) {
    { request[name] } -> std::convertible_to<std::string_view>;
    requires !std::same_as<decltype(request[name]), std::string>; // which would be gone before it is read
};

/// Whether `name`, as one of OpenTelemetry's propagators spells it, describes the parent span and so is not a list.
[[nodiscard]] inline bool is_singleton_trace_field(std::string_view name) noexcept {
    constexpr std::array<std::string_view, 6> names{"traceparent", "b3",           "X-B3-TraceId",
                                                    "X-B3-SpanId", "X-B3-Sampled", "uber-trace-id"};
    return std::ranges::find(names, name) != names.end();
}

template <has_fields Request>
[[nodiscard]] otel::context::Context context_in(const Request& request) {
    struct reader final : TextMapCarrier {
        explicit reader(const Request& given) : fields{&given} {}
        [[nodiscard]] otel::nostd::string_view Get(otel::nostd::string_view name) const noexcept override {
            const std::string_view key{name.data(), name.size()};
            const std::string_view value = is_singleton_trace_field(key)
                                               ? get_singleton_field(*fields, key)
                                               : list_values.emplace_front(get_list_field(*fields, key));
            return {value.data(), value.size()};
        }
        void Set(otel::nostd::string_view /*name*/, otel::nostd::string_view /*value*/) noexcept override {}
        const Request* fields;
        mutable std::forward_list<std::string> list_values; // owns what `Get` has returned views of
    };
    otel::context::Context empty;
    return with_propagator([&](TextMapPropagator& chosen) { return chosen.Extract(reader{request}, empty); });
}

} // namespace ASIO_RETRY_NAMESPACE::detail
