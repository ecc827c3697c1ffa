#include <asio_retry/detail/platform/keep_alive.hpp>

#ifdef _WIN32
#include ASIO_RETRY_DETAIL_ASIO(socket_base.hpp) // Winsock, set up as Asio needs it
#else
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#endif

namespace ASIO_RETRY_NAMESPACE::detail {

void set_keep_alive_idle_time([[maybe_unused]] native_socket socket, std::chrono::seconds idle_time) noexcept {
    const int seconds = static_cast<int>(idle_time.count());
    [[maybe_unused]] const auto* const value = reinterpret_cast<const char*>(&seconds); // Winsock takes a `char*`
#ifdef TCP_KEEPIDLE
    ::setsockopt(socket, IPPROTO_TCP, TCP_KEEPIDLE, value, sizeof seconds);
#elifdef TCP_KEEPALIVE // its name on macOS
    ::setsockopt(socket, IPPROTO_TCP, TCP_KEEPALIVE, value, sizeof seconds);
#endif
}

} // namespace ASIO_RETRY_NAMESPACE::detail
