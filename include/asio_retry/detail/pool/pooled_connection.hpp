#pragma once

#include <asio_retry/attempt.hpp>
#include <asio_retry/detail/core/leased_resource.hpp>
#include <asio_retry/detail/pool/is_idle_and_open.hpp>
#include <asio_retry/detail/runtime/default_timeout.hpp>

#include ASIO_RETRY_DETAIL_ASIO(awaitable.hpp)
#include ASIO_RETRY_DETAIL_ASIO(execution_context.hpp)

#include <cstdint>
#include <exception>
#include <memory>
#include <optional>

namespace ASIO_RETRY_NAMESPACE::detail {

class background_task;
class connection_store;
class waker;

/// The state of the attempt that leases a connection.
struct lease_context {
    attempt* current = nullptr;
    default_timeout limit;
    bool call_reached_server = false; // in an earlier attempt
};

/// A connection's state at the end of a lease.
struct connection_use {
    bool is_reusable = true;
    bool has_response = false;
    bool was_lost = false;                      // by a protocol-specific error
    duration max_idle_time = (duration::max)(); // the server's keep-alive timeout
    bool needs_drain =
        false; // `connection_traits::drain` decides whether it is reusable, and `is_reusable` is ignored
};

/// The operations that a pool needs from a connection. Specialised for the protocols that the library implements.
///
/// A specialisation may add `static asio::awaitable<bool> drain(Connection&)`, which returns whether the connection
/// is reusable. It runs in the background after an uninterrupted attempt, failed or not, whose `end_use` sets
/// `needs_drain`. That attempt and its `lease_context` no longer exist. A drain that throws closes the connection,
/// and one that is aborted gets a terminal cancellation and then `close`.
template <class Connection>
struct connection_traits {
    static constexpr bool has_socket = requires(Connection& one) { one.lowest_layer().native_handle(); };

    [[nodiscard]] static bool is_idle_and_open([[maybe_unused]] Connection& idle) {
        if constexpr (has_socket) {
            return detail::is_idle_and_open(idle, idle.lowest_layer());
        } else {
            return true;
        }
    }

    static void close([[maybe_unused]] Connection& leased) noexcept {
        [[maybe_unused]] error_code ignored;
        // NOLINTNEXTLINE(bugprone-unused-return-value): it is also in `ignored`
        if constexpr (has_socket) leased.lowest_layer().close(ignored);
    }

    static void open_failed(const std::exception& /*thrown*/, attempt& /*current*/) noexcept {}
    static void begin_use(Connection& /*leased*/, const lease_context& /*lease*/) noexcept {}
    [[nodiscard]] static connection_use end_use(Connection& /*leased*/) noexcept { return {}; }
};

/// A type-erased connection, possibly not yet open. Owned by an attempt's lease or a `background_task`, or by the
/// pool while idle.
class pooled_connection : public leased_resource {
public:
    [[nodiscard]] virtual bool is_idle_and_open() = 0;

private:
    friend background_task;
    friend connection_store;

    [[nodiscard]] virtual bool is_open() const noexcept = 0;
    [[nodiscard]] virtual connection_use end_use() = 0;
    [[nodiscard]] virtual asio::awaitable<bool> drain() = 0;
    /// Makes it become idle at its release, unless it has expired.
    void mark_reusable(time_point now) noexcept;

    void on_attempt_end(attempt_state& done, const operation_result& end) final;
    void release() noexcept final;

    std::shared_ptr<connection_store> owner_; // null while it is idle
    std::shared_ptr<waker> task_waker_;       // aborts the detached task that owns it, if any
    const asio::execution_context* context_ = nullptr;
    std::uint64_t fork_generation_ = 0; // of the process that opened it
    std::uint64_t replica_ = 0;
    time_point expires_at_;
    time_point idle_since_;
    time_point stale_at_;             // when the server may close it
    std::uint64_t idle_sequence_ = 0; // increases each time a connection becomes idle; 0 if this one never has
    bool is_reusable_ = false;
    bool needs_drain_ = false;
};

template <class Connection>
class pooled_connection_of final : public pooled_connection {
    using traits = connection_traits<Connection>;

public:
    [[nodiscard]] bool is_idle_and_open() override { return traits::is_idle_and_open(*opened); }

    std::optional<Connection> opened;

private:
    [[nodiscard]] bool is_open() const noexcept override { return opened.has_value(); }
    [[nodiscard]] connection_use end_use() override { return traits::end_use(*opened); }

    [[nodiscard]] asio::awaitable<bool> drain() override {
        if constexpr (requires { traits::drain(*opened); }) {
            return traits::drain(*opened);
        } else {
            return {}; // never called: only traits that have `drain` set `needs_drain`
        }
    }

    void on_interrupt() noexcept override {
        if (opened) traits::close(*opened);
    }
};

} // namespace ASIO_RETRY_NAMESPACE::detail
