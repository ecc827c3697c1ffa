#include <asio_retry/detail/platform/socket_probe.hpp>

#ifdef _WIN32
#include ASIO_RETRY_DETAIL_ASIO(socket_base.hpp) // Winsock, set up as Asio needs it
#else
#include <poll.h>
#endif

namespace ASIO_RETRY_NAMESPACE::detail {

bool is_readable(native_socket socket) noexcept {
#ifdef _WIN32
    fd_set watched{1, {socket}};
    timeval no_wait{};
    return ::select(0, &watched, nullptr, nullptr, &no_wait) > 0;
#else
    pollfd watched{socket, POLLIN, 0};
    return ::poll(&watched, 1, 0) > 0;
#endif
}

} // namespace ASIO_RETRY_NAMESPACE::detail
