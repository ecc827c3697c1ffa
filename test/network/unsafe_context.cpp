// No thread of the library posts to a context whose scheduler has no lock.

#include "loopback.hpp"

#include <asio_retry/connection_pool.hpp>

#include ASIO_RETRY_DETAIL_ASIO(co_spawn.hpp)
#include ASIO_RETRY_DETAIL_ASIO(strand.hpp)

BOOST_AUTO_TEST_SUITE(unsafe_context)

namespace {

void ignore_address(const retry::host_service& /*address*/) {}

struct unsafe_context_fixture {
    unsafe_context_fixture() { server.listen(); }

    /// Returns the call's error code, or `timed_out` if the call has not completed after 5 s.
    template <class Operation>
    static error_code run_call(asio::io_context& context, const asio::any_io_executor& executor,
                               Operation operation) {
        const auto code = std::make_shared<error_code>(timed_out);
        asio::co_spawn(
            executor,
            [code, operation]() -> awaitable<void> {
                *code = (co_await retry::async_retry(operation, quickly(), retry::as_outcome)).report().code();
            },
            undelayed_cancellation{});
        context.restart();
        context.run_for(5s);
        return *code;
    }

    [[nodiscard]] auto make_connect_operation(const char* host) const {
        return [host, service = server.service()] { return retry::connect_tcp(host, service); };
    }

    const error_code not_supported = asio::error::operation_not_supported;
    asio::io_context safe_io;
    port server{safe_io};
    asio::io_context io{ASIO_RETRY_DETAIL_ASIO_VALUE(CONCURRENCY_HINT_UNSAFE)};
};

} // namespace

BOOST_FIXTURE_TEST_CASE(connect_tcp_rejects_a_name_and_accepts_an_address, unsafe_context_fixture) {
    BOOST_TEST(run_call(io, io.get_executor(), make_connect_operation("localhost")) == not_supported);
    BOOST_TEST(run_call(io, asio::make_strand(io), make_connect_operation("localhost")) == not_supported);
    BOOST_TEST(run_call(io, io.get_executor(), make_connect_operation("127.0.0.1")) == error_code{});
}

BOOST_FIXTURE_TEST_CASE(a_look_up_needs_only_the_lock_of_the_scheduler, unsafe_context_fixture) {
    asio::io_context context{ASIO_RETRY_DETAIL_ASIO_VALUE(CONCURRENCY_HINT_UNSAFE_IO)};
    const auto operation = retry::failover(retry::dns_replicas("localhost", server.service()), ignore_address);
    BOOST_TEST(run_call(context, context.get_executor(), operation) == error_code{});
}

BOOST_FIXTURE_TEST_CASE(dns_replicas_fails_only_the_calls_on_that_context, unsafe_context_fixture) {
    const auto replicas = retry::dns_replicas("localhost", server.service());
    const auto connect = [](const retry::host_service& address) { return retry::connect_tcp(address); };
    const retry::connection_pool<tcp::socket> pool{replicas, connect};
    BOOST_TEST(run_call(io, io.get_executor(), retry::failover(replicas, ignore_address)) == not_supported);
    BOOST_TEST(run_call(io, io.get_executor(), pool.with([](tcp::socket& /*socket*/) {})) == not_supported);
    BOOST_TEST(replicas.status().empty());
    BOOST_TEST(run_call(safe_io, safe_io.get_executor(), retry::failover(replicas, ignore_address)) ==
               error_code{});
}

BOOST_AUTO_TEST_SUITE_END()
