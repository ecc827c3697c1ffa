#include "harness.hpp"

#include <asio_retry/websocket.hpp>

#include <boost/beast/core/error.hpp>
#include <boost/beast/websocket/error.hpp>

namespace {

bool passes(error_code code) { return retry::websocket::is_transient(retry::failure{code}); }

struct upgrading : on_virtual_time {
    /// Two attempts, each answered with this status and a `Retry-After` of a minute.
    retry::report answered_with(unsigned status, const retry::policy& policy = every_second(2)) {
        boost::beast::http::response_header<> response;
        response.result(status);
        response.set(boost::beast::http::field::retry_after, "60");
        const auto op = [&](retry::attempt& attempt) { return retry::websocket::check_upgrade(response, attempt); };
        return run(retry::async_retry(op, policy.retry_if(retry::websocket::is_transient), retry::as_outcome))
            .report();
    }
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(websocket_failures, upgrading)

BOOST_AUTO_TEST_CASE(a_refused_upgrade_is_retried_as_its_status_says) {
    BOOST_TEST(answered_with(101).reason == end_reason::succeeded);
    BOOST_TEST(answered_with(503).elapsed >= 1min);
    for (const unsigned status : {200U, 302U, 401U, 404U}) {
        BOOST_TEST(answered_with(status).reason == end_reason::not_retryable);
        BOOST_TEST(answered_with(status).code() == retry::http::status_error(status));
    }
    BOOST_TEST(answered_with(404, every_second(2).retry_on(retry::http::status_error(404))).elapsed >= 1min);
}

BOOST_AUTO_TEST_CASE(only_some_close_codes_are_transient) {
    std::vector<int> transient;
    std::vector<int> clear;
    for (std::uint16_t number = 0; number < 5000; ++number) {
        const error_code code = retry::websocket::check_close(number);
        if (passes(code)) transient.push_back(number);
        if (!code) clear.push_back(number);
    }
    BOOST_TEST(transient == (std::vector{1001, 1006, 1011, 1012, 1013, 1014}));
    BOOST_TEST(clear == (std::vector{0, 1000, 1005}));
    BOOST_TEST(retry::websocket::close_error(1008).message() == "WebSocket close 1008 (policy violation)");
    BOOST_TEST(retry::websocket::close_error(4000).message() == "WebSocket close 4000");
}

BOOST_AUTO_TEST_CASE(drops_and_idle_timeouts_are_transient_but_not_a_broken_protocol) {
    namespace beast = boost::beast;
    BOOST_TEST(passes(asio::error::eof));
    BOOST_TEST(passes(reset));
    BOOST_TEST(passes(beast::error::timeout));
    BOOST_TEST(!passes(beast::websocket::error::bad_opcode));
    BOOST_TEST(!passes(beast::websocket::error::message_too_big));
    BOOST_TEST(!passes(beast::websocket::error::closed)); // only its reason can tell
}

BOOST_AUTO_TEST_SUITE_END()
