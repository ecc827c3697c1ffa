#pragma once

/// @file
/// End reasons and the library's error codes.

#include <asio_retry/detail/platform/build.hpp>

#include <iosfwd>
#include <string_view>
#include <type_traits>

namespace ASIO_RETRY_NAMESPACE {

/// Why a call ended. The [reference](docs/reference.md) gives the precedence, error code and exception of each.
enum class end_reason {
    succeeded,            ///< An attempt succeeded.
    cancelled,            ///< An Asio cancellation reached the call.
    deadline_exceeded,    ///< The deadline expired, or the next attempt could not start before it.
    committed,            ///< An attempt failed after a commit, so a retry could repeat a side effect.
    not_retryable,        ///< The policy does not retry the last failure.
    stopped,              ///< A stop was requested on the token of policy::stop_on.
    attempts_exhausted,   ///< The call has used policy::max_attempts.
    retry_after_too_long, ///< The server asked for a wait longer than policy::max_retry_after.
    circuit_open,         ///< A circuit_breaker rejected the attempt.
    budget_exhausted,     ///< A retry budget rejected the retry.
    overloaded,           ///< A concurrency_limit rejected the attempt.
    rate_limited,         ///< A rate_limit rejected the attempt.
};

/// Returns the name of an enumerator.
/// @param reason The enumerator.
[[nodiscard]] std::string_view to_string(end_reason reason) noexcept;
/// Writes `to_string(reason)` to `out`.
std::ostream& operator<<(std::ostream& out, end_reason reason);

/// The library's error codes, which convert implicitly to `error_code`.
///
/// A call that gives up has the code of its last failure. It has the `errc` that is named after its end_reason only
/// if there was no failure, or that failure has no code.
enum class errc {
    result_rejected = 1,  ///< The predicate of poll_until() rejected the attempt's value.
    stopped,              ///< A stop was requested.
    attempts_exhausted,   ///< No attempts are left.
    retry_after_too_long, ///< The server asked for too long a wait.
    circuit_open,         ///< The circuit breaker is open.
    budget_exhausted,     ///< The retry budget rejected the retry.
    committed,            ///< The attempt failed after a commit.
    not_retryable,        ///< The failure is not retryable.
    overloaded,           ///< The concurrency limit rejected the attempt.
    rate_limited,         ///< The rate limit rejected the attempt.
};

/// Returns the category of asio_retry::errc. Its name is "asio_retry".
[[nodiscard]] const detail::errors::error_category& error_category() noexcept;

/// Returns an `error_code` in error_category().
/// @param code Its value.
[[nodiscard]] error_code make_error_code(errc code) noexcept;

} // namespace ASIO_RETRY_NAMESPACE

/// @cond
template <>
struct asio_retry::detail::errors::is_error_code_enum<asio_retry::errc> : std::true_type {};
/// @endcond
