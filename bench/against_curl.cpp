// Prints the client thread's processor time for a request, in nanoseconds: libcurl's multi interface, and then
// `http::client`. Each has 50 requests running at once on kept connections, to a server on another thread.

#include "cases.hpp"

#include <asio_retry/http/client.hpp>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/write.hpp>

#include <curl/curl.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <iostream>
#include <thread>

namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::awaitable;
using asio::use_awaitable;
using asio::ip::tcp;

constexpr std::size_t body_size = 200;
constexpr int requests_each = 40;

awaitable<void> answer(tcp::socket peer) {
    const std::string response =
        "HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nContent-Length: " + std::to_string(body_size) + "\r\n\r\n" +
        std::string(body_size, 'x');
    for (std::array<char, 512> request{};;) {
        co_await peer.async_read_some(asio::buffer(request), use_awaitable);
        co_await asio::async_write(peer, asio::buffer(response), use_awaitable);
    }
}

awaitable<void> accept_all(tcp::acceptor& acceptor) {
    for (;;) {
        tcp::socket peer = co_await acceptor.async_accept(use_awaitable);
        asio::co_spawn(acceptor.get_executor(), answer(std::move(peer)), asio::detached);
    }
}

class curl_client {
public:
    explicit curl_client(const std::string& url) {
        curl_multi_setopt(multi_.get(), CURLMOPT_MAXCONNECTS, long{bench::callers});
        for (transfer& one : transfers_) {
            curl_easy_setopt(one.handle.get(), CURLOPT_URL, url.c_str());
            curl_easy_setopt(one.handle.get(), CURLOPT_PROXY, "");
            curl_easy_setopt(one.handle.get(), CURLOPT_NOSIGNAL, 1L);
            curl_easy_setopt(one.handle.get(), CURLOPT_WRITEFUNCTION, &append);
            curl_easy_setopt(one.handle.get(), CURLOPT_WRITEDATA, &one.body);
            curl_easy_setopt(one.handle.get(), CURLOPT_PRIVATE, &one);
        }
    }

    void run() {
        for (transfer& one : transfers_) curl_multi_add_handle(multi_.get(), one.handle.get());
        for (int left = bench::callers * requests_each, count = 0; left > 0;) {
            curl_multi_poll(multi_.get(), nullptr, 0, 1000, nullptr);
            curl_multi_perform(multi_.get(), &count);
            while (const CURLMsg* const ended = curl_multi_info_read(multi_.get(), &count)) {
                transfer* one = nullptr;
                curl_easy_getinfo(ended->easy_handle, CURLINFO_PRIVATE, &one);
                bench::expect(ended->data.result == CURLE_OK && std::exchange(one->body, {}).size() == body_size);
                curl_multi_remove_handle(multi_.get(), one->handle.get());
                if (--left >= bench::callers) curl_multi_add_handle(multi_.get(), one->handle.get());
            }
        }
    }

private:
    struct transfer {
        std::shared_ptr<CURL> handle{curl_easy_init(), curl_easy_cleanup};
        std::string body;
    };

    static std::size_t append(char* bytes, std::size_t /*one*/, std::size_t size, void* body) {
        static_cast<std::string*>(body)->append(bytes, size);
        return size;
    }

    std::shared_ptr<CURLM> multi_{curl_multi_init(), curl_multi_cleanup};
    std::array<transfer, bench::callers> transfers_;
};

awaitable<void> get_in_turn(const asio_retry::http::client& client) {
    for (int i = 0; i < requests_each; ++i) {
        http::request<http::empty_body> request{http::verb::get, "/", 11};
        const auto response = co_await client.async_request(std::move(request));
        bench::expect(response.body().size() == body_size);
    }
}

double thread_nanoseconds() {
    timespec used{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return static_cast<double>(used.tv_sec) * 1e9 + static_cast<double>(used.tv_nsec);
}

} // namespace

int main() try {
    asio::io_context serving{1};
    tcp::acceptor acceptor{serving, tcp::endpoint{asio::ip::address_v4::loopback(), 0}};
    const std::string port = std::to_string(acceptor.local_endpoint().port());
    asio::co_spawn(serving, accept_all(acceptor), bench::rethrow);
    const std::jthread server{[&](const std::stop_token& stop) {
        const std::stop_callback on_stop{stop, [&] { serving.stop(); }};
        serving.run();
    }};

    curl_client theirs{"http://127.0.0.1:" + port + '/'};
    asio::io_context io{1};
    const asio_retry::http::client ours{io, asio_retry::host_service{"127.0.0.1", port}};
    constexpr std::size_t rounds = 21;
    std::array<std::array<double, rounds>, 2> times{};
    for (std::size_t round = 0; round < rounds; ++round) {
        const double start = thread_nanoseconds();
        theirs.run();
        const double between = thread_nanoseconds();
        for (int i = 0; i < bench::callers; ++i) asio::co_spawn(io, get_in_turn(ours), bench::rethrow);
        io.restart();
        io.run();
        times[0][round] = between - start;
        times[1][round] = thread_nanoseconds() - between;
    }
    for (auto& side : times) {
        std::ranges::sort(side);
        std::cout << side[rounds / 2] / (bench::callers * requests_each) << '\n';
    }
    return 0;
} catch (const std::exception& error) {
    std::cerr << "bench_curl: " << error.what() << '\n';
    return 1;
}
