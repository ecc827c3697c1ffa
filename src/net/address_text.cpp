#include "../support/escape.hpp"

#include <asio_retry/detail/net/address_text.hpp>

#include <algorithm>
#include <charconv>
#include <stdexcept>

namespace ASIO_RETRY_NAMESPACE::detail {

std::string trim_whitespace(std::string_view text) {
    constexpr std::string_view spaces = " \t\n\v\f\r";
    text.remove_prefix(std::min(text.find_first_not_of(spaces), text.size()));
    return std::string{text.substr(0, text.find_last_not_of(spaces) + 1)};
}

std::optional<std::uint16_t> numeric_port(std::string_view service) {
    const bool has_sign = service.starts_with('+') || service.starts_with('-');
    const std::string_view digits = service.substr(has_sign ? 1 : 0);
    std::uint16_t port = 0;
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), port);
    if (digits.empty() || end != digits.data() + digits.size()) return std::nullopt;
    // The system's resolver would wrap it around, and connect somewhere else.
    if (error != std::errc{} || service.starts_with('-')) {
        throw std::invalid_argument{"asio_retry: a port must be from 0 to 65535, got " + std::string{service}};
    }
    return port;
}

host_and_port split_host(std::string_view text) noexcept {
    host_and_port parts{text, std::nullopt};
    const std::size_t colon = text.rfind(':');
    const std::string_view before = text.substr(0, colon);
    const auto is_bracketed = [](std::string_view host) { return host.starts_with('[') && host.ends_with(']'); };
    // An IPv6 address has at least two colons, and takes a port only after brackets.
    if (colon != std::string_view::npos && (colon == text.find(':') || is_bracketed(before))) {
        parts = {before, text.substr(colon + 1)};
    }
    if (is_bracketed(parts.host)) parts.host = parts.host.substr(1, parts.host.size() - 2);
    return parts;
}

std::string normalize_host(std::string_view host) {
    const std::string name = trim_whitespace(host);
    const host_and_port parts = split_host(name);
    return std::string{parts.port ? name : parts.host};
}

void check_address_part(std::string_view text, std::string_view what) {
    if (text.empty()) throw std::invalid_argument{"asio_retry: " + std::string{what} + " is empty"};
    const auto is_forbidden = [](unsigned char c) {
        return c <= ' ' || c == 0x7F || std::string_view{"/\\?#@"}.contains(static_cast<char>(c));
    };
    if (std::ranges::any_of(text, is_forbidden)) {
        throw std::invalid_argument{"asio_retry: " + std::string{what} +
                                    " must have no space, control character or part of a URL, got " +
                                    quote_text(text)};
    }
}

std::string bracketed_if_ipv6(std::string_view host) {
    return host.find(':') == std::string_view::npos ? std::string{host} : '[' + std::string{host} + ']';
}

} // namespace ASIO_RETRY_NAMESPACE::detail
