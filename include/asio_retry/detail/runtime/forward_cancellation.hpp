#pragma once

#include <asio_retry/detail/platform/asio.hpp>

#include ASIO_RETRY_DETAIL_ASIO(cancellation_signal.hpp)
#include ASIO_RETRY_DETAIL_ASIO(cancellation_state.hpp)

#include <memory>

namespace ASIO_RETRY_NAMESPACE::detail {

[[nodiscard]] inline bool is_cancelled(asio::cancellation_state state) noexcept {
    return state.cancelled() != asio::cancellation_type::none;
}

/// Until the coroutine that owns `slot` resumes, its cancellations go to `target->cancel(type)`.
/// The target is held weakly, because a slot can outlive both the call and its context.
template <class Target>
void forward_cancellation(asio::cancellation_slot slot, const std::shared_ptr<Target>& target) {
    if (!slot.is_connected()) return;
    slot.assign([weak = std::weak_ptr{target}](asio::cancellation_type type) {
        if (type == asio::cancellation_type::none) return;
        if (const auto alive = weak.lock()) alive->cancel(type);
    });
}

} // namespace ASIO_RETRY_NAMESPACE::detail
