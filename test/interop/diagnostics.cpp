// Causes one kind of failure against a server, and prints the log of the call that fails.

#include "../support/test_resolver.hpp"

#include <asio_retry.hpp>
#include <asio_retry/http/tls_client.hpp>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/use_future.hpp>
#include <boost/beast/http/empty_body.hpp>

#include <iostream>
#include <span>

namespace asio = boost::asio;
namespace http = boost::beast::http;
namespace retry = asio_retry;
using namespace std::chrono_literals;

namespace {

asio::awaitable<void> send_request(retry::http::client client, std::string target, retry::policy policy,
                                   http::verb method = http::verb::get) {
    static_cast<void>(co_await client.async_request(http::request<http::empty_body>{method, target, 11}, policy,
                                                    retry::as_outcome));
}

asio::awaitable<void> run_scenario(std::string scenario, retry::host_service server, std::string target) {
    const auto executor = co_await asio::this_coro::executor;
    asio::ssl::context trust{asio::ssl::context::tls_client};
    const retry::http::client client = scenario == "tls" ? retry::http::tls_client{executor, trust, server}
                                                         : retry::http::client{executor, server, {.max_open = 1}};
    auto policy = retry::policy{}.name("stock").backoff(retry::constant(10ms)).deadline(2s);
    if (scenario == "tls" || scenario == "frozen") policy = policy.attempt_timeout(200ms).max_attempts(2);
    if (scenario == "concurrency") policy = policy.concurrency(retry::concurrency_limit::fixed(1, 10));
    if (scenario == "rate") policy = policy.rate(retry::rate_limit{{.per_second = 0.1}});
    if (scenario == "breaker") policy = policy.breaker(retry::circuit_breaker{{.min_attempts = 4}});
    if (scenario == "budget") policy = policy.budget(retry::budget{{.per_second = 0, .burst = 1}});

    if (scenario == "rate" || scenario == "breaker") co_await send_request(client, target, policy);
    if (scenario == "pool" || scenario == "concurrency") {
        asio::co_spawn(executor, send_request(client, target, policy.deadline(1s)), asio::detached);
        co_await asio::post(executor, asio::use_awaitable); // so that it starts first
        policy = policy.deadline(200ms);
    }

    policy = policy.on_event(retry::log_to{std::cout});
    const auto send = [&] {
        return send_request(client, target, policy, scenario == "post" ? http::verb::post : http::verb::get);
    };
    if (scenario != "outer") co_return co_await send();
    const auto handler = retry::policy{}.name("checkout").max_attempts(1).deadline(200ms);
    static_cast<void>(co_await retry::async_retry(send, handler, retry::as_outcome));
}

} // namespace

int main(int argc, char** argv) try {
    const std::span arguments{argv, static_cast<std::size_t>(argc)};
    if (arguments.size() != 5) throw std::invalid_argument{"usage: diagnostics SCENARIO HOST PORT TARGET"};
    asio::io_context io;
    auto done = asio::co_spawn(io, run_scenario(arguments[1], {arguments[2], arguments[3]}, arguments[4]),
                               asio::use_future);
    io.run();
    done.get();
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
