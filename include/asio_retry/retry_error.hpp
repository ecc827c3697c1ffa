#pragma once

/// @file
/// The exception of a call that gave up.

#include <asio_retry/report.hpp>

#include <exception>
#include <memory>
#include <string>
#include <string_view>

namespace ASIO_RETRY_NAMESPACE {

class retry_error;

namespace detail {
/// The data that a call's exception carries besides its report.
struct error_details {
    std::string policy_name;
    bool carries_commit = false;
    bool is_layer = true; // false if `max_attempts` is 1, so that an enclosing call may retry
};

[[nodiscard]] bool is_layer(const retry_error& thrown) noexcept;
[[nodiscard]] bool throws_retry_error(end_reason reason) noexcept;
/// Throws the exception for the failed call `ended`: a `retry_error`, the last attempt's exception or a
/// `system_error`.
[[noreturn]] void throw_failure(report ended, const error_details& details);
} // namespace detail

/// The exception that a call throws when it gives up.
///
/// A call throws it for every end_reason except `succeeded`, `cancelled`, `committed` and `not_retryable`. `code()`
/// is that of report::code. The nested exception, for `std::rethrow_if_nested`, is the last failure's exception, or
/// else a `system_error`. Copies share one immutable report, so copying does not throw.
class retry_error : public system_error, public std::nested_exception {
public:
    /// Constructs the exception for a failed call.
    /// @param ended The call's report.
    /// @param policy_name The beginning of what(). If it is empty, "retry" is used.
    explicit retry_error(asio_retry::report ended, std::string_view policy_name = {});

    /// Returns why the call ended.
    [[nodiscard]] end_reason reason() const noexcept;
    /// Returns the call's report, which is valid while this exception or a copy exists.
    [[nodiscard]] const asio_retry::report& report() const noexcept;
    /// Returns one line with the policy's name, the reason, the attempt count, the elapsed time and the cause.
    [[nodiscard]] const char* what() const noexcept override;

private:
    friend bool detail::is_layer(const retry_error&) noexcept;
    friend void detail::throw_failure(asio_retry::report, const detail::error_details&);

    struct payload;
    std::shared_ptr<const payload> payload_; // so that copying cannot throw
    bool is_layer_ = true;
};

namespace detail {
/// A marker base of an exception thrown after a commit. It carries the commit across a `co_spawn` to the enclosing
/// attempt.
class thrown_after_commit {
protected:
    thrown_after_commit() = default;
};

/// A base of an adapter's exception type, through which `rethrow_with_commit` copies it.
class copyable_exception { // NOLINT(cppcoreguidelines-special-member-functions): it has no state
public:
    virtual ~copyable_exception() = default;
    /// Throws a copy that has the base `thrown_after_commit` if `carries_commit`. Returns if it cannot be copied.
    virtual void throw_copy(bool carries_commit) const = 0;
};

/// Rethrows `thrown` with the base `thrown_after_commit` if `carries_commit`, and otherwise without it. An
/// exception of a type that the library cannot copy is rethrown unchanged.
[[noreturn]] void rethrow_with_commit(const std::exception_ptr& thrown, bool carries_commit);
} // namespace detail

} // namespace ASIO_RETRY_NAMESPACE
