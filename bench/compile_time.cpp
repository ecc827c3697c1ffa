// The smallest program that retries, compiled with and without -DWITH_LIBRARY.

#ifdef WITH_LIBRARY
#include <asio_retry.hpp>
#else
#include "hand_written.hpp"
#endif

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>

namespace asio = boost::asio;

namespace {

asio::awaitable<int> operation() {
    co_await asio::post(co_await asio::this_coro::executor, asio::use_awaitable);
    co_return 1;
}

asio::awaitable<int> call() {
#ifdef WITH_LIBRARY
    co_return co_await asio_retry::async_retry(operation, asio_retry::policy{}.deadline(std::chrono::seconds{1}));
#else
    co_return co_await hand_written::retry_throwing(operation, std::chrono::seconds{1});
#endif
}

} // namespace

int main() { // NOLINT(bugprone-exception-escape): it is only compiled
    asio::io_context io;
    asio::co_spawn(io, call(), asio::detached);
    io.run();
}
