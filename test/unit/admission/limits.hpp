#pragma once

#include "harness.hpp"

/// For calls that overlap, and meet a limit.
struct with_limits : on_virtual_time {
    using pending = std::shared_ptr<spawned<retry::outcome<int>>>;

    script instant{{}};
    script slow{{10s}};
    script failing{{.throws = refused}};

    /// Runs a call as far as it gets without time passing.
    pending start(script& op, const retry::policy& policy) {
        const pending call = spawn(outcome_of(op, policy));
        time.advance(0s);
        return call;
    }

    pending start_hedged(script& op, const retry::policy& policy) {
        const pending call = spawn(retry::async_hedge(std::ref(op), policy, retry::as_outcome));
        time.advance(0s);
        return call;
    }

    [[nodiscard]] static retry::report ended(const pending& call) { return call->get().report(); }
};
