// Commits and idempotency keys, and how they reach the enclosing attempts.

#include "call_attachments.hpp"
#include "policy_data.hpp"

#include <asio_retry/detail/core/call_state.hpp>
#include <asio_retry/detail/platform/entropy.hpp>

#include <array>
#include <format>

namespace ASIO_RETRY_NAMESPACE::detail {
namespace {

/// Version 4 of RFC 9562. Standalone Asio has no library that provides one.
std::string generate_uuid() {
    std::array<std::uint64_t, 2> bits{};
    fill_with_entropy(bits);
    const auto [high, low] = bits;
    return std::format("{:08x}-{:04x}-4{:03x}-{:04x}-{:012x}", high >> 32U, (high >> 16U) & 0xFFFFU, high & 0xFFFU,
                       0x8000U | (low >> 50U), low & 0xFFFF'FFFF'FFFFU);
}

/// A count stays at `max_commit_count` once it has reached it, so that a long session cannot overflow it.
void add_to_count(std::atomic<std::int32_t>& count, int change) noexcept {
    if (count < max_commit_count) count += change;
}

} // namespace

void commit_ancestors(const parent_context& parent, int change, std::string_view key) noexcept {
    const context_pin pin{parent.node};
    if (pin.call == nullptr || pin.call->get_policy().idempotent || (!key.empty() && pin.call->has_key_in(key)))
        return;
    pin.call->add_commits(pin.attempt, change, key);
}

void call_state::add_commits(attempt_state* running, int change, std::string_view key) noexcept {
    add_to_count(running != nullptr ? running->commit_count : late_commit_count_, change);
    add_to_count(commit_count_, change);
    commit_ancestors(parent_, change, key);
}

bool attempt_state::is_committed() const noexcept { return commit_count > 0 || owner->has_late_commit(); }

void call_state::record_nested_commit(attempt_state& running) noexcept {
    if (!get_policy().idempotent) add_commits(&running, 1);
}

void call_state::record_keyed_effect(std::string_view key) noexcept {
    if (get_policy().idempotent) return;
    has_keyed_effect_ = true;
    commit_ancestors(parent_, 1, key);
}

const std::string& call_state::get_idempotency_key() {
    call_attachments& attachments = get_attachments();
    if (has_key_) return attachments.idempotency_key;
    {
        const std::scoped_lock lock{attachments.mutex};
        attachments.idempotency_key = generate_uuid();
    }
    has_key_ = true;
    if (!get_policy().idempotent) commit_ancestors(parent_, 1);
    return attachments.idempotency_key;
}

void call_state::discard_idempotency_key() noexcept {
    was_committed_ = was_committed_ || is_key_committed();
    has_key_ = false;
}

bool call_state::has_key_in(std::string_view text) const noexcept {
    if (!has_key_) return false;
    call_attachments& attachments = *attachments_.load(std::memory_order_acquire);
    const std::scoped_lock lock{attachments.mutex};
    return text.contains(attachments.idempotency_key);
}

/// A key that no server has seen has no effect.
bool call_state::is_key_committed() const noexcept {
    return has_key_ && !get_policy().idempotent && has_reached_server_;
}

bool call_state::has_side_effects() const noexcept {
    return was_committed_ || commit_count_ > 0 || has_keyed_effect_ || is_key_committed();
}

} // namespace ASIO_RETRY_NAMESPACE::detail
