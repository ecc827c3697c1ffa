#pragma once

#include <asio_retry/detail/platform/build.hpp>

#include <cstdint>

namespace ASIO_RETRY_NAMESPACE::detail {

/// Returns a number that is constant within a process, and greater in its child. State that a child must not
/// inherit stores it, and is stale once it differs.
[[nodiscard]] std::uint64_t get_fork_generation() noexcept;

/// While one exists, `fork` on another thread blocks. A thread of the library holds one when it locks the mutexes
/// of the program's objects, since a child would inherit them locked. A thread holds at most one.
class fork_blocker {
public:
    fork_blocker() noexcept;
    fork_blocker(const fork_blocker&) = delete;
    fork_blocker& operator=(const fork_blocker&) = delete;
    ~fork_blocker();
};

} // namespace ASIO_RETRY_NAMESPACE::detail
