#include "diagnostics.hpp"

#include <asio_retry/event.hpp>

#include <format>
#include <mutex>
#include <ostream>

namespace ASIO_RETRY_NAMESPACE {
namespace {

std::string describe_retry(const event& what) {
    const bool failed = what.reason == end_reason::succeeded;
    return std::format("{}: attempt {} {}{}; retrying in {}", detail::format_policy_name(what.name),
                       what.attempt + (failed ? 0 : 1), failed ? "failed" : "held back",
                       what.failure != nullptr ? ": " + detail::describe_failure(*what.failure) : "",
                       detail::format_duration(what.delay));
}

std::string_view get_log_level(const event& what) {
    if (what.kind == event_kind::retrying) return "warning: ";
    if (what.report != nullptr && what.report->timed_out()) return "error: ";
    const bool is_requested = what.reason == end_reason::cancelled || what.reason == end_reason::stopped;
    return what.kind == event_kind::succeeded || is_requested ? "info: " : "error: ";
}

} // namespace

std::string to_string(const event& what) {
    if (what.kind == event_kind::retrying) return describe_retry(what);
    if (what.report != nullptr) return to_string(*what.report, what.name);
    report ended{.reason = what.reason, .attempts = what.attempt, .elapsed = what.elapsed, .failures = {}};
    if (what.failure != nullptr) ended.failures.push_back(*what.failure);
    return to_string(ended, what.name);
}

std::string_view to_string(event_kind kind) noexcept {
    switch (kind) {
    case event_kind::retrying: return "retrying";
    case event_kind::succeeded: return "succeeded";
    case event_kind::gave_up: return "gave_up";
    }
    return "unknown";
}

std::ostream& operator<<(std::ostream& out, event_kind kind) { return out << to_string(kind); }

void log_to::operator()(const event& what) const {
    if (what.kind == event_kind::succeeded && what.attempt <= 1) return;
    const std::string line = std::string{get_log_level(what)} + to_string(what) + '\n';

    // One lock for all loggers, since several may share a stream.
    static std::mutex output_mutex;
    const std::scoped_lock lock{output_mutex};
    out_->write(line.data(), static_cast<std::streamsize>(line.size())).flush();
}

} // namespace ASIO_RETRY_NAMESPACE
