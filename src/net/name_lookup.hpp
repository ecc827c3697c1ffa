#pragma once

#include "../load_balancing/waker_list.hpp"

#include <asio_retry/detail/core/guard_chain.hpp>
#include <asio_retry/detail/platform/fork.hpp>
#include <asio_retry/tcp.hpp>

#include <atomic>
#include <expected>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace ASIO_RETRY_NAMESPACE::detail {

/// One query to the system resolver. The query blocks and cannot be cancelled, so it runs on a detached thread that
/// belongs to no execution context.
class name_lookup {
public:
    /// Joins the lookup of this name that is under way, if there is one. `done` is woken from another thread.
    /// Fails with `operation_not_supported` if `done` is not thread-safe, and with `host_not_found_try_again` if no
    /// thread can be started.
    [[nodiscard]] static std::expected<std::shared_ptr<const name_lookup>, error_code>
    start(std::string host, std::string service, const std::shared_ptr<waker>& done);

    [[nodiscard]] bool is_done() const noexcept { return is_done_.load(std::memory_order_acquire); }
    /// Whether a parent process started it. No thread of this process will complete it.
    [[nodiscard]] bool is_inherited() const noexcept { return fork_generation_ != get_fork_generation(); }
    /// Requires `is_done()`. Throws a `system_error` that names the host if the lookup failed.
    [[nodiscard]] const addresses& result() const;

private:
    friend class lookup_thread_pool;

    std::pair<std::string, std::string> name_;
    std::uint64_t fork_generation_ = get_fork_generation();
    waker_list waiting_;
    addresses found_;
    error_code failed_;
    std::atomic<bool> is_done_ = false;
};

/// Completes immediately with `operation_aborted` on cancellation.
[[nodiscard]] asio::awaitable<addresses> async_lookup(std::string host, std::string service);

/// The address, if it needs no lookup.
[[nodiscard]] std::optional<asio::ip::tcp::endpoint> numeric_address(const std::string& host,
                                                                     const std::string& service);

} // namespace ASIO_RETRY_NAMESPACE::detail
