#pragma once

#include <asio_retry/detail/platform/asio_internals.hpp>
#include <asio_retry/time.hpp>

namespace ASIO_RETRY_NAMESPACE::detail {

class attempt_scope;

/// An adapter's timeout for its own waits. It has no effect if the call's policy sets a time limit. Requires
/// `call_state::allow_default_timeouts`.
class default_timeout {
public:
    default_timeout() noexcept = default;
    /// `fields` are those of the attempt's own coroutine, as it starts.
    explicit default_timeout(const coroutine_fields& fields) noexcept;
    /// `scope` is null, or the attempt's.
    explicit default_timeout(attempt_scope* scope) noexcept;

    [[nodiscard]] bool applies() const noexcept { return scope_ != nullptr; }

    void start(duration length);
    /// Restarts the timeout with the `length` last given to `start`.
    void extend() noexcept;
    void stop() noexcept;

private:
    attempt_scope* scope_ = nullptr;
    duration length_{};
};

} // namespace ASIO_RETRY_NAMESPACE::detail
