// A request and the time that its caller has left.

#include "http_origins.hpp"

BOOST_FIXTURE_TEST_SUITE(http_time_left, two_origins)

BOOST_AUTO_TEST_CASE(no_request_starts_once_the_time_is_up) {
    retry::testing::virtual_time time{io};
    client = {io, b.address()};
    const auto dawdles = client.with([&](retry::http::connection& server) -> awaitable<void> {
        const message payment{http::verb::post, "/", 11};
        time.stall(2s); // as a busy context does, whose timers have yet to run
        co_await server.async_send(payment);
    });
    const auto late = spawn(retry::async_retry(dawdles, quickly().deadline(1s), retry::as_outcome));
    run_until([&] { return late->done && b.closed == 1; });
    BOOST_TEST(late->get().report().reason == end_reason::deadline_exceeded);
    BOOST_TEST(!late->get().report().committed);
    BOOST_TEST(b.requests.empty());
}

BOOST_AUTO_TEST_CASE(a_504_counts_only_if_the_server_was_given_time_enough) {
    retry::testing::virtual_time time{io};
    const retry::circuit_breaker breaker{{.min_attempts = 4}};
    client = {io, b.address(), {.deadline_header = "Time-Left"}};
    b.answer = "hang";
    const auto exchange = [&](retry::duration time_left, retry::duration latency, int status) {
        const message get{http::verb::get, "/", 11};
        const std::size_t before = b.requests.size();
        const auto call = spawn(client.async_request(get, quickly(1).breaker(breaker).deadline(time_left)));
        run_until([&] { return b.requests.size() > before; });
        time.stall(latency);
        asio::write(b.peers.back(), asio::buffer(reply(status)));
        run_until([&] { return call->done; });
        BOOST_REQUIRE(breaker.state() == retry::circuit_state::closed || time_left > 1s);
    };
    exchange(5s, 100ms, 200);                                          // which makes 20 ms a short timeout
    for (int count = 0; count < 6; ++count) exchange(20ms, 19ms, 504); // the server used all of the time
    for (int count = 0; count < 6; ++count) exchange(20ms, 0ms, 504);  // the server rejected the request at once
    BOOST_TEST(!client.replicas().status()[0].ejected);

    for (int count = 0; count < 3; ++count) exchange(5s, 0ms, 504);
    BOOST_TEST(breaker.state() == retry::circuit_state::open);
}

BOOST_AUTO_TEST_SUITE_END()
