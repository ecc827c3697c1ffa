#include "proxy.hpp"

#include <asio_retry/detail/net/address_text.hpp>
#include <asio_retry/host_service.hpp>
#include <asio_retry/http/read_header.hpp>
#include <asio_retry/http/status.hpp>

#include <boost/asio/write.hpp>
#include <boost/beast/core/detail/base64.hpp>
#include <boost/beast/http/empty_body.hpp>

#include <format>
#include <stdexcept>

namespace asio_retry::detail {
namespace {

std::string describe_proxy(const http::proxy_options& proxy) {
    return std::format("the proxy {}:{}", bracketed_if_ipv6(proxy.host), proxy.port);
}

/// Returns the status of the response to CONNECT.
asio::awaitable<unsigned> request_tunnel(asio::ip::tcp::socket& socket, std::string authority,
                                         std::string authorization) {
    std::string request = std::format("CONNECT {0} HTTP/1.1\r\nHost: {0}\r\n", authority);
    request += authorization.empty() ? "\r\n" : "Proxy-Authorization: " + authorization + "\r\n\r\n";
    co_await asio::async_write(socket, asio::buffer(request), asio::use_awaitable);
    beast::flat_buffer buffer; // it receives no byte of the tunnel, since a TLS server waits for the client
    const auto response =
        co_await http::async_read_final_header<beast::http::empty_body>(socket, buffer, beast::http::verb::connect);
    co_return response->get().result_int();
}

} // namespace

std::optional<http::proxy_options> validate_proxy(std::optional<http::proxy_options> proxy) {
    if (!proxy || trim_whitespace(proxy->host).empty()) return std::nullopt;
    const auto reject = [](const std::string& problem) {
        throw std::invalid_argument{"asio_retry: client_options.proxy." + problem};
    };
    if (proxy->port < 1 || proxy->port > 65535)
        reject(std::format("port must be from 1 to 65535, got {}", proxy->port));
    if (proxy->user.contains(':')) reject("user must have no colon");
    try {
        proxy->host = host_service{proxy->host, "0"}.host;
    } catch (const std::invalid_argument&) { // its message quotes the host, which may be a URL with a password
        reject("host must be a host name or an IP address, with no port; http::parse_proxy takes a URL");
    }
    return proxy;
}

std::string format_proxy_authorization(const http::proxy_options& proxy) {
    if (proxy.user.empty() && proxy.password.empty()) return {};
    const std::string credentials = proxy.user + ':' + proxy.password;
    std::string encoded(beast::detail::base64::encoded_size(credentials.size()), '\0');
    beast::detail::base64::encode(encoded.data(), credentials.data(), credentials.size());
    return "Basic " + encoded;
}

std::string format_authority(std::string_view host, std::string_view service) {
    if (service == "http" || service == "https") service = service == "http" ? "80" : "443";
    std::string authority = std::format("{}:{}", bracketed_if_ipv6(host), service);
    check_address_part(authority, "the address of a replica"); // it may have been assigned unchecked
    return authority;
}

void throw_proxy_authentication_error(const http::proxy_options& proxy) {
    const char* problem = format_proxy_authorization(proxy).empty() ? " requires a user and a password"
                                                                    : " rejected the user or the password";
    throw system_error{http::status_error(407), describe_proxy(proxy) + problem};
}

asio::awaitable<asio::ip::tcp::socket> connect_proxy(socket_owner owner, const http::proxy_options& proxy,
                                                     std::string authority) {
    unsigned status = 200;
    try {
        asio::ip::tcp::socket socket =
            co_await connect_tcp_on(std::move(owner), proxy.host, std::to_string(proxy.port));
        if (!authority.empty())
            status = co_await request_tunnel(socket, authority, format_proxy_authorization(proxy));
        if (status / 100 == 2) co_return socket;
    } catch (const system_error& thrown) {
        throw system_error{thrown.code(), "connect to " + describe_proxy(proxy)};
    }
    if (status == 407 || status == 401)
        throw_proxy_authentication_error(proxy); // tinyproxy sends 401 for a wrong password
    // The proxy's 503 is no overload signal from the origin, so it does not keep its code.
    throw system_error{
        http::is_retryable(status) ? error_code{asio::error::connection_refused} : http::status_error(status),
        std::format("{} responded to CONNECT {} with HTTP {}", describe_proxy(proxy), authority, status)};
}

} // namespace asio_retry::detail
