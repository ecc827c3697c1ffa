#include "certificate.hpp"
#include "http_server.hpp"

#include <asio_retry/http.hpp>
#include <asio_retry/ssl.hpp>

namespace http = boost::beast::http;

namespace {

struct talking_tls : on_real_time {
    /// Gives the server a new self-signed certificate for `names`, and says whether the client trusts it.
    void start(const char* names, bool trusted) {
        const self_signed_certificate certificate{names};
        certificate.serve_from(server_side.native_handle());
        if (trusted) certificate.trust_in(client_side.native_handle());
        server.listen();
    }

    /// Sends each reply on its own connection, which it then drops without a TLS shutdown.
    awaitable<void> serve(std::vector<std::string> replies) {
        for (const std::string& next : replies) {
            tcp::socket socket = co_await server.acceptor.async_accept(use_awaitable);
            asio::ssl::stream<tcp::socket> peer{std::move(socket), server_side};
            co_await peer.async_handshake(asio::ssl::stream_base::server, use_awaitable);
            const char* name = SSL_get_servername(peer.native_handle(), TLSEXT_NAMETYPE_host_name);
            server_name = name != nullptr ? name : "";
            co_await read_request(peer);
            co_await asio::async_write(peer, asio::buffer(next), use_awaitable);
        }
    }

    http::response<http::string_body> get(const char* host, const retry::policy& policy = quickly()) {
        const auto connect = [&] {
            ++attempts;
            return retry::ssl::connect_tls(client_side, host, server.service());
        };
        return run(retry::http::async_request(connect, http::request<http::string_body>{http::verb::get, "/", 11},
                                              policy));
    }

    asio::ssl::context server_side{asio::ssl::context::tls_server};
    asio::ssl::context client_side{asio::ssl::context::tls_client};
    port server{io};
    std::string server_name;
    int attempts = 0;
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(tls, talking_tls)

BOOST_AUTO_TEST_CASE(a_truncated_stream_is_retried) {
    start("DNS:localhost,IP:127.0.0.1", true);
    spawn(serve({"", "HTTP/1.1 200 OK\r\n\r\nno length, no close_notify", reply(503), reply(200, "", "whole"),
                 reply(204)}));
    BOOST_TEST(get("localhost").body() == "whole");
    BOOST_TEST(server_name == "localhost");
    BOOST_TEST(get("127.0.0.1").result_int() == 204U);
    BOOST_TEST(server_name.empty());

    BOOST_TEST(retry::ssl::is_transient(retry::failure{asio::ssl::error::stream_truncated}));
    BOOST_TEST(retry::ssl::is_transient(retry::failure{reset}));
}

BOOST_AUTO_TEST_CASE(an_untrusted_certificate_is_final) {
    start("IP:127.0.0.1", false);
    spawn(serve({reply(200)}));
    const auto error = thrown_by<system_error>([&] { return get("127.0.0.1"); });
    BOOST_TEST(contains(error.what(), "self-signed"));
    BOOST_TEST(!retry::ssl::is_transient(retry::failure{error.code()}));
    BOOST_TEST(attempts == 1);
}

BOOST_AUTO_TEST_CASE(another_hosts_certificate_is_final) {
    start("DNS:other.invalid", true);
    for (const char* host : {"localhost", "127.0.0.1"}) {
        spawn(serve({reply(200)}));
        BOOST_TEST(contains(thrown_by<system_error>([&] { return get(host); }).what(), "mismatch"));
    }
    BOOST_TEST(attempts == 2);
}

BOOST_AUTO_TEST_CASE(names_match_as_in_a_browser) {
    start("DNS:api.test,DNS:f*.w.test,DNS:*.x.test,IP:fe80::1", true);
    const auto matches = [&](const char* name) { // with no look-up, since these names have no address
        spawn(serve({reply(200)}));
        const auto connect = [&] {
            return retry::detail::async_tls_handshake(retry::connect_tcp({server.endpoint()}), client_side, name);
        };
        const http::request<http::string_body> request{http::verb::get, "/", 11};
        const auto send = [&] { return retry::http::async_request(connect, request, quickly(1)); };
        return !!run(retry::async_retry(send, quickly(1), retry::as_outcome));
    };
    BOOST_TEST(matches("api.test."));
    BOOST_TEST(server_name == "api.test");
    BOOST_TEST(matches("foo.x.test"));
    BOOST_TEST(matches("fe80::1%lo"));
    for (const char* other : {"foo.w.test", ".test", "."}) BOOST_TEST(!matches(other), other);
}

BOOST_AUTO_TEST_CASE(a_close_notify_makes_a_pooled_connection_stale_and_session_tickets_do_not) {
    start("IP:127.0.0.1", true);
    using stream = asio::ssl::stream<tcp::socket>;
    const auto notify_only = [&]() -> awaitable<void> {
        tcp::socket socket = co_await server.acceptor.async_accept(use_awaitable);
        socket.set_option(tcp::no_delay{true});
        stream peer{std::move(socket), server_side};
        co_await peer.async_handshake(stream::server, use_awaitable);
        co_await peer.async_shutdown(use_awaitable); // which then waits for ours, and sends no FIN
    };
    std::vector<stream> pool;
    spawn(notify_only());
    pool.push_back(run(retry::ssl::connect_tls(client_side, "127.0.0.1", server.service())));
    spawn(serve({reply(201)}));
    pool.push_back(run(retry::ssl::connect_tls(client_side, "127.0.0.1", server.service())));
    run(pool.back().next_layer().async_wait(tcp::socket::wait_read, use_awaitable));

    const auto lend = [&]() -> awaitable<stream*> { co_return &pool.at(static_cast<std::size_t>(attempts++)); };
    const http::request<http::string_body> post{http::verb::post, "/", 11, "data"};
    BOOST_TEST(run(retry::http::async_request(lend, post, quickly(1))).result_int() == 201U);
    BOOST_TEST(attempts == 2);
}

BOOST_AUTO_TEST_CASE(a_timeout_interrupts_the_handshake) {
    server.listen();
    BOOST_TEST(thrown_by<retry::retry_error>([&] {
                   return get("127.0.0.1", quickly(2).attempt_timeout(20ms));
               }).code() == timed_out);
}

BOOST_AUTO_TEST_SUITE_END()
