#pragma once

#include <asio_retry/detail/runtime/cancellation_scope.hpp>

namespace ASIO_RETRY_NAMESPACE::detail {

/// The cancellation scope of a running attempt. It alone interrupts the attempt: at its timeout, at the deadline or
/// on a cancellation.
class attempt_scope final : public cancellation_scope {
public:
    attempt_scope(attempt_state& running, bool is_deferred) noexcept
        : attempt_{&running}, is_deferred_{is_deferred} {}
    ASIO_RETRY_DETAIL_INLINE ~attempt_scope() override = default;

    [[nodiscard]] repeats pace() const noexcept { return is_deferred_ ? repeats::doubling : repeats::each_second; }

    void cancel(asio::cancellation_type type) override;

    [[nodiscard]] parent_context get_child_context() override;
    void share_context() override;
    [[nodiscard]] bool holds_permit() const noexcept { return attempt_->granted.any(); }

private:
    friend class default_timeout;

    [[nodiscard]] time_point next_limit() const noexcept override;
    void after_signal() noexcept override;
    void on_expiry() override;

    attempt_state* attempt_;
    asio::cancellation_type cancelled_by_ = asio::cancellation_type::none;
    bool is_deferred_;
    bool past_timeout_ = false;
    bool past_deadline_ = false;
};

} // namespace ASIO_RETRY_NAMESPACE::detail
