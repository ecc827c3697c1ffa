#include "certificate.hpp"
#include "http_server.hpp"

#include <asio_retry/http/tls_client.hpp>

namespace http = boost::beast::http;

namespace {

/// A keep-alive server, whose certificate the client trusts for `names`.
struct tls_origin {
    tls_origin(spawner& host, asio::ssl::context& client_side, const char* names) : place{host.io} {
        const self_signed_certificate certificate{names};
        certificate.serve_from(server_side.native_handle());
        certificate.trust_in(client_side.native_handle());
        place.listen();
        host.spawn(accept(host));
    }

    awaitable<void> accept(spawner& host) {
        for (;;) {
            tcp::socket socket = co_await place.acceptor.async_accept(use_awaitable);
            ++connections;
            sessions.push_back(host.spawn(serve(std::move(socket))));
        }
    }

    awaitable<void> serve(tcp::socket socket) {
        if (!proxy_responses.empty()) { // it is a proxy too
            connect_requests.push_back(co_await read_request(socket));
            const std::string response = proxy_responses.at(connect_requests.size() - 1);
            co_await asio::async_write(socket, asio::buffer(response), use_awaitable);
            if (!response.starts_with("HTTP/1.0 200")) co_return;
        }
        asio::ssl::stream<tcp::socket> peer{std::move(socket), server_side};
        co_await peer.async_handshake(asio::ssl::stream_base::server, use_awaitable);
        const char* name = SSL_get_servername(peer.native_handle(), TLSEXT_NAMETYPE_host_name);
        server_name = name != nullptr ? name : "";
        resumed += SSL_session_reused(peer.native_handle());
        for (const std::string answer = reply(200, "", "ok");;) {
            requests.push_back(co_await read_request(peer));
            co_await asio::async_write(peer, asio::buffer(answer), use_awaitable);
        }
    }

    [[nodiscard]] retry::host_service address() const { return {"127.0.0.1", place.service()}; }

    asio::ssl::context server_side{asio::ssl::context::tls_server};
    port place;
    int connections = 0;
    int resumed = 0;
    std::vector<std::shared_ptr<spawned<std::monostate>>> sessions;
    std::string server_name;
    std::vector<std::string> requests;
    std::vector<std::string> proxy_responses;
    std::vector<std::string> connect_requests;
};

struct with_tls_client : on_real_time {
    auto post(const retry::http::client& through) {
        const http::request<http::string_body> request{http::verb::post, "/", 11, "body"};
        return run(through.async_request(request, quickly(), retry::as_outcome));
    }

    asio::ssl::context trusting{asio::ssl::context::tls_client};
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(tls_client, with_tls_client)

BOOST_AUTO_TEST_CASE(verifies_the_named_host_and_keeps_its_connection) {
    const tls_origin server{*this, trusting, "DNS:shop.test"};
    const retry::http::tls_client client{io, trusting, server.address(), {.host = "Shop.Test:8443"}};
    for (int i = 0; i < 3; ++i) BOOST_TEST(post(client).value().body() == "ok");
    BOOST_TEST(server.connections == 1);
    BOOST_TEST(server.server_name == "Shop.Test");
    BOOST_TEST(contains(server.requests.back(), "Host: Shop.Test:8443\r\n"));

    const retry::http::tls_client by_address{io, trusting, server.address()};
    BOOST_TEST(post(by_address).report().reason == end_reason::not_retryable);
    BOOST_TEST(server.requests.size() == 3U);
}

BOOST_AUTO_TEST_CASE(moves_on_from_a_wrong_certificate_and_ejects_that_replica) {
    const tls_origin wrong{*this, trusting, "DNS:other.test"};
    const tls_origin right{*this, trusting, "IP:127.0.0.1"};
    const retry::replica_set<retry::host_service> replicas{
        {wrong.address(), right.address()},
        {.choice = retry::replica_choice::in_order, .eject_after = 1, .eject_for = retry::constant(1h)}};
    const retry::http::tls_client client{io, trusting, replicas};

    BOOST_TEST(post(client).report().attempts == 2);
    BOOST_TEST(post(client).report().attempts == 1);
    BOOST_TEST(replicas.status()[0].ejected);
    BOOST_TEST(wrong.requests.empty());
    BOOST_TEST(right.requests.size() == 2U);
}

BOOST_AUTO_TEST_CASE(even_a_post_moves_on_from_a_replica_that_wants_a_certificate) {
    for (const int version : {TLS1_2_VERSION, TLS1_3_VERSION}) {
        SSL_CTX_set_max_proto_version(trusting.native_handle(), version);
        tls_origin strict{*this, trusting, version == TLS1_2_VERSION ? "IP:127.0.0.1,DNS:a" : "IP:127.0.0.1,DNS:b"};
        strict.server_side.set_verify_mode(asio::ssl::verify_peer | asio::ssl::verify_fail_if_no_peer_cert);
        const tls_origin easy{*this, trusting,
                              version == TLS1_2_VERSION ? "IP:127.0.0.1,DNS:c" : "IP:127.0.0.1,DNS:d"};
        const retry::replica_set<retry::host_service> replicas{
            {strict.address(), easy.address()}, {.choice = retry::replica_choice::in_order, .eject_after = 1}};
        BOOST_TEST(post(retry::http::tls_client{io, trusting, replicas}).report().reason == end_reason::succeeded);
        BOOST_TEST(replicas.status()[0].ejected);
        io.poll(); // the servers' sessions end while they are still there
    }
}

BOOST_AUTO_TEST_CASE(says_goodbye_and_resumes_its_session_with_the_name_of_a_replica) {
    const tls_origin server{*this, trusting, "DNS:found.test"};
    retry::host_service found = server.address();
    found.name = "found.test";
    const retry::http::tls_client client{io, trusting, found, {.max_idle = 0}};
    for (int i = 0; i < 3; ++i) BOOST_TEST(post(client).value().body() == "ok");
    BOOST_TEST(server.resumed == 2);
    BOOST_TEST(retry::failure{server.sessions.at(0)->error}.code() ==
               error_code{asio::error::eof}); // not truncated
    BOOST_TEST(run(retry::ssl::connect_tls(trusting, found)).lowest_layer().is_open());
}

BOOST_AUTO_TEST_CASE(any_pool_tells_a_session_ticket_from_an_answer_that_was_not_read) {
    using stream = asio::ssl::stream<tcp::socket>;
    const tls_origin server{*this, trusting, "IP:127.0.0.1"};
    const retry::connection_pool<stream> pool{server.address(), [&](const retry::host_service& where) {
                                                  return retry::ssl::connect_tls(trusting, where);
                                              }};
    const auto has_bytes = [](stream& lent) {
        return lent.next_layer().async_wait(tcp::socket::wait_read, use_awaitable);
    };
    const auto reads_one_byte = [](stream& lent) -> awaitable<char> {
        const std::string request = "GET / HTTP/1.1\r\n\r\n";
        co_await asio::async_write(lent, asio::buffer(request), use_awaitable);
        char first = 0;
        co_await lent.async_read_some(asio::buffer(&first, 1), use_awaitable);
        co_return first;
    };
    run(retry::async_retry(pool.with(has_bytes)));
    BOOST_TEST(run(retry::async_retry(pool.with(reads_one_byte))) == 'H');
    BOOST_TEST(server.connections == 1);
    BOOST_TEST(run(retry::async_retry(pool.with(reads_one_byte))) == 'H'); // the rest is inside the TLS layer
    BOOST_TEST(server.connections == 2);
}

BOOST_AUTO_TEST_CASE(a_connect_does_not_refer_to_the_context_object) {
    auto context = std::make_unique<asio::ssl::context>(asio::ssl::context::tls_client);
    tls_origin server{*this, *context, "IP:127.0.0.1"};
    const retry::http::tls_client client{io, *context, server.address()};
    context.reset(); // as it may be while a connect continues in the background
    BOOST_TEST(post(client).value().body() == "ok");
}

BOOST_AUTO_TEST_CASE(a_tunnel_is_retried_until_it_opens_and_is_then_pooled) {
    tls_origin server{*this, trusting, "DNS:shop.test"};
    server.proxy_responses = {reply(503, "", "page"), "", "HTTP/1.0 200 Connection established\r\n\r\n"};
    const retry::http::proxy_options proxy{"127.0.0.1", server.place.endpoint().port(), "app", "hunter2"};
    const retry::http::tls_client client{io, trusting, retry::host_service{"shop.test", "https"}, {.proxy = proxy}};
    const retry::report first = post(client).report();
    BOOST_TEST(first.attempts == 3);
    BOOST_TEST(first.failures.at(0).code() == refused);
    BOOST_TEST(contains(first.failures.at(0).message(), "responded to CONNECT shop.test:443 with HTTP 503"));
    BOOST_TEST(post(client).value().body() == "ok");
    BOOST_TEST(server.connections == 3);
    BOOST_TEST(server.connect_requests.at(2) == "CONNECT shop.test:443 HTTP/1.1\r\nHost: shop.test:443\r\n"
                                                "Proxy-Authorization: Basic YXBwOmh1bnRlcjI=\r\n\r\n");
    BOOST_TEST(server.server_name == "shop.test");
    BOOST_TEST(!server.requests.at(0).contains("Proxy"));
    BOOST_TEST(server.requests.at(0).starts_with("POST / "));
}

BOOST_AUTO_TEST_CASE(a_407_is_final_and_counts_against_no_replica) {
    tls_origin server{*this, trusting, "DNS:shop.test"};
    server.proxy_responses = {reply(407)};
    const retry::replica_set<retry::host_service> replicas{{{"a.test", "443"}, {"b.test", "443"}},
                                                           {.eject_after = 1}};
    const retry::http::tls_client client{
        io, trusting, replicas, {.proxy = {{"127.0.0.1", server.place.endpoint().port()}}}};
    const retry::report ended = post(client).report();
    BOOST_TEST(ended.attempts == 1);
    BOOST_TEST(ended.code() == retry::http::status_error(407));
    BOOST_TEST(contains(ended.last_failure()->message(), "requires a user and a password"));
    for (const auto& replica : replicas.status()) BOOST_TEST(!replica.ejected);
}

BOOST_AUTO_TEST_SUITE_END()
