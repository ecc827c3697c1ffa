#include <asio_retry/websocket.hpp>

#include <boost/beast/websocket/error.hpp>

#include <string>
#include <string_view>

namespace asio_retry {
namespace {

/// From RFC 6455 and IANA's registry. Beast's names lack 1014.
std::string_view describe_close_code(int close_code) noexcept {
    switch (close_code) {
    case 1000: return "normal closure";
    case 1001: return "going away";
    case 1002: return "protocol error";
    case 1003: return "unsupported data";
    case 1006: return "abnormal closure";
    case 1007: return "invalid payload";
    case 1008: return "policy violation";
    case 1009: return "message too big";
    case 1010: return "mandatory extension";
    case 1011: return "internal error";
    case 1012: return "service restart";
    case 1013: return "try again later";
    case 1014: return "bad gateway";
    default: return {};
    }
}

// NOLINTNEXTLINE(cppcoreguidelines-virtual-class-destructor): categories are never deleted
class close_category final : public boost::system::error_category {
public:
    [[nodiscard]] const char* name() const noexcept override { return "asio_retry.websocket_close"; }

    [[nodiscard]] std::string message(int value) const override {
        std::string text = "WebSocket close " + std::to_string(value);
        const std::string_view meaning = describe_close_code(value);
        return meaning.empty() ? text : text + " (" + std::string{meaning} + ')';
    }
};

const boost::system::error_category& close_codes() noexcept {
    static const close_category instance;
    return instance;
}

} // namespace

error_code websocket::close_error(std::uint16_t close_code) noexcept { return {close_code, close_codes()}; }

bool websocket::is_transient(const failure& failed) noexcept {
    if (detail::is_nested_call(failed)) return false;
    const error_code code = failed.code();
    if (code.category() != close_codes())
        return http::is_transient(failed) || code == boost::beast::websocket::error::bad_close_code;
    return code.value() == 1001 || code.value() == 1006 || (code.value() >= 1011 && code.value() <= 1014);
}

error_code websocket::check_close(const boost::beast::websocket::close_reason& reason) noexcept {
    using boost::beast::websocket::close_code;
    const bool is_normal = reason.code == close_code::none || reason.code == close_code::normal ||
                           reason.code == close_code::no_status;
    return is_normal ? error_code{} : close_error(reason.code);
}

} // namespace asio_retry
