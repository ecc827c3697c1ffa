#pragma once

#include <asio_retry/detail/platform/asio.hpp>
#include <asio_retry/detail/runtime/forward_cancellation.hpp>

#include ASIO_RETRY_DETAIL_ASIO(as_tuple.hpp)
#include ASIO_RETRY_DETAIL_ASIO(associated_cancellation_slot.hpp)
#include ASIO_RETRY_DETAIL_ASIO(bind_cancellation_slot.hpp)
#include ASIO_RETRY_DETAIL_ASIO(use_awaitable.hpp)

#include <memory>
#include <utility>

namespace ASIO_RETRY_NAMESPACE::detail {

/// Makes any cancellation of an operation call `close()`. An operation on a layered stream, such as TLS, has
/// several steps and drops a signal that falls between two. It cannot miss that its socket is closed.
template <class Close>
class close_on_cancel {
public:
    explicit close_on_cancel(Close close) : closer_{std::make_shared<closer>(closer{std::move(close)})} {}

    /// Awaits the operation that `start(handler)` initiates, and returns its arguments as a tuple. This object must
    /// outlive the operation.
    template <class Signature, class Start>
    [[nodiscard]] auto async_run(Start start) const {
        const auto initiation = [this, start](auto handler) {
            forward_cancellation(asio::get_associated_cancellation_slot(handler), closer_);
            start(asio::bind_cancellation_slot(asio::cancellation_slot{}, std::move(handler)));
        };
        auto token = asio::as_tuple(asio::use_awaitable);
        return asio::async_initiate<decltype(token), Signature>(initiation, token);
    }

private:
    struct closer {
        void cancel(asio::cancellation_type /*any*/) { close(); }
        Close close;
    };

    std::shared_ptr<closer> closer_;
};

} // namespace ASIO_RETRY_NAMESPACE::detail
