#pragma once

#include "../core/nested_results.hpp"

#include <asio_retry/detail/core/operation_result.hpp>
#include <asio_retry/detail/pipeline/batch_splitter.hpp>
#include <asio_retry/detail/pipeline/task_state.hpp>

// What the failure of an attempt means to a stage. The failure of a nested call is interpreted by its cause.
namespace ASIO_RETRY_NAMESPACE::detail {

[[nodiscard]] bool is_guard_rejection(end_reason reason) noexcept;

/// The nested call that caused the attempt to fail, if that call gave up on a retryable failure.
[[nodiscard]] std::optional<nested_result> find_nested_cause(const attempt_state& done, const failure& failed);

/// For a retryable failure that has no `Retry-After`.
[[nodiscard]] failure_kind get_failure_kind(const failure& failed);

[[nodiscard]] delivery classify_delivery(const attempt_state& done, const failure& failed);

/// Whether the operation has caught `failed` from a request as a whole, and returned it as an item's result.
[[nodiscard]] bool is_request_failure(const attempt_state& done, const failure& failed);

/// An HTTP call that gives up returns its response. If the attempt has returned that response, which has `status`,
/// this makes the attempt fail as that call did, whatever calls followed it.
void fail_with_nested_response(attempt_state& done, operation_result& result, unsigned status);

} // namespace ASIO_RETRY_NAMESPACE::detail
