#pragma once

#include "../support/command_line.hpp"

#include <boost/url/encode.hpp>
#include <boost/url/parse.hpp>
#include <boost/url/rfc/pchars.hpp>
#include <boost/url/url.hpp>

#include <algorithm>
#include <cctype>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace example {

/// An http or https URL. Escapes in it are kept as written, and characters that need one get it.
class web_url {
public:
    /// Nothing unless `text` is such a URL, with a valid port.
    [[nodiscard]] static std::optional<web_url> parse(std::string_view text) {
        return web_url{boost::urls::url{"unknown:"}}.resolve(text);
    }

    /// The same for a reference, which may be relative to this URL.
    [[nodiscard]] std::optional<web_url> resolve(std::string_view text) const {
        namespace urls = boost::urls;
        const std::string encoded = encode_target(text.substr(0, text.find('#')));
        const auto reference = urls::parse_uri_reference(encoded);
        urls::url url;
        if (!reference || !urls::resolve(url_, *reference, url)) return std::nullopt;
        const bool is_web = url.scheme_id() == urls::scheme::http || url.scheme_id() == urls::scheme::https;
        if (!is_web || url.host_address().empty() || !(url.port().empty() || is_port(url.port())))
            return std::nullopt;
        return web_url{std::move(url)};
    }

    [[nodiscard]] bool is_secure() const { return url_.scheme_id() == boost::urls::scheme::https; }
    [[nodiscard]] bool has_credentials() const { return url_.has_userinfo(); }
    [[nodiscard]] std::string host() const { return url_.host_address(); }
    [[nodiscard]] std::string host_and_port() const { return std::string{url_.encoded_host_and_port()}; }

    [[nodiscard]] std::string port() const {
        if (url_.port().empty()) return is_secure() ? "443" : "80";
        return url_.port();
    }

    /// The path and the query, for a request line.
    [[nodiscard]] std::string target() const {
        std::string text{url_.encoded_target()};
        // A ".." with nothing above it is dropped (RFC 3986, 5.2.4), which Boost.URL leaves undone.
        while (text.starts_with("/../")) text.erase(0, 3);
        const auto is_hex = [&](std::size_t at) {
            return std::isxdigit(static_cast<unsigned char>(text[at])) != 0;
        };
        for (std::size_t at = text.find("%25"); at != std::string::npos; at = text.find("%25", at + 1)) {
            if (is_hex(at + 3) && is_hex(at + 4)) text.erase(at + 1, 2);
        }
        return text.starts_with('/') ? text : '/' + text;
    }

    /// The URL without its query, which in a signed redirect differs for each request.
    [[nodiscard]] std::string get_resource() const {
        return std::string{url_.encoded_origin()} + std::string{url_.encoded_path()};
    }

private:
    explicit web_url(boost::urls::url url) : url_{std::move(url)} {}

    /// Encodes all that follows the host. That includes the "%" of an escape, which `target()` restores, since
    /// resolving in Boost 1.81 turns "%2F" into "/", which names another resource.
    [[nodiscard]] static std::string encode_target(std::string_view text) {
        std::size_t start = text.find_first_of("/?");
        const bool has_host = start != std::string_view::npos && text.substr(start).starts_with("//") &&
                              (start == 0 || text[start - 1] == ':');
        start = has_host ? std::min(text.find_first_of("/?", start + 2), text.size()) : 0;
        return std::string{text.substr(0, start)} +
               boost::urls::encode(text.substr(start), boost::urls::pchars + '/' + '?');
    }

    boost::urls::url url_;
};

} // namespace example
