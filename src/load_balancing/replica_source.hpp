#pragma once

#include <asio_retry/detail/core/guard_chain.hpp>
#include <asio_retry/error.hpp>

#include <cstdint>
#include <memory>
#include <string>

namespace ASIO_RETRY_NAMESPACE::detail {

/// Updates a set's list in the background, on demand. Thread-safe.
class replica_source {
public:
    struct status {
        bool has_list = false;
        std::uint64_t update_count = 0; // so far, failures included
    };

    replica_source() = default;
    replica_source(const replica_source&) = delete;
    replica_source& operator=(const replica_source&) = delete;
    virtual ~replica_source() = default;

    /// What it looks up, for messages.
    [[nodiscard]] virtual std::string get_name() const = 0;
    [[nodiscard]] virtual status current() const = 0;
    /// Starts an update if the list has expired. It expires sooner if `unreachable`.
    virtual status refresh(time_point now, bool unreachable) = 0;
    /// Requests the first list, and wakes `call` once the source has completed more than `update_count` updates. On
    /// an error it does neither.
    [[nodiscard]] virtual error_code wake_after(std::uint64_t update_count, const std::shared_ptr<waker>& call) = 0;
    /// Why there is no list. `wait_error` is the result of the call's `wake_after`.
    [[noreturn]] virtual void throw_failure(error_code wait_error) const = 0;
};

} // namespace ASIO_RETRY_NAMESPACE::detail
