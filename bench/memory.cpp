// Counts allocations and heap bytes. A program of its own, so that the counting does not disturb the timing.
//
//     bench_memory                 prints name, value pairs
//     bench_memory quick           the same, without the largest size
//     bench_memory CASE CALLS      only runs one case, for a profiler

#include "cases.hpp"

#include <asio_retry/policy.hpp>

#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/co_spawn.hpp>

#include <malloc.h>

#include <iostream>
#include <thread>

namespace {
std::size_t allocations = 0;
}

// Asio takes its frames from aligned_alloc, so replacing operator new would miss most of them.
// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" {
void* __libc_malloc(std::size_t size);
void* __libc_memalign(std::size_t alignment, std::size_t size);

void* malloc(std::size_t size) noexcept {
    ++allocations;
    return __libc_malloc(size);
}

void* aligned_alloc(std::size_t alignment, std::size_t size) noexcept {
    ++allocations;
    return __libc_memalign(alignment, size);
}
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

namespace {

namespace asio = boost::asio;
using clock_type = std::chrono::steady_clock;

std::size_t allocations_in(const bench::named_case& one, int calls_each) {
    asio::io_context io{one.concurrency_hint};
    const std::size_t before = allocations;
    bench::run_callers(io, one.make, calls_each);
    return allocations - before;
}

/// Taking one run from a longer one leaves out what the callers themselves cost.
void count_allocations(const bench::named_case& one) {
    constexpr int calls = 20;
    allocations_in(one, 1);
    const std::size_t extra = allocations_in(one, 2 * calls) - allocations_in(one, calls);
    std::cout << "allocations/" << one.name << ' ' << static_cast<double>(extra) / (calls * bench::callers) << '\n';
}

void count_deadline_allocations() {
    const auto shared = asio_retry::policy{}.name("a name too long for a small string").max_attempts(9);
    const std::size_t before = allocations;
    const auto derived = shared.deadline(std::chrono::seconds{1}).deadline(clock_type::now());
    const std::size_t made = allocations - before;
    std::cout << "allocations/derive_deadline " << made << '\n';
    bench::expect(made == 0);
}

/// Each call's own spawned caller is counted too.
void count_parked_bytes(const std::string& name, asio::awaitable<void> (*park)(), int concurrency_hint = 1) {
    constexpr int count = 10'000;
    asio::io_context io{concurrency_hint};
    const std::size_t before = mallinfo2().uordblks;
    for (int i = 0; i < count; ++i) asio::co_spawn(io, park(), bench::rethrow);
    io.poll();
    std::cout << "parked/" << name << ' ' << (mallinfo2().uordblks - before) / count << '\n';
}

/// Here each caller also has a cancellation signal.
void park_and_cancel(std::size_t count) {
    std::vector<asio::cancellation_signal> signals(count);
    asio::io_context io{1};
    std::size_t cancelled = 0;

    const std::size_t heap_before = mallinfo2().uordblks;
    const auto start = clock_type::now();
    for (auto& signal : signals) {
        asio::co_spawn(io, bench::park_in_library(),
                       asio::bind_cancellation_slot(signal.slot(), [&](const std::exception_ptr& error) {
                           if (error) ++cancelled;
                       }));
        io.poll();
    }
    const auto parked = clock_type::now();
    const std::size_t heap = mallinfo2().uordblks - heap_before;

    const auto cancelling = clock_type::now();
    for (auto& signal : signals) signal.emit(asio::cancellation_type::terminal);
    io.run();
    const auto end = clock_type::now();
    bench::expect(cancelled == count);

    const auto each = [count](auto total) { return static_cast<double>(total) / static_cast<double>(count); };
    const std::string suffix = '/' + std::to_string(count) + ' ';
    std::cout << "bytes" << suffix << each(heap) << "\npark_ns" << suffix << each((parked - start).count())
              << "\ncancel_ns" << suffix << each((end - cancelling).count()) << '\n';
}

} // namespace

int main(int argc, char** argv) try {
    std::thread{[] {}}.join(); // as in speed.cpp
    const std::vector<std::string> arguments(argv + 1, argv + argc);
    for (const auto& one : bench::all_cases()) {
        if (arguments.size() < 2) {
            count_allocations(one);
        } else if (one.name == arguments[0]) {
            allocations_in(one, std::stoi(arguments[1]) / bench::callers);
            return 0;
        }
    }
    if (arguments.size() >= 2) throw std::invalid_argument{"no case is called " + arguments[0]};

    count_deadline_allocations();
    count_parked_bytes("baseline", bench::park_by_hand);
    count_parked_bytes("library", bench::park_in_library);
    count_parked_bytes("no_hint", bench::park_in_library, bench::no_hint);
    for (std::size_t count = 10'000; count <= (arguments.empty() ? 1'000'000 : 10'000); count *= 10) {
        park_and_cancel(count);
    }
} catch (const std::exception& error) {
    std::cerr << "bench_memory: " << error.what() << '\n';
    return 1;
}
