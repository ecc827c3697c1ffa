#pragma once

#include "http_server.hpp"

#include <asio_retry/http/client.hpp>

#include <list>

namespace http = boost::beast::http;

/// A keep-alive server. An empty answer closes the connection, and "hang" gives none.
struct origin {
    explicit origin(spawner& host) : place{host.io}, host{&host} {}

    void start() {
        place.listen();
        host->spawn(accept());
    }

    awaitable<void> accept() {
        for (;;) {
            tcp::socket peer = co_await place.acceptor.async_accept(use_awaitable);
            host->spawn(serve(peers.emplace_back(std::move(peer))));
        }
    }

    awaitable<void> serve(tcp::socket& peer) {
        try {
            for (;;) {
                requests.push_back(co_await read_request(peer));
                const std::string text = requests.size() <= first.size() ? first[requests.size() - 1] : answer;
                if (text.empty()) break;
                if (text != "hang") co_await asio::async_write(peer, asio::buffer(text), use_awaitable);
            }
        } catch (const system_error&) { // NOLINT(bugprone-empty-catch): the client has left
        }
        peer.close();
        ++closed;
    }

    [[nodiscard]] retry::host_service address() const { return {"127.0.0.1", place.service()}; }

    port place;
    spawner* host;
    std::vector<std::string> first;
    std::string answer = reply(200, "", "ok");
    std::vector<std::string> requests;
    std::list<tcp::socket> peers;
    std::size_t closed = 0;
};

struct two_origins : on_real_time {
    using message = http::request<http::string_body>;

    two_origins() { b.start(); }

    auto send(const retry::http::client& through, http::verb method = http::verb::get,
              const retry::policy& policy = patient) {
        const message request{method, "/", 11, method == http::verb::post ? "body" : ""};
        return run(through.async_request(request, policy, retry::as_outcome));
    }

    void run_until(const std::function<bool()>& done) {
        io.restart();
        while (!done()) BOOST_REQUIRE(io.run_one_for(20s) > 0);
    }

    /// A backoff would end the call.
    static inline const retry::policy patient = every_second().backoff(retry::constant(1h)).deadline(1min);

    origin a{*this};
    origin b{*this};
    retry::replica_set<retry::host_service> replicas{
        {a.address(), b.address()},
        {.choice = retry::replica_choice::in_order, .eject_after = 1, .eject_for = retry::constant(1h)}};
    retry::http::client client{io, replicas};
};
