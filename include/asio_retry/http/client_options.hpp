#pragma once

/// @file
/// The options of an HTTP client.

#include <asio_retry/any_duration.hpp>
#include <asio_retry/http/limits.hpp>
#include <asio_retry/http/proxy_options.hpp>
#include <asio_retry/pool_options.hpp>
#include <asio_retry/shared_function.hpp>

#include <boost/beast/http/fields.hpp>
#include <boost/beast/http/message.hpp>

#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace asio_retry::http {

/// A function that decides from an error response whether to retry.
///
/// It returns true to retry, false not to, or `std::nullopt` for the default. `body` holds the first 64 KiB, or as
/// much as arrived in time. Both arguments are valid only until it returns.
using response_classifier = shared_function<std::optional<bool>(const boost::beast::http::response_header<>& header,
                                                                const std::string& body)>;

/// The options of an http::client.
struct client_options {
    /// The maximum number of idle connections to each replica, as in pool_options::max_idle. The default is 64.
    int max_idle = pool_options{}.max_idle;
    /// The time after which an idle connection is closed, as in pool_options::idle_timeout. The default is 30 s.
    saturated_duration idle_timeout = pool_options{}.idle_timeout;
    /// The maximum response size, and the inactivity timeout.
    http::limits limits{};

    /// The `Host` field of a request that has none, and the name that TLS verifies. If it is empty, the replica's
    /// `name` is used, or else its `host`.
    std::string host{};
    /// The maximum number of connections to each replica, as in pool_options::max_open. By default it is unlimited.
    std::optional<int> max_open{};
    /// The maximum number of idle connections in the client, as in pool_options::max_idle_total.
    std::optional<int> max_idle_total{};
    /// The age after which a connection is not reused, as in pool_options::max_age. The default is 5 minutes.
    saturated_duration max_age = pool_options{}.max_age;
    /// The connect timeout, as in pool_options::open_timeout. The default is 10 s.
    saturated_duration open_timeout = pool_options{}.open_timeout;

    /// Whether an `Idempotency-Key`, a 421, a 429 or `x-should-retry: true` permits the replay of a POST. Turn it
    /// off in a proxy, which cannot know that the server honours its clients' keys.
    bool trust_keys = true;

    /// The name of a field for deadline propagation, or empty for none. An attempt that has a time limit sends its
    /// remaining time in it, in whole milliseconds. A server reads it with parse_time_left().
    std::string deadline_header{};
    /// Names and values of fields, each sent unless the request has a field of that name. Whitespace around both is
    /// removed. `Host`, `Content-Length` and `Transfer-Encoding` are invalid here.
    std::vector<std::pair<std::string, std::string>> default_headers{};

    /// If set, decides whether to retry each status of 400 or more. It overrides the status and `x-should-retry`,
    /// but a commit and policy::give_up_on still prevent a retry. Calls on several threads may invoke it
    /// concurrently. An exception from it is the attempt's failure.
    response_classifier classify_response{};
    /// The HTTP proxy. If it is unset, make_client() reads the environment, and the constructors connect directly.
    std::optional<proxy_options> proxy{};
};

} // namespace asio_retry::http
