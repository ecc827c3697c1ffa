#pragma once

#include <utility>

#include <boost/asio/awaitable.hpp>
#include <boost/asio/io_context.hpp>

#include <string>
#include <vector>

namespace bench {

namespace asio = boost::asio;

constexpr int callers = 50;
constexpr int no_hint = BOOST_ASIO_CONCURRENCY_HINT_SAFE; // as a default-built context has

/// A coroutine that makes this many calls, one after another.
using caller = asio::awaitable<void> (*)(int calls);

struct named_case {
    std::string name;
    caller make;
    int calls_per_batch;
    int concurrency_hint = 1;
};

[[nodiscard]] std::vector<named_case> all_cases();
[[nodiscard]] std::vector<named_case> interface_cases();
[[nodiscard]] std::vector<named_case> tcp_cases();
[[nodiscard]] std::vector<named_case> http_cases();

/// Runs `callers` of them at once on this thread, to the end.
void run_callers(asio::io_context& io, caller make, int calls_each);

/// Calls that fail once and then wait an hour, under a deadline.
[[nodiscard]] asio::awaitable<void> park_by_hand();
[[nodiscard]] asio::awaitable<void> park_in_library();

/// So that a call that gave a wrong result cannot pass for a fast one.
inline void expect(bool right) {
    if (!right) throw std::logic_error{"a benchmarked call gave the wrong result"};
}

inline void rethrow(const std::exception_ptr& error) {
    if (error) std::rethrow_exception(error);
}

} // namespace bench
