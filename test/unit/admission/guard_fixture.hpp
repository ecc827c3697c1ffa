#pragma once

#include "harness.hpp"

using retry::circuit_state;

/// Scripted operations, and a breaker that two samples can open.
struct guard_fixture : on_virtual_time {
    script healthy{{}};
    script failing{{.throws = refused}};
    script hung{{.takes = retry::duration::max()}};

    retry::circuit_breaker breaker{{.min_attempts = 2}};
    retry::policy single_attempt = every_second(1).breaker(breaker);

    /// Runs a call that takes no time, without advancing the clock.
    end_reason run_call(script& op, const retry::policy& policy) {
        const auto result = spawn(outcome_of(op, policy));
        time.advance(0s);
        return result->get().report().reason;
    }

    void open_breaker(const retry::policy& policy) {
        while (run_call(failing, policy) != end_reason::circuit_open) {}
    }

    void open_and_wait() {
        open_breaker(single_attempt);
        time.advance(5s);
    }
};
