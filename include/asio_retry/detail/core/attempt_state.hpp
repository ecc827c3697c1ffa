#pragma once

#include <asio_retry/attempt.hpp>
#include <asio_retry/detail/core/context_node.hpp>
#include <asio_retry/detail/core/guard_chain.hpp>
#include <asio_retry/detail/support/attempt_phase.hpp>
#include <asio_retry/detail/support/saturating.hpp>

#include <atomic>
#include <cstdint>

namespace ASIO_RETRY_NAMESPACE::detail {

class endpoint_lease;
class nested_results;
struct interrupt_hooks;

/// The cause of an attempt's first interruption.
enum class interruption : std::uint8_t {
    none,
    timeout,
    aborted, // by the deadline or a cancellation, so its error is no evidence about the service
};

/// The result of a request that was sent, and that has a key or may have side effects.
enum class request_result : std::uint8_t {
    none,
    throttled,
    rejected,
    succeeded,
    indeterminate, // a server error, or no complete response
};

inline constexpr std::int32_t max_commit_count = 1 << 30;

/// What an operation has declared about its attempt. `classify_attempt` reads it.
struct attempt_annotations {
    duration retry_after{};
    std::int32_t own_commit_count = 0;
    party blame = party::service;
    bool allows_retry = false;
    bool has_progressed = false;
    bool is_connect = false;     // the attempt does nothing but connect
    bool is_opening = false;     // it is waiting for a connection to be opened
    bool sent_time_left = false; // to the server
};

/// One attempt, from its admission to its classification. Its destructor releases whatever it still holds.
///
/// Nested calls on other threads use the atomic members, and those that are constant while it runs.
struct attempt_state : attempt {
    // NOLINTNEXTLINE(modernize-use-equals-default): most members are set when it is admitted
    ASIO_RETRY_DETAIL_INLINE attempt_state() noexcept {}
    ASIO_RETRY_DETAIL_INLINE ~attempt_state() {
        if (is_tracked || node != nullptr || hooks != nullptr || nested.load(std::memory_order_relaxed) != nullptr)
            close();
    }

    [[nodiscard]] bool is_committed() const noexcept;

    /// For a hedged attempt, during which the call's list of failures may change.
    void copy_previous_to(std::optional<failure>& copy) {
        if (previous_ != nullptr) previous_ = &copy.emplace(*previous_);
    }

    /// Like `allow_retry`, but only if the attempt fails with `code`. For an error that the operation may catch.
    void allow_retry_for(error_code code);
    [[nodiscard]] bool has_retryable_code(error_code code) const;
    /// Whether `allow_retry` or `allow_retry_for` applies to `failed`.
    [[nodiscard]] bool is_retry_allowed(const failure& failed) const;

    /// Updates `last_request` and `has_unrejected_request`, in this attempt and in all that enclose it.
    void record_request(request_result result) noexcept;

    /// No effect after an interruption, so that `phase` stays the one that was interrupted.
    void set_phase(attempt_phase next) noexcept {
        if (interrupted.load(std::memory_order_relaxed) == interruption::none)
            phase.store(next, std::memory_order_relaxed);
    }

    /// Runs the first pending function given to `on_interrupt`. False if there is none.
    bool run_next_hook() noexcept;
    /// Notifies the leased resource, if there is one, of an interruption.
    void interrupt_resource() const noexcept;

    // Set when the attempt is admitted.
    call_state* owner = nullptr;
    time_point started_at;
    std::atomic<time_point> timeout_at = never;
    permits granted;
    endpoint_lease* lease = nullptr; // owned

    context_node* node = nullptr;                  // one reference. Null until nested work may need it
    interrupt_hooks* hooks = nullptr;              // owned
    std::atomic<nested_results*> nested = nullptr; // owned
    [[no_unique_address]] attempt_annotations annotations;
    std::atomic<attempt_phase> phase = attempt_phase::unknown;
    std::atomic<std::int32_t> commit_count = 0; // its own, and those of nested calls

    bool is_tracked = false;       // a guard, a selector or an observer needs its classification
    bool has_reported_end = false; // to the observer
    bool is_hedge = false;
    bool is_last_allowed = false;
    std::atomic<interruption> interrupted = interruption::none;
    std::atomic<request_result> last_request = request_result::none;
    std::atomic<bool> has_unrejected_request = false; // one has succeeded, or was indeterminate
    std::atomic<bool> reached_server = false;         // through a nested call

private:
    void close() noexcept;
};

/// Sets the phase of the attempts that await `parent`'s nested work, for as long as it exists.
class phase_scope {
public:
    phase_scope(parent_context parent, attempt_phase phase) noexcept : parent_{std::move(parent)} {
        set_phase(phase);
    }
    phase_scope(const phase_scope&) = delete;
    phase_scope& operator=(const phase_scope&) = delete;
    ~phase_scope() { set_phase(attempt_phase::unknown); }

private:
    void set_phase(attempt_phase phase) const noexcept;

    parent_context parent_;
};

/// For the library's own operations.
[[nodiscard]] inline attempt_state& get_state(attempt& current) noexcept {
    return static_cast<attempt_state&>(current);
}

} // namespace ASIO_RETRY_NAMESPACE::detail
