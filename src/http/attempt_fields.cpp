#include <asio_retry/detail/core/call_state.hpp>
#include <asio_retry/detail/http/attempt_fields.hpp>
#include <asio_retry/detail/http/request_framing.hpp>

#include <boost/asio/error.hpp>
#include <boost/beast/core/string.hpp>

#include <algorithm>
#include <array>
#include <chrono>

namespace asio_retry::detail {

namespace {

/// A target with no credentials, as OpenTelemetry's `url.full` must be.
std::string redact_credentials(std::string target) {
    constexpr std::string_view mark = "REDACTED";
    if (const std::size_t scheme = target.find("://"); !target.starts_with('/') && scheme != std::string::npos) {
        const std::size_t start = scheme + 3;
        const std::size_t at = target.rfind('@', target.find_first_of("/?#", start));
        if (at != std::string::npos && at >= start) target.replace(start, at - start, "REDACTED:REDACTED");
    }
    constexpr std::array<std::string_view, 7> secrets{
        "AWSAccessKeyId=",   "Signature=",           "sig=", "X-Goog-Signature=", "X-Amz-Signature=",
        "X-Amz-Credential=", "X-Amz-Security-Token="};
    for (std::size_t at = target.find('?'); at != std::string::npos; at = target.find('&', at + 1)) {
        for (const std::string_view name : secrets) {
            if (target.compare(at + 1, name.size(), name) != 0) continue;
            const std::size_t value = at + 1 + name.size();
            target.replace(value, target.find('&', value) - value, mark);
        }
    }
    return target;
}

} // namespace

void request_origin::append_path(std::string& text, std::string_view target) const {
    if (!base_path.empty() && target != "*") {
        text += base_path;
        if (base_path.size() > 1 && target.starts_with('?')) text.pop_back(); // the path itself
        if (target.starts_with('/') || target == "?") target.remove_prefix(1);
    }
    text += target;
}

attempt_fields::attempt_fields(attempt& current, const request_origin& origin)
    : origin_{&origin}, added_{find_trace(current).headers()}, is_traced_{!added_.empty()} {
    // Trace fields contain external input, so an invalid one is dropped instead of failing the request.
    std::erase_if(added_, [](const auto& field) { return !is_safe_to_add(field.first, field.second); });

    attempt_state& state = get_state(current);
    const std::optional<time_point> deadline = current.deadline();
    if (!deadline || state.interrupted != interruption::none) return; // a clean-up has no time limit
    const duration left = *deadline - state.owner->now();
    if (left <= duration::zero()) { // a busy context has yet to run the timer
        current.blame(party::nobody);
        throw system_error{asio::error::timed_out};
    }
    if (origin.deadline_header.empty()) return;
    added_.emplace_back(origin.deadline_header,
                        std::to_string(std::chrono::floor<std::chrono::milliseconds>(left).count()));
    state.annotations.sent_time_left = true;
}

// A trace omits its empty fields, and the request's own values for those belong to another trace.
bool attempt_fields::is_replaced(std::string_view name) const noexcept {
    const auto is_named = [&](std::string_view other) { return beast::iequals(name, other); };
    return std::ranges::any_of(added_, is_named, &header_list::value_type::first) ||
           (is_traced_ && (is_named("traceparent") || is_named("tracestate") || is_named("baggage")));
}

void describe_request(attempt& current, const request_origin& origin, std::string_view method,
                      std::string_view host, std::string_view target) {
    traced_call* const trace = get_own_trace(current);
    if (trace == nullptr) return;
    if (host.empty()) host = origin.host;
    std::string url;
    origin.append_path(url, redact_credentials(std::string{target}));
    if (url.find("://") == std::string::npos || url.starts_with('/')) {
        url = (origin.is_secure ? "https://" : "http://") + std::string{host} + (url.starts_with('/') ? url : "");
    }
    trace->http_request(current.number(), method, url, host, origin.is_secure ? 443 : 80);
}

} // namespace asio_retry::detail
