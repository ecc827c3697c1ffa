// Instantiates every coroutine of the public headers, so that CI can check that none warns under a user's flags.
// It has no coroutine of its own, and is never linked.

#include <asio_retry.hpp>
#include <asio_retry/connection_pool.hpp>
#include <asio_retry/dns_replicas.hpp>
#include <asio_retry/for_each.hpp>
#include <asio_retry/http.hpp>
#include <asio_retry/http/client.hpp>
#include <asio_retry/http/read_header.hpp>
#include <asio_retry/http/tls_client.hpp>
#include <asio_retry/ssl.hpp>
#include <asio_retry/tcp.hpp>
#include <asio_retry/testing/inject_faults.hpp>

#include <boost/asio/detached.hpp>
#include <boost/asio/io_context.hpp>

#include <span>
#include <vector>

namespace asio = boost::asio;
namespace http = boost::beast::http;
namespace retry = asio_retry;
using asio::awaitable;
using asio::ip::tcp;
using request = http::request<http::string_body>;

template <class T, class Executor>
void keep_call(awaitable<T, Executor> call) {
    extern void use_address(void*);
    use_address(&call);
}

awaitable<int> get_value();
awaitable<int, asio::io_context::executor_type> get_value_on_io_context();
awaitable<int> ask_server(tcp::socket& server);
awaitable<int> read_response(retry::http::connection& server);
awaitable<int> process_item(int item);
awaitable<std::vector<int>> process_batch(std::span<const int> items);

void make_calls(asio::io_context& io, const retry::policy& policy,
                const retry::connection_pool<tcp::socket>& pool) {
    const auto op = [] { return get_value(); };
    keep_call(retry::async_retry(op, policy));
    keep_call(retry::async_retry(op, policy, retry::as_outcome));
    keep_call(retry::async_retry(get_value_on_io_context, policy));
    keep_call(retry::async_hedge(get_value_on_io_context, policy));
    keep_call(retry::async_hedge(op, policy));
    retry::async_retry(io, op, policy, asio::detached);
    keep_call(retry::async_retry(retry::testing::inject_faults(op, {}), policy));
    keep_call(retry::async_retry(pool.with(ask_server), policy));
    keep_call(retry::when_all(get_value(), get_value()));
    keep_call(retry::when_all(std::vector<awaitable<int>>{}));

    const auto sink = [](int /*item*/, const retry::outcome<int>& /*result*/) {};
    keep_call(retry::async_for_each(std::vector{1}, process_item, sink, policy));
    keep_call(retry::async_for_each_batch(std::vector{1}, process_batch, sink, policy));
}

void make_requests(const retry::http::client& client, const request& get, const retry::policy& policy) {
    keep_call(client.async_request(get, policy));
    keep_call(client.async_request(get, policy, retry::as_outcome));
    keep_call(retry::async_retry(client.with(read_response), policy));
    keep_call(retry::http::async_request([] { return retry::connect_tcp("localhost", "80"); }, get, policy));
}

void use_streams(asio::io_context& io, asio::ssl::context& tls, tcp::socket& socket,
                 boost::beast::flat_buffer& buffer) {
    keep_call(retry::http::tls_client{io, tls, retry::host_service{"localhost", "443"}}.async_request(request{}));
    keep_call(retry::ssl::connect_tls(tls, "localhost", "443"));
    keep_call(retry::http::async_read_final_header<http::string_body>(socket, buffer, http::verb::get));
}
