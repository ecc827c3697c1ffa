// Runs the recipes of docs/public-api.md, and the HTTP test of docs/testing.md. See `main` for the jobs.

#include <asio_retry.hpp>
#include <asio_retry/http/testing.hpp>
#include <asio_retry/testing.hpp>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/use_future.hpp>
#include <boost/core/lightweight_test.hpp>

#include <sys/syscall.h>
#include <unistd.h>

#include <format>
#include <iostream>
#include <sstream>

namespace asio = boost::asio;
namespace retry = asio_retry;
using asio::awaitable;
using namespace std::chrono_literals;

#define BOOST_AUTO_TEST_CASE(name) void name()
#include <api_recipes.hpp>

namespace {

std::atomic<int> socket_count = 0; // NOLINT(cppcoreguidelines-avoid-non-const-global-variables): `socket` counts

/// Prints the result, or the error.
void spawn_and_print(asio::io_context& io, awaitable<std::string> call) {
    asio::co_spawn(io, std::move(call), [](const std::exception_ptr& error, const std::string& text) {
        std::cout << (error ? "error: " + retry::failure{error}.message() : text) << '\n' << std::flush;
    });
}

/// Each line of the input is a list of prompts, which are sent concurrently at 100 tokens each.
void run_completions(const std::string& url) {
    asio::io_context io;
    const retry::http::client api = make_api_client(io, url, "key-1");
    const retry::rate_limit tokens{{.per_second = 2000, .burst = 200}};
    for (std::string line; std::getline(std::cin, line); io.restart()) {
        std::istringstream prompts{line};
        for (std::string prompt; prompts >> prompt;) {
            spawn_and_print(io, create_completion(api, tokens, R"({"prompt": ")" + prompt + R"("})", 100));
        }
        io.run();
    }
}

awaitable<std::string> join_events(retry::http::client api, std::vector<std::string> targets) {
    std::string events;
    for (const std::string& target : targets) {
        const request get{http::verb::get, target, 11};
        co_await read_events(api, get, [&](const std::string& data) { events += data + ';'; });
    }
    co_return events;
}

awaitable<std::string> post_and_decode(retry::http::client api, std::string origin, std::string target) {
    request post{http::verb::post, target, 11, "payload"};
    post.set("Accept-Encoding", "gzip");
    co_return decode_body(co_await follow_redirects(api, origin, post, retry::policy{}), 100'000);
}

} // namespace

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): it replaces the C library's
extern "C" int socket(int domain, int type, int protocol) noexcept {
    ++socket_count;
    return static_cast<int>(
        syscall(SYS_socket, domain, type, protocol)); // NOLINT(cppcoreguidelines-pro-type-vararg)
}

// Usage: unit_test | completions URL | events URL TARGET... | post URL TARGET
int main(int argc, char** argv) try {
    const std::vector<std::string> arguments(argv + 1, argv + argc);
    const std::string& job = arguments.at(0);
    if (job == "unit_test") {
        get_report_succeeds_after_an_outage_of_an_hour();
    } else if (job == "completions") {
        run_completions(arguments.at(1));
    } else {
        asio::io_context io;
        const retry::http::client api = retry::http::make_client(io, arguments.at(1));
        spawn_and_print(io, job == "events" ? join_events(api, {arguments.begin() + 2, arguments.end()})
                                            : post_and_decode(api, arguments.at(1), arguments.at(2)));
        io.run();
    }
    std::cerr << "sockets: " << socket_count << '\n';
    return boost::report_errors();
} catch (const std::exception& thrown) {
    std::cerr << thrown.what() << '\n';
    return boost::report_errors() + 1;
}
