// `client.with`: requests that are made anew in each attempt, and bodies that are streamed.

#include "http_origins.hpp"

#include <asio_retry/when_all.hpp>

#include <array>

namespace {

struct lent_connections : two_origins {
    using connection = retry::http::connection;
    using use = std::function<awaitable<std::string>(connection&, retry::attempt&)>;

    lent_connections() { a.start(); }

    awaitable<retry::outcome<std::string>> call(use op, const retry::policy& policy) {
        return retry::async_retry(client.with(std::move(op)), policy, retry::as_outcome);
    }

    static awaitable<std::string> body_of(connection& server, http::verb method) {
        message request{method, "/", 11};
        co_return (co_await server.async_send(std::move(request))).body();
    }

    /// Adds to `streamed`, three bytes at a time.
    awaitable<std::string> stream(connection& server) {
        message request{http::verb::get, "/", 11};
        const auto header = co_await server.async_open(std::move(request));
        std::array<char, 3> piece{};
        while (const std::size_t size = co_await server.async_read_body(asio::buffer(piece))) {
            streamed.append(piece.data(), size);
            if (dawdles) co_await async_sleep(1h);
        }
        co_return std::to_string(header.result_int());
    }

    use streams = [this](connection& server, retry::attempt&) { return stream(server); };
    use posts = [](connection& server, retry::attempt&) { return body_of(server, http::verb::post); };
    std::string streamed;
    bool dawdles = false;
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(http_connection, lent_connections)

BOOST_AUTO_TEST_CASE(a_status_is_thrown_with_its_hint_and_a_post_commits) {
    a.first = {reply(429, "Retry-After: 120\r\n"), reply(503)};
    const auto hinted = run(call(posts, patient));
    BOOST_TEST(hinted.report().reason == end_reason::deadline_exceeded);
    BOOST_TEST(hinted.report().last_failure()->code() == retry::http::status_error(429));
    BOOST_TEST(run(call(posts, patient)).report().reason == end_reason::committed);
    BOOST_TEST(replicas.status()[0].ejected);
}

BOOST_AUTO_TEST_CASE(a_post_is_made_anew_after_a_401_but_not_after_a_200) {
    const use judges = [](connection& server, retry::attempt& attempt) -> awaitable<std::string> {
        std::string body = co_await body_of(server, http::verb::post);
        if (body == "ok") co_return body;
        attempt.allow_retry();
        throw std::runtime_error{body};
    };
    a.first = {reply(401, "", "expired"), a.answer, reply(200, "", "try again")};
    BOOST_TEST(run(call(judges, quickly())).report().attempts == 2);
    BOOST_TEST(run(call(judges, quickly())).report().reason == end_reason::committed);
    BOOST_TEST(!replicas.status()[0].ejected);
}

BOOST_AUTO_TEST_CASE(only_what_the_connection_reports_counts_unless_the_operation_blames) {
    bool blames = false;
    const use fails_elsewhere = [&](connection& server, retry::attempt& attempt) -> awaitable<std::string> {
        if (attempt.number() == 1) throw system_error{refused};
        co_await body_of(server, http::verb::get);
        if (blames) attempt.blame(retry::party::replica);
        throw system_error{reset};
    };
    BOOST_TEST(!run(call(fails_elsewhere, quickly(4))));
    BOOST_TEST((!replicas.status()[0].ejected && !replicas.status()[1].ejected));
    blames = true;
    BOOST_TEST(!run(call(fails_elsewhere, quickly(2))));
    BOOST_TEST(replicas.status()[1].ejected);
}

BOOST_AUTO_TEST_CASE(a_second_request_opens_the_connection_again_if_it_must) {
    a.first = {reply(200, "Connection: close\r\n", "1"), reply(200, "", "2"), reply(200, "", "unread"),
               reply(200, "", "4")};
    const use several = [](connection& server, retry::attempt&) -> awaitable<std::string> {
        std::string bodies = co_await body_of(server, http::verb::get);
        bodies += co_await body_of(server, http::verb::post);
        message request{http::verb::get, "/", 11};
        co_await server.async_open(std::move(request));
        bodies += co_await body_of(server, http::verb::get);
        co_return bodies;
    };
    BOOST_TEST(run(call(several, quickly(1))).value() == "124");
    BOOST_TEST(a.peers.size() == 3U);
}

BOOST_AUTO_TEST_CASE(two_requests_at_once_are_refused) {
    const use both = [](connection& server, retry::attempt&) -> awaitable<std::string> {
        auto together = retry::when_all(body_of(server, http::verb::get), body_of(server, http::verb::get));
        co_return std::get<0>(co_await std::move(together));
    };
    BOOST_TEST(contains(run(call(both, quickly())).report().last_failure()->message(), "one thing at a time"));
}

BOOST_AUTO_TEST_CASE(a_body_of_any_framing_and_size_is_streamed_and_its_connection_kept) {
    client = {io, a.address(), {.limits = {.body = 2}}};
    a.first = {reply(200, "", "sized"), reply(204),
               "HTTP/1.1 103 X\r\n\r\nHTTP/1.1 404 X\r\nTransfer-Encoding: chunked\r\n\r\n"
               "3\r\n, c\r\n6\r\nhunked\r\n0\r\nX-Sum: 1\r\n\r\n"};
    for (const char* status : {"200", "204", "404"}) BOOST_TEST(run(call(streams, quickly(1))).value() == status);
    BOOST_TEST(streamed == "sized, chunked");
    BOOST_TEST(a.peers.size() == 1U);
}

BOOST_AUTO_TEST_CASE(an_unread_body_is_drained_up_to_64_kib_and_one_second) {
    retry::testing::virtual_time time{io};
    const use reads_one_byte = [](connection& server, retry::attempt&) -> awaitable<std::string> {
        std::array<char, 1> byte{};
        message request{http::verb::get, "/", 11};
        co_await server.async_open(std::move(request));
        co_await server.async_read_body(asio::buffer(byte));
        co_return std::string{byte.front()};
    };
    const auto read_then_send = [&](const std::string& rest) {
        BOOST_TEST(run(call(reads_one_byte, quickly(1))).value() == "o");
        a.peers.back().set_option(tcp::no_delay{true});
        spawn([](tcp::socket& peer, std::string text) -> awaitable<void> {
            co_await asio::async_write(peer, asio::buffer(text), use_awaitable);
        }(a.peers.back(), rest));
        io.restart();
        io.run_for(5ms); // for the drain
    };
    const std::string unfinished = "HTTP/1.1 200 X\r\nTransfer-Encoding: chunked\r\n\r\n1\r\no\r\n";
    a.answer = unfinished + "0\r\n\r\n";
    for (int count = 0; count < 3; ++count) BOOST_TEST(run(call(reads_one_byte, quickly(1))).value() == "o");
    BOOST_TEST(a.peers.size() == 1U);
    a.answer = unfinished;
    for (int count = 0; count < 20; ++count) read_then_send("0\r\n\r\n");
    BOOST_TEST(a.peers.size() == 1U);
    BOOST_TEST(a.closed == 0U);

    read_then_send("20000\r\n" + std::string(0x20000, 'x') + "\r\n0\r\n\r\n");
    run_until([&] { return a.closed == 1; });
    read_then_send("junk\r\n");
    run_until([&] { return a.closed == 2; });
    read_then_send("1\r\nx\r\n");
    time.advance(1s);
    run_until([&] { return a.closed == 3; });
    a.answer = "HTTP/1.1 200 X\r\nContent-Length: 70000\r\n\r\no";
    read_then_send("");
    run_until([&] { return a.closed == 4; });
}

BOOST_AUTO_TEST_CASE(a_stalled_error_body_delays_a_response_error_by_at_most_one_second) {
    retry::testing::virtual_time time{io};
    client = {io, a.address()};
    a.answer = "HTTP/1.1 500 X\r\nContent-Length: 9\r\n\r\nhalf";
    const auto failing = spawn(call(posts, quickly()));
    run_until([&] { return a.requests.size() == 1; });
    io.run_for(20ms);
    time.advance(1s);
    run_until([&] { return failing->done; });
    BOOST_TEST(failing->get().report().last_failure()->as<retry::http::response_error>()->body() == "half");
}

BOOST_AUTO_TEST_CASE(async_read_body_needs_async_open) {
    const use never_opens = [](connection& server, retry::attempt&) -> awaitable<std::string> {
        std::array<char, 1> byte{};
        co_return std::to_string(co_await server.async_read_body(asio::buffer(byte)));
    };
    BOOST_TEST(contains(run(call(never_opens, quickly())).report().last_failure()->message(), "async_open"));
}

BOOST_AUTO_TEST_CASE(a_server_may_answer_while_it_reads_and_up_to_a_limit_instead) {
    constexpr std::size_t size = std::size_t{24} * 1024 * 1024; // more than the sockets hold
    port place{io};
    place.listen();
    const retry::host_service address{"127.0.0.1", place.service()};
    const retry::http::client_options strict{.limits = {.body = 1024, .silence = 20s}};
    const auto serve = [&](bool echoes) -> awaitable<void> {
        tcp::socket peer = co_await place.acceptor.async_accept(use_awaitable);
        std::string text;
        text.erase(0, co_await asio::async_read_until(peer, asio::dynamic_buffer(text), "\r\n\r\n", use_awaitable));
        text.insert(0,
                    "HTTP/1.1 200 X\r\nContent-Length: " + std::to_string(echoes ? size : 9 * size) + "\r\n\r\n");
        for (;;) {
            co_await asio::async_write(peer, asio::buffer(text), use_awaitable);
            text.resize(size / 64);
            if (echoes) text.resize(co_await peer.async_read_some(asio::buffer(text), use_awaitable));
        }
    };
    std::string sent(size, 'x');
    for (std::size_t at = 0; at < size; at += 1000) sent[at] = static_cast<char>(at % 127);
    const use uploads = [&](connection& server, retry::attempt&) -> awaitable<std::string> {
        message request{http::verb::put, "/", 11, sent};
        co_await server.async_open(std::move(request));
        std::string body(size + 1, '\0');
        std::size_t have = 0;
        while (const std::size_t more = co_await server.async_read_body(asio::buffer(body) + have)) have += more;
        co_return body.substr(0, have);
    };
    spawn(serve(true));
    client = {io, address, strict};
    BOOST_TEST((run(call(uploads, quickly(1))).value() == sent));
    const auto flooding = spawn(serve(false));
    client = {io, address, strict};
    BOOST_TEST(run(call(uploads, quickly(1))).report().last_failure()->code() ==
               error_code{http::error::body_limit});
    run_until([&] { return flooding->done; });
}

BOOST_AUTO_TEST_CASE(the_first_byte_commits_unless_the_policy_is_idempotent) {
    retry::testing::virtual_time time{io};
    a.answer = "HTTP/1.1 200 X\r\nContent-Length: 9\r\n\r\nhalf";
    for (const bool idempotent : {false, true}) {
        client = {io, retry::replica_set<retry::host_service>{{a.address(), b.address()},
                                                              {.choice = retry::replica_choice::in_order}}};
        streamed.clear();
        const auto download = spawn(call(streams, idempotent ? quickly().idempotent() : quickly()));
        run_until([&] { return streamed == "half"; });
        time.advance(60s);
        run_until([&] { return download->done; });
        BOOST_TEST(download->get().report().reason == (idempotent ? end_reason::succeeded : end_reason::committed));
        BOOST_TEST(download->get().report().failures.at(0).code() == timed_out);
    }
}

BOOST_AUTO_TEST_CASE(silence_is_the_servers_and_not_a_slow_readers) {
    retry::testing::virtual_time time{io};
    a.answer = "HTTP/1.1 200 X\r\nContent-Length: 4\r\n\r\n1";
    const auto download = spawn(call(streams, quickly(1)));
    for (const char* next : {"2", "3", "4"}) {
        const auto before = static_cast<std::size_t>(*next - '1');
        run_until([&] { return streamed.size() == before; });
        time.advance(59s);
        dawdles = *next == '4';
        asio::write(a.peers.back(), asio::buffer(next, 1));
    }
    run_until([&] { return streamed == "1234"; });
    time.advance(1h);
    BOOST_TEST(download->get().value() == "200");
}

BOOST_AUTO_TEST_SUITE_END()
