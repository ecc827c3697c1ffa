// Plain requests through a proxy. tls_client.cpp tests the tunnels.

#include "http_origins.hpp"

BOOST_FIXTURE_TEST_SUITE(http_proxy, two_origins)

BOOST_AUTO_TEST_CASE(a_plain_request_is_forwarded_in_absolute_form) {
    const retry::http::proxy_options proxy{"127.0.0.1", b.place.endpoint().port(), "app", "hunter2"};
    const retry::http::client proxied{io, retry::host_service{"shop.test", "http"}, {.proxy = proxy}};
    BOOST_TEST(send(proxied).value().body() == "ok");
    BOOST_TEST(contains(b.requests.at(0), "GET http://shop.test:80/ HTTP/1.1\r\nHost: shop.test\r\n"));
    BOOST_TEST(contains(b.requests.at(0), "Proxy-Authorization: Basic YXBwOmh1bnRlcjI=\r\n"));
    run(proxied.async_request(message{http::verb::get, "@other.test/", 11}));
    BOOST_TEST(contains(b.requests.at(1), "GET http://shop.test:80/@other.test/ "));
    BOOST_TEST(b.peers.size() == 1U);

    b.answer = reply(407);
    const retry::report rejected = send(proxied, http::verb::post).report();
    BOOST_TEST(rejected.reason == end_reason::not_retryable);
    BOOST_TEST(
        contains(rejected.last_failure()->message(), b.place.service() + " rejected the user or the password"));
}

BOOST_AUTO_TEST_CASE(a_post_is_retried_while_the_proxy_is_down) {
    const retry::http::client proxied{io, b.address(), {.proxy = {{"127.0.0.1", a.place.endpoint().port()}}}};
    const retry::report ended = send(proxied, http::verb::post, quickly(3)).report();
    BOOST_TEST(ended.attempts == 3);
    BOOST_TEST(contains(ended.last_failure()->message(), "connect to the proxy 127.0.0.1:" + a.place.service()));
    BOOST_TEST(b.peers.empty());
}

BOOST_AUTO_TEST_CASE(an_invalid_proxy_is_rejected_without_its_credentials) {
    const auto get_message = [&](const retry::http::proxy_options& proxy) -> std::string {
        return thrown_by<std::invalid_argument>(
                   [&] { return retry::http::client{io, b.address(), {.proxy = proxy}}; })
            .what();
    };
    BOOST_TEST(contains(get_message({.host = "proxy.test", .port = 70000}),
                        "proxy.port must be from 1 to 65535, got 70000"));
    BOOST_TEST(contains(get_message({.host = "proxy.test", .user = "a:b"}), "proxy.user"));
    BOOST_TEST(contains(get_message({.host = "http://app:hunter2@proxy.test"}), "proxy.host"));
    BOOST_TEST(!get_message({.host = "http://app:hunter2@proxy.test"}).contains("hunter2"));
}

BOOST_AUTO_TEST_SUITE_END()
