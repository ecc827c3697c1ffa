#pragma once

#include <asio_retry/http/proxy_options.hpp>

#include <string>
#include <string_view>

// Each function throws `std::invalid_argument` with a message that names the invalid part, and quotes none.
namespace asio_retry::detail {

struct base_url {
    bool is_secure = false;
    std::string host; // in lower case, without brackets
    int port = 0;
    std::string path; // percent-encoded, with a slash at each end
};

[[nodiscard]] base_url parse_base_url(std::string_view text);

/// `source` names the setting in an error message.
[[nodiscard]] http::proxy_options parse_proxy_url(std::string_view text, std::string_view source);

/// Whether the `no_proxy` value `list` matches `host`. Ignores malformed entries.
[[nodiscard]] bool matches_no_proxy(std::string_view list, std::string host);

/// The proxy for `url` according to the environment. Its `host` is empty if there is none.
[[nodiscard]] http::proxy_options read_proxy_variables(const base_url& url);

} // namespace asio_retry::detail
