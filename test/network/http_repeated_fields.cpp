#include "http_origins.hpp"

BOOST_FIXTURE_TEST_SUITE(http_repeated_fields, two_origins)

BOOST_AUTO_TEST_CASE(a_keep_alive_timeout_is_read_from_any_line) {
    b.answer = reply(200, "Keep-Alive: max=100\r\nKeep-Alive: timeout=0\r\n");
    const retry::http::client single_server{io, b.address()};
    for (int count = 0; count < 2; ++count) BOOST_TEST(send(single_server).value().result_int() == 200U);
    BOOST_TEST(b.peers.size() == 2U);
}

BOOST_AUTO_TEST_CASE(a_requests_close_option_is_read_from_any_line) {
    const retry::http::client single_server{io, b.address()};
    message request{http::verb::get, "/", 11};
    request.insert(http::field::connection, "TE");
    request.insert(http::field::connection, "close");
    for (int count = 0; count < 2; ++count) {
        BOOST_TEST(run(single_server.async_request(request)).result_int() == 200U);
    }
    BOOST_TEST(b.peers.size() == 2U);
}

BOOST_AUTO_TEST_CASE(the_longest_retry_after_applies) {
    const retry::http::client single_server{io, b.address()};
    b.answer = reply(429, "Retry-After: 0\r\nRetry-After: 3600\r\nRetry-After: 0\r\n");
    BOOST_TEST(send(single_server, http::verb::get, quickly().deadline(1min)).report().attempts == 1);
}

BOOST_AUTO_TEST_SUITE_END()
