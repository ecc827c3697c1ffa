#pragma once

#include "../support/diagnostics.hpp"
#include "../support/recycled.hpp"

#include <asio_retry/detail/core/guard_chain.hpp>

#include <memory>
#include <vector>

namespace ASIO_RETRY_NAMESPACE::detail {

/// A call's failures and waits. It is allocated at the first of either, to keep it out of the call's frame.
struct call_history : recycled<call_history> {
    [[nodiscard]] end_cause& get_diagnostics() {
        if (!diagnostics) diagnostics = std::make_shared<end_cause>();
        return *diagnostics;
    }

    std::vector<failure> failures;
    decltype(report::wait_times) wait_times{};
    time_point failing_since = never; // see `attempt_classification::failing_since`
    time_point waiting_since = never; // `never` unless the call is in a wait that has a `wait_cause`
    std::shared_ptr<end_cause> diagnostics;
    /// What has kept the next attempt from starting: a guard's wait or rejection, or a wait for the selector if
    /// `guard` is null.
    admission blocker;
    wait_cause waiting_for = wait_cause::backoff;
    bool has_failed_again = false;    // since `failing_since`
    bool has_service_failure = false; // see `failure_attribution::follows_service_failure`
};

} // namespace ASIO_RETRY_NAMESPACE::detail
