#pragma once

/// @file
/// The result of a call that does not throw on failure.

#include <asio_retry/report.hpp>
#include <asio_retry/retry_error.hpp>

#include <concepts>
#include <functional>
#include <optional>
#include <type_traits>
#include <utility>
#include <variant>

namespace ASIO_RETRY_NAMESPACE {

namespace detail {
struct outcome_form;

template <class R>
using storable = std::conditional_t<std::is_void_v<R>, std::monostate, R>;
} // namespace detail

/// The type of asio_retry::as_outcome.
struct as_outcome_t {
    explicit as_outcome_t() = default;
};
/// Pass this as the last argument of a call to get an asio_retry::outcome instead of an exception.
inline constexpr as_outcome_t as_outcome{};

/// A callable that returns an `R` for the `const report&` of a failed call. See outcome::value_or_else.
template <class Make, class R>
concept fallback_for = std::is_invocable_r_v<R, Make, const report&>;

/// The value or the failure of a call, and its report.
///
/// A default-constructed outcome represents a call that was cancelled before its first attempt.
///
/// @tparam R The operation's result type, which may be `void`.
template <class R>
    requires(!std::is_reference_v<R>)
class [[nodiscard]] outcome {
    using stored = detail::storable<R>;

public:
    /// The operation's result type.
    using value_type = R;

    /// Returns whether the call succeeded.
    [[nodiscard]] explicit operator bool() const noexcept { return value_.has_value(); }

    /// Returns the successful attempt's value.
    /// @throws ... If the call failed, what async_retry() throws for an operation that reports failures by
    ///     exception: a retry_error, a `system_error` or the attempt's own exception.
    std::add_lvalue_reference_t<R> value() & {
        check();
        if constexpr (!std::is_void_v<R>) return *value_;
    }
    /// Returns the successful attempt's value, or throws as the non-const overload does.
    // NOLINTNEXTLINE(modernize-use-nodiscard): also called just to throw
    std::conditional_t<std::is_void_v<R>, void, const stored&> value() const& {
        check();
        if constexpr (!std::is_void_v<R>) return *value_;
    }
    /// Moves the successful attempt's value out, or throws as the lvalue overload does.
    R value() && {
        check();
        if constexpr (!std::is_void_v<R>) return std::move(*value_);
    }

    /// Returns a copy of the value, or a fallback if the call failed.
    /// @param fallback The result after a failure.
    /// @throws system_error with `operation_aborted` if the call was cancelled, so that a fallback hides no
    ///     cancellation.
    template <class Fallback = stored>
        requires(!std::is_void_v<R>) && std::copy_constructible<stored> && std::convertible_to<Fallback, stored>
    [[nodiscard]] R value_or(Fallback&& fallback) const& {
        if (needs_fallback()) return std::forward<Fallback>(fallback);
        return value();
    }

    /// Moves the value out, or returns a fallback if the call failed.
    /// @param fallback The result after a failure.
    /// @throws system_error with `operation_aborted` if the call was cancelled.
    template <class Fallback = stored>
        requires(!std::is_void_v<R>) && std::convertible_to<Fallback, stored>
    [[nodiscard]] R value_or(Fallback&& fallback) && {
        if (needs_fallback()) return std::forward<Fallback>(fallback);
        return std::move(*this).value();
    }

    /// Returns a copy of the value, or computes a fallback if the call failed.
    /// @param make Invoked as `make(report())`, only after a failure.
    /// @throws system_error with `operation_aborted` if the call was cancelled.
    template <fallback_for<R> Make>
        requires std::copy_constructible<stored>
    [[nodiscard]] R value_or_else(Make&& make) const& {
        if (needs_fallback()) return static_cast<R>(std::invoke(std::forward<Make>(make), report_));
        return value();
    }

    /// Moves the value out, or computes a fallback if the call failed.
    /// @param make Invoked as `make(report())`, only after a failure.
    /// @throws system_error with `operation_aborted` if the call was cancelled.
    template <fallback_for<R> Make>
    [[nodiscard]] R value_or_else(Make&& make) && {
        if (needs_fallback()) return static_cast<R>(std::invoke(std::forward<Make>(make), std::as_const(report_)));
        return std::move(*this).value();
    }

    /// Returns the call's report, after a success or a failure.
    [[nodiscard]] const asio_retry::report& report() const noexcept { return report_; }

    /// Returns the last value that held an error or that poll_until() rejected, as the attempt returned it. It is
    /// empty if no attempt returned such a value.
    [[nodiscard]] const std::optional<stored>& last_result() const noexcept { return last_result_; }
    /// Returns the last failed or rejected value, so that it can be moved out.
    [[nodiscard]] std::optional<stored>& last_result() noexcept { return last_result_; }

private:
    friend detail::outcome_form;

    [[nodiscard]] bool needs_fallback() const noexcept {
        return !value_ && report_.reason != end_reason::cancelled;
    }

    void check() const {
        if (!value_) detail::throw_failure(report_, error_details_);
    }

    std::optional<stored> value_;
    std::optional<stored> last_result_;
    asio_retry::report report_;
    detail::error_details error_details_;
};

} // namespace ASIO_RETRY_NAMESPACE
