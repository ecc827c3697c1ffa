#include "classify_attempt.hpp"

#include "../support/causes.hpp"
#include "../support/error_conditions.hpp"
#include "nested_results.hpp"
#include "policy_data.hpp"

#include <asio_retry/detail/core/endpoint_selector.hpp>

#include ASIO_RETRY_DETAIL_ASIO(error.hpp)

#include <algorithm>
#include <new>
#include <stdexcept>

namespace ASIO_RETRY_NAMESPACE::detail {
namespace {

class unknown_transfer_error final : public system_error {
public:
    unknown_transfer_error()
        : system_error{asio::error::timed_out,
                       "an operation that gives only a count may have moved bytes, so it is not retried; await it "
                       "with as_tuple, which shows the count, or make the policy idempotent()"} {}
};

/// For an attempt that timed out, whose failure does not show what it was waiting for.
bool timed_out_connecting(const attempt_state& done) {
    return done.annotations.is_opening ||
           (!done.reached_server && nested_results::find(done, &nested_result::never_connected) != nullptr);
}

std::optional<bool> infer_health(const failure& failed, bool is_retryable) {
    const error_conditions conditions = get_conditions(failed.code());
    if (conditions.has({condition::local_error, condition::cancelled})) return std::nullopt;
    if (!failed.code() && holds_exception<std::bad_alloc>(failed)) return std::nullopt;
    if (is_retryable) return false;
    // A final error is a response from a healthy server, unless it occurred on the way there.
    const bool is_before_response =
        conditions.has({condition::transient, condition::lookup_failure, condition::tls_error}) ||
        holds_exception<std::invalid_argument>(failed); // a bad host or port
    return is_before_response ? std::nullopt : std::optional{true};
}

/// The failure of a nested call is interpreted by its root cause.
std::optional<bool> infer_health(const policy_data& retry_policy, const failure& failed, bool is_retryable) {
    if (!is_nested_call(failed) && !holds_exception<retry_error>(failed)) return infer_health(failed, is_retryable);
    const std::optional<failure> cause = get_root_cause(failed);
    if (cause && cause->code() == errc::result_rejected) return true;
    if (!cause || cause->code().category() == error_category()) return std::nullopt; // no attempt was made
    return infer_health(*cause,
                        !retry_policy.is_final(*cause) && (is_transient(*cause) || retry_policy.is_listed(*cause)));
}

/// A `Retry-After` pauses the attempt's endpoint, unless it has none or the caller is at fault.
duration get_retry_after(const attempt_state& done, bool for_endpoint) noexcept {
    const bool pauses_endpoint = done.lease != nullptr && done.annotations.blame != party::caller;
    return pauses_endpoint == for_endpoint ? done.annotations.retry_after : duration::zero();
}

bool has_expired(const attempt_state& done, time_point now) noexcept {
    return now >= done.deadline().value_or(never);
}

} // namespace

bool may_be_partial_transfer(const policy_data& retry_policy, const attempt_state& done,
                             const operation_result& result) {
    const bool has_leased_connection = done.lease != nullptr && done.lease->resource;
    if (result.type != operation_result::kind::unknown_transfer || retry_policy.idempotent || has_leased_connection)
        return false;
    if (done.interrupted != interruption::none) return true;
    const failure& failed = *result.failed;
    if (holds_exception<unknown_transfer_error>(failed)) return true;
    // The operation's own timer, or the deadline of a nested call, has the same effect.
    return get_conditions(failed.code()).has(condition::timeout) && !is_nested_call(failed) &&
           !failed_to_connect(done, failed);
}

attempt_classification classify_as(attempt_status status, const attempt_state& done, time_point now,
                                   time_point failing_since) noexcept {
    const bool is_success = status == attempt_status::succeeded;
    const bool is_hang = status == attempt_status::deadline_expired && done.annotations.blame != party::nobody;
    return {.status = status,
            .blame = done.annotations.blame,
            .is_healthy = is_success || is_hang ? std::optional{is_success} : std::nullopt,
            .is_committed = !is_success && done.is_committed(),
            .ended_at = now,
            .latency = now - done.started_at,
            .retry_after = get_retry_after(done, false),
            .endpoint_retry_after = get_retry_after(done, true),
            .failing_since = failing_since};
}

attempt_classification classify_unfinished_attempt(const attempt_state& done, time_point now,
                                                   time_point failing_since) noexcept {
    using enum attempt_status;
    const bool is_expired = has_expired(done, now);
    const bool was_interrupted = done.interrupted != interruption::none;
    return {.status =
                was_interrupted ? (is_expired ? deadline_expired : cancelled) : (is_expired ? timed_out : failed),
            .is_committed = done.is_committed(),
            .ended_at = now,
            .latency = now - done.started_at,
            .failing_since = failing_since};
}

attempt_classification classify_attempt(const policy_data& retry_policy, const attempt_state& done,
                                        operation_result& result, time_point now, time_point failing_since) {
    const attempt_annotations& annotations = done.annotations;
    const bool is_timeout = done.interrupted == interruption::timeout;
    const bool is_retry_allowed = result.failed && done.is_retry_allowed(*result.failed);
    // After a timeout, such an error most likely reports only the interruption.
    if (result.failed && result.type == operation_result::kind::user_error && !is_timeout &&
        (!(is_retry_allowed || retry_policy.is_listed(*result.failed)) || retry_policy.is_final(*result.failed))) {
        result.failed.reset();
    }
    if (!result.failed) return classify_as(attempt_status::succeeded, done, now, failing_since);
    if (done.interrupted == interruption::aborted) {
        return classify_as(has_expired(done, now) ? attempt_status::deadline_expired : attempt_status::cancelled,
                           done, now, failing_since);
    }

    failure& failed = *result.failed;
    const bool is_cause_lost = !is_timeout && has_lost_cause(failed);
    const bool is_partial_transfer = may_be_partial_transfer(retry_policy, done, result);
    if (is_partial_transfer) {
        failed = failure{std::make_exception_ptr(unknown_transfer_error{})};
    } else if (is_timeout) {
        if (!holds_exception<earlier_failure>(failed)) failed = failure{asio::error::timed_out};
    } else if (is_cause_lost) {
        explain_lost_cause(failed);
    } else if (nested_results::has_match(done, failed, &nested_result::is_retry_layer)) {
        mark_as_nested_call(failed);
    }

    const bool is_final = retry_policy.is_final(failed);
    const bool is_not_ready = result.type == operation_result::kind::not_ready && !is_timeout;
    const bool is_retryable =
        !is_final && (is_timeout || is_not_ready || is_retry_allowed ||
                      (is_cause_lost ? retry_policy.idempotent : retry_policy.is_listed(failed)));

    // The rest is needed only by guards and selectors.
    const bool has_evidence = done.is_tracked && annotations.blame != party::nobody && !is_cause_lost;
    const error_conditions conditions = done.is_tracked ? get_conditions(failed.code()) : error_conditions{};
    const bool was_connecting = has_evidence && done.lease != nullptr &&
                                (is_timeout ? timed_out_connecting(done) : failed_to_connect(done, failed));
    const bool is_endpoint_fault =
        !is_final && (annotations.blame == party::replica || (was_connecting && done.lease->is_host_address));
    std::optional<bool> is_healthy;
    if (has_evidence)
        is_healthy = is_timeout || is_not_ready
                         ? is_not_ready
                         : infer_health(retry_policy, failed, is_retryable || is_endpoint_fault);

    // A server that was sent the time left has reported that it was too little, which counts as a timeout.
    const bool is_server_timeout =
        has_evidence && !is_timeout && annotations.sent_time_left && conditions.has(condition::gateway_timeout);
    const duration elapsed = now - done.started_at;
    const duration allowed = is_server_timeout ? done.deadline().value_or(now) - done.started_at : duration::zero();

    return {.status = is_timeout || is_server_timeout ? attempt_status::timed_out
                      : is_not_ready                  ? attempt_status::not_ready
                                                      : attempt_status::failed,
            .error = conditions.has(condition::timeout)      ? error_class::timeout
                     : conditions.has(condition::overloaded) ? error_class::overloaded
                                                             : error_class::other,
            .blame = annotations.blame,
            .is_healthy = is_healthy,
            .is_retryable = is_retryable,
            .is_endpoint_fault = is_endpoint_fault,
            .was_connecting = was_connecting,
            .is_committed = is_partial_transfer || done.is_committed(),
            .resets_attempt_count =
                annotations.has_progressed || (!is_timeout && elapsed >= retry_policy.reset_after),
            .ended_at = now,
            .latency = std::max(elapsed, allowed),
            .retry_after = get_retry_after(done, false),
            .endpoint_retry_after = get_retry_after(done, true),
            .failing_since = failing_since};
}

bool failed_to_connect(const attempt_state& done, const failure& failed) {
    if (done.annotations.is_connect || done.annotations.is_opening) return true;
    if (done.reached_server) return false;
    // An open connection can find its host unreachable too, so such codes count only from a nested connect.
    return get_conditions(failed.code()).has(condition::connect_failure) ||
           nested_results::has_match(done, failed, &nested_result::never_connected);
}

failure& add_failure(std::vector<failure>& failures, failure&& failed) {
    if (failures.size() == report::max_failures) failures.erase(failures.begin() + 1);
    return failures.emplace_back(std::move(failed));
}

} // namespace ASIO_RETRY_NAMESPACE::detail
