#include "http_server.hpp"

#include <asio_retry/failover.hpp>
#include <asio_retry/http.hpp>
#include <asio_retry/tcp.hpp>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/post.hpp>
#include <boost/beast/core/error.hpp>
#include <boost/beast/http/file_body.hpp>

#include <filesystem>
#include <fstream>

namespace http = boost::beast::http;
using http::verb;

namespace {

using request = http::request<http::string_body>;
using borrowed = std::shared_ptr<tcp::socket>;

/// Ends a reply after which the server says no more.
constexpr const char* hang = "hang";

/// A server that answers each request with the next reply, and closes after any but a whole keep-alive one.
struct talking_http : on_real_time {
    talking_http() {
        server.listen();
        spawn(accept());
    }

    awaitable<void> accept() {
        for (;;) spawn(serve(co_await server.acceptor.async_accept(use_awaitable)));
    }

    awaitable<void> serve(tcp::socket peer) {
        do {
            requests.push_back(co_await read_request(peer));
            const std::string next = replies.at(requests.size() - 1);
            const bool hangs = next.ends_with(hang);
            co_await asio::async_write(peer, asio::buffer(next, next.size() - (hangs ? 4 : 0)), use_awaitable);
            if (hangs && on_hang) on_hang();
            if (hangs) co_await async_sleep(1h);
        } while (keeps_alive);
    }

    awaitable<borrowed> borrow() {
        if (!pooled || !pooled->is_open()) {
            pooled = std::make_shared<tcp::socket>(co_await retry::connect_tcp("127.0.0.1", server.service()));
            ++connections;
        }
        co_return keeps_alive || lends_once ? pooled : std::exchange(pooled, nullptr);
    }

    /// Gives its other end.
    tcp::socket pool_a_connection_with_unread_bytes() {
        port chatty{io};
        chatty.listen();
        pooled = std::make_shared<tcp::socket>(io);
        pooled->connect(chatty.endpoint());
        tcp::socket peer = chatty.acceptor.accept();
        asio::write(peer, asio::buffer(reply(200, "", "stray")));
        pooled->wait(tcp::socket::wait_read);
        return peer;
    }

    template <class Body = http::string_body>
    auto send(http::request<Body> message, const retry::policy& policy = quickly(), retry::http::limits most = {}) {
        const auto note = [this](const retry::event& event) { last = event; };
        return run(retry::http::async_request(connect, std::move(message), policy.on_event(note), most));
    }

    /// The delay that the library chose after the first reply, which is not waited out.
    retry::duration delay_after(const std::string& first) {
        requests.clear();
        replies = {first};
        try {
            send(get, quickly().on_event([](const retry::event& event) { throw event.delay; }));
        } catch (retry::duration delay) {
            return delay;
        }
        return -1s;
    }

    /// Sends with the clock still until the server hangs, and then `later`, so that no limit races the exchange.
    auto send_timed(const request& message, const retry::policy& policy, retry::duration later) {
        retry::testing::virtual_time time{io};
        on_hang = [&] { time.stall(later); };
        const auto clear = std::shared_ptr<void>{nullptr, [this](void*) { on_hang = nullptr; }};
        return send(message, policy.backoff(retry::constant(0s)));
    }

    port server{io};
    std::function<void()> on_hang;
    std::vector<std::string> replies;
    std::vector<std::string> requests;
    bool keeps_alive = false;
    bool lends_once = false;
    borrowed pooled;
    int connections = 0;
    std::function<awaitable<borrowed>()> connect = [this] { return borrow(); };
    retry::event last;
    const request get{verb::get, "/", 11};
    const request post{verb::post, "/", 11, "data"};
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(http_requests, talking_http)

BOOST_AUTO_TEST_CASE(retryable_statuses_and_broken_connections_are_retried) {
    replies = {reply(408),
               reply(429),
               reply(500),
               reply(502),
               reply(503),
               reply(504),
               "",
               "HTTP/1.1 2",
               "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\ncut",
               reply(200, "", "whole")};
    BOOST_TEST(send(get, quickly(10)).body() == "whole");
}

BOOST_AUTO_TEST_CASE(any_other_status_is_the_answer) {
    replies = {reply(404), reply(501), reply(301)};
    for (const unsigned status : {404U, 501U, 301U}) BOOST_TEST(send(get).result_int() == status);
    BOOST_TEST(!retry::http::is_retryable(http::status::not_found));
}

BOOST_AUTO_TEST_CASE(giving_up_on_a_status_returns_the_last_response) {
    replies = {reply(503, "", "first"), reply(502, "", "second"), reply(500), reply(503), ""};
    BOOST_TEST(send(get, quickly(2)).body() == "second");
    BOOST_TEST(send(get, quickly().give_up_on(retry::http::status_error(http::status::internal_server_error)))
                   .result_int() == 500U);
    BOOST_TEST(thrown_by<retry::retry_error>([&] { return send(get, quickly(2)); }).code() ==
               error_code{http::error::end_of_stream});
    BOOST_TEST(retry::http::status_error(503).message() == "HTTP 503 Service Unavailable");
    BOOST_TEST(retry::http::status_error(598).message() == "HTTP 598");
}

BOOST_AUTO_TEST_CASE(a_cancellation_is_thrown_even_after_a_status) {
    replies = {reply(503)};
    const auto cancelling =
        quickly().on_event([this](const retry::event&) { cancel(asio::cancellation_type::terminal, 1); });
    BOOST_TEST(thrown_by<system_error>([&] { return send(get, cancelling); }).code() == aborted);
}

BOOST_AUTO_TEST_CASE(retry_after_sets_the_delay) {
    const std::string date = "Date: Sun, 06 Nov 1994 08:49:07 GMT\r\n";
    const std::string later = "retry-after: Sun, 06 Nov 1994 08:49:37 GMT\r\n";
    BOOST_TEST(delay_after(reply(503, "Retry-After: 7\r\n")) == 7s);
    BOOST_TEST(delay_after(reply(429, "Retry-After: 0.503\r\n")) == 503ms);
    BOOST_TEST(delay_after(reply(503, date + later)) == 30s);
    BOOST_TEST(delay_after(reply(503, later)) == 1ms);
    BOOST_TEST(delay_after(reply(503, "Date: junk\r\n" + later)) == 1ms);
    BOOST_TEST(delay_after(reply(503, "Retry-After: soon\r\n")) == 1ms);
    BOOST_TEST(delay_after("HTTP/1.1 503 X\r\nRetry-After: 7\r\nContent-Length: 9\r\n\r\ncut") == 7s);
}

BOOST_AUTO_TEST_CASE(a_hint_that_beats_the_deadline_returns_the_response_at_once) {
    replies = {reply(503, "Retry-After: 86400\r\n"), reply(503, "Retry-After: 60\r\n")};
    BOOST_TEST(send(get, quickly().deadline(15s)).result_int() == 503U);
    BOOST_TEST(last.reason == end_reason::retry_after_too_long);
    BOOST_TEST(send(get, quickly().deadline(15s)).result_int() == 503U);
    BOOST_TEST(last.reason == end_reason::deadline_exceeded);
    BOOST_TEST(requests.size() == 2U);
}

BOOST_AUTO_TEST_CASE(a_post_that_may_have_been_acted_on_is_not_replayed) {
    replies = {"", reply(503), hang};
    BOOST_TEST(thrown_by<system_error>([&] { return send(post); }).code() ==
               error_code{http::error::end_of_stream});
    BOOST_TEST(send(post).result_int() == 503U);
    BOOST_TEST(thrown_by<system_error>([&] {
                   return send_timed(post, quickly().attempt_timeout(1s), 1s);
               }).code() == timed_out);
    BOOST_TEST(requests.size() == 3U);
}

BOOST_AUTO_TEST_CASE(a_post_is_replayed_after_a_429_or_under_its_key) {
    replies = {reply(429), reply(201), "", reply(503), reply(201)};
    BOOST_TEST(send(post).result_int() == 201U);

    request keyed = post;
    keyed.set("idempotency-key", "k-1");
    BOOST_TEST(send(keyed).result_int() == 201U);
    BOOST_TEST(contains(requests[2], "k-1"));
    BOOST_TEST(requests[4] == requests[2]);
}

BOOST_AUTO_TEST_CASE(an_old_429_is_not_the_answer_to_a_post_that_was_sent_again) {
    replies = {reply(429), hang};
    BOOST_TEST(thrown_by<retry::retry_error>([&] { return send_timed(post, quickly().deadline(1s), 1s); }).code() ==
               timed_out);
}

BOOST_AUTO_TEST_CASE(a_post_is_replayed_if_nothing_was_sent) {
    replies = {reply(201)};
    int calls = 0;
    const auto flaky = [&]() -> awaitable<borrowed> {
        if (++calls == 1) throw system_error{refused};
        borrowed socket = co_await borrow();
        if (calls == 2) socket->shutdown(tcp::socket::shutdown_send);
        co_return socket;
    };
    connect = flaky;
    BOOST_TEST(send(post).result_int() == 201U);
    BOOST_TEST(calls == 3);
}

BOOST_AUTO_TEST_CASE(a_post_is_replayed_if_it_connected_only_after_its_timeout) {
    replies = {reply(201)};
    retry::testing::virtual_time time{io};
    connect = [&, late = true]() mutable -> awaitable<borrowed> {
        borrowed socket = co_await borrow();
        if (!std::exchange(late, false)) co_return socket;
        time.stall(1s);
        co_await asio::post(io, use_awaitable);
        co_return socket;
    };
    const auto policy = quickly().backoff(retry::constant(0s)).attempt_timeout(1s);
    BOOST_TEST(send(post, policy).result_int() == 201U);
    BOOST_TEST(last.attempt == 2);
    BOOST_TEST(requests.size() == 1U);
}

BOOST_AUTO_TEST_CASE(a_body_is_sent_whole_each_time) {
    replies = {"", reply(200), reply(503), reply(200)};
    send(request{verb::put, "/", 11, "abcd"});

    const auto path = std::filesystem::temp_directory_path() / ("asio_retry_body_" + server.service());
    std::ofstream{path} << "abcd";
    http::request<http::file_body> upload{verb::put, "/", 11};
    error_code error;
    upload.body().open(path.string().c_str(), boost::beast::file_mode::read, error);
    send(std::move(upload));
    std::filesystem::remove(path);

    BOOST_TEST(requests.size() == 4U);
    for (const auto& seen : requests) BOOST_TEST(seen.ends_with("Content-Length: 4\r\n\r\nabcd"), seen);
}

BOOST_AUTO_TEST_CASE(responses_without_a_body_and_interim_ones) {
    keeps_alive = true; // so a wrong wait for a body would hang
    replies = {"HTTP/1.1 200 OK\r\nContent-Length: 99999999999\r\n\r\n", "HTTP/1.1 204 No Content\r\n\r\n",
               "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n" +
                   reply(200, "", "final"),
               "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n0\r\n\r\n"};
    BOOST_TEST(send(request{verb::head, "/", 11}).result_int() == 200U);
    BOOST_TEST(send(get).result_int() == 204U);
    BOOST_TEST(send(get).body() == "final");
    BOOST_TEST(send(get).body() == "ab");
    BOOST_TEST(connections == 1);
}

BOOST_AUTO_TEST_CASE(a_pooled_connection_that_the_server_closed_is_replaced) {
    lends_once = true;
    replies = {reply(200), reply(200), reply(201)};
    send(get);
    for (const request& next : {get, post}) {
        run(pooled->async_wait(tcp::socket::wait_read, use_awaitable));
        BOOST_TEST(send(next).result_int() / 100 == 2U);
        BOOST_TEST(last.attempt == 1);
    }
    BOOST_TEST(requests.size() == 3U);
}

BOOST_AUTO_TEST_CASE(a_pool_of_dead_connections_costs_no_attempt_but_is_not_asked_for_ever) {
    port closing{io};
    closing.listen();
    int dead = 20;
    connect = [&]() -> awaitable<borrowed> {
        if (dead-- <= 0) co_return co_await borrow();
        auto socket = std::make_shared<tcp::socket>(io);
        socket->connect(closing.endpoint());
        closing.acceptor.accept();
        socket->wait(tcp::socket::wait_read);
        co_return socket;
    };
    replies = {reply(201)};
    const retry::circuit_breaker breaker{{.min_attempts = 1}};
    BOOST_TEST(send(post, quickly(1).breaker(breaker)).result_int() == 201U);
    BOOST_TEST(breaker.state() == retry::circuit_state::closed);

    dead = 1000;
    BOOST_CHECK_THROW(send(get, quickly(1)), retry::retry_error);
    BOOST_TEST(dead == 1000 - 65);
}

BOOST_AUTO_TEST_CASE(unread_bytes_on_a_pooled_connection_are_not_the_answer) {
    const tcp::socket peer = pool_a_connection_with_unread_bytes();
    replies = {reply(200, "", "its own")};
    BOOST_TEST(send(get, quickly(1)).body() == "its own");
}

BOOST_AUTO_TEST_CASE(unread_bytes_are_not_the_answer_even_if_there_is_no_other_connection) {
    const tcp::socket peer = pool_a_connection_with_unread_bytes();
    connect = [this]() -> awaitable<borrowed> { co_return pooled; };
    BOOST_CHECK_THROW(send(get), retry::retry_error);
    BOOST_TEST(peer.available() == 0U);
}

BOOST_AUTO_TEST_CASE(under_an_idempotent_policy_any_method_is_replayed) {
    replies = {"", reply(503), reply(200), "", reply(409)};
    BOOST_TEST(send(post, quickly().idempotent()).result_int() == 200U);
    BOOST_TEST(send(post, quickly().idempotent()).result_int() == 409U); // with no key, that is no earlier attempt

    replies.insert(replies.end(), {"", reply(201)});
    const auto search = [&] { return retry::http::async_request(connect, post, quickly(1).idempotent()); };
    BOOST_TEST(run(retry::async_retry(search, quickly().retry_on<retry::retry_error>())).result_int() == 201U);
}

BOOST_AUTO_TEST_CASE(connect_may_be_a_failover) {
    const port refusing{io};
    const retry::replica_set<std::string> services{{refusing.service(), server.service()},
                                                   {.choice = retry::replica_choice::in_order}};
    const auto dial = retry::failover(
        services, [](const std::string& service) { return retry::connect_tcp("127.0.0.1", service); });
    replies = {reply(201), reply(200)};
    const auto no_waiting = quickly().backoff(retry::constant(1h)).deadline(1min);
    BOOST_TEST(run(retry::http::async_request(dial, post, no_waiting, retry::as_outcome)).report().attempts == 2);
    BOOST_TEST(run(retry::http::async_request(std::ref(dial), get, no_waiting)).result_int() == 200U);
}

BOOST_AUTO_TEST_CASE(a_conflict_with_an_earlier_attempt_is_retried) {
    request keyed = post;
    keyed.set("Idempotency-Key", "k-1");
    replies = {"", reply(409), reply(201), reply(409), reply(429), reply(409), "", reply(409)};
    BOOST_TEST(send(keyed).result_int() == 201U);
    BOOST_TEST(send(keyed).result_int() == 409U);
    BOOST_TEST(send(keyed).result_int() == 409U); // a 429 began nothing to conflict with
    BOOST_TEST(send(request{verb::put, "/", 11}).result_int() == 409U);

    replies.insert(replies.end(), {"", reply(409, "Retry-After: 86400\r\n")});
    BOOST_TEST(send(keyed).result_int() == 409U);
    BOOST_TEST(last.reason == end_reason::retry_after_too_long);
}

BOOST_AUTO_TEST_CASE(only_a_listed_code_adds_a_status) {
    const auto listing = quickly().retry_on(retry::http::status_error(507));
    const auto any = [](const retry::failure&) { return true; };
    replies = {reply(507), reply(200), reply(404), reply(507)};
    BOOST_TEST(send(get, listing).result_int() == 200U);
    BOOST_TEST(send(get, listing.retry_if(any)).result_int() == 404U);
    BOOST_TEST(send(get, listing.retry_only_if(any)).result_int() == 507U);
}

BOOST_AUTO_TEST_CASE(an_error_pages_body_never_decides_whether_to_retry) {
    const std::string header = "HTTP/1.1 503 X\r\nContent-Length: 9\r\n\r\n";
    replies = {header + hang, reply(503, "", std::string(11, 'x')),
               "HTTP/1.1 503 X\r\nTransfer-Encoding: chunked\r\n\r\nnot a size\r\n", reply(200), header + "cut"};
    BOOST_TEST(send(get, quickly(), {.body = 10}).result_int() == 200U);

    const error_code busy = retry::http::status_error(503);
    BOOST_TEST(thrown_by<system_error>([&] { return send(get, quickly().give_up_on(busy)); }).code() == busy);
    BOOST_TEST(requests.size() == 5U);
}

BOOST_AUTO_TEST_CASE(a_post_that_was_reset_is_not_sent_again_by_an_outer_call) {
    replies = {"", reply(201)};
    const auto pay = [&] { return retry::http::async_request(connect, post, quickly()); };
    const auto outer = quickly().retry_if(retry::http::is_transient);
    BOOST_TEST(run(retry::async_retry(pay, outer, retry::as_outcome)).report().reason == end_reason::committed);
    BOOST_TEST(requests.size() == 1U);
}

BOOST_AUTO_TEST_CASE(a_connection_that_has_left_http_is_answered_at_once_and_closed) {
    keeps_alive = true;
    replies = {reply(407, "", "who?"), "HTTP/1.1 200 Connected\r\n\r\n", "HTTP/1.1 101 Switching\r\n\r\n"};
    const request tunnel{verb::connect, "db.test:5432", 11};
    BOOST_TEST(send(tunnel).body() == "who?");
    BOOST_TEST(send(tunnel).result_int() == 200U);
    BOOST_TEST(!pooled->is_open());
    BOOST_TEST(send(get).result_int() == 101U);
    BOOST_TEST(!pooled->is_open());
}

BOOST_AUTO_TEST_CASE(a_trailer_cannot_pass_for_a_field) {
    replies = {
        "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\nTrailer: Digest\r\nTrailer: ETag\r\nETag: a\r\n\r\n"
        "0\r\nDigest: d\r\nETag: b\r\nSet-Cookie: c\r\n\r\n"};
    const auto response = send(get);
    BOOST_TEST(response["Digest"] == "d");
    BOOST_TEST(response.count("ETag") == 1U);
    BOOST_TEST(response.count("Set-Cookie") == 0U);
}

BOOST_AUTO_TEST_CASE(a_field_too_long_for_beast_is_a_final_error) {
    const std::string field = "X: " + std::string(70'000, 'x') + "\r\n";
    replies = {reply(200, field)};
    BOOST_CHECK_THROW(send(get, quickly(), {.header = 200'000}), system_error);
    BOOST_TEST(last.reason == end_reason::not_retryable);
}

BOOST_AUTO_TEST_CASE(a_pool_may_be_destroyed_before_the_context_that_holds_its_request) {
    port silent{io};
    silent.listen();
    const auto alive = std::make_shared<int>();
    {
        asio::io_context doomed;
        auto socket = std::make_unique<tcp::socket>(doomed);
        socket->connect(silent.endpoint());
        const auto lend = [alive, lent = socket.get()]() -> awaitable<tcp::socket*> { co_return lent; };
        asio::co_spawn(doomed, retry::http::async_request(lend, get), asio::detached);
        doomed.poll();
    }
    BOOST_TEST(alive.use_count() == 1);
}

BOOST_AUTO_TEST_CASE(a_borrowed_connection_is_closed_unless_it_can_be_reused) {
    keeps_alive = true;
    replies = {reply(200, "Connection: close\r\n"), reply(200) + "surplus", hang};
    send(get);
    BOOST_TEST(!pooled->is_open());
    send(get);
    BOOST_TEST(!pooled->is_open());
    BOOST_CHECK_THROW(send_timed(get, quickly(1).attempt_timeout(1s), 1s), retry::retry_error);
    BOOST_TEST(!pooled->is_open());
}

BOOST_AUTO_TEST_CASE(an_answer_that_comes_before_the_request_ends_is_read) {
    port early{io};
    early.listen();
    const request huge{verb::put, "/", 11, std::string(std::size_t{32} << 20U, 'x')};
    std::size_t received = 0;
    const auto answer = [&](int status, bool closes) -> awaitable<void> {
        tcp::socket peer = co_await early.acceptor.async_accept(use_awaitable);
        co_await peer.async_wait(tcp::socket::wait_read, use_awaitable);
        asio::write(peer, asio::buffer(reply(status)));
        if (status == 200) {
            std::vector<char> space(1 << 20);
            for (;;) received += co_await peer.async_read_some(asio::buffer(space), use_awaitable);
        }
        if (!closes) co_await async_sleep(1h);
    };
    const auto fresh = [&] { return retry::connect_tcp("127.0.0.1", early.service()); };
    for (const bool closes : {true, false}) {
        spawn(answer(413, closes));
        BOOST_TEST(run(retry::http::async_request(fresh, huge, quickly(1))).result_int() == 413U);
    }

    const auto accepting = spawn(answer(200, false));
    BOOST_TEST(run(retry::http::async_request(fresh, huge, quickly(1))).result_int() == 200U);
    while (!accepting->done) io.run_one();
    BOOST_TEST(received > huge.body().size());
}

BOOST_AUTO_TEST_CASE(a_2xx_from_a_server_that_will_close_is_the_answer_once_it_stops_reading) {
    port early{io};
    early.listen();
    const request huge{verb::put, "/", 11, std::string(std::size_t{32} << 20U, 'x')};
    std::size_t received = 0;
    const auto answer = [&](std::string text, bool reads_on) -> awaitable<void> {
        tcp::socket peer = co_await early.acceptor.async_accept(use_awaitable);
        co_await peer.async_wait(tcp::socket::wait_read, use_awaitable);
        asio::write(peer, asio::buffer(text));
        if (!reads_on) co_await async_sleep(1h);
        std::vector<char> space(1 << 20);
        for (;;) received += co_await peer.async_read_some(asio::buffer(space), use_awaitable);
    };
    const auto fresh = [&] { return retry::connect_tcp("127.0.0.1", early.service()); };
    const std::string closing = reply(200, "Connection: close\r\n");
    for (const std::string& text : {closing, std::string{"HTTP/1.0 200 OK\r\nContent-Length: 0\r\n\r\n"}}) {
        spawn(answer(text, false));
        BOOST_TEST(run(retry::http::async_request(fresh, huge, quickly(1).attempt_timeout(15s))).result_int() ==
                   200U);
    }

    const retry::testing::virtual_time still{io};
    const auto reading = spawn(answer(closing, true));
    BOOST_TEST(run(retry::http::async_request(fresh, huge, quickly(1))).result_int() == 200U);
    while (!reading->done) io.run_one();
    BOOST_TEST(received > huge.body().size());
}

BOOST_AUTO_TEST_CASE(past_a_limit_the_error_is_final) {
    std::string interim;
    for (int i = 0; i < 50; ++i) interim += "HTTP/1.1 100 Continue\r\n\r\n";
    const std::string chunked = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n";
    const std::vector<std::pair<std::string, http::error>> cases{
        {reply(200, "X: " + std::string(1000, 'x') + "\r\n"), http::error::header_limit},
        {interim + reply(200), http::error::header_limit},
        {reply(200, "", std::string(11, 'x')), http::error::body_limit},
        {chunked + "b\r\n12345678901\r\n0\r\n\r\n", http::error::body_limit},
        {"HTTP/1.1 200 OK\r\n\r\n12345678901", http::error::body_limit},
        {"not http\r\n\r\n", http::error::bad_version}};
    for (const auto& [text, code] : cases) {
        replies.push_back(text);
        BOOST_TEST(thrown_by<system_error>([&] {
                       return send(get, quickly(), {.header = 1000, .body = 10});
                   }).code() == error_code{code});
    }

    // Newer versions of Beast refuse an endless chunk size before it fills the buffer.
    replies.push_back(chunked + std::string(40'000, '0'));
    const error_code endless =
        thrown_by<system_error>([&] { return send(get, quickly(), {.header = 1000}); }).code();
    BOOST_TEST((endless == http::error::buffer_overflow || endless == http::error::bad_chunk_extension), endless);

    replies.push_back(reply(200, "", "1234567890"));
    BOOST_TEST(send(get, quickly(), {.body = 10}).body().size() == 10U);
}

BOOST_AUTO_TEST_CASE(what_is_transient) {
    BOOST_TEST(retry::http::is_transient(retry::failure{boost::beast::error::timeout}));
    BOOST_TEST(!retry::http::is_transient(retry::failure{retry::http::status_error(404)}));
    const retry::retry_error nested{
        {.reason = end_reason::attempts_exhausted, .failures = {retry::failure{retry::http::status_error(503)}}}};
    BOOST_TEST(!retry::http::is_transient(retry::failure{std::make_exception_ptr(nested)}));
}

BOOST_AUTO_TEST_SUITE_END()
