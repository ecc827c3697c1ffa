#pragma once

/// @file
/// The summary of a finished call.

#include <asio_retry/error.hpp>
#include <asio_retry/failure.hpp>
#include <asio_retry/time.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace ASIO_RETRY_NAMESPACE {

namespace detail {
struct end_cause;
inline constexpr std::size_t wait_cause_count = 5;
} // namespace detail

/// What a call waits for while none of its attempts is running.
enum class wait_cause : std::uint8_t {
    backoff,           ///< The policy's delay between attempts.
    retry_after,       ///< A server's `Retry-After`, or `attempt::retry_after`.
    rate_limit,        ///< A token of a `rate_limit`.
    concurrency_limit, ///< A permit of a `concurrency_limit`.
    connection_pool,   ///< A free connection, in a pool that has `max_open`.
};

/// Returns the name of an enumerator.
/// @param cause The enumerator.
[[nodiscard]] std::string_view to_string(wait_cause cause) noexcept;
/// Writes `to_string(cause)` to `out`.
std::ostream& operator<<(std::ostream& out, wait_cause cause);

/// The summary of a finished call, from outcome::report or retry_error::report.
struct report {
    /// The maximum size of `failures`.
    static constexpr std::size_t max_failures = 8;

    /// Why the call ended.
    end_reason reason = end_reason::cancelled;
    /// The number of attempts that started, including hedges.
    std::int64_t attempts = 0;
    /// The time from the start of the call to its end.
    duration elapsed{};

    /// The failures, oldest first. Beyond `max_failures`, the first and the most recent are stored. An attempt that
    /// the deadline or a cancellation aborted is omitted.
    std::vector<failure> failures;
    /// Whether side effects may have occurred: an attempt committed and did not `uncommit`, whatever `reason` is.
    bool committed = false;
    /// The time spent waiting, indexed by `wait_cause`. See `wait_time`.
    std::array<duration, detail::wait_cause_count> wait_times{};
    /// The circumstances in which the call gave up. It is opaque: `timed_out` and `to_string` read it.
    std::shared_ptr<const detail::end_cause> diagnostics{};

    /// Returns the last element of `failures`, or null if there is none.
    [[nodiscard]] const failure* last_failure() const noexcept {
        return failures.empty() ? nullptr : &failures.back();
    }

    /// Returns the call's error code. It is clear after a success, `operation_aborted` for `cancelled` and
    /// `timed_out` for `deadline_exceeded`. Otherwise it is the last failure's code or, without one, the
    /// asio_retry::errc that is named after `reason`.
    [[nodiscard]] error_code code() const noexcept;

    /// Returns the total time that the call waited for one cause.
    /// @param cause What it waited for.
    [[nodiscard]] duration wait_time(wait_cause cause) const noexcept;

    /// Returns whether a time limit ended the call: `reason` is `deadline_exceeded`, or it is `cancelled` because a
    /// time limit of an enclosing call expired.
    [[nodiscard]] bool timed_out() const noexcept;
};

/// Returns one line that says how a call ended and why, as retry_error::what does.
/// @param ended The call's report.
/// @param policy_name The beginning of the line. If it is empty, "retry" is used.
[[nodiscard]] std::string to_string(const report& ended, std::string_view policy_name = {});

namespace detail {
/// Returns the part of `to_string(ended)` that explains a failed call. It may be empty.
[[nodiscard]] std::string describe_cause(const report& ended);
/// `report::code` for a call that ended for `reason`. `last` may be null.
[[nodiscard]] error_code get_end_code(end_reason reason, const failure* last) noexcept;
} // namespace detail

} // namespace ASIO_RETRY_NAMESPACE
