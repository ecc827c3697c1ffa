#include <asio_retry/detail/net/address_text.hpp>
#include <asio_retry/host_service.hpp>

#include <algorithm>
#include <locale>
#include <ostream>
#include <stdexcept>

namespace ASIO_RETRY_NAMESPACE {

host_service::host_service(std::string_view host_name, std::string_view service_name)
    : host{detail::normalize_host(host_name)}, service{detail::trim_whitespace(service_name)} {
    detail::check_address_part(host, "the host of a host_service");
    detail::check_address_part(service, "the service of " + host);
    if (detail::split_host(host).port) {
        throw std::invalid_argument{"asio_retry: the host of a host_service must have no port, got '" + host + "'"};
    }
    if (const auto port = detail::numeric_port(service)) service = std::to_string(*port);
}

bool operator==(const host_service& a, const host_service& b) noexcept {
    const auto same_letter = [](char x, char y) {
        return x == y || std::tolower(x, std::locale::classic()) == std::tolower(y, std::locale::classic());
    };
    return std::ranges::equal(a.service, b.service, same_letter) &&
           std::ranges::equal(a.host, b.host, same_letter) && std::ranges::equal(a.name, b.name, same_letter);
}

std::ostream& operator<<(std::ostream& out, const host_service& server) {
    return out << detail::bracketed_if_ipv6(server.host) + ':' + server.service;
}

} // namespace ASIO_RETRY_NAMESPACE

std::size_t std::hash<asio_retry::host_service>::operator()(const asio_retry::host_service& server) const {
    std::string text = server.host + ':' + server.service;
    for (char& letter : text) letter = std::tolower(letter, std::locale::classic());
    return std::hash<std::string>{}(text);
}
