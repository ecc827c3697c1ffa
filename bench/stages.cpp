// A pipeline's stage, against the workers that people write. A program of its own, since it has no calls to count.
//
//     bench_stages [quick]     prints name, value pairs
//     bench_stages CASE ITEMS  only runs one case, for a profiler

#include "hand_written.hpp"

#include <asio_retry/for_each.hpp>
#include <asio_retry/testing.hpp>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/experimental/channel.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>

#include <malloc.h>

#include <algorithm>
#include <ctime>
#include <iostream>
#include <map>
#include <ranges>
#include <thread>

namespace {

namespace asio = boost::asio;
namespace retry = asio_retry;
using asio::awaitable;
using asio::use_awaitable;
using retry::error_code;
using namespace std::chrono_literals;
using channel = asio::experimental::channel<void(error_code, std::optional<int>)>;

const auto rethrow = [](const std::exception_ptr& thrown, auto&&...) {
    if (thrown) std::rethrow_exception(thrown);
};

std::int64_t sum = 0;
std::size_t most_heap = 0;

/// The least that an operation can be: it suspends once.
awaitable<int> work(const int& item) {
    co_await asio::post(use_awaitable);
    co_return item;
}

void keep(int item, const retry::outcome<int>& ended) {
    sum += ended.value();
    if (item % 50'000 == 49'999) most_heap = std::max(most_heap, mallinfo2().uordblks + mallinfo2().hblkhd);
}

awaitable<void> feed(channel& to, int items, int ends) {
    for (int item = 0; item < items; ++item) co_await to.async_send(error_code{}, item, use_awaitable);
    for (int i = 0; i < ends; ++i) co_await to.async_send(error_code{}, std::nullopt, use_awaitable);
}

awaitable<void> worker(channel& from) {
    while (const auto item = co_await from.async_receive(use_awaitable)) {
        sum += co_await hand_written::retry_throwing([&] { return work(*item); }, 100ms);
    }
}

awaitable<std::vector<std::tuple<error_code, int>>> work_on_batch(std::span<const int> items) {
    co_await asio::post(use_awaitable);
    std::vector<std::tuple<error_code, int>> results;
    results.reserve(items.size());
    for (const int item : items) results.emplace_back(error_code{}, item);
    co_return results;
}

/// "by_hand", "unordered", "ordered", "channel", "batch" and a size, or a number of items at once.
void run_case(const std::string& name, int items) {
    constexpr int at_once = 64;
    asio::io_context io{1};
    channel between{io, at_once};
    sum = 0;
    if (name == "by_hand") {
        asio::co_spawn(io, feed(between, items, at_once), rethrow);
        for (int i = 0; i < at_once; ++i) asio::co_spawn(io, worker(between), rethrow);
    } else if (name == "channel") {
        asio::co_spawn(io, feed(between, items, 1), rethrow);
        const auto receive = [&] { return between.async_receive(use_awaitable); };
        asio::co_spawn(io, retry::async_for_each(receive, work, keep, {}, {.concurrency = at_once}), rethrow);
    } else if (name.starts_with("batch")) {
        const auto add = [](int, const retry::outcome<std::tuple<error_code, int>>& ended) {
            sum += std::get<1>(ended.value());
        };
        const retry::batch_options options{.size = std::stoi(name.substr(5))};
        asio::co_spawn(io, retry::async_for_each_batch(std::views::iota(0, items), work_on_batch, add, {}, options),
                       rethrow);
    } else {
        const retry::for_each_options options{.concurrency = name.ends_with("ordered") ? at_once : std::stoi(name),
                                              .ordered = name == "ordered"};
        asio::co_spawn(io, retry::async_for_each(std::views::iota(0, items), work, keep, {}, options), rethrow);
    }
    io.run();
    if (sum != std::int64_t{items} * (items - 1) / 2) throw std::logic_error{name + " lost items"};
}

/// The median of interleaved runs, in processor time.
void time_cases(int items, std::size_t rounds) {
    std::map<std::string, std::vector<double>> times;
    for (std::size_t round = 0; round < rounds; ++round) {
        for (const char* name :
             {"by_hand", "unordered", "ordered", "channel", "100", "10000", "batch100", "batch10000"}) {
            const std::clock_t began = std::clock();
            run_case(name, items);
            times[name].push_back(1e9 * static_cast<double>(std::clock() - began) / CLOCKS_PER_SEC / items);
        }
    }
    for (auto& [name, taken] : times) {
        std::ranges::sort(taken);
        std::cout << "ns/" << name << ' ' << taken[rounds / 2] << '\n';
    }
}

void measure_heap(const char* name, int items) {
    most_heap = 0;
    run_case("ordered", items);
    std::cout << "heap/" << name << ' ' << most_heap << '\n';
}

/// The worst of many seeds, on virtual time: 64 at a time, a round trip of 10 ms, and 500s for a minute.
void measure_outage(unsigned seeds) {
    constexpr retry::duration round_trip = 10ms;
    std::ptrdiff_t most_attempts = 0;
    std::int64_t most_round_trips = 0;
    for (unsigned seed = 0; seed < seeds; ++seed) {
        asio::io_context io{1};
        retry::testing::virtual_time time{io};
        std::vector<retry::duration> starts;
        const auto send = [&](int) -> awaitable<error_code> {
            starts.push_back(time.elapsed());
            const bool is_down = time.elapsed() < 60s;
            co_await retry::testing::async_sleep(round_trip);
            co_return is_down ? error_code{asio::error::try_again} : error_code{};
        };
        const auto check = [](int, const retry::outcome<error_code>& ended) { ended.value(); };
        asio::co_spawn(io,
                       retry::async_for_each(std::views::iota(0, 1000), send, check, retry::policy{}.seed(seed),
                                             {.concurrency = 64}),
                       rethrow);
        time.run();

        const auto recovered = std::ranges::lower_bound(starts, retry::duration{60s});
        most_attempts = std::max(most_attempts, recovered - std::ranges::upper_bound(starts, round_trip));
        auto full = recovered;
        while (full[63] - full[0] >= round_trip) ++full;
        most_round_trips = std::max<std::int64_t>(most_round_trips, (full[63] - *recovered) / round_trip);
    }
    std::cout << "outage/attempts " << most_attempts << "\noutage/round_trips " << most_round_trips << '\n';
}

} // namespace

int main(int argc, char** argv) try {
    std::thread{[] {}}.join(); // until a process has had a second thread, it skips its atomic instructions
    if (argc == 3) {
        run_case(argv[1], std::stoi(argv[2]));
        return 0;
    }
    const bool quick = argc == 2;
    measure_heap("few", 100'000);
    measure_heap("many", quick ? 200'000 : 10'000'000);
    time_cases(quick ? 20'000 : 200'000, quick ? 1 : 9);
    measure_outage(quick ? 1 : 100);
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
