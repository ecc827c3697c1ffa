#pragma once

/// @file
/// The interface for metrics and tracing.

#include <asio_retry/attempt.hpp>
#include <asio_retry/failure.hpp>
#include <asio_retry/report.hpp>
#include <asio_retry/time.hpp>

#include <any>
#include <concepts>
#include <cstdint>
#include <iosfwd>
#include <span>
#include <string_view>

namespace ASIO_RETRY_NAMESPACE {

/// Why an attempt was started.
enum class attempt_kind {
    first, ///< The call's first attempt.
    retry, ///< A later attempt, started while no other was running.
    hedge, ///< A later attempt, started while another was running.
};

/// How an attempt ended.
enum class attempt_result {
    succeeded, ///< It succeeded.
    failed,    ///< It reported an error, or poll_until() rejected its value.
    timed_out, ///< Its timeout expired.
    cut_short, ///< Aborted by the deadline, a cancellation, another attempt's result or the context's destruction.
};

/// Returns the name of an enumerator.
/// @param kind The enumerator.
[[nodiscard]] std::string_view to_string(attempt_kind kind) noexcept;

/// Returns the name of an enumerator.
/// @param result The enumerator.
[[nodiscard]] std::string_view to_string(attempt_result result) noexcept;
/// Writes `to_string(kind)` to `out`.
std::ostream& operator<<(std::ostream& out, attempt_kind kind);
/// Writes `to_string(result)` to `out`.
std::ostream& operator<<(std::ostream& out, attempt_result result);

/// One monitor's view of one call. It is the same object from monitor::call_started to monitor::call_ended.
struct call_info {
    /// The policy's name.
    std::string_view name;
    /// The call's identifier, unique within the process.
    std::uint64_t id = 0;
    /// Per-call storage for this monitor, initially empty. An operation reads it with monitor_state().
    std::any state;
    /// The attempt in which the call is nested, or null. It is set only during monitor::call_started.
    attempt* enclosing = nullptr;
};

/// Describes an attempt to a monitor. It is valid only during the monitor function that receives it.
struct attempt_info {
    /// The attempt's number in its call, from 1.
    std::int64_t number = 0;
    /// Whether it is the first attempt, a retry or a hedge.
    attempt_kind kind = attempt_kind::first;

    /// The attempt's replica, or empty if it has none. This is the text that `operator<<` prints, without
    /// credentials or a query string, or `#` and a number if the replica's type is not printable.
    std::string_view replica;
    /// How long the attempt ran. Set only in monitor::attempt_ended.
    asio_retry::duration duration{};
    /// How the attempt ended. Set only in monitor::attempt_ended.
    attempt_result result = attempt_result::cut_short;
    /// The failure, if `result` is `failed` or `timed_out`, and otherwise null.
    const asio_retry::failure* failure = nullptr;
};

/// A base class for metrics and tracing, which is notified of every call and attempt.
///
/// Override any of its functions, and add it to a policy with policy::monitor. Every start is followed by its end,
/// and a call ends after its attempts. A call ends as `cancelled` if a predicate throws, or if its execution
/// context is destroyed.
///
/// @par Thread safety
/// The functions run on each call's executor, or on the thread that destroys the execution context. Calls on
/// several threads share one monitor, so it must synchronise any state outside call_info::state.
class monitor {
public:
    monitor() = default;
    monitor(const monitor&) = delete;
    monitor& operator=(const monitor&) = delete;
    virtual ~monitor() = default;

    /// Invoked when a call starts, before its first attempt.
    /// @param call This monitor's record of the call.
    virtual void call_started(call_info& /*call*/) noexcept {}

    /// Invoked when an attempt has been admitted, before the operation is invoked.
    /// @param call This monitor's record of the call.
    /// @param started The attempt.
    virtual void attempt_started(call_info& /*call*/, const attempt_info& /*started*/) noexcept {}

    /// Invoked when an attempt has ended.
    /// @param call This monitor's record of the call.
    /// @param ended The attempt, with its duration and result.
    virtual void attempt_ended(call_info& /*call*/, const attempt_info& /*ended*/) noexcept {}

    /// Invoked when a call has ended.
    /// @param call This monitor's record of the call, which is destroyed afterwards.
    /// @param ended The call's report, valid until this function returns.
    virtual void call_ended(call_info& /*call*/, const report& /*ended*/) noexcept {}
};

namespace detail {
[[nodiscard]] std::span<call_info> get_call_infos(attempt& current) noexcept;
} // namespace detail

/// Returns the state that a monitor has stored for the current call, so that an operation can use it.
///
/// @tparam State The type of the value in call_info::state.
/// @param current The operation's attempt.
/// @return The state of the first monitor that holds a `State`, or null. It is valid until the call ends.
template <std::copy_constructible State>
[[nodiscard]] State* monitor_state(attempt& current) noexcept {
    for (call_info& call : detail::get_call_infos(current)) {
        if (auto* const found = std::any_cast<State>(&call.state)) return found;
    }
    return nullptr;
}

} // namespace ASIO_RETRY_NAMESPACE
