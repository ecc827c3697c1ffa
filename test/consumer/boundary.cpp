// What passes between a program and the compiled library: codes, exceptions, timers and cancellations. A DLL has
// its own copy of Asio's categories and services, and so has each flavour. This file is compiled once for each
// flavour.

#include <asio_retry.hpp>
#include <asio_retry/tcp.hpp>
#include <asio_retry/testing.hpp>

#ifdef ASIO_RETRY_STANDALONE
#include <asio.hpp>
#ifdef BOOST_CONFIG_HPP
#error "the standalone build must include no Boost"
#endif
#else
#include <boost/asio.hpp>
namespace asio = boost::asio;
#endif

#include <stdexcept>

namespace retry = asio_retry;
using namespace std::chrono_literals;

namespace {

struct reply {
    bool complete = false;
};

} // namespace

template <>
struct asio_retry::result_traits<reply> {
    static error_code code(const reply& result) { return result.complete ? error_code{} : asio::error::eof; }
};

namespace {

void require(bool holds, const char* claim) {
    if (!holds) throw std::logic_error{std::string{"it is not so that "} + claim};
}

asio::awaitable<void> on_virtual_time() {
    const auto hourly = retry::policy{}.backoff(retry::constant(1h));
    const auto third_time = [](retry::attempt& attempt) { return reply{attempt.number() == 3}; };
    const auto answered = co_await retry::async_retry(third_time, hourly, retry::as_outcome);
    require(answered && answered.report().elapsed == 2h, "the program's eof is transient, on virtual time");

    const auto gave_up =
        co_await retry::async_retry(third_time, hourly.give_up_on(asio::error::eof), retry::as_outcome);
    require(gave_up.report().attempts == 1, "the policy matches the program's eof");

    const auto hang = [] { return retry::testing::async_sleep(24h); };
    try {
        co_await retry::async_retry(hang, hourly.attempt_timeout(1s));
        require(false, "an attempt times out");
    } catch (const retry::retry_error& error) {
        require(error.code() == asio::error::timed_out, "the library's code equals the program's");
    }
}

asio::awaitable<void> on_real_time() {
    asio::ip::tcp::acceptor server{co_await asio::this_coro::executor, asio::ip::tcp::v4()};
    server.bind({asio::ip::address_v4::loopback(), 0});
    const auto listen = [&](const retry::event&) { server.listen(); };
    const auto policy = retry::policy{}.retry_only_on(std::errc::connection_refused).on_event(listen);
    const auto connect = [&] { return retry::connect_tcp({server.local_endpoint()}); };
    const auto connected = co_await retry::async_retry(connect, policy, retry::as_outcome);
    require(connected && connected.report().attempts == 2, "a refused connection matches its std::errc");
}

} // namespace

#ifdef ASIO_RETRY_STANDALONE
void check_standalone() {
#else
void check_boost() {
#endif
    asio::io_context simulated;
    retry::testing::virtual_time time{simulated};
    auto first = asio::co_spawn(simulated, on_virtual_time(), asio::use_future);
    time.run();
    first.get();

    asio::io_context io;
    auto second = asio::co_spawn(io, on_real_time(), asio::use_future);
    io.run();
    second.get();
}
