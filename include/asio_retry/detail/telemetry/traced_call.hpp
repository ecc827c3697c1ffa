#pragma once

#include <asio_retry/monitor.hpp>

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace ASIO_RETRY_NAMESPACE::detail {

using header_list = std::vector<std::pair<std::string, std::string>>;

/// A tracing monitor's per-call state. Lets the HTTP adapter propagate a trace without depending on a tracer.
class traced_call {
public:
    traced_call() = default;
    traced_call(const traced_call&) = delete;
    traced_call& operator=(const traced_call&) = delete;
    virtual ~traced_call() = default;

    [[nodiscard]] virtual header_list headers(std::int64_t attempt_number) const = 0;

    // For an attempt that speaks HTTP. `host` is as in the `Host` field.
    virtual void http_request(std::int64_t /*attempt*/, std::string_view /*method*/, std::string_view /*url*/,
                              std::string_view /*host*/, int /*default_port*/) {}
    virtual void http_response(std::int64_t /*attempt*/, unsigned /*status*/, unsigned /*version*/) {}
};

/// An attempt that has a span, and its call's trace.
struct traced_attempt {
    std::shared_ptr<const traced_call> trace;
    std::int64_t number = 0;

    [[nodiscard]] explicit operator bool() const noexcept { return trace != nullptr; }
    [[nodiscard]] header_list headers() const { return *this ? trace->headers(number) : header_list{}; }
};

/// Null unless this attempt's own call is traced.
[[nodiscard]] inline traced_call* get_own_trace(attempt& current) noexcept {
    const auto* const state = monitor_state<std::shared_ptr<traced_call>>(current);
    return state != nullptr ? state->get() : nullptr;
}

/// `current` if its call is traced, otherwise the nearest enclosing traced attempt, if any.
[[nodiscard]] traced_attempt find_trace(attempt& current) noexcept;

} // namespace ASIO_RETRY_NAMESPACE::detail
