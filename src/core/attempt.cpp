#include "nested_results.hpp"
#include "policy_data.hpp"

#include <asio_retry/attempt.hpp>
#include <asio_retry/detail/core/call_state.hpp>

#include <algorithm>
#include <vector>

namespace ASIO_RETRY_NAMESPACE {
namespace {

using detail::attempt_state;
using detail::get_state;

const attempt_state& get_state(const attempt& current) noexcept {
    return static_cast<const attempt_state&>(current);
}

const detail::policy_data& get_policy(const attempt& current) noexcept {
    return get_state(current).owner->get_policy();
}

} // namespace

/// The functions given to `attempt::on_interrupt` that have not run, each with its invoker. The `interrupt_guard`
/// owns the function.
struct detail::interrupt_hooks {
    std::vector<std::pair<std::weak_ptr<void>, void (*)(void*)>> pending;
};

std::optional<time_point> attempt::deadline() const noexcept {
    const attempt_state& state = get_state(*this);
    time_point limit = state.owner->own_deadline();
    // An adapter's default timeout limits one wait, and not the attempt.
    if (get_policy(*this).attempt_timeout != duration::max()) limit = std::min(limit, state.timeout_at.load());
    if (const detail::parent_context& parent = state.owner->get_parent();
        parent.node && parent.inherits_time_limit) {
        const detail::context_pin pin{parent.node};
        if (pin.attempt != nullptr) limit = std::min(limit, pin.attempt->deadline().value_or(detail::never));
    }
    if (limit == detail::never) return std::nullopt;
    return limit;
}

const std::string& attempt::idempotency_key() const { return get_state(*this).owner->get_idempotency_key(); }

void attempt::retry_after(any_duration wait) noexcept {
    duration& longest = get_state(*this).annotations.retry_after;
    longest = std::max(longest, detail::unchecked(wait));
}

void attempt::allow_retry() noexcept { get_state(*this).annotations.allows_retry = true; }

void attempt::blame(party at_fault) noexcept { get_state(*this).annotations.blame = at_fault; }

void attempt::commit() noexcept {
    attempt_state& state = get_state(*this);
    state.annotations.own_commit_count = std::min(state.annotations.own_commit_count + 1, detail::max_commit_count);
    state.owner->add_commits(&state, 1);
}

void attempt::uncommit() noexcept {
    attempt_state& state = get_state(*this);
    if (state.annotations.own_commit_count == 0) return;
    --state.annotations.own_commit_count;
    state.owner->add_commits(&state, -1);
}

void attempt::commit_enclosing(std::string_view key) noexcept { get_state(*this).owner->record_keyed_effect(key); }

void attempt::keep_connection() noexcept {
    const detail::endpoint_lease* const lease = get_state(*this).lease;
    if (lease != nullptr && lease->resource) lease->resource->is_kept_on_failure = true;
}

void attempt::progress() {
    attempt_state& state = get_state(*this);
    detail::nested_results::clear_latest(state);
    state.owner->record_progress(state);
    state.annotations.has_progressed = true;
}

bool attempt::is_idempotent() const noexcept { return get_policy(*this).idempotent; }

bool attempt::retries_on(error_code code) const {
    return detail::matches_any(get_policy(*this).retryable_codes, failure{code});
}

bool attempt::gives_up_on(error_code code) const { return get_policy(*this).is_final(failure{code}); }

bool attempt::is_last() const noexcept {
    const attempt_state& state = get_state(*this);
    const detail::policy_data& retry_policy = get_policy(*this);
    const detail::attempt_annotations& annotations = state.annotations;
    const bool is_out_of_attempts =
        annotations.has_progressed ? retry_policy.max_attempts == 1 : state.is_last_allowed;
    const duration wait =
        state.lease == nullptr || annotations.blame == party::caller ? annotations.retry_after : duration{};
    const time_point deadline = state.owner->get_state_machine().deadline();
    return state.is_committed() || is_out_of_attempts || retry_policy.stop.stop_requested() ||
           wait > retry_policy.max_retry_after ||
           (deadline != detail::never && detail::add_saturating(state.owner->now(), wait) >= deadline);
}

interrupt_guard attempt::add_hook(std::shared_ptr<void> hook, void (*invoke)(void*)) {
    attempt_state& state = get_state(*this);
    if (state.hooks == nullptr) state.hooks = new detail::interrupt_hooks;
    auto& pending = state.hooks->pending;
    // A long session may create and destroy a guard for each message.
    if (pending.size() == pending.capacity()) std::erase_if(pending, [](auto& old) { return old.first.expired(); });
    pending.emplace_back(hook, invoke);
    if (state.interrupted != detail::interruption::none) {
        while (state.run_next_hook()) {}
    }

    interrupt_guard guard;
    guard.hook_ = std::move(hook);
    return guard;
}

void attempt_state::allow_retry_for(error_code code) {
    std::vector<error_code>& codes = detail::get_or_create(nested).retryable_codes;
    if (!std::ranges::contains(codes, code)) codes.push_back(code);
}

bool attempt_state::has_retryable_code(error_code code) const {
    const detail::nested_results* const results = nested.load(std::memory_order_acquire);
    return results != nullptr && std::ranges::contains(results->retryable_codes, code);
}

bool attempt_state::is_retry_allowed(const failure& failed) const {
    return annotations.allows_retry || (has_retryable_code(failed.code()) && !detail::is_nested_call(failed));
}

void attempt_state::record_request(detail::request_result result) noexcept {
    last_request = result;
    if (result >= detail::request_result::succeeded) has_unrejected_request = true;
    const detail::context_pin pin{owner->get_parent().node};
    // That background work was rejected says nothing about the attempt's own request.
    if (pin.attempt != nullptr && (owner->get_parent().is_awaited || result >= detail::request_result::succeeded))
        pin.attempt->record_request(result);
}

bool attempt_state::run_next_hook() noexcept {
    if (hooks == nullptr || hooks->pending.empty()) return false;
    const auto [weak_hook, invoke] = std::move(hooks->pending.front());
    const auto hook = weak_hook.lock();
    hooks->pending.erase(hooks->pending.begin());
    try {
        if (hook) invoke(hook.get());
    } catch (...) {
        owner->store_callback_exception();
    }
    return true;
}

void attempt_state::interrupt_resource() const noexcept {
    if (lease != nullptr && lease->resource) lease->resource->on_interrupt();
}

void attempt_state::close() noexcept {
    if (owner != nullptr) owner->discard_attempt(*this, nullptr);
    delete hooks;
    delete nested.load(std::memory_order_acquire);
}

} // namespace ASIO_RETRY_NAMESPACE
