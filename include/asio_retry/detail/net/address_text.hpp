#pragma once

#include <asio_retry/detail/platform/build.hpp>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// Parsing and validation of host and service strings.
namespace ASIO_RETRY_NAMESPACE::detail {

[[nodiscard]] std::string trim_whitespace(std::string_view text);

/// Returns the port if `service` is numeric. Throws `std::invalid_argument` if the number is outside 0 to 65535.
std::optional<std::uint16_t> numeric_port(std::string_view service);

struct host_and_port {
    std::string_view host; // without brackets
    std::optional<std::string_view> port;
};

/// Splits `name`, `name:80`, `[::1]`, `[::1]:80` or `::1`. Neither part is validated.
[[nodiscard]] host_and_port split_host(std::string_view text) noexcept;

/// Removes surrounding whitespace, and the brackets around an IPv6 address, which the resolver does not accept.
[[nodiscard]] std::string normalize_host(std::string_view host);
[[nodiscard]] std::string bracketed_if_ipv6(std::string_view host);

/// Throws `std::invalid_argument`, naming `what`, if `text` is empty or contains a space, a control character or a
/// URL delimiter.
void check_address_part(std::string_view text, std::string_view what);

} // namespace ASIO_RETRY_NAMESPACE::detail
