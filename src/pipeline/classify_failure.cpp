#include "classify_failure.hpp"

#include "../core/classify_attempt.hpp"
#include "../support/causes.hpp"
#include "../support/error_conditions.hpp"

#include <asio_retry/retry_error.hpp>

namespace ASIO_RETRY_NAMESPACE::detail {

bool is_guard_rejection(end_reason reason) noexcept {
    return reason == end_reason::circuit_open || reason == end_reason::budget_exhausted ||
           reason == end_reason::overloaded || reason == end_reason::rate_limited;
}

std::optional<nested_result> find_nested_cause(const attempt_state& done, const failure& failed) {
    const nested_result* const found = nested_results::find(done, [](const nested_result& nested) {
        return throws_retry_error(nested.reason) || nested.reason == end_reason::committed || nested.is_retry_layer;
    });
    if (found != nullptr) return *found;
    const auto* const error = failed.as<retry_error>(); // of a call on another executor
    if (error == nullptr) return std::nullopt;
    const error_conditions conditions = get_conditions(error->report().failures);
    return nested_result{.code = error->code(),
                         .cause = get_root_cause(failed),
                         .lost_response = conditions.has(response_lost),
                         .had_server_error = conditions.has(condition::server_error),
                         .reason = error->reason()};
}

failure_kind get_failure_kind(const failure& failed) {
    const error_conditions conditions = get_conditions(get_root_cause(failed).value_or(failed).code());
    if (conditions.has(condition::throttled)) return failure_kind::throttled;
    return conditions.has({condition::overloaded, condition::connect_failure}) ? failure_kind::unavailable
                                                                               : failure_kind::error;
}

delivery classify_delivery(const attempt_state& done, const failure& failed) {
    const auto nested = find_nested_cause(done, failed);
    const bool was_blocked = nested && !nested->cause && is_guard_rejection(nested->reason) &&
                             nested->matches(failed) && !done.reached_server;
    if (!done.has_unrejected_request && (was_blocked || (failed.code() && failed_to_connect(done, failed))))
        return delivery::unsent;
    if (done.interrupted != interruption::none || get_conditions(failed.code()).has(response_lost) ||
        (nested && nested->lost_response))
        return delivery::lost;
    if (done.has_unrejected_request || (nested && nested->had_server_error)) return delivery::indeterminate;

    const error_conditions conditions = get_conditions(get_root_cause(failed).value_or(failed).code());
    if (conditions.has(condition::throttled)) return delivery::throttled;
    if (conditions.has(condition::request_rejected)) return delivery::rejected;
    if (conditions.has(condition::server_error)) return delivery::indeterminate;

    // The operation has reported the response with an error of its own.
    if (done.last_request == request_result::throttled) return delivery::throttled;
    return done.last_request == request_result::rejected ? delivery::rejected : delivery::indeterminate;
}

bool is_request_failure(const attempt_state& done, const failure& failed) {
    const auto matches = [&](const nested_result& nested) { return nested.matches(failed); };
    return (done.last_request != request_result::none && done.last_request != request_result::succeeded) ||
           done.has_retryable_code(failed.code()) || nested_results::find_in_history(done, matches) != nullptr;
}

void fail_with_nested_response(attempt_state& done, operation_result& result, unsigned status) {
    const nested_result* const nested = nested_results::find_in_history(
        done, [&](const nested_result& one) { return std::cmp_equal(one.cause->code().value(), status); });
    if (nested == nullptr) return;
    nested_results::add(done, *nested);
    result.failed.emplace(nested->cause->code());
    if (!nested->is_retry_layer && throws_retry_error(nested->reason)) done.allow_retry();
}

} // namespace ASIO_RETRY_NAMESPACE::detail
