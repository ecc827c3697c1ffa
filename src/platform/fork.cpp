#include <asio_retry/detail/platform/fork.hpp>

#ifndef _WIN32
#include <pthread.h>
#endif

#include <atomic>
#include <chrono>
#include <thread>

namespace ASIO_RETRY_NAMESPACE::detail {
namespace {

// Atomics and polling, because a child cannot reset a mutex or a condition variable that has waiters.
constexpr std::chrono::microseconds fork_poll_interval{100};
constinit std::atomic<std::uint64_t> fork_generation = 0;
constinit std::atomic<int> pending_fork_count = 0;
constinit std::atomic<int> fork_blocker_count = 0;
constinit thread_local int own_fork_blocker_count = 0; // a connection's destructor may call `fork`

void install_fork_handlers() noexcept {
#ifndef _WIN32
    const auto before_fork = [] {
        ++pending_fork_count;
        while (fork_blocker_count > own_fork_blocker_count) std::this_thread::sleep_for(fork_poll_interval);
    };
    const auto in_parent = [] { --pending_fork_count; };
    const auto in_child = [] {
        pending_fork_count = 0;
        fork_blocker_count = own_fork_blocker_count;
        ++fork_generation;
    };
    [[maybe_unused]] static const int result = pthread_atfork(before_fork, in_parent, in_child);
#endif
}

} // namespace

std::uint64_t get_fork_generation() noexcept {
    install_fork_handlers();
    return fork_generation.load(std::memory_order_relaxed);
}

fork_blocker::fork_blocker() noexcept {
    install_fork_handlers();
    for (++fork_blocker_count; pending_fork_count > 0; ++fork_blocker_count) {
        --fork_blocker_count;
        std::this_thread::sleep_for(fork_poll_interval);
    }
    ++own_fork_blocker_count;
}

fork_blocker::~fork_blocker() {
    --own_fork_blocker_count;
    --fork_blocker_count;
}

} // namespace ASIO_RETRY_NAMESPACE::detail
