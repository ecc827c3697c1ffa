#pragma once

/// @file
/// Events for logging.

#include <asio_retry/error.hpp>
#include <asio_retry/failure.hpp>
#include <asio_retry/report.hpp>
#include <asio_retry/time.hpp>

#include <cstdint>
#include <iosfwd>
#include <string>
#include <string_view>

namespace ASIO_RETRY_NAMESPACE {

/// What an asio_retry::event reports.
enum class event_kind {
    retrying,  ///< An attempt failed or a guard rejected one, and the call will try again.
    succeeded, ///< The call succeeded.
    gave_up,   ///< The call ended for any other reason, including a cancellation.
};

/// A retry or the end of a call, as passed to an observer of policy::on_event.
///
/// `name`, `failure` and `report` are valid only until the observer returns.
struct event {
    /// What happened.
    event_kind kind = event_kind::succeeded;
    /// The policy's name.
    std::string_view name;
    /// The number of attempts that have started.
    std::int64_t attempt = 0;
    /// The wait that is about to begin, if `kind` is `retrying`.
    duration delay{};
    /// The time since the call started.
    duration elapsed{};

    /// The last failure. It is never null if `kind` is `retrying`. It is null after a success, and if the call gave
    /// up before any failure.
    const asio_retry::failure* failure = nullptr;

    /// Why the call ended. If `kind` is `retrying`, it is the reason of the guard that rejected the attempt, or
    /// `succeeded` if none did.
    end_reason reason = end_reason::succeeded;
    /// The call's report, or null if `kind` is `retrying`.
    const asio_retry::report* report = nullptr;
};

/// Formats an event as one line, with control characters escaped and no newline.
/// @param what The event.
[[nodiscard]] std::string to_string(const event& what);

/// Returns the name of an enumerator.
/// @param kind The enumerator.
[[nodiscard]] std::string_view to_string(event_kind kind) noexcept;
/// Writes `to_string(kind)` to `out`.
std::ostream& operator<<(std::ostream& out, event_kind kind);

/// An observer for policy::on_event that logs each event as one line.
///
/// | Prefix | Event |
/// | --- | --- |
/// | `warning:` | A retry |
/// | `error:` | The call gave up, or an enclosing call's time limit cancelled it |
/// | `info:` | A success after more than one attempt, any other cancellation, or a stop |
///
/// A success at the first attempt is not logged.
///
/// @par Thread safety
/// All `log_to` objects share one mutex, so their lines never interleave. It blocks if the stream does.
class log_to {
public:
    /// Constructs the observer.
    /// @param out The stream, which must outlive every call that logs to it.
    explicit log_to(std::ostream& out) noexcept : out_{&out} {}

    /// Writes the line for `what`, and flushes the stream.
    void operator()(const event& what) const;

private:
    std::ostream* out_;
};

} // namespace ASIO_RETRY_NAMESPACE
