// A client reaches a server that starts late and drops its first connection. Then a deadline and a cancellation
// each end a call that would never finish. A ticker on the same thread shows that nothing blocks.

#include <asio_retry.hpp>

#ifdef ASIO_RETRY_STANDALONE
#include <asio.hpp>
#else
#include <boost/asio.hpp>
namespace asio = boost::asio;
#endif

#include <algorithm>
#include <iostream>
#include <string>

namespace retry = asio_retry;
using asio::awaitable;
using asio::use_awaitable;
using asio::ip::tcp;
using namespace std::chrono_literals;

namespace {

/// One attempt: a new socket, the request and the reply. This whole unit is what is safe to retry.
awaitable<std::string> ask(tcp::endpoint server) {
    tcp::socket socket{co_await asio::this_coro::executor};
    co_await socket.async_connect(server, use_awaitable);
    co_await asio::async_write(socket, asio::buffer("hello\n", 6), use_awaitable);
    std::string reply;
    co_await asio::async_read_until(socket, asio::dynamic_buffer(reply, 1024), '\n', use_awaitable);
    co_return reply;
}

awaitable<void> client(tcp::endpoint server, asio::cancellation_signal& cancel) {
    const auto policy = retry::policy{}
                            .name("hello")
                            .max_attempts(8)
                            .backoff(retry::exponential(150ms).cap(1s).equal_jitter())
                            .attempt_timeout(400ms)
                            .on_event(retry::log_to(std::cout));

    std::cout << "1. The server starts late and drops the first connection.\n";
    const std::string reply = co_await retry::async_retry([&] { return ask(server); }, policy);
    std::cout << "reply: " << reply;

    std::cout << "\n2. The server has stopped answering, and the call has a deadline of 900 ms.\n";
    try {
        co_await retry::async_retry([&] { return ask(server); }, policy.deadline(900ms));
    } catch (const retry::retry_error& error) {
        std::cout << "caught a retry_error: " << error.reason() << '\n';
    }

    std::cout << "\n3. The caller cancels after 200 ms.\n";
    asio::steady_timer impatience{co_await asio::this_coro::executor, 200ms};
    impatience.async_wait([&cancel](retry::error_code aborted) {
        if (!aborted) cancel.emit(asio::cancellation_type::terminal);
    });
    const auto outcome = co_await retry::async_retry([&] { return ask(server); }, policy, retry::as_outcome);
    std::cout << "outcome: " << outcome.report().reason << '\n';
}

awaitable<void> flaky_server(tcp::acceptor& acceptor) {
    asio::steady_timer late{acceptor.get_executor(), 400ms};
    co_await late.async_wait(use_awaitable);
    acceptor.listen();

    (co_await acceptor.async_accept(use_awaitable)).close();

    tcp::socket peer = co_await acceptor.async_accept(use_awaitable);
    std::string request;
    co_await asio::async_read_until(peer, asio::dynamic_buffer(request, 1024), '\n', use_awaitable);
    co_await asio::async_write(peer, asio::buffer("hello to you\n", 13), use_awaitable);
    // Later connections wait in the backlog and get no answer.
}

awaitable<void> ticker(const bool& done) {
    asio::steady_timer timer{co_await asio::this_coro::executor};
    retry::duration longest{};
    int ticks = 0;
    while (!done) {
        ++ticks;
        const auto before = std::chrono::steady_clock::now();
        timer.expires_after(10ms);
        co_await timer.async_wait(use_awaitable);
        longest = std::max(longest, std::chrono::steady_clock::now() - before);
    }
    std::cout << "\nMeanwhile a 10 ms ticker on the same thread ticked " << ticks << " times. Its longest gap was "
              << longest / 1ms << " ms.\n";
}

void rethrow(const std::exception_ptr& error) {
    if (error) std::rethrow_exception(error);
}

} // namespace

int main() try {
    asio::cancellation_signal cancel;
    asio::io_context io;
    tcp::acceptor acceptor{io, tcp::v4()};
    acceptor.bind({asio::ip::address_v4::loopback(), 0}); // not yet listening, so connections are refused
    bool done = false;

    asio::co_spawn(io, flaky_server(acceptor), rethrow);
    asio::co_spawn(io, ticker(done), rethrow);
    asio::co_spawn(io, client(acceptor.local_endpoint(), cancel),
                   asio::bind_cancellation_slot(cancel.slot(), [&done](const std::exception_ptr& error) {
                       done = true;
                       rethrow(error);
                   }));
    io.run();
} catch (const std::exception& error) {
    std::cerr << "quickstart: " << error.what() << '\n';
    return 1;
}
