// Clients from a URL. It sends no request.

#include "check.hpp"

#include <asio_retry/http/url.hpp>

#include <boost/asio/io_context.hpp>

namespace asio = boost::asio;
namespace retry = asio_retry;

int main() { // NOLINT(bugprone-exception-escape): that fails the test
    asio::io_context io;
    asio::ssl::context tls{asio::ssl::context::tls_client};
    const retry::http::client_options options{.proxy =
                                                  retry::http::parse_proxy("http://app:secret@proxy.test:3128")};
    const retry::http::client secure = retry::http::make_client(io, "https://shop.test/v1", options);
    const retry::http::client own_roots =
        retry::http::make_client(io.get_executor(), tls, "https://shop.test", options);
    api::check(secure.replicas().status().at(0).value == retry::host_service{"shop.test", "443"});
    api::check(own_roots.replicas().status().size() == 1 && options.proxy && options.proxy->port == 3128);
}
