#pragma once

#include <asio_retry/detail/platform/socket_probe.hpp>
#include <asio_retry/error.hpp>

#include ASIO_RETRY_DETAIL_ASIO(buffer.hpp)
#include ASIO_RETRY_DETAIL_ASIO(error.hpp)

namespace ASIO_RETRY_NAMESPACE::detail {

/// Whether a connection with no outstanding request is open and has no unread data. `socket` is the lowest layer of
/// `stream`. If there are other layers, the check may consume one byte.
template <class Stream, class Socket>
[[nodiscard]] bool is_idle_and_open([[maybe_unused]] Stream& stream, Socket& socket) {
    if (!socket.is_open()) return false;
    if constexpr (requires(asio::mutable_buffer space, error_code failed) {
                      stream.next_layer();
                      stream.read_some(space, failed);
                      socket.non_blocking();
                  }) {
        // Only the upper layers can distinguish a session ticket from a close_notify, and they may have buffered
        // data.
        error_code failed;
        const bool blocks = !socket.non_blocking();
        if (blocks) socket.non_blocking(true, failed); // NOLINT(bugprone-unused-return-value): it is in `failed`
        char byte = 0;
        const bool is_idle =
            !failed && stream.read_some(asio::buffer(&byte, 1), failed) == 0 && failed == asio::error::would_block;
        if (blocks) socket.non_blocking(false, failed); // NOLINT(bugprone-unused-return-value): only if it is gone
        return is_idle;
    } else {
        return !is_readable(socket.native_handle());
    }
}

} // namespace ASIO_RETRY_NAMESPACE::detail
