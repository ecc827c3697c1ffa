#pragma once

#include <asio_retry/detail/core/endpoint_selector.hpp>

#include <cstdint>
#include <memory>
#include <optional>

namespace ASIO_RETRY_NAMESPACE::detail {

struct policy_data;

/// The strongest cancellation that a call's caller has emitted. A weak one lets a running attempt finish.
enum class cancellation : std::uint8_t { none, weak, terminal };

struct next_action {
    enum class kind : std::uint8_t {
        attempt,
        back_off,       // observers are notified of it
        wait,           // for other attempts, or for the call's own `Retry-After`
        wait_for_guard, // or for a selector. Either may end it early
        end,
    };
    /// The `until` of a zero delay, which needs no timer.
    static constexpr time_point at_once = (time_point::min)();

    kind action = kind::end;
    bool is_failover = false; // the next attempt goes to another endpoint, with no backoff
    /// Why the call ends, or which guard rejected the attempt.
    end_reason reason = end_reason::succeeded;
    time_point until{};
};

/// The inputs to `after_failure` that do not come from the failed attempt.
struct failure_context {
    cancellation cancelled = cancellation::none;
    bool others_running = false;
    failover_advice failover{};
};

/// A call's attempt count, backoff and deadline. Each event returns the next action. It does no I/O, reads no clock
/// and notifies nobody. The policy must outlive it.
class retry_state_machine {
public:
    retry_state_machine(const policy_data& retry_policy, time_point deadline) noexcept
        : retry_policy_{&retry_policy}, deadline_{deadline} {}

    /// With no attempt running: `attempt`, or `end`.
    [[nodiscard]] next_action before_attempt(time_point now, cancellation cancelled) const noexcept;
    /// Returns the action while every endpoint is paused. `since` is when the call began to wait.
    [[nodiscard]] next_action during_pause(const endpoint_pause& pause, time_point since,
                                           time_point now) const noexcept;
    [[nodiscard]] next_action after_rejection(const admission& rejection, time_point now);
    /// While other attempts are running the action is `wait`, until the earliest time for another attempt.
    [[nodiscard]] next_action after_failure(std::int64_t attempt_number, const attempt_classification& result,
                                            const failure_context& context);
    /// `end`, if a rejection that is known before a backoff makes the backoff useless.
    [[nodiscard]] std::optional<next_action> before_backoff(const admission& rejection) const;

    /// Returns the number of the attempt that starts.
    [[nodiscard]] std::int64_t count_attempt() noexcept { return ++attempt_count_; }
    /// One attempt that has ended does not count toward `max_attempts`.
    void refund_attempt();
    /// Whether the latest attempt is the last that the policy allows, unless it makes progress.
    [[nodiscard]] bool is_last_attempt() const noexcept;
    /// The earliest time for another attempt, whatever the running ones return. It may be `never`.
    [[nodiscard]] time_point get_earliest_attempt_time() const noexcept;

    [[nodiscard]] const policy_data& get_policy() const noexcept { return *retry_policy_; }
    [[nodiscard]] time_point deadline() const noexcept { return deadline_; }
    void set_deadline(time_point deadline) noexcept { deadline_ = deadline; }
    [[nodiscard]] time_point get_retry_after_end() const noexcept;

    [[nodiscard]] std::int64_t attempt_count() const noexcept { return attempt_count_; }

private:
    struct backoff_state;
    struct backoff_deleter {
        void operator()(backoff_state* state) const noexcept;
    };

    [[nodiscard]] backoff_state& get_backoff();
    [[nodiscard]] std::int64_t get_counted_attempts() const noexcept;
    [[nodiscard]] bool ends_call(const admission& rejection) const;
    [[nodiscard]] std::optional<end_reason> find_reason_to_stop() const noexcept;
    [[nodiscard]] duration draw_delay(time_point now);
    [[nodiscard]] bool is_past_deadline(time_point start) const noexcept;

    const policy_data* retry_policy_;
    time_point deadline_;
    std::int64_t attempt_count_ = 0;
    std::unique_ptr<backoff_state, backoff_deleter>
        backoff_; // allocated at the first failure, to keep it out of the frame
};

} // namespace ASIO_RETRY_NAMESPACE::detail
