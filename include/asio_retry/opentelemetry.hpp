#pragma once

/// @file
/// OpenTelemetry tracing. It needs the CMake target `asio_retry::opentelemetry`, and is header-only, so that it is
/// compiled with the program's own OpenTelemetry settings.

#include <asio_retry/detail/telemetry/opentelemetry/span_monitor.hpp>
#include <asio_retry/monitor.hpp>

#include <opentelemetry/context/context.h>
#include <opentelemetry/trace/default_span.h>
#include <opentelemetry/trace/tracer.h>

#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace ASIO_RETRY_NAMESPACE {

/// Returns a monitor that creates a span for each call, and a child span for each attempt.
///
/// The thread's current span is never used, because after a `co_await` it may belong to another coroutine. The
/// monitor is thread-safe. [Monitoring](docs/monitoring.md) lists the attributes.
///
/// @param tracer Creates the spans.
/// @param parent Holds the parent span. Without one, the parent is the enclosing attempt's span, or else the call
///     starts a new trace.
/// @throws std::invalid_argument if `tracer` is null.
[[nodiscard]] inline std::shared_ptr<monitor>
opentelemetry_monitor(opentelemetry::nostd::shared_ptr<opentelemetry::trace::Tracer> tracer,
                      opentelemetry::context::Context parent = {}) {
    return std::make_shared<detail::span_monitor>(std::move(tracer), std::move(parent));
}

/// Returns a tracing monitor whose calls are children of a given span.
/// @param tracer Creates the spans.
/// @param parent The result of the parent span's `GetContext()`.
/// @throws std::invalid_argument if `tracer` is null.
[[nodiscard]] inline std::shared_ptr<monitor>
opentelemetry_monitor(opentelemetry::nostd::shared_ptr<opentelemetry::trace::Tracer> tracer,
                      const opentelemetry::trace::SpanContext& parent) {
    opentelemetry::context::Context empty;
    const detail::span_pointer span{new opentelemetry::trace::DefaultSpan{parent}};
    return opentelemetry_monitor(std::move(tracer), opentelemetry::trace::SetSpan(empty, span));
}

/// Returns a tracing monitor for the call in which a server handles a request.
///
/// The call continues the trace that the request's header fields name, or starts a new one. Its span is of the kind
/// `server`.
///
/// @param tracer Creates the spans.
/// @param request A Beast message, or any object whose `[name]` returns a view of a field. No reference is stored.
/// @throws std::invalid_argument if `tracer` is null.
template <detail::has_fields Request>
[[nodiscard]] std::shared_ptr<monitor>
opentelemetry_monitor(opentelemetry::nostd::shared_ptr<opentelemetry::trace::Tracer> tracer,
                      const Request& request) {
    using opentelemetry::trace::SpanKind;
    return std::make_shared<detail::span_monitor>(std::move(tracer), detail::context_in(request),
                                                  detail::span_kinds{SpanKind::kServer, SpanKind::kInternal});
}

/// Returns the span of an attempt, for adding attributes or events. The monitor ends it.
/// @param current The operation's attempt.
/// @return Its span or, if its call is not traced, that of the enclosing attempt, or else a span that records
///     nothing.
[[nodiscard]] inline opentelemetry::nostd::shared_ptr<opentelemetry::trace::Span> span_of(attempt& current) {
    const detail::traced_attempt traced = detail::find_trace(current);
    return traced ? static_cast<const detail::call_spans&>(*traced.trace).attempt_span(traced.number)
                  : detail::call_spans::no_span();
}

/// Returns the header fields that make a server's span a child of an attempt's. The HTTP client sends them itself.
/// @param current The operation's attempt.
/// @return The names and values from the global propagator, or W3C's `traceparent` if none is set. It is empty if
///     neither this call nor an enclosing one is traced.
[[nodiscard]] inline std::vector<std::pair<std::string, std::string>> trace_headers(attempt& current) {
    return detail::find_trace(current).headers();
}

} // namespace ASIO_RETRY_NAMESPACE
