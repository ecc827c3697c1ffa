// One client on several threads, while its replicas die, return and are replaced.

#include "../threads/soak.hpp"
#include "http_server.hpp"

#include <asio_retry/http/client.hpp>

#include ASIO_RETRY_DETAIL_ASIO(co_spawn.hpp)
#include ASIO_RETRY_DETAIL_ASIO(strand.hpp)

#include <atomic>
#include <deque>
#include <filesystem>
#include <mutex>

namespace http = boost::beast::http;

namespace {

/// Answers with the request's body. While it is down, it resets each connection that brings a request.
struct echoing_origin {
    explicit echoing_origin(spawner& host) : place{host.io} {
        place.listen();
        address.emplace("127.0.0.1", place.service());
        asio::co_spawn(host.io, accept(), [](const std::exception_ptr&) {});
    }

    awaitable<void> accept() {
        for (;;) {
            tcp::socket peer = co_await place.acceptor.async_accept(use_awaitable);
            asio::co_spawn(place.acceptor.get_executor(), serve(std::move(peer)), [](const std::exception_ptr&) {});
        }
    }

    awaitable<void> serve(tcp::socket peer) {
        for (;;) {
            const std::string request = co_await read_request(peer);
            if (down) co_return reset_connection(peer);
            const std::string answer = reply(200, "", request.substr(request.find("\r\n\r\n") + 4));
            co_await asio::async_write(peer, asio::buffer(answer), use_awaitable);
        }
    }

    port place;
    std::optional<retry::host_service> address;
    std::atomic<bool> down = false;
};

struct client_on_threads : spawner {
    static constexpr int callers = 8;

    client_on_threads() {
        for (int i = 0; i < 4; ++i) origins.emplace_back(*this);
    }

    /// Three of the four are listed, and one of the four is down.
    void change_fleet(std::size_t turn) {
        std::vector<retry::host_service> listed;
        const std::scoped_lock lock{changing};
        for (std::size_t i = 0; i < origins.size(); ++i) {
            origins[i].down = i == turn / 3 % origins.size();
            if (i != turn % origins.size()) listed.push_back(*origins[i].address);
        }
        replicas.replace(listed);
    }

    awaitable<void> call_until_done(const retry::http::client& client) {
        const auto hedged = quickly().unlimited_attempts().deadline(1min).hedge_after(200us);
        for (std::int64_t number = started++; number < calls; number = started++) {
            if (number % 100 == 0) change_fleet(static_cast<std::size_t>(number / 100));
            if (number == calls / 5) early_heap = heap_in_use();
            if (number == calls * 9 / 10) measure_late();

            const std::string body = number % 8 == 0 ? "" : std::to_string(number);
            const http::request<http::string_body> request{http::verb::get, "/", 11, body};
            const auto answer = co_await client.async_request(request, hedged, retry::as_outcome);
            if (answer && answer.value().body() == body) ++right;
            if (answer.report().attempts > 1) ++repeated;
        }
        if (++finished == callers) io.stop();
    }

    void measure_late() {
        late_heap = heap_in_use();
        late_descriptors = std::distance(std::filesystem::directory_iterator{"/proc/self/fd"}, {});
    }

    const std::int64_t calls = soak_length(3000);
    std::deque<echoing_origin> origins;
    std::mutex changing;
    retry::replica_set<retry::host_service> replicas{std::vector{retry::host_service{"127.0.0.1", "0"}},
                                                     {.eject_for = retry::constant(2ms)}};
    std::atomic<std::int64_t> started = 0;
    std::atomic<std::int64_t> right = 0;
    std::atomic<std::int64_t> repeated = 0;
    std::atomic<int> finished = 0;
    std::atomic<std::size_t> early_heap = 0;
    std::atomic<std::size_t> late_heap = 0;
    std::atomic<std::ptrdiff_t> late_descriptors = 0;
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(client_soak, client_on_threads)

BOOST_AUTO_TEST_CASE(each_request_gets_its_own_answer_and_memory_and_descriptors_are_flat) {
    change_fleet(0);
    const retry::http::client client{io, replicas, {.max_idle = callers}};
    for (int i = 0; i < callers; ++i)
        asio::co_spawn(asio::any_io_executor{asio::make_strand(io)}, call_until_done(client),
                       undelayed_cancellation{});
    run_on_threads(3, [&] { io.run(); });

    BOOST_TEST(right == calls);
    BOOST_TEST(repeated > 0);
    BOOST_TEST(late_heap < early_heap + std::size_t{512} * 1024);
    BOOST_TEST(late_descriptors < 200); // both ends of what may be idle or in use, and some that are closing
    for (const auto& one : replicas.status()) BOOST_TEST(one.in_flight == 0);
    BOOST_TEST_MESSAGE(calls << " calls; heap " << early_heap / 1024 << " KiB early and " << late_heap / 1024
                             << " KiB late; " << late_descriptors << " descriptors");
}

BOOST_AUTO_TEST_CASE(callers_need_no_strand_even_when_each_request_connects) {
    change_fleet(0);
    const retry::http::client client{io, replicas, {.max_idle = 0}};
    started = calls - calls / 5;
    for (int i = 0; i < callers; ++i) asio::co_spawn(io, call_until_done(client), undelayed_cancellation{});
    run_on_threads(4, [&] { io.run(); });
    BOOST_TEST(right == calls / 5);
}

BOOST_AUTO_TEST_SUITE_END()
