#pragma once

#include <asio_retry/detail/support/saturating.hpp>
#include <asio_retry/party.hpp>
#include <asio_retry/time.hpp>

#include <cstdint>
#include <optional>

namespace ASIO_RETRY_NAMESPACE::detail {

enum class attempt_status : std::uint8_t {
    succeeded, // or made its first progress
    not_ready, // a healthy response that `poll_until` rejected
    failed,
    timed_out,        // `attempt_timeout` expired, or the server ran out of the time that it was sent
    deadline_expired, // the call's deadline, or a time limit of an enclosing attempt
    cancelled,        // by the caller, or because another attempt decided the call
};

/// The load signal in a failure's error code.
enum class error_class : std::uint8_t { other, overloaded, timeout };

/// The result of one attempt. `classify_attempt` makes it once, and every component reads the same value.
struct attempt_classification {
    const attempt_status status = attempt_status::failed;
    const error_class error = error_class::other;
    const party blame = party::service;
    /// The health of the server. Empty if the attempt gave no evidence.
    const std::optional<bool> is_healthy{};
    const bool is_retryable = false;
    /// Another endpoint may succeed, even if the failure is not retryable.
    const bool is_endpoint_fault = false;
    /// The attempt failed or timed out before it had a connection. Set only for an attempt that has a lease.
    const bool was_connecting = false;
    const bool is_committed = false;
    /// The attempt made progress or ran for `reset_after`, so it counts as the call's first attempt.
    const bool resets_attempt_count = false;
    const time_point ended_at{};
    const duration latency{};
    /// The server's `Retry-After`. It applies either to the whole call or to the attempt's endpoint.
    const duration retry_after{};
    const duration endpoint_retry_after{};
    /// The call's first failure that its request may have caused. Unless it is `never`, this failure is a repeat.
    const time_point failing_since = never;

    [[nodiscard]] bool is_success() const noexcept { return status == attempt_status::succeeded; }
    [[nodiscard]] bool is_repeated_failure() const noexcept { return failing_since != never; }
    [[nodiscard]] bool is_not_ready() const noexcept { return status == attempt_status::not_ready; }
    [[nodiscard]] bool is_timeout() const noexcept {
        return status == attempt_status::timed_out || status == attempt_status::deadline_expired;
    }
    /// Whether the deadline or a cancellation interrupted the attempt, so that its own error is not reported.
    [[nodiscard]] bool is_aborted() const noexcept { return status >= attempt_status::deadline_expired; }
};

} // namespace ASIO_RETRY_NAMESPACE::detail
