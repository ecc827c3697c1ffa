// Requests and reads inside other calls, on real sockets.

#include "http_server.hpp"

#include <asio_retry/http/client.hpp>

#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/experimental/awaitable_operators.hpp>

namespace nested_requests {

namespace http = boost::beast::http;
using message = http::request<http::string_body>;

/// Answers one request on each connection.
struct with_origin : on_real_time {
    void start(std::string answer, std::function<void()> on_request = [] {}) {
        place.listen();
        spawn(serve(std::move(answer), std::move(on_request)));
    }

    awaitable<void> serve(std::string answer, std::function<void()> on_request) {
        for (;;) {
            tcp::socket peer = co_await place.acceptor.async_accept(use_awaitable);
            co_await read_request(peer);
            ++requests;
            on_request();
            co_await async_sleep(1ms);
            co_await asio::async_write(peer, asio::buffer(answer), use_awaitable);
        }
    }

    /// The report of a call whose attempts send a request and then fail retryably.
    retry::report send_then_fail(const std::function<message(retry::attempt&)>& make, const retry::policy& outer) {
        const std::function<awaitable<void>(retry::attempt&)> op = [&](retry::attempt& attempt) -> awaitable<void> {
            const message request = make(attempt);
            co_await client.async_request(request, quickly());
            throw system_error{reset};
        };
        requests = 0;
        return run(retry::async_retry(op, outer, retry::as_outcome)).report();
    }

    static message post(const std::string& key = "") {
        message request{http::verb::post, "/", 11, "amount=10"};
        if (!key.empty()) request.set("Idempotency-Key", key);
        return request;
    }

    const message get{http::verb::get, "/", 11};
    const std::string ok = reply(200, "Connection: close\r\n");
    port place{io};
    retry::http::client client{io, retry::host_service{"127.0.0.1", place.service()}};
    int requests = 0;
};

BOOST_FIXTURE_TEST_SUITE(nested_requests, with_origin)

BOOST_AUTO_TEST_CASE(a_post_that_is_raced_against_a_timer_commits_and_carries_the_time_left) {
    using namespace asio::experimental::awaitable_operators;
    const retry::http::client bank{
        io, retry::host_service{"127.0.0.1", place.service()}, {.deadline_header = "Time-Left"}};
    place.listen();
    std::string received;
    const auto serve_once = [&]() -> awaitable<void> {
        tcp::socket peer = co_await place.acceptor.async_accept(use_awaitable);
        received = co_await read_request(peer);
        co_await asio::async_write(peer, asio::buffer(ok), use_awaitable);
    };
    spawn(serve_once());
    const auto place_order = [&]() -> awaitable<void> {
        co_await (bank.async_request(post(), quickly()) || async_sleep(1h));
        throw system_error{reset};
    };
    const retry::report report =
        run(retry::async_retry(place_order, quickly().deadline(10s), retry::as_outcome)).report();
    BOOST_TEST((report.attempts == 1 && report.committed));
    BOOST_TEST(contains(received, "Time-Left: "));
}

BOOST_AUTO_TEST_CASE(a_post_commits_the_attempts_around_it_up_to_the_call_whose_key_it_carries) {
    start(ok);
    const auto unkeyed = [](retry::attempt&) { return post(); };
    BOOST_TEST((send_then_fail(unkeyed, quickly()).committed && requests == 1));
    const auto own_key = [](retry::attempt& attempt) { return post(std::to_string(attempt.number())); };
    BOOST_TEST((send_then_fail(own_key, quickly()).committed && requests == 1));
    const auto outer_key = [](retry::attempt& attempt) { return post(std::string{attempt.idempotency_key()}); };
    BOOST_TEST((send_then_fail(outer_key, quickly()).attempts == 4 && requests == 4));

    BOOST_TEST((send_then_fail(unkeyed, quickly().idempotent()).attempts == 4 && requests == 4));
    BOOST_TEST((!send_then_fail([&](retry::attempt&) { return get; }, quickly()).committed && requests == 4));
}

BOOST_AUTO_TEST_CASE(a_helper_does_not_wait_for_a_hint_that_outlasts_the_enclosing_deadline) {
    start(reply(503, "Retry-After: 120\r\nConnection: close\r\n"));
    const auto helper = [&]() -> awaitable<unsigned> {
        co_return (co_await client.async_request(get, quickly().deadline(1h))).result_int();
    };
    BOOST_TEST(run(retry::async_retry(helper, quickly().deadline(60s))) == 503U);
    BOOST_TEST(requests == 1);
}

BOOST_AUTO_TEST_CASE(a_request_of_one_attempt_is_retried_by_the_call_around_it) {
    const auto once = [&] { return client.async_request(post(), quickly(1)); };
    const retry::report report = run(retry::async_retry(once, quickly(), retry::as_outcome)).report();
    BOOST_TEST((report.attempts == 4 && !report.committed));
}

BOOST_AUTO_TEST_CASE(a_weak_cancellation_after_a_post_was_sent_leaves_its_answer) {
    asio::cancellation_signal signal;
    start(ok, [&] { signal.emit(asio::cancellation_type::total); });
    unsigned status = 0;
    const auto pay = [&]() -> awaitable<unsigned> {
        const message request = post();
        co_return (co_await client.async_request(request, quickly())).result_int();
    };
    const auto handler = [&](const std::exception_ptr& error, unsigned given) { status = error ? 1 : given; };
    retry::async_retry(io, pay, quickly(), asio::bind_cancellation_slot(signal.slot(), handler));
    while (status == 0 && io.run_one_for(20s) > 0) {}
    BOOST_TEST((status == 200U && requests == 1));
}

struct half_a_message : on_real_time {
    half_a_message() {
        place.listen();
        socket.connect(place.endpoint());
        place.acceptor.accept(peer);
        asio::write(peer, asio::buffer("AB", 2));
        socket.wait(tcp::socket::wait_read);
    }

    port place{io};
    tcp::socket socket{io};
    tcp::socket peer{io};
    std::array<char, 4> bytes{};
};

BOOST_FIXTURE_TEST_CASE(a_read_that_timed_out_midway_does_not_go_on_from_there, half_a_message) {
    const auto read = [&](retry::attempt& attempt) {
        if (attempt.number() > 1) asio::write(peer, asio::buffer("CDEFGH", 6));
        return asio::async_read(socket, asio::buffer(bytes), use_awaitable);
    };
    const auto ended = run(retry::async_retry(read, quickly().attempt_timeout(20ms), retry::as_outcome));
    BOOST_TEST(ended.report().reason == end_reason::committed);
}

BOOST_FIXTURE_TEST_CASE(a_read_that_is_cancelled_midway_gives_its_own_code_and_count, half_a_message) {
    const auto read = [&] { return asio::async_read(socket, asio::buffer(bytes), asio::deferred); };
    asio::cancellation_signal signal;
    std::optional<std::pair<error_code, std::size_t>> given;
    const auto handler = [&](error_code code, std::size_t count) { given.emplace(code, count); };
    retry::async_retry(io, read, quickly(), asio::bind_cancellation_slot(signal.slot(), handler));
    io.poll();
    signal.emit(asio::cancellation_type::partial);
    io.run();
    BOOST_TEST((given == std::pair{aborted, std::size_t{2}}));
}

BOOST_AUTO_TEST_SUITE_END()

} // namespace nested_requests
