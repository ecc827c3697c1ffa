#pragma once

// What the manual's snippets take for granted.

#include "../interop/record_formats.hpp"

#include <asio_retry.hpp>
#include <asio_retry/connection_pool.hpp>
#include <asio_retry/for_each.hpp>
#include <asio_retry/http.hpp>
#include <asio_retry/http/testing.hpp>
#include <asio_retry/http/tls_client.hpp>
#include <asio_retry/replicas.hpp>
#include <asio_retry/ssl.hpp>
#include <asio_retry/tcp.hpp>
#include <asio_retry/testing.hpp>

#include <boost/asio.hpp>
#include <boost/asio/experimental/awaitable_operators.hpp>
#include <boost/asio/experimental/channel.hpp>
#include <boost/scope_exit.hpp>
#include <boost/test/unit_test.hpp>

#include <format>
#include <iostream>
#include <ranges>
#include <sstream>
#include <stop_token>

namespace asio = boost::asio;
using asio::awaitable;
using asio::use_awaitable;
using asio::ip::tcp;
using namespace std::chrono_literals;

awaitable<tcp::socket> connect_to_test_server();
asio_retry::host_service get_test_server_address();

// The library, except that whatever host a snippet names, it reaches the running test's own port.
namespace retry {
using namespace asio_retry;

template <class... Arguments>
auto connect_tcp(const Arguments&... arguments) -> decltype(asio_retry::connect_tcp(arguments...)) {
    return connect_to_test_server();
}

[[nodiscard]] inline replica_set<host_service> dns_replicas(std::string_view /*host*/, std::string_view /*service*/,
                                                            const dns_options& /*options*/ = {}) {
    return replica_set<host_service>{std::vector{get_test_server_address()}};
}
} // namespace retry
