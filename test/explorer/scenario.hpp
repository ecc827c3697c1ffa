#pragma once

#include "schedule.hpp"

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

namespace explorer {

/// `hedge` runs any number of attempts at once, and `bounded_hedge` two.
enum class driver { retry, hedge, bounded_hedge, retry_in_retry, retry_in_hedge, hedge_in_retry };
enum class form { plain, outcome, token };
enum class kind { throwing, coded, deferred, plain_value, other_executor, failover };

/// What an attempt does about an interruption.
enum class manner {
    cooperative, ///< ends at once
    deaf,        ///< ignores it
    immediate,   ///< never suspends
    dropping,    ///< misses a signal that falls between its two steps, as Beast's reads do
    resetting,   ///< resets its cancellation state, looks at it after its wait, and resets it again
    disabling,   ///< disables cancellation
    multiplexed, ///< completes inline, and so do all the other attempts
    cleaning_up, ///< resets its cancellation state, and cleans up for longer than a repeat takes
    closing,     ///< ignores it, but has an on_interrupt that ends it, whose guard outlives the attempt
    closing_late ///< the same, with a scoped guard that is made after its first step
};

/// Which of the user's callbacks throws.
enum class thrower { none, retry_observer, end_observer, on_interrupt, breaker_listener, predicate };

/// What the call shares with its rivals.
struct limits {
    /// Of a concurrency limit, if not zero.
    int slots = 0;
    bool queues = false;
    bool rate = false;
    /// The call has a breaker, which opens as the first rival ends.
    bool breaker_opens = false;

    [[nodiscard]] bool any() const { return slots > 0 || rate; }
};

struct scenario {
    driver drives = driver::retry;
    form called = form::plain;
    kind op = kind::throwing;
    manner behaves = manner::cooperative;
    /// A letter for each attempt; the last repeats. s succeeds and f fails for good. The others fail retryably: r
    /// plainly, c after commit(), p after progress(), h with a hint, and l with a hint too long to wait for.
    std::string script{};
    /// With an attempt timeout and a deadline.
    bool timed = false;
    /// As the probe of a half-open breaker.
    bool probe = false;
    /// With a budget of this many retries, which nested calls share.
    std::optional<int> tokens{};
    thrower throws = thrower::none;
    limits shares{};
    /// How many the kind `failover` has.
    std::size_t replicas = 0;
    bool unlimited = false;

    [[nodiscard]] bool nested() const { return drives >= driver::retry_in_retry; }
    [[nodiscard]] bool hedged() const { return drives != driver::retry && drives != driver::retry_in_retry; }
    /// A call with no monitor takes shorter paths, so one form goes without, unless turns are to be counted.
    [[nodiscard]] bool monitored() const { return called != form::plain || shares.rate; }
    /// Whether its context has a concurrency hint of 1. On any other, a call makes itself a strand, which an
    /// awaitable of the context's own executor type cannot be on.
    [[nodiscard]] bool one_thread() const { return op == kind::other_executor || (op == kind::coded && timed); }
    [[nodiscard]] bool has(char letter) const { return script.find(letter) != std::string::npos; }
};

/// The scenarios are run in groups, so that they can run in parallel.
enum class group { retry, hedge, nested, manners, nested_manners, features, limits, replicas };

struct listed_scenario {
    group belongs_to;
    scenario setup;
};

[[nodiscard]] std::vector<listed_scenario> all_scenarios();

struct verdict {
    /// Boundaries run from 0 to this, where the call is over.
    std::size_t last_boundary = 0;
    /// The first promise that was broken, or empty.
    std::string broken;
};

[[nodiscard]] verdict run(const scenario& setup, const schedule& injections);

} // namespace explorer
