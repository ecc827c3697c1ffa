#include "proxy.hpp"

#include <asio_retry/detail/net/address_text.hpp>
#include <asio_retry/http/client.hpp>

#include <format>
#include <stdexcept>
#include <utility>

namespace asio_retry {

namespace {

using asio::ip::tcp;

asio::awaitable<std::unique_ptr<detail::http_stream>> open_plain(tcp::socket& socket,
                                                                 const std::string& /*server's name*/) {
    co_return std::make_unique<detail::http_stream_of<tcp::socket>>(
        std::make_shared<tcp::socket>(std::move(socket)));
}

void validate_default_headers(detail::header_list& fields) {
    for (std::size_t index = 0; auto& [name, value] : fields) {
        const auto reject = [&](const std::string& problem) {
            throw std::invalid_argument{
                std::format("asio_retry: client_options.default_headers[{}] {}", index, problem)};
        };
        name = detail::trim_whitespace(name);
        value = detail::trim_whitespace(value);
        // An invalid name is not quoted, since it may be a whole field with a key in it.
        if (!detail::is_safe_to_add(name, "") || boost::beast::iequals(name, "Host"))
            reject("needs a field name other than Host, Content-Length and Transfer-Encoding");
        if (!detail::is_safe_to_add(name, value)) reject("has a control character in the value of " + name);
        ++index;
    }
}

http::client_options validate_options(http::client_options options, bool is_secure) {
    validate_default_headers(options.default_headers);
    options.proxy = detail::validate_proxy(std::move(options.proxy));
    if (options.proxy && !is_secure) { // inside a tunnel, the field would reach the origin
        const std::string authorization = detail::format_proxy_authorization(*options.proxy);
        if (!authorization.empty()) options.default_headers.emplace_back("Proxy-Authorization", authorization);
    }
    options.limits = detail::validate_limits(options.limits);
    options.deadline_header = detail::trim_whitespace(options.deadline_header);
    if (!options.deadline_header.empty() && !detail::is_safe_to_add(options.deadline_header, "0")) {
        throw std::invalid_argument{
            "asio_retry: client_options.deadline_header must be a field's name, and none that frames a message"};
    }

    options.host = detail::trim_whitespace(options.host);
    if (options.host.empty()) return options;
    detail::check_address_part(options.host, "client_options.host");
    const std::string_view name = detail::split_host(options.host).host;
    detail::check_address_part(name, "client_options.host");
    if (name.size() == options.host.size()) options.host = detail::bracketed_if_ipv6(name);
    return options;
}

auto make_pool(const replica_set<host_service>& replicas,
               const std::shared_ptr<const detail::client_setup>& client) {
    const auto open = [client](const host_service& server) {
        return detail::connection_traits<http::connection>::open(client, server);
    };
    const http::client_options& options = client->options;
    return std::make_shared<const detail::pool_state<http::connection, host_service>>(
        replicas, open,
        pool_options{options.max_open, options.max_idle, options.max_idle_total, options.idle_timeout,
                     options.max_age, options.open_timeout},
        "client_options");
}

} // namespace

detail::transport detail::make_plain_transport() { return {.open = open_plain}; }

asio::awaitable<http::connection>
detail::connection_traits<http::connection>::open(std::shared_ptr<const client_setup> client,
                                                  const host_service& server) {
    auto opened = std::make_unique<client_connection>(std::move(client), server);
    co_await opened->connect();
    co_return http::connection{std::move(opened)};
}

http::client::client(const executor_or_context& /*any*/, const replica_set<host_service>& replicas,
                     client_options options)
    : client{replicas, std::move(options), detail::make_plain_transport()} {}

http::client::client(const executor_or_context& executor, const host_service& server, client_options options)
    : client{executor, replica_set<host_service>{std::vector(1, server)}, std::move(options)} {}

http::client::client(const replica_set<host_service>& replicas, client_options options, detail::transport over)
    : setup_{std::make_shared<const detail::client_setup>(
          detail::client_setup{validate_options(std::move(options), over.is_secure), std::move(over)})},
      pool_{make_pool(replicas, setup_)} {}

http::client detail::make_client(const host_service& server, http::client_options options, transport over) {
    return {replica_set<host_service>{std::vector(1, server)}, std::move(options), std::move(over)};
}

} // namespace asio_retry
