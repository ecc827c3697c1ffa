#pragma once

#include <asio_retry/detail/support/saturating.hpp>

#include <cstddef>
#include <cstdint>

namespace ASIO_RETRY_NAMESPACE::detail {

/// If the items of one response fail in different ways, the greatest value applies.
enum class failure_kind : std::uint8_t {
    final,       // not retryable
    error,       // a 500, a timeout or a lost connection
    unavailable, // a 503, or a failure to connect
    throttled,   // a 429, or any response with `Retry-After`
    blocked,     // a guard rejected the attempt, so nothing was sent
};

struct failure_history {
    int failure_count = 0;         // of every retryable kind
    int error_count = 0;           // `error` and `unavailable`
    int counted_failure_count = 0; // errors that count against the task
    bool is_last_counted = false;
    std::uint64_t last_sequence = 0;
    /// In failed attempts and their backoffs, except during an outage.
    duration failing_time{};
};

/// The scheduler's record of a task: the item, or the batch of items, that one request carries.
struct task_state {
    [[nodiscard]] bool can_split() const noexcept { return is_splittable && size > 1; }

    std::uint64_t index = 0;    // of one of its items in the source
    std::size_t size = 1;       // its items that have no outcome yet
    std::uint64_t sequence = 0; // of its latest request. A stage numbers its requests as they start
    time_point retry_time{};
    failure_history history{};
    bool is_running = false;
    bool is_probe = false;
    bool is_splittable = true;
};

} // namespace ASIO_RETRY_NAMESPACE::detail
