#include <asio_retry/detail/platform/error_codes.hpp>

#include ASIO_RETRY_DETAIL_ASIO(error.hpp)

#include <cerrno>
#include <string_view>

namespace ASIO_RETRY_NAMESPACE::detail {
namespace {

bool is_errno(const error_code& code) noexcept { return code.category() == errors::generic_category(); }

bool is_system_code(const error_code& code) noexcept {
    return code.category() == asio::error::get_system_category() || code.category() == errors::system_category();
}

#ifdef _WIN32

constexpr int host_down = WSAEHOSTDOWN;

// Standard libraries differ in which of the network's codes they know, and none knows them all.
std::errc map_system_code(int value) noexcept {
    using std::errc;
    switch (value) {
    case WSAEACCES: return errc::permission_denied;
    case WSAEADDRINUSE: return errc::address_in_use;
    case WSAEADDRNOTAVAIL: return errc::address_not_available;
    case WSAEAFNOSUPPORT: return errc::address_family_not_supported;
    case WSAEALREADY: return errc::connection_already_in_progress;
    case WSAEBADF: return errc::bad_file_descriptor;
    case WSAECONNABORTED:
    case ERROR_CONNECTION_ABORTED: return errc::connection_aborted;
    case WSAECONNREFUSED:
    case ERROR_CONNECTION_REFUSED:
    case ERROR_PORT_UNREACHABLE: return errc::connection_refused;
    case WSAECONNRESET:
    case ERROR_NETNAME_DELETED: return errc::connection_reset;
    case WSAEDESTADDRREQ: return errc::destination_address_required;
    case WSAEFAULT: return errc::bad_address;
    case WSAEHOSTUNREACH:
    case ERROR_HOST_UNREACHABLE: return errc::host_unreachable;
    case WSAEINPROGRESS: return errc::operation_in_progress;
    case WSAEINTR: return errc::interrupted;
    case WSAEINVAL: return errc::invalid_argument;
    case WSAEISCONN: return errc::already_connected;
    case WSAEMFILE: return errc::too_many_files_open;
    case WSAEMSGSIZE: return errc::message_size;
    case WSAENAMETOOLONG: return errc::filename_too_long;
    case WSAENETDOWN: return errc::network_down;
    case WSAENETRESET: return errc::network_reset;
    case WSAENETUNREACH:
    case ERROR_NETWORK_UNREACHABLE: return errc::network_unreachable;
    case WSAENOBUFS: return errc::no_buffer_space;
    case WSAENOPROTOOPT: return errc::no_protocol_option;
    case WSAENOTCONN: return errc::not_connected;
    case WSAENOTSOCK: return errc::not_a_socket;
    case WSAEOPNOTSUPP: return errc::operation_not_supported;
    case WSAEPROTONOSUPPORT: return errc::protocol_not_supported;
    case WSAEPROTOTYPE: return errc::wrong_protocol_type;
    case WSAESHUTDOWN:
    case ERROR_BROKEN_PIPE: return errc::broken_pipe;
    case WSAETIMEDOUT:
    case ERROR_SEM_TIMEOUT:
    case ERROR_TIMEOUT: return errc::timed_out;
    case WSAEWOULDBLOCK: return errc::operation_would_block;
    case ERROR_OPERATION_ABORTED: return errc::operation_canceled;
    case ERROR_OUTOFMEMORY: return errc::not_enough_memory;
    case ERROR_RETRY: return errc::resource_unavailable_try_again;
    default: break;
    }
    const auto known = errors::system_category().default_error_condition(value);
    return known.category() == errors::generic_category() ? static_cast<errc>(known.value()) : errc{};
}

#else

constexpr int host_down = EHOSTDOWN;

std::errc map_system_code(int value) noexcept { return static_cast<std::errc>(value); }

#endif

bool in_same_asio_category(const error_code& a, const error_code& b) noexcept {
    const std::string_view name = a.category().name();
    return name.starts_with("asio.") && name == b.category().name();
}

} // namespace

std::optional<std::errc> get_system_condition(const error_code& code) noexcept {
    return is_system_code(code) ? std::optional{map_system_code(code.value())} : std::nullopt;
}

bool is_same_error(const error_code& a, const error_code& b) noexcept {
    if (a == b) return true;
    if (is_errno(a)) return is_system_code(b) && matches_condition(b, static_cast<std::errc>(a.value()));
    if (is_errno(b)) return is_system_code(a) && matches_condition(a, static_cast<std::errc>(b.value()));
    return a.value() == b.value() && ((is_system_code(a) && is_system_code(b)) || in_same_asio_category(a, b));
}

bool matches_condition(const error_code& code, std::errc condition) noexcept {
    if (is_system_code(code)) return map_system_code(code.value()) == condition;
    return code == errors::error_condition{static_cast<int>(condition), errors::generic_category()};
}

bool is_host_down(const error_code& code) noexcept {
    return code.value() == host_down && (is_system_code(code) || is_errno(code));
}

#if ASIO_RETRY_HAS_BOOST

error_code convert_std_code(const std::error_code& code) noexcept {
    if (code.category() == std::system_category()) return {code.value(), errors::system_category()};
    if (code.category() == std::generic_category()) return {code.value(), errors::generic_category()};
    return code;
}

std::string get_plain_what(const std::exception& thrown, const error_code& code) {
    std::string text = thrown.what();
    const std::string full = code.what();
    if (text.ends_with(full)) text.replace(text.size() - full.size(), full.size(), code.message());
    return text;
}

#else

error_code convert_std_code(const std::error_code& code) noexcept { return code; }

std::string get_plain_what(const std::exception& thrown, const error_code& /*code*/) { return thrown.what(); }

#endif

} // namespace ASIO_RETRY_NAMESPACE::detail
