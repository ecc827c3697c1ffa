#include "diagnostics.hpp"

#include "escape.hpp"

#include <array>
#include <format>
#include <ostream>

namespace ASIO_RETRY_NAMESPACE {
namespace detail {
namespace {

/// Enough for the messages of several nested calls.
constexpr std::size_t max_message_length = 1000;
/// A message gives the age of a component's last error only beyond this.
constexpr duration recent_error_age = std::chrono::minutes{1};

void append_clause(std::string& text, std::string_view clause) {
    if (!clause.empty()) text.append(text.empty() ? "" : "; ").append(clause);
}

bool has_enclosing_timeout(const end_cause& facts) noexcept {
    return facts.limit && facts.limit->enclosing_policy && facts.limit->expires_at <= facts.ended_at;
}

std::string describe_limit(const time_limit& limit) {
    std::string text = limit.name;
    if (limit.length > duration::zero()) text += std::format(" ({})", format_duration(limit.length));
    if (!limit.enclosing_policy) return text;
    return text + " of the enclosing call" +
           (limit.enclosing_policy->empty() ? "" : ' ' + quote_text(*limit.enclosing_policy));
}

std::string describe_blocker_error(const end_cause& facts) {
    const error_summary& error = facts.blocker_error;
    if (error.time == never) return {};
    const duration age = facts.ended_at - error.time;
    return std::format("{}: {}{}", facts.blocker_error_label,
                       escape_text(error.code ? error.code.message() : error.text),
                       age > recent_error_age ? std::format(", {} ago", format_duration(age)) : "");
}

std::string describe_blocker(const end_cause& facts) {
    component_status status = facts.blocker();
    append_clause(status.figures, describe_blocker_error(facts));
    const std::string prefix = facts.blocked_for
                                   ? std::format("waited {} for ", format_duration(*facts.blocked_for))
                                   : facts.blocker_prefix;
    return prefix + status.summary + (status.figures.empty() ? "" : " (" + status.figures + ')');
}

/// Why the call made no further attempt.
std::string describe_end(end_reason reason, const end_cause& facts) {
    std::string text;
    if (facts.blocker) {
        text = describe_blocker(facts);
        if (facts.limit && has_enclosing_timeout(facts))
            append_clause(text, describe_limit(*facts.limit) + " expired");
    } else if (facts.interrupted_attempt) {
        text = describe_failure(*facts.interrupted_attempt);
        append_clause(text, describe_blocker_error(facts));
    } else if (reason == end_reason::committed) {
        text = facts.side_effect != nullptr
                   ? std::format("not retried, because the {} may have been applied", facts.side_effect)
                   : "not retried, because the attempt may have had side effects";
    } else if (facts.retry_after > duration::zero()) {
        const bool exceeds_limit = facts.limit && facts.retry_after <= facts.max_retry_after;
        text = std::format(
            "the server's Retry-After lasts another {}, which exceeds {}", format_duration(facts.retry_after),
            describe_limit(exceeds_limit ? *facts.limit
                                         : time_limit{never, "max_retry_after", facts.max_retry_after}));
    } else if (facts.limit) {
        text = facts.limit->expires_at <= facts.ended_at
                   ? describe_limit(*facts.limit) + " expired"
                   : "the next backoff would end after " + describe_limit(*facts.limit);
    }
    return text;
}

} // namespace

void last_error::record(const failure& failed, time_point now) {
    error_summary added{failed.code(), failed.code() ? "" : failed.message().substr(0, max_text_length + 1), now};
    const std::scoped_lock lock{mutex_};
    latest_ = std::move(added);
}

error_summary last_error::get() const {
    const std::scoped_lock lock{mutex_};
    return latest_;
}

std::string format_duration(duration length) {
    const double seconds = std::chrono::duration<double>{length}.count();
    if (seconds < 1) return std::format("{:.{}f} ms", seconds * 1000, seconds < 0.01 ? 1 : 0);
    return std::format("{:.2f} s", seconds);
}

std::string format_policy_name(std::string_view name) { return escape_text(name.empty() ? "retry" : name); }

std::string describe_timeout(const failure_origin& origin) {
    constexpr std::array phases{"", " during the look-up", " during the connect", " during the TLS handshake",
                                " while waiting for the response"};
    return describe_limit(origin.expired_limit.value_or(time_limit{})) + " expired" +
           phases.at(static_cast<std::size_t>(origin.phase));
}

std::string describe_failure(const failure& failed) {
    std::string text = escape_text(failed.message(), max_message_length);
    const failure_origin* const origin = get_origin(failed);
    if (origin == nullptr || origin->replica.empty()) return text;
    if (origin->replica.contains(':') && text.contains(origin->replica)) return text; // an address, named already
    return text + (origin->expired_limit && origin->phase != attempt_phase::response ? " on " : " from ") +
           origin->replica;
}

std::string describe_cause(const report& ended) {
    if (ended.reason == end_reason::succeeded) return {};
    std::string text = ended.failures.empty() ? "" : describe_failure(ended.failures.back());
    if (ended.diagnostics) append_clause(text, describe_end(ended.reason, *ended.diagnostics));
    return text;
}

} // namespace detail

std::string to_string(const report& ended, std::string_view policy_name) {
    const std::string cause = detail::describe_cause(ended);
    return std::format("{}: {} after {} attempt{} in {}{}{}", detail::format_policy_name(policy_name),
                       ended.reason == end_reason::succeeded ? "succeeded"
                                                             : std::format("gave up ({})", to_string(ended.reason)),
                       ended.attempts, ended.attempts == 1 ? "" : "s", detail::format_duration(ended.elapsed),
                       cause.empty() ? "" : ": ", cause);
}

duration report::wait_time(wait_cause cause) const noexcept {
    const auto index = static_cast<std::size_t>(cause);
    return index < wait_times.size() ? wait_times[index] : duration::zero();
}

bool report::timed_out() const noexcept {
    return reason == end_reason::deadline_exceeded ||
           (reason == end_reason::cancelled && diagnostics && detail::has_enclosing_timeout(*diagnostics));
}

std::string_view to_string(wait_cause cause) noexcept {
    switch (cause) {
    case wait_cause::backoff: return "backoff";
    case wait_cause::retry_after: return "retry_after";
    case wait_cause::rate_limit: return "rate_limit";
    case wait_cause::concurrency_limit: return "concurrency_limit";
    case wait_cause::connection_pool: return "connection_pool";
    }
    return "unknown";
}

std::ostream& operator<<(std::ostream& out, wait_cause cause) { return out << to_string(cause); }

} // namespace ASIO_RETRY_NAMESPACE
