#pragma once

/// @file
/// The failure of one attempt, and the default retry predicate.

#include <asio_retry/detail/platform/stored_exception.hpp>
#include <asio_retry/error.hpp>
#include <asio_retry/shared_function.hpp>

#include <exception>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

namespace ASIO_RETRY_NAMESPACE {

class failure;
class retry_error;

namespace detail {
struct failure_origin;

/// Null unless the failure has a replica or an expired time limit.
[[nodiscard]] const failure_origin* get_origin(const failure& failed) noexcept;
void set_origin(failure& failed, failure_origin origin);
/// Whether `failed` comes from a nested call that retried and gave up.
[[nodiscard]] bool is_nested_call(const failure& failed) noexcept;
void mark_as_nested_call(failure& failed, bool is_one = true) noexcept;
/// Returns the exception inside a `nested_exception` or a `multiple_exceptions`. Null for any other `wrapper`, and
/// for the `retry_error` of a retry layer.
[[nodiscard]] std::exception_ptr get_wrapped_exception(const std::exception_ptr& wrapper) noexcept;
/// Whether `failed` was thrown by a nested call in which an attempt had committed.
[[nodiscard]] bool follows_commit(const failure& failed) noexcept;
/// Returns the failure for `caught`, the exception being handled, without the rethrow that the constructor needs.
[[nodiscard]] failure current_failure(const std::exception& caught) noexcept;
/// Whether `failed` is or wraps an exception of type `E`. Unlike `as`, this never copies the exception.
template <class E>
[[nodiscard]] bool holds_exception(const failure& failed) noexcept;

/// Thrown by an attempt that knew its failure before it was interrupted. A timeout does not replace it.
struct earlier_failure : system_error {
    using system_error::system_error;
};
} // namespace detail

/// The failure of one attempt: an error code that it reported, or an exception that it threw.
///
/// code(), as() and a policy's `retry_on` and `give_up_on` lists look through `std::nested_exception` and
/// `asio::multiple_exceptions`, from the outermost exception inward.
class failure {
public:
    /// Constructs a failure that has no exception.
    /// @param code The error code.
    explicit failure(error_code code) noexcept;

    /// Constructs a failure from an exception.
    /// @param exception The exception. If it is or wraps a Boost or standard `system_error`, that supplies code().
    explicit failure(std::exception_ptr exception) noexcept;

    /// Returns the reported code, or that of the exception or its cause. It is clear if there is none.
    [[nodiscard]] error_code code() const noexcept { return code_; }

    /// Returns the exception, or null if nothing was thrown.
    [[nodiscard]] std::exception_ptr exception() const noexcept { return exception_.get(); }

    /// Returns the code's message, or the exception's `what()`. After a timeout it also names the limit that
    /// expired, and the phase if an adapter knows it.
    [[nodiscard]] std::string message() const;

    /// Returns the name of the attempt's replica, as in attempt_info::replica, or an empty view if it had none. The
    /// view is valid while this failure or a copy exists.
    [[nodiscard]] std::string_view replica() const noexcept;

    /// Returns the exception as an `E`.
    ///
    /// @tparam E The exception's type, or a base class of it.
    /// @return The exception or the first one that it wraps that is an `E`, or null. It is valid while this failure
    ///     or a copy exists. With MSVC it points to a copy of the exception's `E` subobject.
    template <class E>
        requires std::is_object_v<E>
    [[nodiscard]] const E* as() const noexcept {
        const E* found = exception_.as<std::remove_cv_t<E>>();
        for (auto cause = first_cause(); cause && found == nullptr; cause = detail::get_wrapped_exception(cause)) {
            found = exception_.wrapped_as<std::remove_cv_t<E>>(cause);
        }
        return found;
    }

private:
    friend const detail::failure_origin* detail::get_origin(const failure&) noexcept;
    friend void detail::set_origin(failure&, detail::failure_origin);
    friend bool detail::is_nested_call(const failure&) noexcept;
    friend void detail::mark_as_nested_call(failure&, bool) noexcept;
    friend bool detail::follows_commit(const failure&) noexcept;
    template <class E>
    friend bool detail::holds_exception(const failure&) noexcept;
    friend failure detail::current_failure(const std::exception&) noexcept;

    void inspect(const std::exception& thrown) noexcept;
    void inspect_causes() noexcept;
    [[nodiscard]] std::exception_ptr first_cause() const noexcept {
        return wraps_ ? detail::get_wrapped_exception(exception_.get()) : nullptr;
    }

    error_code code_;
    detail::stored_exception exception_;
    std::shared_ptr<const detail::failure_origin> origin_;
    bool wraps_ = false;
    bool nested_call_ = false;
    bool follows_commit_ = false;
};

template <class E>
bool detail::holds_exception(const failure& failed) noexcept {
    bool found = failed.exception_.is<E>();
    for (auto cause = failed.first_cause(); cause && !found; cause = get_wrapped_exception(cause)) {
        found = visit_exception<E, bool>(cause, [](const E&) { return true; });
    }
    return found;
}

/// A function that tests a failure, for policy::retry_if and policy::give_up_if.
using failure_predicate = shared_function<bool(const failure&)>;

/// Returns whether a failure is a network or resource error that is usually temporary.
///
/// This is the default retry predicate. It tests only failure::code, and the [reference](docs/reference.md) lists
/// the codes. It is false for a nested call that has already retried and given up, so that retries do not multiply.
///
/// @param failed The failure to test.
[[nodiscard]] bool is_transient(const failure& failed) noexcept;

} // namespace ASIO_RETRY_NAMESPACE
