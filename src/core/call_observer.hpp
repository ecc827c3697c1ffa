#pragma once

#include <asio_retry/detail/core/attempt_state.hpp>
#include <asio_retry/event.hpp>
#include <asio_retry/report.hpp>

namespace ASIO_RETRY_NAMESPACE::detail {

struct policy_data;

/// Receives the lifecycle events of one call, on the call's executor.
class call_observer {
public:
    /// With `observes_attempts` false, only `on_event` is called.
    constexpr explicit call_observer(bool observes_attempts) noexcept : observes_attempts{observes_attempts} {}

    virtual void on_attempt_start(const attempt_state& /*started*/) noexcept {}
    /// Once for each attempt. `failed` is null unless the attempt's failure is reported.
    virtual void on_attempt_end(const attempt_state& /*ended*/, const attempt_classification& /*result*/,
                                const failure* /*failed*/) noexcept {}
    /// Once, after the last attempt's end, also if the call is destroyed with its context.
    virtual void on_call_end(const report& /*ended*/) noexcept {}
    /// An exception from it ends the call.
    virtual void on_event(const policy_data& retry_policy, const event& what) = 0;

    /// The call does not use this object again.
    virtual void release() noexcept {}

    const bool observes_attempts;

protected:
    ~call_observer() = default;
};

} // namespace ASIO_RETRY_NAMESPACE::detail
