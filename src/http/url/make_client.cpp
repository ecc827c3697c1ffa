#include "parse_url.hpp"

#include <asio_retry/detail/http/tls_client_stream.hpp>
#include <asio_retry/http/url.hpp>

#include <utility>

namespace asio_retry::http {
namespace {

/// Verifies against the system's trust store.
detail::transport make_default_tls_transport() {
    asio::ssl::context context{asio::ssl::context::tls_client};
    context.set_options(asio::ssl::context::no_tlsv1 | asio::ssl::context::no_tlsv1_1);
    context.set_default_verify_paths();
    return detail::tls_transport(context);
}

client make_url_client(std::string_view text, asio::ssl::context* context, client_options options) {
    const detail::base_url url = detail::parse_base_url(text);
    if (!options.proxy) options.proxy = detail::read_proxy_variables(url);
    detail::transport over = detail::make_plain_transport();
    if (url.is_secure) over = context != nullptr ? detail::tls_transport(*context) : make_default_tls_transport();
    over.base_path = url.path;
    return detail::make_client({url.host, std::to_string(url.port)}, std::move(options), std::move(over));
}

} // namespace

client make_client(const executor_or_context& /*executor*/, std::string_view url, client_options options) {
    return make_url_client(url, nullptr, std::move(options));
}

client make_client(const executor_or_context& /*executor*/, asio::ssl::context& context, std::string_view url,
                   client_options options) {
    return make_url_client(url, &context, std::move(options));
}

proxy_options parse_proxy(std::string_view url) { return detail::parse_proxy_url(url, "the URL of parse_proxy"); }

} // namespace asio_retry::http
