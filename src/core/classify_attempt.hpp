#pragma once

#include <asio_retry/detail/core/attempt_state.hpp>
#include <asio_retry/detail/core/operation_result.hpp>
#include <asio_retry/report.hpp>

namespace ASIO_RETRY_NAMESPACE::detail {

struct policy_data;

/// The only place that interprets an attempt's result, its annotations and its interruption. It leaves in `result`
/// the failure to report, or none. An exception from it is a predicate's.
[[nodiscard]] attempt_classification classify_attempt(const policy_data& retry_policy, const attempt_state& done,
                                                      operation_result& result, time_point now,
                                                      time_point failing_since);

/// For an attempt whose result came after the call was decided, or never came.
[[nodiscard]] attempt_classification classify_unfinished_attempt(const attempt_state& done, time_point now,
                                                                 time_point failing_since) noexcept;

/// For a result that needs no interpretation: a success, a call of `progress()`, or an aborted attempt.
[[nodiscard]] attempt_classification classify_as(attempt_status status, const attempt_state& done, time_point now,
                                                 time_point failing_since) noexcept;

/// Whether a failed operation that returns only a byte count may have transferred some. A timeout leaves its socket
/// usable, so a retry would continue from the wrong offset. A leased connection is closed after a timeout.
[[nodiscard]] bool may_be_partial_transfer(const policy_data& retry_policy, const attempt_state& done,
                                           const operation_result& result);

/// True only if it is certain that the attempt sent nothing. Its context must have ended.
[[nodiscard]] bool failed_to_connect(const attempt_state& done, const failure& failed);

/// Appends to `failures`, which keeps the first and the latest ones.
failure& add_failure(std::vector<failure>& failures, failure&& failed);

} // namespace ASIO_RETRY_NAMESPACE::detail
