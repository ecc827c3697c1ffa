#pragma once

#include "../load_balancing/replica_table.hpp"
#include "../runtime/idle_timer.hpp"
#include "connection_limiter.hpp"

#include <asio_retry/detail/load_balancing/replica_list.hpp>
#include <asio_retry/detail/pool/pooled_connection.hpp>
#include <asio_retry/pool_options.hpp>

#include <array>
#include <atomic>
#include <cstddef>
#include <map>
#include <mutex>
#include <unordered_map>
#include <vector>

namespace ASIO_RETRY_NAMESPACE::detail {

/// A pool's idle connections, and its count of the leased ones. Thread-safe.
///
/// Idle connections are destroyed under its lock, which a context that shuts down takes too. So any thread may
/// close one, and none outlives its context.
class connection_store final : public replica_listener, public std::enable_shared_from_this<connection_store> {
public:
    using owned = std::unique_ptr<pooled_connection>;

    connection_store(const pool_options& options, std::weak_ptr<replica_table> table);

    /// Null if there is no `max_open`.
    [[nodiscard]] const std::shared_ptr<connection_limiter>& get_limiter() const noexcept { return limiter_; }

    /// The most recently used idle connection that is open and has not expired, or null.
    [[nodiscard]] leased_resource::pointer acquire_idle(std::uint64_t replica,
                                                        const asio::execution_context& context, time_point now);
    [[nodiscard]] leased_resource::pointer acquire_new(owned unopened, const replica_state& replica,
                                                       const asio::any_io_executor& executor, time_point now);
    void release_connection(owned leased) noexcept;

    /// Registers the detached task that owns `leased`, and gives it a slot of the limiter, until the release of
    /// `leased`. Waking `task` must abort it. Returns false if the replica has `max_task_count` or `max_idle`
    /// tasks, or could not keep the connection.
    [[nodiscard]] bool try_add_task(pooled_connection& leased, std::shared_ptr<waker> task, int max_task_count);
    [[nodiscard]] bool is_at_max_open(const pooled_connection& leased);
    void record_drain_start(const pooled_connection& leased, time_point now);
    /// The start of the replica's drain before the latest, or `time_point::min()` unless two tasks are running.
    [[nodiscard]] time_point get_previous_drain_start(std::uint64_t replica);
    void record_connect_error(const failure& failed, time_point now) const;
    /// Null once the pool or `context` has shut down.
    [[nodiscard]] asio::any_io_executor find_executor(const asio::execution_context& context);

    /// Closes the connections to `replica` that became idle at or before `since`.
    void close_idle_since(std::uint64_t replica, time_point since) noexcept;
    /// Closes all idle connections. Returns false if there were none.
    bool close_idle() noexcept;
    void remove_context(const asio::execution_context& context) noexcept;
    /// Aborts all tasks. Closes all idle connections, and every leased one when it is released.
    void close() noexcept;
    [[nodiscard]] bool is_closed() const noexcept { return is_closed_; }

    void replica_ejected(std::uint64_t id) noexcept override;
    void replica_removed(std::uint64_t id) noexcept override;
    void replicas_replaced() noexcept override;

private:
    struct replica_connections {
        [[nodiscard]] bool is_unused() const noexcept { return idle.empty() && leased == 0; }

        std::vector<owned> idle; // the longest idle first
        std::vector<std::shared_ptr<waker>> tasks;
        std::array<time_point, 2> drain_starts{time_point::min(), time_point::min()}; // the latest is last
        std::size_t leased = 0;                                                       // to attempts and tasks
        bool is_removed = false;
    };
    struct context_state {
        explicit context_state(const asio::any_io_executor& given);

        idle_timer timer;
        asio::any_io_executor executor; // for its clock
        bool is_waiting = false;
    };

    [[nodiscard]] owned pop_newest_idle(std::uint64_t replica, const asio::execution_context& context);
    void close_expired(const asio::execution_context* context);

    // These require `mutex_` to be locked.
    void add_idle(replica_connections& replica_entry, owned leased);
    void schedule_expiry(context_state& context_entry, const pooled_connection& first);
    void trim(replica_connections& replica_entry) noexcept;
    /// A null `context` matches every context.
    [[nodiscard]] const pooled_connection* find_oldest_idle(const asio::execution_context* context) const noexcept;
    template <class Match>
    void close_at(std::uint64_t replica, const Match& matches) noexcept;
    template <class Match>
    void close_where(const Match& matches) noexcept;

    const pool_options options_;
    const std::size_t max_idle_total_;
    const std::shared_ptr<connection_limiter> limiter_;
    const std::weak_ptr<replica_table> table_;

    std::mutex mutex_;
    std::unordered_map<std::uint64_t, replica_connections> replicas_; // those that have any connection
    std::map<const asio::execution_context*, context_state> contexts_;
    std::uint64_t last_idle_sequence_ = 0;
    std::size_t idle_count_ = 0;
    std::atomic<bool> is_closed_ = false;
};

} // namespace ASIO_RETRY_NAMESPACE::detail
