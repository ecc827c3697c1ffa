#include "replica_selector.hpp"

#include "../core/policy_data.hpp"
#include "../support/escape.hpp"

#include ASIO_RETRY_DETAIL_ASIO(error.hpp)

#include <algorithm>

namespace ASIO_RETRY_NAMESPACE::detail {
namespace {

/// Without this limit, one call could try a large set with no backoff.
constexpr int max_attempts_between_backoffs = 16;

void add_sorted(std::vector<std::uint64_t>& ids, std::uint64_t id) {
    const auto position = std::ranges::lower_bound(ids, id);
    if (position == ids.end() || *position != id) ids.insert(position, id);
}

} // namespace

void use_replicas(call_state& call, const std::shared_ptr<replica_table>& table) {
    call.set_selector(std::make_unique<replica_selector>(call, table, duration::max()));
}

const replica_value& get_replica(attempt& current) {
    const attempt_state& state = get_state(current);
    if (state.lease == nullptr) static_cast<replica_selector*>(state.owner->get_selector())->throw_list_failure();
    return *static_cast<replica_lease*>(state.lease)->replica().value;
}

void replica_lease::release() noexcept {
    resource.reset(); // first, so that the next holder of the replica finds it
    if (use_.replica) {
        selector_->table_->release(use_);
        selector_->on_release(use_.replica->id);
    }
    std::optional<replica_lease>& in_place = selector_->only_lease_;
    in_place && &*in_place == this ? in_place.reset() : delete this;
}

replica_selector::replica_selector(call_state& call, std::shared_ptr<replica_table> table,
                                   duration list_timeout) noexcept
    : call_{&call}, table_{std::move(table)},
      list_timeout_{std::min(list_timeout, call.get_policy().attempt_timeout)} {}

std::optional<time_point> replica_selector::try_acquire_lease(const admission_request& request,
                                                              endpoint_lease*& lease) {
    replica_source::status list{.has_list = true};
    if (table_->source)
        list = list_update_count_ ? table_->source->current() : table_->source->refresh(request.now, false);
    if (!list.has_list && request.may_wait) {
        if (!list_update_count_) {
            list_update_count_ = list.update_count;
            list_error_ = {};
            list_wait_end_ = add_saturating(request.now, list_timeout_);
        }
        if (list.update_count == *list_update_count_ && request.now < list_wait_end_ && !list_error_)
            return list_wait_end_;
    }
    list_update_count_.reset();
    if (list.has_list) return acquire_replica(request, lease);
    return request.may_wait ? std::nullopt : std::optional{never};
}

std::optional<time_point> replica_selector::acquire_replica(const admission_request& request,
                                                            endpoint_lease*& lease) {
    lease = acquire(request.now, {});
    return std::nullopt;
}

void replica_selector::wake_when_ready(const std::shared_ptr<waker>& call) {
    if (paused_since != never) table_->wake_when_resumed(call, call_->now());
    if (!list_update_count_) return;
    list_error_ = table_->source->wake_after(*list_update_count_, call);
    if (list_error_) call->wake();
}

void replica_selector::record_blocker(end_cause& cause) const {
    cause.blocker_error = table_->connect_error.get();
    cause.blocker_error_label = "last connect error";
    if (!list_update_count_) return;
    cause.blocker = [name = table_->source->get_name()] {
        return component_status{"the look-up of " + escape_text(name)};
    };
}

void replica_selector::end_wait(time_point now, bool is_unreachable) {
    list_update_count_.reset();
    if (is_unreachable && table_->source) table_->source->refresh(now, true);
}

std::optional<endpoint_pause> replica_selector::find_pause(time_point now) {
    std::erase_if(pauses_, [&](const auto& pause) { return pause.second.until <= now; });
    return table_->find_pause(pauses_, now);
}

replica_ids replica_selector::get_excluded_ids(time_point now) {
    mark_as_tried(std::exchange(last_acquired_id_, 0));
    for (const auto& pause : pauses_) mark_as_tried(pause.first);
    // One that has joined or come back since an earlier round goes before those that failed in it.
    const bool has_newcomer = !ever_tried_.empty() && table_->find_candidates(ever_tried_, false, now).has_untried;
    return has_newcomer ? ever_tried_ : tried_;
}

bool replica_selector::can_acquire(time_point now, replica_ids full) {
    return table_->can_acquire({now, get_excluded_ids(now), full, &pauses_, previous_family_});
}

replica_lease* replica_selector::acquire(time_point now, replica_ids full) {
    replica_use use =
        table_->acquire({now, get_excluded_ids(now), full, &pauses_, previous_family_}, call_->get_clock());
    if (!use.replica) return nullptr;
    const std::int64_t attempt = call_->get_state_machine().attempt_count() + 1;
    replica_lease* const lease =
        only_lease_ ? new replica_lease{*this, attempt} : &only_lease_.emplace(*this, attempt);
    lease->use_ = std::move(use);
    lease->name = lease->replica().value->name;
    last_acquired_id_ = lease->replica().id;
    previous_family_ = lease->replica().value->address_family;
    lease->is_host_address = previous_family_ != 0;
    if (pending_refund_count > 0) --pending_refund_count;
    attempts_since_backoff_ = std::min(attempts_since_backoff_ + 1, max_attempts_between_backoffs);
    return lease;
}

void replica_selector::mark_as_tried(std::uint64_t id) {
    if (id == 0) return;
    add_sorted(tried_, id);
    if (!ever_tried_.empty()) add_sorted(ever_tried_, id);
}

void replica_selector::record_progress(endpoint_lease& endpoint, const attempt_classification& result) {
    record_use(static_cast<replica_lease&>(endpoint), result, nullptr);
}

failover_advice replica_selector::record_result(endpoint_lease& endpoint, const attempt_classification& result,
                                                const failure* cause) {
    auto& lease = static_cast<replica_lease&>(endpoint);
    const replica_use& use = lease.use_;
    if (cause != nullptr && result.was_connecting) table_->connect_error.record(*cause, result.ended_at);
    if (result.is_success()) {
        winner_ = lease.attempt_;
        if (result.blame != party::caller) serving_id_ = use.replica->id;
    }
    record_use(lease, result, cause);
    if (result.endpoint_retry_after > duration::zero()) {
        const endpoint_pause own{add_saturating(result.ended_at, std::min(result.endpoint_retry_after,
                                                                          call_->get_policy().max_retry_after)),
                                 add_saturating(result.ended_at, result.endpoint_retry_after)};
        table_->pause_replica(use, own, result.ended_at);
        pauses_[use.replica->id] = own;
    }
    if (winner_ != 0) return {};
    mark_as_tried(std::exchange(last_acquired_id_, 0));
    if (result.resets_attempt_count) start_round_with(use, result.latency);
    failover_advice advice = assess_failover(result);
    advice.refunds_attempt =
        result.was_connecting && lease.is_host_address && advice.has_untried && has_refund_left(result.ended_at);
    consecutive_refund_count_ = advice.refunds_attempt ? consecutive_refund_count_ + 1 : 0;
    if (advice.refunds_attempt) ++pending_refund_count;
    return advice;
}

/// Whether the name has an address that the call has never tried. The refunds for one attempt are bounded by the
/// number of addresses, since each lookup may return new ones.
bool replica_selector::has_refund_left(time_point now) {
    const failover_candidates candidates =
        table_->find_candidates(ever_tried_.empty() ? tried_ : ever_tried_, true, now);
    return candidates.has_untried && consecutive_refund_count_ + 1 < candidates.replica_count;
}

replica_result replica_selector::classify_result(const replica_lease& lease,
                                                 const attempt_classification& result) const noexcept {
    using enum replica_result;
    if (result.is_success() || result.is_not_ready())
        return result.blame == party::caller ? client_error : succeeded;
    if (result.resets_attempt_count) return lasted;
    if (result.is_aborted() && lease.attempt_ < winner_) // an error response may take no time, so it shows nothing
        return serving_id_ != 0 && result.blame != party::nobody ? overtaken : unknown;
    if (!result.is_healthy || result.blame == party::caller) return unknown;
    if (*result.is_healthy) return client_error;
    if (result.is_timeout()) return timed_out;
    return result.is_endpoint_fault || result.was_connecting ? replica_fault : failed;
}

/// Only the first result of a lease is recorded. An exception from a listener ends the call.
void replica_selector::record_use(replica_lease& lease, const attempt_classification& attempt,
                                  const failure* cause) try {
    if (std::exchange(lease.has_result_, true)) return;
    const replica_result result = classify_result(lease, attempt);
    const std::uint64_t id = lease.replica().id;
    if (attempt.is_healthy == false) {
        if (first_failed_id_ == 0) first_failed_id_ = id;
        has_failed_on_several_ = has_failed_on_several_ || id != first_failed_id_;
    }
    accepts_hung_ = accepts_hung_ || result == replica_result::replica_fault;
    if (table_->record_result(lease.use_, result, attempt)) {
        replica_failure failed{lease.use_, cause != nullptr ? *cause : failure{asio::error::timed_out},
                               attempt.failing_since};
        if (result == replica_result::replica_fault || result == replica_result::overtaken)
            return table_->record_failure(failed, result == replica_result::replica_fault || id != serving_id_,
                                          attempt.ended_at);
        pending_failures_.push_back(std::move(failed));
        // Hedges may fail without a backoff, and so without the end of a round.
        if (pending_failures_.size() > max_attempts_between_backoffs) attribute_failures(0, attempt.ended_at);
    } else if (result <= replica_result::client_error) {
        // An error response does not show that the request was valid.
        attribute_failures(result != replica_result::client_error ? id : 0, attempt.ended_at);
        first_failed_id_ = 0;
        has_failed_on_several_ = false;
    }
} catch (...) {
    call_->store_callback_exception();
}

/// `serving_id` is the replica that has since served the call, or zero.
void replica_selector::attribute_failures(std::uint64_t serving_id, time_point now) {
    for (const replica_failure& failed : pending_failures_) {
        const bool is_confirmed = serving_id != 0 && serving_id != failed.use.replica->id;
        try {
            is_confirmed || !has_failed_on_several_ ? table_->record_failure(failed, is_confirmed, now)
                                                    : table_->ignore_failure(failed.use, now);
        } catch (...) {
            call_->store_callback_exception();
        }
    }
    pending_failures_.clear();
}

failover_advice replica_selector::assess_failover(const attempt_classification& result) {
    const failover_candidates seen = table_->find_candidates(tried_, accepts_hung_, result.ended_at);
    had_retryable_ = had_retryable_ || result.is_retryable;

    const bool may_fail_over = (result.is_retryable || result.is_endpoint_fault) && !result.is_committed &&
                               !result.is_not_ready() && result.blame != party::caller;
    if (!may_fail_over) {
        ever_tried_.clear();
    } else if (!seen.has_untried && ever_tried_.empty()) {
        ever_tried_ = tried_;
    }

    failover_advice advice;
    advice.has_untried = seen.has_untried && may_fail_over;
    advice.can_fail_over = advice.has_untried && attempts_since_backoff_ < max_attempts_between_backoffs;
    advice.is_worth_retrying = had_retryable_ || seen.any_paused || advice.has_untried;
    round_is_over_ = !advice.has_untried;
    if (!seen.has_untried) advice.pause = find_pause(result.ended_at).value_or(endpoint_pause{});
    if (pauses_.empty()) advice.pause = {}; // it may probe
    return advice;
}

void replica_selector::end_round(time_point now) {
    attribute_failures(0, now);
    attempts_since_backoff_ = 0;
    had_brief_session_ = false;
    if (!round_is_over_) return;
    tried_.clear();
    had_retryable_ = false;
    accepts_hung_ = true;
}

void replica_selector::end_call(time_point now) { attribute_failures(0, now); }

/// A session that was healthy becomes the first attempt of a new round. A brief one does that only once between
/// backoffs, or replicas that accept and then drop would be tried in turn without a pause.
void replica_selector::start_round_with(const replica_use& session, duration lasted) {
    constexpr duration brief = std::chrono::milliseconds{100};
    if (lasted < brief && std::exchange(had_brief_session_, true)) return;
    tried_.assign(1, session.replica->id);
    ever_tried_.clear();
    attempts_since_backoff_ = 1;
}

} // namespace ASIO_RETRY_NAMESPACE::detail
