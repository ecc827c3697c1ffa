// Connections, and HTTP on a stream that the caller lends.

#include "check.hpp"

#include <asio_retry/http.hpp>
#include <asio_retry/ssl.hpp>
#include <asio_retry/tcp.hpp>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/read_until.hpp>
#include <boost/asio/use_future.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/tcp_stream.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/vector_body.hpp>
#include <boost/beast/http/write.hpp>

namespace asio = boost::asio;
namespace http = boost::beast::http;
namespace retry = asio_retry;
using asio::ip::tcp;
using namespace std::chrono_literals;

namespace {

using api::check;

asio::awaitable<void> answer_one_request(tcp::socket& peer, std::string status) {
    std::string request;
    co_await asio::async_read_until(peer, asio::dynamic_buffer(request), "\r\n\r\n", asio::use_awaitable);
    asio::write(peer, asio::buffer("HTTP/1.1 " + status + "\r\nRetry-After: 0\r\nContent-Length: 0\r\n\r\n"));
}

asio::awaitable<void> exchanges() {
    tcp::acceptor server{co_await asio::this_coro::executor, tcp::endpoint{asio::ip::address_v4::loopback(), 0}};
    const std::string port = std::to_string(server.local_endpoint().port());
    const std::vector<tcp::endpoint> addresses{server.local_endpoint()};

    boost::beast::tcp_stream kept{co_await retry::connect_tcp(addresses)};
    tcp::socket peer = server.accept();
    const auto answer = [&](const std::string& status) {
        asio::co_spawn(peer.get_executor(), answer_one_request(peer, status), asio::detached);
    };

    const auto borrow = [&]() -> asio::awaitable<std::reference_wrapper<boost::beast::tcp_stream>> {
        co_return kept;
    };
    static_assert(retry::http::connector<decltype(borrow)>);
    http::request<http::empty_body> request{http::verb::get, "/", 11};
    request.set(http::field::host, "shop.test");
    const retry::http::limits limits{.header = 1000, .body = 1000};
    answer("200 OK");
    check((co_await retry::http::async_request<http::vector_body<char>>(borrow, request)).result_int() == 200);
    answer("404 No");
    check((co_await retry::http::async_request<http::vector_body<char>>(borrow, request, retry::policy{}, limits))
              .result_int() == 404);

    answer("503 Busy");
    http::write(kept, request);
    boost::beast::flat_buffer buffer;
    const auto parser = co_await retry::http::async_read_final_header<http::vector_body<char>>(
        kept, buffer, http::verb::get, limits);
    const auto judge = [&](retry::attempt& attempt) {
        return retry::http::check_status(parser->get().base(), attempt);
    };
    const retry::failure busy{co_await retry::async_retry(judge, retry::policy{})};
    check(busy.code() == retry::http::status_error(503) &&
          busy.code() == retry::http::status_error(http::status::service_unavailable));
    check(retry::http::is_transient(busy) && !retry::ssl::is_transient(busy));
    check(retry::http::is_retryable(429) && !retry::http::is_retryable(http::status::ok));
    check(retry::http::parse_retry_after("3", std::chrono::system_clock::now()) == 3s);

    check((co_await retry::connect_tcp("127.0.0.1", port)).is_open());
    asio::ssl::context tls{asio::ssl::context::tls_client};
    const auto secure = [&] { return retry::ssl::connect_tls(tls, "127.0.0.1", port); };
    check(
        !co_await retry::async_retry(secure, retry::policy{}.deadline(10ms), retry::as_outcome)); // nothing answers
}

} // namespace

void api::use_adapters() {
    asio::io_context io;
    auto done = asio::co_spawn(io, exchanges(), asio::use_future);
    io.run();
    done.get();
}
