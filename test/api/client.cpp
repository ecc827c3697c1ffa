// The HTTP client, host_service, and outcomes of requests.

#include "check.hpp"

#include <asio_retry/http/client.hpp>
#include <asio_retry/http/testing.hpp>
#include <asio_retry/http/tls_client.hpp>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/use_future.hpp>

#include <sstream>
#include <vector>

namespace asio = boost::asio;
namespace http = boost::beast::http;
namespace retry = asio_retry;
using namespace std::chrono_literals;

namespace {

asio::awaitable<bool> all_are_refused(retry::http::client plain, retry::http::tls_client secure,
                                      retry::host_service server) {
    const http::request<http::string_body> request{http::verb::get, "/", 11};
    const auto policy = retry::policy{}.max_attempts(2).backoff(retry::constant(1ms));
    const auto connect = [&] { return retry::connect_tcp(server); };
    const retry::http::limits limits{.body = 1024};

    int refused = 0;
    const auto count = [&](const retry::outcome<http::response<http::string_body>>& ended) {
        if (ended.report().code() == asio::error::connection_refused && ended.report().attempts == 2) ++refused;
    };
    count(co_await plain.async_request(request, policy, retry::as_outcome));
    count(co_await secure.async_request<http::string_body>(request, policy, retry::as_outcome));
    count(co_await retry::http::async_request(connect, request, policy, retry::as_outcome));
    count(co_await retry::http::async_request(connect, request, policy, limits, retry::as_outcome));
    try {
        co_await plain.async_request(request, policy);
    } catch (const retry::retry_error&) {
        ++refused;
    }
    co_return refused == 5;
}

asio::awaitable<http::response<http::string_body>> echo_key(http::request<http::string_body> request) {
    co_return http::response<http::string_body>{http::status::bad_request, 11, std::string{request["Key"]}};
}

asio::awaitable<bool> throws_response_error(retry::http::client client) {
    const auto op = client.with([](retry::http::connection& server) {
        return server.async_send(http::request<http::string_body>{http::verb::post, "/", 11});
    });
    try {
        co_await retry::async_retry(op, retry::policy{});
    } catch (const retry::http::response_error& thrown) {
        co_return thrown.header().result_int() == 400 && thrown.body() == "k";
    }
    co_return false;
}

} // namespace

void api::use_client() {
    asio::io_context io;
    asio::ip::tcp::acceptor not_listening{io, asio::ip::tcp::v4()};
    not_listening.bind({asio::ip::address_v4::loopback(), 0});
    const std::string port = std::to_string(not_listening.local_endpoint().port());

    const retry::host_service server{"127.0.0.1", port};
    const retry::replica_set<retry::host_service> replicas{std::vector{server}};
    const retry::http::client_options options{
        .max_idle = 8, .idle_timeout = 5s, .limits = {.body = 1024}, .host = "shop.test"};
    asio::ssl::context tls{asio::ssl::context::tls_client};

    const retry::http::client plain{io, replicas};
    const retry::http::client alone{io.get_executor(), server, options};
    const retry::http::tls_client secure{io, tls, replicas, options};
    const retry::http::tls_client secure_alone{io.get_executor(), tls, server};

    auto refused = asio::co_spawn(io, all_are_refused(plain, secure, server), asio::use_future);
    const retry::http::client in_memory = retry::testing::make_http_client(
        io, echo_key,
        {.default_headers = {{"Key", "k"}},
         .classify_response = [](const http::response_header<>&, const std::string& body) { return body == "k"; },
         .proxy = {{.host = "proxy.test", .port = 3128, .user = "app", .password = "secret"}}});
    auto has_thrown = asio::co_spawn(io, throws_response_error(in_memory), asio::use_future);
    io.run();
    check(has_thrown.get());

    std::ostringstream text;
    text << server;
    check(refused.get() && text.str() == server.host + ':' + server.service &&
          alone.replicas().status().at(0).value == secure_alone.replicas().status().at(0).value);
}
