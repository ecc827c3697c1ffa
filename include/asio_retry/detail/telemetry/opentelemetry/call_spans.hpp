#pragma once

#include <asio_retry/detail/net/address_text.hpp>
#include <asio_retry/detail/platform/type_name.hpp>
#include <asio_retry/detail/support/utf8.hpp>
#include <asio_retry/detail/telemetry/opentelemetry/propagation.hpp>
#include <asio_retry/detail/telemetry/traced_call.hpp>
#include <asio_retry/monitor.hpp>

#include <opentelemetry/context/context.h>
#include <opentelemetry/trace/context.h>
#include <opentelemetry/trace/tracer.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace ASIO_RETRY_NAMESPACE::detail {

using tracer_pointer = otel::nostd::shared_ptr<otel::trace::Tracer>;
using span_pointer = otel::nostd::shared_ptr<otel::trace::Span>;

inline constexpr std::size_t max_span_text_length = 2048;

/// Exporters reject text that is not UTF-8.
inline void set_text(otel::trace::Span& span, const char* attribute, std::string_view text) {
    const std::string valid = escape_invalid_utf8(text, max_span_text_length);
    span.SetAttribute(attribute, otel::nostd::string_view{valid});
}

/// A low-cardinality value, as `error.type` requires; never a message.
[[nodiscard]] inline std::string error_type(const failure& failed) {
    if (const error_code code = failed.code()) return code.category().name() + (':' + std::to_string(code.value()));
    const auto* const thrown = failed.as<std::exception>();
    return thrown != nullptr ? get_type_name(typeid(*thrown)) : "_OTHER";
}

inline void set_error(otel::trace::Span& span, std::string_view type, std::string_view description) {
    set_text(span, "error.type", type);
    span.SetStatus(otel::trace::StatusCode::kError, escape_text(description, max_span_text_length));
}

/// Does nothing unless `text` is a host, with a port or with a default for that.
inline void set_server(otel::trace::Span& span, std::string_view text, std::optional<int> default_port) {
    const auto [host, digits] = split_host(text);
    if (host.empty() || host.find_first_of("/@ ") != std::string_view::npos || !(digits || default_port)) return;
    auto port = static_cast<std::uint16_t>(default_port.value_or(0));
    if (digits) {
        const auto read = std::from_chars(digits->data(), digits->data() + digits->size(), port);
        if (read.ec != std::errc{} || read.ptr != digits->data() + digits->size()) return;
    }
    set_text(span, "server.address", host);
    span.SetAttribute("server.port", std::int64_t{port});
}

/// Any other is `_OTHER`, so that the attribute has few values.
[[nodiscard]] inline bool is_known_method(std::string_view method) {
    constexpr std::array<std::string_view, 9> known{"CONNECT", "DELETE", "GET", "HEAD", "OPTIONS",
                                                    "PATCH",   "POST",   "PUT", "TRACE"};
    return std::ranges::find(known, method) != known.end();
}

struct span_kinds {
    otel::trace::SpanKind call = otel::trace::SpanKind::kInternal;
    otel::trace::SpanKind attempt = otel::trace::SpanKind::kClient;
};

/// The span of one call, and those of its running attempts.
class call_spans final : public traced_call {
public:
    call_spans(tracer_pointer tracer, otel::context::Context parent, std::string_view name, span_kinds kinds)
        : tracer_{std::move(tracer)}, parent_{std::move(parent)},
          name_{name.empty() ? "retry" : escape_invalid_utf8(name)}, attempt_kind_{kinds.attempt},
          call_{start(name_, kinds.call, *otel::trace::GetSpan(parent_))} {}

    void start_attempt(const attempt_info& started) {
        const span_pointer span = start(name_ + " attempt", attempt_kind_, *call_);
        {
            const std::scoped_lock lock{mutex_};
            attempts_.emplace(started.number, span);
        }
        span->SetAttribute("asio_retry.attempt.number", started.number);
        set_text(*span, "asio_retry.attempt.kind", to_string(started.kind));
        if (started.replica.empty()) return;
        set_text(*span, "asio_retry.replica", started.replica);
        set_server(*span, started.replica, std::nullopt); // if it prints as an endpoint or a `host_service` does
    }

    void http_request(std::int64_t attempt, std::string_view method, std::string_view url, std::string_view host,
                      int default_port) override {
        const span_pointer span = attempt_span(attempt);
        set_text(*span, "http.request.method", is_known_method(method) ? method : "_OTHER");
        if (!is_known_method(method)) set_text(*span, "http.request.method_original", method);
        set_text(*span, "url.full", url);
        set_server(*span, host, default_port);
        if (attempt > 1) span->SetAttribute("http.request.resend_count", attempt - 1);
    }

    void http_response(std::int64_t attempt, unsigned status, unsigned version) override {
        const span_pointer span = attempt_span(attempt);
        span->SetAttribute("http.response.status_code", std::int64_t{status});
        span->SetAttribute("network.protocol.version", version == 10 ? "1.0" : "1.1");
        const std::scoped_lock lock{mutex_};
        statuses_[attempt] = status;
    }

    void end_attempt(const attempt_info& ended) {
        const span_pointer span = attempt_span(ended.number);
        std::unique_lock lock{mutex_};
        attempts_.erase(ended.number);
        const auto http_status = statuses_.extract(ended.number);
        lock.unlock();
        set_text(*span, "asio_retry.attempt.result", to_string(ended.result));
        if (http_status &&
            http_status.mapped() >= 400) { // an error for a client span, even if the call returns the response
            set_error(*span, std::to_string(http_status.mapped()), "");
        } else if (ended.failure != nullptr) {
            const bool timed_out = ended.result == attempt_result::timed_out;
            set_error(*span, timed_out ? "timeout" : error_type(*ended.failure), ended.failure->message());
        }
        span->End();
    }

    void end_call(const report& ended) {
        set_text(*call_, "asio_retry.reason", to_string(ended.reason));
        call_->SetAttribute("asio_retry.attempts", ended.attempts);
        for (std::size_t i = 0; i < wait_cause_count; ++i) {
            const auto cause = static_cast<wait_cause>(i);
            const double seconds = std::chrono::duration<double>{ended.wait_time(cause)}.count();
            if (seconds > 0)
                call_->SetAttribute("asio_retry.wait_seconds." + std::string{to_string(cause)}, seconds);
        }
        const end_reason reason = ended.timed_out() ? end_reason::deadline_exceeded : ended.reason;
        if (reason != end_reason::succeeded && reason != end_reason::cancelled)
            set_error(*call_, to_string(reason), describe_cause(ended));
        call_->End();
    }

    [[nodiscard]] static span_pointer no_span() { return otel::trace::GetSpan({}); }

    [[nodiscard]] span_pointer attempt_span(std::int64_t number) const {
        const std::scoped_lock lock{mutex_};
        const auto found = attempts_.find(number);
        return found != attempts_.end() ? found->second : no_span();
    }

    /// With whatever baggage the call was given.
    [[nodiscard]] otel::context::Context context_of(std::int64_t attempt_number) const {
        otel::context::Context with_baggage = parent_;
        return otel::trace::SetSpan(with_baggage, attempt_span(attempt_number));
    }

    [[nodiscard]] header_list headers(std::int64_t attempt_number) const override {
        return headers_of(context_of(attempt_number));
    }

private:
    [[nodiscard]] span_pointer start(const std::string& name, otel::trace::SpanKind kind,
                                     const otel::trace::Span& parent) const {
        otel::trace::StartSpanOptions options;
        options.kind = kind;
        if (parent.GetContext().IsValid()) {
            options.parent = parent.GetContext();
        } else { // or the tracer would take the thread's current span, which may be any coroutine's
            options.parent = otel::context::Context{otel::trace::kIsRootSpanKey, true};
        }
        return tracer_->StartSpan(name, options);
    }

    tracer_pointer tracer_;
    otel::context::Context parent_;
    std::string name_;
    otel::trace::SpanKind attempt_kind_;
    span_pointer call_;
    mutable std::mutex mutex_; // a nested call may ask for a span from another thread
    std::map<std::int64_t, span_pointer> attempts_;
    std::map<std::int64_t, unsigned> statuses_; // of their latest HTTP responses
};

} // namespace ASIO_RETRY_NAMESPACE::detail
