#pragma once

#include <asio_retry/detail/load_balancing/replica_list.hpp>
#include <asio_retry/detail/pool/pooled_connection.hpp>
#include <asio_retry/pool_options.hpp>

#include <memory>

namespace ASIO_RETRY_NAMESPACE::detail {

/// The type-erased part of a `connection_pool`. The destructor closes the idle connections.
class pool_core {
public:
    /// Throws `std::invalid_argument` for an invalid option, which the message prefixes with `options_name`.
    pool_core(std::shared_ptr<replica_table> replicas, const pool_options& options, const char* options_name);
    pool_core(const pool_core&) = delete;
    pool_core& operator=(const pool_core&) = delete;
    ~pool_core();

    void begin_call(call_state& starting) const;

    [[nodiscard]] static lease_context make_lease_context(attempt& current) noexcept;
    /// Leases an idle connection to the attempt's replica. Null if there is none.
    [[nodiscard]] pooled_connection* try_acquire_idle(attempt& current) const;
    /// Like `try_acquire_idle`, but first waits while two drains that began in the last 10 ms are running. The end
    /// of a response usually follows its last event at once, and calls in a loop would otherwise each connect.
    [[nodiscard]] asio::awaitable<pooled_connection*> async_acquire_drained(attempt& current) const;

    /// Starts `open_timeout`, and attributes failures to the replica until `end_opening`.
    void begin_opening(lease_context& lease) const;
    /// Runs `connect`, which opens `unopened`, and then leases that to the attempt. `connect` may outlive the
    /// attempt and the pool, as `background_task` describes.
    [[nodiscard]] asio::awaitable<void> async_open(attempt& current, std::unique_ptr<pooled_connection> unopened,
                                                   asio::awaitable<void> connect) const;
    /// Must be called in a `catch` block. If `thrown` reports file descriptor exhaustion, closes the idle
    /// connections. Returns true if any was closed, so that `open` can be retried.
    [[nodiscard]] bool try_free_descriptors(const std::exception& thrown) const;
    static void end_opening(lease_context& lease);

private:
    std::shared_ptr<replica_table> replicas_;
    duration open_timeout_;
    std::shared_ptr<connection_store> store_;
};

} // namespace ASIO_RETRY_NAMESPACE::detail
