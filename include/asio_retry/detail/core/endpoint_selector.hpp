#pragma once

#include <asio_retry/detail/core/attempt_classification.hpp>
#include <asio_retry/detail/core/guard_chain.hpp>
#include <asio_retry/detail/core/leased_resource.hpp>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

namespace ASIO_RETRY_NAMESPACE::detail {

struct end_cause;

/// A period in which `Retry-After` pauses every endpoint.
struct endpoint_pause {
    time_point until = (time_point::min)();
    time_point requested_until = (time_point::min)(); // as the server sent it, before `max_retry_after`
    time_point next_probe = never;                    // `never` for a call that received one of the pauses itself
    bool is_probed = false;                           // a probe is running, and may end the pause

    void extend(const endpoint_pause& other) noexcept {
        until = (std::max)(until, other.until);
        requested_until = (std::max)(requested_until, other.requested_until);
    }
};

/// A selector's failover options for a call after a failed attempt.
struct failover_advice {
    bool has_untried = false;
    bool can_fail_over = false;     // to an untried endpoint, with no backoff
    bool is_worth_retrying = false; // an endpoint that failed earlier, or is paused, may yet succeed
    bool refunds_attempt = false;   // the attempt does not count toward `max_attempts`
    endpoint_pause pause{};         // if the call must wait for a `Retry-After` that it received itself
};

/// One attempt's use of an endpoint. Its selector must outlive it.
class endpoint_lease {
public:
    /// Returns the resource and the endpoint, and destroys this object.
    virtual void release() noexcept = 0;

    leased_resource::pointer resource;
    std::string_view name;
    /// The endpoint is one address of a host name, so a failure to connect is no evidence about the other
    /// addresses.
    bool is_host_address = false;

protected:
    ~endpoint_lease() = default;
};

/// Chooses the endpoint of each attempt of one call. It does no I/O.
class endpoint_selector {
public:
    endpoint_selector() = default;
    endpoint_selector(const endpoint_selector&) = delete;
    endpoint_selector& operator=(const endpoint_selector&) = delete;
    virtual ~endpoint_selector() = default;

    /// The pause, if every endpoint is paused.
    [[nodiscard]] virtual std::optional<endpoint_pause> find_pause(time_point now) = 0;

    /// Returns the time until which the attempt must wait. Otherwise it may start, with `lease` set unless there is
    /// no endpoint at all.
    [[nodiscard]] virtual std::optional<time_point> try_acquire_lease(const admission_request& request,
                                                                      endpoint_lease*& lease) = 0;
    /// For a call that a guard delays: the time until which it is to stay in this selector's queue instead.
    [[nodiscard]] virtual std::optional<time_point> continue_wait(time_point /*now*/) { return std::nullopt; }
    /// Wakes `call` when the current wait, or the pause, may have ended.
    virtual void wake_when_ready(const std::shared_ptr<waker>& call) = 0;
    /// Whether the current wait is for a connection, and not for the list of endpoints.
    [[nodiscard]] virtual bool is_waiting_for_connection() const noexcept { return false; }
    /// For a call that ends while it waits for a lease, or for a connect: records what it was waiting for.
    virtual void record_blocker(end_cause& cause) const = 0;
    /// The call no longer waits for a lease. With `is_unreachable`, a round has ended in a transient failure.
    virtual void end_wait(time_point now, bool is_unreachable) = 0;

    virtual void record_progress(endpoint_lease& lease, const attempt_classification& result) = 0;
    /// `cause` is null unless the endpoint is unhealthy.
    [[nodiscard]] virtual failover_advice record_result(endpoint_lease& lease, const attempt_classification& result,
                                                        const failure* cause) = 0;

    /// Before a backoff that is not a failover.
    virtual void end_round(time_point now) = 0;
    virtual void end_call(time_point now) = 0;

    /// When the call began to wait for a pause, or `never`. The call sets it.
    time_point paused_since = never;
    /// The refunded attempts whose replacement has not started. A replacement is not a retry.
    int pending_refund_count = 0;
};

} // namespace ASIO_RETRY_NAMESPACE::detail
