#pragma once

#include <asio_retry/failure.hpp>

#include <optional>

// Inspection of failures that wrap other failures.
namespace ASIO_RETRY_NAMESPACE::detail {

/// Returns the last failure of the innermost nested call in `failed`, or `nullopt` if that call made no attempt.
[[nodiscard]] std::optional<failure> get_root_cause(const failure& failed);

/// Whether Asio's `&&` has dropped the real error, and kept the cancellation of its sibling.
[[nodiscard]] bool has_lost_cause(const failure& failed) noexcept;

/// Replaces a `multiple_exceptions` in `failed` by one whose `what()` explains the lost cause. One inside a wrapper
/// is left unchanged, to preserve the wrapper's type.
void explain_lost_cause(failure& failed);

/// Whether `code` is one that a cancelled operation completes with.
[[nodiscard]] bool is_cancellation_error(const error_code& code) noexcept;

} // namespace ASIO_RETRY_NAMESPACE::detail
