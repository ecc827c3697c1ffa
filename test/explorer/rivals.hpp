#pragma once

#include "harness.hpp"
#include "promises.hpp"
#include "scenario.hpp"

namespace explorer {

/// Two calls that share the scenario's limits with the explored one, and the promises about those limits.
/// One comes before it and one a second after. They have a context of their own, which outlives the other.
class rivals {
public:
    rivals(const limits& setup, promises& checks);

    [[nodiscard]] retry::policy with_limits(retry::policy policy) const;

    [[nodiscard]] retry::time_point now() { return retry::now(io_.get_executor()); }

    /// Runs their handlers that are ready.
    void poll();
    void stall(retry::duration distance);

    /// An attempt of the explored call has been admitted.
    void note_start();

    /// `attempts` are the explored call's that are running. `first_in_line` is whether it has yet to make one.
    void check_always(std::size_t attempts, bool first_in_line) const;
    /// The same, when no handler of either context is ready.
    void check_at_rest(std::size_t attempts);
    /// Whether the limits give an attempt a reason to wait.
    [[nodiscard]] bool in_the_way() const;

    /// Runs them to their end, once the explored call is gone.
    void finish();

private:
    enum class phase { absent, waiting, running, done };

    awaitable<void> call(phase& own, retry::policy policy, retry::duration arrives);
    awaitable<void> attempt(phase& own);
    [[nodiscard]] int running() const { return int{early_ == phase::running} + int{late_ == phase::running}; }
    [[nodiscard]] bool slot_is_free() const { return !slots_ || slots_->in_flight() < setup_.slots; }
    [[nodiscard]] bool turn_is_due() const;

    limits setup_;
    promises* checks_;
    std::optional<retry::concurrency_limit> slots_;
    std::optional<retry::rate_limit> turns_;
    std::optional<retry::circuit_breaker> breaker_;
    phase early_ = phase::absent;
    phase late_ = phase::absent;
    int starts_ = 0;
    retry::duration last_start_{};
    std::optional<retry::duration> overdue_since_; // of the turn that the late call waits for
    bool clock_jumped_ = false;
    asio::io_context io_;
    retry::testing::virtual_time time_{io_};
};

} // namespace explorer
