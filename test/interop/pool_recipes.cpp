// Runs the recipes of docs/sockets.md and docs/http.md, as they stand there. See `main` for the jobs.

#include "../support/test_resolver.hpp"
#include "../threads/soak.hpp"

#include <asio_retry.hpp>
#include <asio_retry/connection_pool.hpp>
#include <asio_retry/http/tls_client.hpp>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/read_until.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>

#include <sys/resource.h>

#include <atomic>
#include <filesystem>
#include <format>
#include <fstream>
#include <iostream>
#include <iterator>
#include <sstream>

namespace asio = boost::asio;
namespace retry = asio_retry;
using asio::awaitable;
using asio::use_awaitable;
using asio::ip::tcp;
using namespace std::chrono_literals;

#include <manual/http.hpp>
#include <manual/sockets.hpp>

namespace {

using words = std::vector<std::string>;
using server_set = retry::replica_set<retry::host_service>;

constexpr const char* loopback = "127.0.0.1";

/// Runs them side by side, and throws what any of them does.
void run_callers(asio::io_context& io, int count, const std::function<awaitable<void>(int)>& caller) {
    for (int number = 0; number < count; ++number) {
        asio::co_spawn(io, caller(number), [](const std::exception_ptr& error) {
            if (error) std::rethrow_exception(error);
        });
    }
    io.run();
}

awaitable<void> rest(retry::duration length) {
    asio::steady_timer timer{co_await asio::this_coro::executor, length};
    co_await timer.async_wait(use_awaitable);
}

/// Passes on the words of each line of the input, from a thread of its own.
class input_lines {
public:
    explicit input_lines(std::function<void(const words&)> heard)
        : reader_{[this, heard = std::move(heard)] {
              for (std::string line; std::getline(std::cin, line);) {
                  std::istringstream text{line};
                  heard({std::istream_iterator<std::string>{text}, {}});
              }
              has_ended_ = true;
          }} {}

    [[nodiscard]] bool has_ended() const noexcept { return has_ended_; }

private:
    std::atomic<bool> has_ended_ = false;
    std::jthread reader_;
};

/// 200 callers set keys until the input ends, and print those that were acknowledged. Each reply names its key.
void write_to_redis(const words& ports) {
    std::vector<retry::host_service> servers;
    for (const std::string& port : ports) servers.emplace_back(loopback, port);
    const auto pool = connect_redis(server_set{servers}, "secret");
    const auto policy = retry::policy{}.max_attempts(20).attempt_timeout(2s);
    const input_lines input{[&](const words& /*any*/) {
        std::string ejected = "ejected:";
        for (const auto& one : pool.replicas().status()) ejected += one.ejected ? ' ' + one.value.service : "";
        std::cerr << ejected + '\n';
    }};
    asio::io_context io;
    run_callers(io, 200, [&](int caller) -> awaitable<void> {
        for (int count = 0; !input.has_ended(); ++count) {
            const std::string key = std::to_string(caller) + '-' + std::to_string(count);
            const words command{"EVAL", "redis.call('set', KEYS[1], 1) return {ok = KEYS[1]}", "1", key};
            const std::string reply = co_await ask(pool, command, policy);
            if (reply != key) throw std::runtime_error{"the reply to " + key + (" was " + reply)};
            std::cout << key << '\n' << std::flush;
            co_await rest(20ms);
        }
    });
}

/// For each line "CALLERS METHOD TARGET" of the input, prints what each caller got.
void send_signed(const std::string& port, const std::string& certificate) {
    asio::ssl::context trust{asio::ssl::context::tls_client};
    trust.load_verify_file(certificate);
    asio::io_context io;
    const retry::host_service server{loopback, port};
    const auto sign = [nonce = std::make_shared<int>()](request asked, const std::string& token) {
        asked.set(http::field::authorization, "Bearer " + token);
        asked.set("Signature", std::to_string(++*nonce) + ' ' + std::string{asked.target()});
        return asked;
    };
    signed_api shop{retry::http::tls_client{io, trust, server, {.max_open = 1}},
                    retry::http::tls_client{io, trust, server}, sign};
    int callers = 0;
    for (std::string method, target; std::cin >> callers >> method >> target; io.restart()) {
        run_callers(io, callers, [&](int /*any*/) -> awaitable<void> {
            const request asked{http::string_to_verb(method), target, 11};
            std::string result;
            try {
                result = co_await shop.send(asked, retry::policy{});
            } catch (const std::exception& error) {
                result = error.what();
            }
            std::cout << result << '\n' << std::flush;
        });
    }
}

/// Prints the most memory that it held, in KiB.
void download_to(const std::string& port, const std::string& target, const std::string& path) {
    asio::io_context io;
    const retry::http::client files{io, retry::host_service{loopback, port}};
    std::ofstream out{path, std::ios::binary};
    const auto policy = retry::policy{}.max_attempts(12).on_event(retry::log_to{std::cerr});
    run_callers(io, 1, [&](int /*any*/) { return download(files, target, out, policy); });
    std::ifstream status{"/proc/self/status"};
    for (std::string word; status >> word;) {
        if (word == "VmHWM:" && status >> word) std::cout << word << '\n';
    }
}

/// Each line of the input is the name's addresses from then on. Any call that fails ends the program.
void follow_name(const std::string& port, const std::string& first_address) {
    test_resolver::instance().set("shop.test", {first_address});
    const input_lines input{[](const words& addresses) { test_resolver::instance().set("shop.test", addresses); }};
    asio::io_context io;
    const retry::http::client client = catalogue_client(io, "shop.test", port);
    run_callers(io, 4, [&](int /*any*/) -> awaitable<void> {
        const request get{http::verb::get, "/", 11};
        while (!input.has_ended()) {
            const auto response = co_await client.async_request(get, retry::policy{}.attempt_timeout(2s));
            if (response.result_int() != 200) throw std::runtime_error{"a wrong status"};
            co_await rest(20ms);
        }
    });
}

/// It resets what its client has closed, which leaves no port waiting.
awaitable<void> answer_requests(tcp::socket peer) {
    for (std::string text;; text.clear()) {
        co_await asio::async_read_until(peer, asio::dynamic_buffer(text), "\r\n", use_awaitable);
        const std::string_view answer = text.starts_with("GET") ? "HTTP/1.1 204 X\r\n\r\n" : "+OK\r\n";
        co_await asio::async_write(peer, asio::buffer(answer), use_awaitable);
    }
}

awaitable<void> accept_requests(tcp::acceptor& acceptor) {
    for (;;) {
        tcp::socket peer = co_await acceptor.async_accept(use_awaitable);
        peer.set_option(tcp::socket::linger{true, 0});
        asio::co_spawn(acceptor.get_executor(), answer_requests(std::move(peer)), asio::detached);
    }
}

/// Prints the heap's size and the count of descriptors after each fifth of the calls. Both include the server's,
/// and there are only 1,024 descriptors to be had.
void make_many_calls(const std::string& kind, int replicas, int calls) {
    const rlimit few{1024, 1024};
    setrlimit(RLIMIT_NOFILE, &few);
    asio::io_context io{1};
    tcp::acceptor acceptor{io, {asio::ip::make_address(loopback), 0}};
    asio::co_spawn(io, accept_requests(acceptor), asio::detached);
    std::vector<retry::host_service> servers;
    for (int i = 0; i < replicas; ++i) {
        servers.emplace_back(loopback, std::to_string(acceptor.local_endpoint().port())).name =
            "r" + std::to_string(i);
    }
    const server_set set{servers, {.choice = retry::replica_choice::round_robin}};
    const retry::http::client client{io, set};
    const auto pool = connect_redis(set, "any");
    run_callers(io, 1, [&](int /*any*/) -> awaitable<void> {
        const request get{http::verb::get, "/", 11};
        const words ping{"PING"};
        const auto once = retry::policy{}.max_attempts(1);
        for (int made = 1; made <= calls; ++made) {
            if (kind == "http") co_await client.async_request(get, once);
            if (kind == "redis") co_await ask(pool, ping, once);
            if (made % (calls / 5) != 0) continue;
            std::cout << heap_in_use() << ' '
                      << std::distance(std::filesystem::directory_iterator{"/proc/self/fd"}, {}) << '\n';
        }
        io.stop();
    });
}

} // namespace

int main(int argc, char** argv) try {
    const std::string job = argc > 1 ? argv[1] : "";
    const words given{argv + std::min(argc, 2), argv + argc};
    if (job == "redis") {
        write_to_redis(given);
    } else if (job == "signed") {
        send_signed(given.at(0), given.at(1));
    } else if (job == "download") {
        download_to(given.at(0), given.at(1), given.at(2));
    } else if (job == "name") {
        follow_name(given.at(0), given.at(1));
    } else if (job == "many") {
        make_many_calls(given.at(0), std::stoi(given.at(1)), std::stoi(given.at(2)));
    } else {
        throw std::invalid_argument{"no such job: " + job};
    }
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
