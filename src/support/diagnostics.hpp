#pragma once

// The facts from which the library's messages are built. Recording them formats no text.

#include <asio_retry/detail/support/attempt_phase.hpp>
#include <asio_retry/detail/support/saturating.hpp>
#include <asio_retry/report.hpp>

#include <functional>
#include <mutex>
#include <optional>
#include <string>

namespace ASIO_RETRY_NAMESPACE::detail {

struct time_limit {
    time_point expires_at = never;
    const char* name = "the deadline";
    duration length{};                             // zero if the message omits it
    std::optional<std::string> enclosing_policy{}; // its name, if the limit is that of an enclosing call
};

struct failure_origin {
    std::string replica;
    std::optional<time_limit> expired_limit{};
    attempt_phase phase = attempt_phase::unknown;
};

/// A failure without its exception, which may own resources that a long-lived component must not retain.
struct error_summary {
    error_code code{};
    std::string text{};      // only if there is no code
    time_point time = never; // `never` if there has been no error
};

/// The latest failure that a shared component has seen. Thread-safe.
class last_error {
public:
    void record(const failure& failed, time_point now);
    [[nodiscard]] error_summary get() const;

private:
    mutable std::mutex mutex_;
    error_summary latest_;
};

/// The state of a guard or a pool, for the message "summary (figures)".
struct component_status {
    std::string summary;
    std::string figures{};
};

/// Has a copy of the component's numbers, and formats them when it is called.
using status_snapshot = std::function<component_status()>;

/// The circumstances in which a call gave up.
struct end_cause {
    time_point ended_at{};
    /// The call's earliest time limit, if that has ended it or has left no time for another attempt.
    std::optional<time_limit> limit;
    std::optional<failure> interrupted_attempt; // by `limit`
    duration retry_after{};                     // the remainder of one that the call could not wait for
    duration max_retry_after{};
    const char* side_effect = nullptr; // what committed the call, such as "POST"

    // The guard or the selector that rejected the call, or for which it was waiting.
    status_snapshot blocker;
    const char* blocker_prefix = "";
    std::optional<duration> blocked_for;
    error_summary blocker_error;
    const char* blocker_error_label = "last error";
};

[[nodiscard]] std::string format_duration(duration length);
/// Returns `name` escaped and truncated, or "retry" if it is empty.
[[nodiscard]] std::string format_policy_name(std::string_view name);
/// Requires `origin.expired_limit`.
[[nodiscard]] std::string describe_timeout(const failure_origin& origin);
/// Returns the message and the replica of `failed`, escaped and truncated.
[[nodiscard]] std::string describe_failure(const failure& failed);

} // namespace ASIO_RETRY_NAMESPACE::detail
