#include "loopback.hpp"

#include <asio_retry/tcp.hpp>

#include ASIO_RETRY_DETAIL_ASIO(read.hpp)
#include ASIO_RETRY_DETAIL_ASIO(write.hpp)

#ifndef _WIN32
#include <sys/resource.h>
#endif

namespace {

awaitable<std::string> ask(tcp::endpoint server) {
    tcp::socket socket = co_await retry::connect_tcp("127.0.0.1", std::to_string(server.port()));
    co_await asio::async_write(socket, asio::buffer("ping", 4), use_awaitable);
    std::string reply(4, ' ');
    co_await asio::async_read(socket, asio::buffer(reply), use_awaitable);
    co_return reply;
}

/// Answers each connection with the next reply. One that is too short ends in a reset.
awaitable<void> answer(port& server, std::vector<std::string> replies) {
    for (const std::string& reply : replies) {
        tcp::socket peer = co_await server.acceptor.async_accept(use_awaitable);
        std::string request(4, ' ');
        co_await asio::async_read(peer, asio::buffer(request), use_awaitable);
        co_await asio::async_write(peer, asio::buffer(reply), use_awaitable);
        if (reply.size() < 4) reset_connection(peer);
    }
}

/// A port that never answers, because its backlog is full.
struct black_hole : port {
    explicit black_hole(asio::io_context& io) : port{io}, filler{io} {
        acceptor.listen(0);
        filler.connect(endpoint());
    }
    tcp::socket filler;
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(sockets, on_real_time)

BOOST_AUTO_TEST_CASE(refused_then_reset_then_answered) {
    port server{io};
    const auto start_late = [&](const retry::event& event) {
        if (event.attempt != 1) return;
        server.listen();
        spawn(answer(server, {"po", "pong"}));
    };
    const auto outcome = run(retry::async_retry([&] { return ask(server.endpoint()); },
                                                quickly().on_event(start_late), retry::as_outcome));
    BOOST_TEST(outcome.value() == "pong");
    BOOST_TEST(outcome.report().failures.at(0).code() == refused);
#ifndef _WIN32 // Wine reports a reset that follows data as a clean end
    BOOST_TEST(outcome.report().failures.at(1).code() == reset);
#endif
}

BOOST_AUTO_TEST_CASE(a_server_that_accepts_and_never_answers) {
    port server{io};
    server.listen();
    const auto report = [&](const retry::policy& policy) {
        return run(retry::async_retry([&] { return ask(server.endpoint()); }, policy, retry::as_outcome)).report();
    };
    const auto timed = report(quickly(2).attempt_timeout(20ms));
    BOOST_TEST(timed.reason == end_reason::attempts_exhausted);
    BOOST_TEST(timed.code() == timed_out);
    BOOST_TEST(report(quickly().deadline(20ms)).reason == end_reason::deadline_exceeded);
}

BOOST_AUTO_TEST_CASE(a_read_that_timed_out_after_some_bytes_is_not_retried) {
    port server{io};
    server.listen();
    tcp::socket client{io};
    client.connect(server.endpoint());
    tcp::socket peer = server.acceptor.accept();
    asio::write(peer, asio::buffer("ab", 2));
    client.wait(tcp::socket::wait_read);

    std::array<char, 4> buffer{};
    const auto read = [&] { return asio::async_read(client, asio::buffer(buffer), asio::deferred); };
    const auto outcome = run(retry::async_retry(read, quickly().attempt_timeout(20ms), retry::as_outcome));
    BOOST_TEST(outcome.report().reason == end_reason::committed);
    BOOST_TEST(outcome.last_result().value() == 2U);
}

BOOST_FIXTURE_TEST_CASE(each_attempt_has_a_fresh_socket, on_virtual_time) {
    port server{io};
    const auto connect = [&] { return retry::connect_tcp("127.0.0.1", server.service()); };
    const auto call =
        spawn(retry::async_retry(connect, every_second().backoff(retry::constant(2s)), retry::as_outcome));
    time.advance(1s);
    server.listen();
    time.run();
    BOOST_TEST(call->get().value().remote_endpoint() == server.endpoint());
    BOOST_TEST(call->get().report().elapsed == 2s);
}

BOOST_AUTO_TEST_SUITE_END()

#ifndef _WIN32
BOOST_FIXTURE_TEST_SUITE(descriptor_exhaustion, on_virtual_time)

BOOST_AUTO_TEST_CASE(an_accept_loop_does_not_spin) {
    port server{io};
    server.listen();
    std::vector<tcp::socket> clients;
    for (int i = 0; i < 3; ++i) clients.emplace_back(io).connect(server.endpoint());

    int failed = 0;
    int served = 0;
    const auto policy =
        retry::policy{}.unlimited_attempts().backoff(retry::constant(200ms)).on_event([&](const retry::event& e) {
            if (e.failure != nullptr && e.failure->code() == asio::error::no_descriptors) ++failed;
        });
    const auto accept_loop = [&]() -> awaitable<void> {
        for (; served < 3; ++served) {
            co_await retry::async_retry([&] { return server.acceptor.async_accept(asio::deferred); }, policy);
        }
    };

    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    const rlimit none{0, limit.rlim_max};
    spawn(accept_loop());
    setrlimit(RLIMIT_NOFILE, &none);
    time.advance(1s);
    setrlimit(RLIMIT_NOFILE, &limit);
    time.run();
    BOOST_TEST(failed == 6);
    BOOST_TEST(served == 3);
}

BOOST_AUTO_TEST_SUITE_END()
#endif

BOOST_FIXTURE_TEST_SUITE(connect_tcp, on_virtual_time)

BOOST_FIXTURE_TEST_CASE(a_name_is_looked_up, on_real_time) {
    port server{io};
    server.listen();
    BOOST_TEST(run(retry::connect_tcp(" LocalHost ", server.service() + ' ')).remote_endpoint() ==
               server.endpoint());
    const auto error =
        thrown_by<system_error>([&] { return run(retry::connect_tcp("127.0.0.1", "no-such-service")); });
    BOOST_TEST(contains(error.what(), "look up 127.0.0.1:no-such-service"));
}

BOOST_AUTO_TEST_CASE(bad_input) {
    CHECK_REJECTED(retry::connect_tcp("127.0.0.1", "65616"), "port", "65616");
    for (const char* wraps : {"+100645", "-1", "-4294967216", "18446744073709551696"}) {
        CHECK_REJECTED(retry::connect_tcp("127.0.0.1", wraps), "port", wraps);
    }
    CHECK_REJECTED(retry::connect_tcp("", "1"), "host", "empty");
    CHECK_REJECTED(retry::connect_tcp(std::string_view{"a\0b", 3}, "1"), "host", "NUL");
    BOOST_TEST(thrown_by<system_error>([&] { return run(retry::connect_tcp({})); }).code() ==
               error_code{asio::error::host_not_found});
}

BOOST_AUTO_TEST_CASE(a_first_address_that_never_answers_costs_250_ms) {
    const black_hole silent{io};
    port server{io};
    server.listen();
    BOOST_TEST(run(retry::connect_tcp({silent.endpoint(), server.endpoint()})).remote_endpoint() ==
               server.endpoint());
    BOOST_TEST(time.elapsed() == 250ms);
}

BOOST_AUTO_TEST_CASE(a_first_address_that_refuses_costs_nothing) {
    const port closed{io};
    port server{io};
    server.listen();
    BOOST_TEST(run(retry::connect_tcp({closed.endpoint(), server.endpoint()})).remote_endpoint() ==
               server.endpoint());
    BOOST_TEST(time.elapsed() == 0s);
}

BOOST_AUTO_TEST_CASE(each_refusal_starts_the_next_address_while_an_earlier_one_is_silent) {
    const black_hole silent{io};
    const port closed{io};
    port server{io};
    server.listen();
    std::vector<tcp::endpoint> addresses(6, closed.endpoint());
    addresses.front() = silent.endpoint();
    addresses.back() = server.endpoint();
    BOOST_TEST(run(retry::connect_tcp(addresses)).remote_endpoint() == server.endpoint());
    BOOST_TEST(time.elapsed() == 250ms);
}

BOOST_AUTO_TEST_CASE(families_alternate) {
    const black_hole silent{io};
    port server{io};
    server.listen();
    // The IPv4 port under an IPv6 name, which needs no IPv6 on the loopback interface.
    const tcp::endpoint as_v6{asio::ip::make_address_v6(asio::ip::v4_mapped, asio::ip::address_v4::loopback()),
                              server.endpoint().port()};
    BOOST_TEST(run(retry::connect_tcp({silent.endpoint(), silent.endpoint(), silent.endpoint(), as_v6})).is_open());
    BOOST_TEST(time.elapsed() == 250ms);
    BOOST_TEST(run(retry::connect_tcp("[::ffff:127.0.0.1]", server.service())).remote_endpoint() == as_v6);
}

#ifndef _WIN32 // where the malformed address is "not available", which is transient
BOOST_AUTO_TEST_CASE(a_transient_error_is_preferred) {
    const port closed{io};
    tcp::endpoint malformed = closed.endpoint();
    malformed.data()->sa_family = AF_UNIX; // the kernel refuses it for good, and sends nothing
    const auto error_of = [&](const std::vector<tcp::endpoint>& addresses) {
        return thrown_by<system_error>([&] { return run(retry::connect_tcp(addresses)); });
    };
    BOOST_TEST(!retry::is_transient(retry::failure{error_of({malformed}).code()}));
    BOOST_TEST(error_of({malformed, closed.endpoint()}).code() == refused);
    BOOST_TEST(
        contains(error_of({closed.endpoint(), malformed}).what(), "connect to 127.0.0.1:" + closed.service()));
}
#endif

BOOST_AUTO_TEST_CASE(a_cancellation_closes_every_socket) {
    const black_hole silent{io};
    const auto call = spawn(retry::connect_tcp({silent.endpoint(), silent.endpoint()}));
    time.advance(1s);
    cancel();
    time.run();
    BOOST_TEST(thrown_by<system_error>([&] { return call->get().is_open(); }).code() == aborted);
    BOOST_TEST(io.poll() == 0U);
    BOOST_TEST(io.stopped()); // no work is left
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_FIXTURE_TEST_SUITE(self_connection, on_virtual_time)

BOOST_AUTO_TEST_CASE(a_connection_to_itself_is_refused) {
    // A port that the system has just lent as a source is free, and will be lent again.
    port server{io};
    server.listen();
    tcp::socket sample{io};
    sample.connect(server.endpoint());
    const tcp::endpoint unbound = sample.local_endpoint();
    reset_connection(sample);
    const auto connect = [&] { return retry::connect_tcp({unbound}); };
    const auto policy = every_second(40'000).backoff(retry::constant(0s));
    BOOST_TEST(run(retry::async_retry(connect, policy, retry::as_outcome)).report().code() == refused);
}

BOOST_AUTO_TEST_SUITE_END()
