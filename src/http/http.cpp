#include "../support/error_conditions.hpp"

#include <asio_retry/detail/core/attempt_state.hpp>
#include <asio_retry/http/status.hpp>

#include ASIO_RETRY_DETAIL_ASIO(error.hpp)
#include <boost/beast/core/error.hpp>
#include <boost/beast/http/error.hpp>

#include <string>

namespace asio_retry {
namespace {

namespace beast = boost::beast;

// NOLINTNEXTLINE(cppcoreguidelines-virtual-class-destructor): categories are never deleted
class status_category final : public detail::adapter_category {
public:
    [[nodiscard]] const char* name() const noexcept override { return "asio_retry.http_status"; }

    [[nodiscard]] std::string message(int value) const override {
        const auto status = beast::http::int_to_status(static_cast<unsigned>(value));
        std::string number = "HTTP " + std::to_string(value);
        if (status == beast::http::status::unknown) return number;
        return number + ' ' + std::string{beast::http::obsolete_reason(status)};
    }

    [[nodiscard]] detail::error_conditions get_conditions(int status) const noexcept override {
        using enum detail::condition;
        if (status == 429) return {request_rejected, overloaded, throttled};
        if (status == 503 || status == 529) return {server_error, overloaded};
        if (status == 504) return {server_error, gateway_timeout};
        if (status >= 500) return {server_error};
        if (status >= 400) return {request_rejected};
        return {};
    }

    [[nodiscard]] boost::system::error_condition default_error_condition(int value) const noexcept override {
        if (value != 429 && value != 503 && value != 529) return {value, *this};
        return make_error_condition(boost::system::errc::device_or_resource_busy);
    }
};

const boost::system::error_category& statuses() noexcept {
    static const status_category instance;
    return instance;
}

/// By name, so that plain HTTP needs no OpenSSL.
bool is_truncated_tls(const error_code& code) noexcept {
    return code.value() == 1 && std::string_view{code.category().name()} == "asio.ssl.stream";
}

} // namespace

bool http::is_retryable(unsigned status) noexcept {
    // An unrecognised status is equivalent to the first of its class (RFC 9110, section 15).
    const bool is_unregistered = status == 509 || (status >= 512 && status <= 599);
    return status == 408 || status == 429 || status == 500 || (status >= 502 && status <= 504) || is_unregistered;
}

bool http::is_retryable(beast::http::status status) noexcept { return is_retryable(static_cast<unsigned>(status)); }

error_code http::status_error(unsigned status) noexcept { return {static_cast<int>(status), statuses()}; }

error_code http::status_error(beast::http::status status) noexcept {
    return status_error(static_cast<unsigned>(status));
}

bool http::is_transient(const failure& failed) noexcept {
    if (detail::is_nested_call(failed)) return false;
    const error_code code = failed.code();
    if (code.category() == statuses()) return is_retryable(static_cast<unsigned>(code.value()));
    return asio_retry::is_transient(failed) || code == beast::http::error::end_of_stream ||
           code == beast::http::error::partial_message || code == beast::error::timeout || is_truncated_tls(code);
}

bool detail::should_retry(const retry_hints& hints, const attempt& current) {
    return hints.should_retry.value_or(http::is_retryable(hints.status) ||
                                       current.retries_on(http::status_error(hints.status)));
}

error_code detail::apply_retry_hints(const retry_hints& hints, attempt& current) {
    if (!should_retry(hints, current)) return {};
    current.retry_after(hints.wait.value_or(duration::zero()));
    if (hints.should_retry.has_value()) get_state(current).allow_retry_for(http::status_error(hints.status));
    return http::status_error(hints.status);
}

bool detail::is_lost_connection(const error_code& code) noexcept {
    return get_conditions(code).has(condition::connection_lost) || code == beast::http::error::end_of_stream ||
           is_truncated_tls(code);
}

} // namespace asio_retry
