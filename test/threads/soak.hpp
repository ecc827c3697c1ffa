#pragma once

#include <malloc.h>

#include <cstdint>
#include <cstdlib>
#include <functional>
#include <string>
#include <thread>
#include <vector>

inline void run_on_threads(int count, const std::function<void()>& work) {
    std::vector<std::jthread> threads;
    threads.reserve(static_cast<std::size_t>(count));
    for (int i = 0; i < count; ++i) threads.emplace_back(work);
}

/// Stays level under a sanitizer, which has a heap of its own.
inline std::size_t heap_in_use() { return mallinfo2().uordblks; }

inline std::int64_t soak_length(std::int64_t usual) {
    const char* asked = std::getenv("ASIO_RETRY_SOAK_CALLS"); // NOLINT(concurrency-mt-unsafe)
    return asked != nullptr ? std::stoll(asked) : usual;
}
