#include "loopback.hpp"

#include <asio_retry/connection_pool.hpp>

#include ASIO_RETRY_DETAIL_ASIO(write.hpp)

#include <array>

namespace {

struct pool_of_sockets : on_real_time {
    pool_of_sockets() { server.listen(); }

    /// The local port of the connection that a call gets.
    unsigned port_lent(const retry::connection_pool<tcp::socket>& from) {
        return run(retry::async_retry(from.with(local_port), every_second(1)));
    }

    static unsigned local_port(tcp::socket& socket) { return socket.local_endpoint().port(); }
    static awaitable<tcp::socket> open(const retry::host_service& where) { return retry::connect_tcp(where); }

    port server{io};
    retry::host_service address{"127.0.0.1", server.service()};
    retry::connection_pool<tcp::socket> pool{address, open};
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(pool_sockets, pool_of_sockets)

BOOST_AUTO_TEST_CASE(one_that_was_closed_or_holds_bytes_is_not_lent) {
    for (const bool closes : {true, false}) {
        tcp::socket* kept = nullptr;
        const unsigned first = port_lent(pool);
        BOOST_TEST(run(retry::async_retry(
                       pool.with([&](tcp::socket& one) { return local_port(*(kept = &one)); }))) == first);
        tcp::socket peer = server.acceptor.accept();
        closes ? peer.close() : static_cast<void>(asio::write(peer, asio::buffer("late", 4)));
        kept->wait(tcp::socket::wait_read);
        BOOST_TEST(port_lent(pool) != first);
    }
}

BOOST_AUTO_TEST_CASE(an_interruption_closes_it_for_an_operation_that_does_not_listen) {
    std::array<char, 1> byte{};
    const auto deaf = [&](tcp::socket& socket) -> awaitable<void> {
        co_await asio::this_coro::reset_cancellation_state(asio::disable_cancellation{});
        co_await socket.async_read_some(asio::buffer(byte), use_awaitable);
    };
    const auto ended =
        run(retry::async_retry(pool.with(deaf), quickly(1).attempt_timeout(50ms), retry::as_outcome));
    BOOST_TEST(ended.report().code() == timed_out);
}

BOOST_AUTO_TEST_CASE(an_operation_may_be_deferred_and_its_socket_has_keep_alive) {
    tcp::socket::keep_alive keep_alive;
    const auto send = [&](tcp::socket& socket) {
        socket.get_option(keep_alive);
#ifdef __linux__
        int idle_seconds = 0;
        socklen_t size = sizeof idle_seconds;
        BOOST_TEST(::getsockopt(socket.native_handle(), IPPROTO_TCP, TCP_KEEPIDLE, &idle_seconds, &size) == 0);
        BOOST_TEST(idle_seconds == 60);
#endif
        return asio::async_write(socket, asio::buffer("ab", 2), asio::deferred);
    };
    BOOST_TEST(run(retry::async_retry(pool.with(send))) == 2U);
    BOOST_TEST(keep_alive.value());
}

BOOST_AUTO_TEST_CASE(a_timeout_while_opening_names_its_phase_and_run_returns_at_open_timeout) {
    const auto open_tls = [](retry::host_service where) -> awaitable<tcp::socket> {
        tcp::socket socket = co_await retry::connect_tcp(where);
        retry::detail::coroutine_fields fields{};
        co_await retry::detail::find_fields<>{&fields};
        const retry::detail::phase_scope phase{retry::detail::find_parent_context(fields),
                                               retry::detail::attempt_phase::tls_handshake};
        co_await socket.async_wait(tcp::socket::wait_read, use_awaitable);
        co_return socket;
    };
    const retry::connection_pool<tcp::socket> stalled{address, open_tls, {.open_timeout = 600ms}};
    const auto error = thrown_by<retry::retry_error>(
        [&] { return run(retry::async_retry(stalled.with(local_port), quickly(1).deadline(400ms))); });
    BOOST_TEST(contains(error.what(), "TLS handshake"));
    io.run_for(20s);
    BOOST_TEST(io.stopped());
}

BOOST_AUTO_TEST_CASE(idle_ones_hold_no_run_and_close_on_real_time) {
    port_lent(pool);
    io.run_for(20s);
    BOOST_TEST(io.stopped());
    const tcp::socket still_open = server.acceptor.accept();

    const retry::connection_pool<tcp::socket> brief{address, open, {.idle_timeout = 20ms}};
    port_lent(brief);
    tcp::socket peer = server.acceptor.accept();
    std::array<char, 1> byte{};
    const auto read = [&] { return run(peer.async_read_some(asio::buffer(byte), use_awaitable)); };
    BOOST_TEST(thrown_by<system_error>(read).code() == error_code{asio::error::eof});
}

BOOST_AUTO_TEST_SUITE_END()
