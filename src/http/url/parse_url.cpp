#include "parse_url.hpp"

#include "../../support/words.hpp"

#include <asio_retry/detail/net/address_text.hpp>

#include <boost/algorithm/string/classification.hpp>
#include <boost/algorithm/string/split.hpp>
#include <boost/asio/ip/address.hpp>
#include <boost/asio/ip/network_v4.hpp>
#include <boost/asio/ip/network_v6.hpp>
#include <boost/url/parse.hpp>
#include <boost/url/url.hpp>

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <cstdlib>
#include <format>
#include <stdexcept>
#include <vector>

namespace asio_retry::detail {
namespace {

namespace ip = boost::asio::ip;
namespace urls = boost::urls;

[[noreturn]] void reject_url(std::string_view source, std::string_view problem) {
    throw std::invalid_argument{std::format("asio_retry: {} {}", source, problem)};
}

/// Boost.URL does not say where parsing failed.
const char* describe_syntax_error(std::string_view text) {
    std::string_view authority = text.substr(text.find("://") + 3);
    authority = authority.substr(0, authority.find_first_of("/?#"));
    if (!urls::parse_authority(authority.substr(authority.rfind('@') + 1))) return "has an invalid host or port";
    return urls::parse_authority(authority) ? "has a character in its path that must be percent-encoded"
                                            : "has a character in its credentials that must be percent-encoded";
}

urls::url parse_http_url(const std::string& text, std::string_view source, bool allows_https) {
    const std::string lower_case = normalize_text(text);
    if (!lower_case.starts_with("http://") && !(allows_https && lower_case.starts_with("https://")))
        reject_url(source,
                   allows_https ? "must have the scheme http:// or https://" : "must have the scheme http://");
    const auto url = urls::parse_uri(text);
    if (!url) reject_url(source, describe_syntax_error(text));
    // Boost 1.81 takes whatever follows a valid prefix of the authority for the path.
    if (!url->encoded_path().empty() && !url->is_path_absolute()) reject_url(source, "has an invalid host or port");
    if (url->encoded_host().empty()) reject_url(source, "has no host");
    if (url->has_query() || url->has_fragment()) reject_url(source, "must have no query or fragment");
    return *url;
}

int get_port(const urls::url& url, std::string_view source, int default_port) {
    const std::string_view digits = url.port();
    if (digits.empty()) return default_port;
    std::uint16_t port = 0; // an overflow leaves it unchanged
    std::from_chars(digits.data(), digits.data() + digits.size(), port);
    if (port == 0) reject_url(source, "must have a port from 1 to 65535");
    return port;
}

/// `network` is an address, with an optional prefix length.
bool is_in_network(const ip::address& address, std::string network) {
    if (!network.contains('/')) network = normalize_host(network) + (address.is_v4() ? "/32" : "/128");
    boost::system::error_code failed;
    const auto contains = [&]<class Network>(const Network& parsed, const auto& member) {
        return !failed && Network{member, parsed.prefix_length()}.canonical() == parsed.canonical();
    };
    return address.is_v4() ? contains(ip::make_network_v4(network, failed), address.to_v4())
                           : contains(ip::make_network_v6(network, failed), address.to_v6());
}

/// The name and the value of the first variable that is not empty, or two empty strings.
std::pair<std::string, std::string> find_variable(std::initializer_list<const char*> names) {
    for (const char* name : names) {
        const char* value = std::getenv(name); // NOLINT(concurrency-mt-unsafe): `make_client` documents that
        if (value != nullptr && *value != '\0') return {name, value};
    }
    return {};
}

} // namespace

base_url parse_base_url(std::string_view text) {
    constexpr std::string_view source = "the URL of make_client";
    const urls::url url = parse_http_url(trim_whitespace(text), source, true);
    if (url.has_userinfo())
        reject_url(source, "must have no credentials: send them in client_options.default_headers");
    const bool is_secure = url.scheme_id() == urls::scheme::https;
    const std::string path{url.encoded_path()};
    return {.is_secure = is_secure,
            .host = normalize_text(url.host_address()),
            .port = get_port(url, source, is_secure ? 443 : 80),
            .path = path.substr(0, path.find_last_not_of('/') + 1) + '/'};
}

http::proxy_options parse_proxy_url(std::string_view text, std::string_view source) {
    const std::string trimmed = trim_whitespace(text);
    if (trimmed.empty()) return {};
    const urls::url url = parse_http_url(trimmed.contains("://") ? trimmed : "http://" + trimmed, source, false);
    if (url.encoded_path().size() > 1) reject_url(source, "must have no path: a slash in a password is %2F");
    return {.host = url.host_address(),
            .port = get_port(url, source, http::proxy_options{}.port),
            .user = url.user(),
            .password = url.password()};
}

bool matches_no_proxy(std::string_view list, std::string host) {
    const std::string normalized = normalize_text(list);
    boost::system::error_code is_name;
    const ip::address address = ip::make_address(host, is_name);
    if (host.ends_with('.')) host.pop_back();
    std::vector<std::string> entries;
    boost::split(entries, normalized, boost::is_any_of(", \t"));
    return normalized == "*" || std::ranges::any_of(entries, [&](std::string entry) {
               if (!is_name) return is_in_network(address, entry);
               if (entry.ends_with('.')) entry.pop_back();
               return !entry.empty() && ('.' + host).ends_with(entry.starts_with('.') ? entry : '.' + entry);
           });
}

http::proxy_options read_proxy_variables(const base_url& url) {
    if (matches_no_proxy(find_variable({"no_proxy", "NO_PROXY"}).second, url.host)) return {};
    // HTTP_PROXY is not read, since a CGI program gets it from a request's `Proxy` field.
    const auto [name, value] = url.is_secure
                                   ? find_variable({"https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"})
                                   : find_variable({"http_proxy", "all_proxy", "ALL_PROXY"});
    return parse_proxy_url(value, "the environment variable " + name);
}

} // namespace asio_retry::detail
