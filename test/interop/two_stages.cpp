// Runs the recipe of docs/pipelines.md: two_stages LOOKUP-PORT BULK-PORT, from ids to dead letters.

#include "record_formats.hpp"

#include <asio_retry.hpp>
#include <asio_retry/for_each.hpp>
#include <asio_retry/http/client.hpp>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/experimental/channel.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/use_future.hpp>
#include <boost/scope_exit.hpp>

#include <iostream>
#include <ranges>

namespace asio = boost::asio;
namespace retry = asio_retry;
using asio::awaitable;
using asio::use_awaitable;

#include "page.hpp"

int main(int argc, char** argv) try {
    if (argc != 3) return 2;
    asio::io_context io;
    const retry::http::client lookup{io, retry::host_service{"127.0.0.1", argv[1]}};
    const retry::http::client bulk{io, retry::host_service{"127.0.0.1", argv[2]}};
    const auto each = retry::policy{}.attempt_timeout(std::chrono::milliseconds{500});
    page::channel between{io};
    auto ended = asio::co_spawn(io,
                                retry::when_all(page::enrich(std::cin, lookup, between, std::cout, each),
                                                page::store(between, bulk, std::cout, each)),
                                asio::use_future);
    io.run();
    ended.get();
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
