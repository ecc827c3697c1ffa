#pragma once

/// @file
/// The customisation point for results that hold an error code.

#include <asio_retry/detail/retry/operation/expected.hpp>
#include <asio_retry/detail/support/matching.hpp>
#include <asio_retry/error.hpp>

#include <concepts>
#include <system_error>
#include <tuple>

namespace ASIO_RETRY_NAMESPACE {

/// Specialise this for a result type that reports failure by value. Only `code` is required.
///
/// @code
/// static error_code code(const R&);     // Returns a non-zero code if the attempt failed.
/// static void set_code(R&, error_code); // Stores the call's final code in a result.
/// static R from_code(error_code);       // For a call with no result, if R has no default constructor.
/// @endcode
///
/// A call that cannot return its code through these functions throws instead.
///
/// The primary template handles types with the interface of `std::expected`, so any specialisation overrides that.
/// An empty specialisation makes `R` a plain value.
///
/// @tparam R The result type of an operation.
template <class R>
struct result_traits : detail::expected_traits<R> {};

/// Makes a non-zero `error_code` result a failure.
template <>
struct result_traits<error_code> {
    /// Returns the code.
    /// @param result The attempt's result.
    [[nodiscard]] static error_code code(const error_code& result) noexcept { return result; }

    /// Replaces the code.
    /// @param result The result to modify.
    /// @param code The call's final code.
    static void set_code(error_code& result, error_code code) noexcept { result = code; }
};

#if ASIO_RETRY_HAS_BOOST // otherwise it is the same type
/// Makes a non-zero `std::error_code` result a failure.
template <>
struct result_traits<std::error_code> {
    /// Returns the code, converted to Boost's type.
    /// @param result The attempt's result.
    [[nodiscard]] static error_code code(const std::error_code& result) noexcept {
        return detail::convert_std_code(result);
    }

    /// Replaces the code.
    /// @param result The result to modify.
    /// @param code The call's final code.
    static void set_code(std::error_code& result, error_code code) { result = code; }
};
#endif

/// Makes a tuple a failure if its first element is a non-zero error code, as from `asio::as_tuple`.
template <detail::either_error_code Code, class... Ts>
struct result_traits<std::tuple<Code, Ts...>> {
    /// Returns the first element.
    /// @param result The attempt's result.
    [[nodiscard]] static error_code code(const std::tuple<Code, Ts...>& result) noexcept {
        return result_traits<Code>::code(std::get<0>(result));
    }

    /// Replaces the first element, and preserves the others.
    /// @param result The result to modify.
    /// @param code The call's final code.
    static void set_code(std::tuple<Code, Ts...>& result, error_code code) {
        result_traits<Code>::set_code(std::get<0>(result), code);
    }
};

} // namespace ASIO_RETRY_NAMESPACE
