#pragma once

#include <asio_retry/detail/support/matching.hpp>

#include <concepts>
#include <exception>
#include <system_error>
#include <type_traits>
#include <utility>

// The `result_traits` of `std::expected`, `tl::expected`, `boost::system::result` and their like, by shape alone.
namespace ASIO_RETRY_NAMESPACE::detail {

template <class R>
using error_of = std::remove_cvref_t<decltype(std::declval<const R&>().error())>;

template <class R>
concept expected_like = requires(const R& result) {
    { result.has_value() } -> std::same_as<bool>;
    requires std::is_object_v<error_of<R>>;
};

template <expected_like R>
[[nodiscard]] bool holds_error(const R& result) {
    if constexpr (requires { result.has_error(); }) { // some have a third state
        return result.has_error();
    } else {
        return !result.has_value();
    }
}

template <class T>
concept either_error_code = std::same_as<T, error_code> || std::same_as<T, std::error_code>;

/// `std::errc` and its kind are conditions, but are used as codes.
template <class E>
concept code_enum = std::is_enum_v<E> && (asio_code<E> || std_code<E> || asio_condition<E> || std_condition<E>) &&
                    requires(E error) {
                        { make_error_code(error) } -> either_error_code;
                    };

template <class E>
[[nodiscard]] error_code as_code(const E& error) {
    if constexpr (code_enum<E>) {
        return as_code(make_error_code(error));
    } else if constexpr (std::same_as<E, error_code>) {
        return error;
    } else {
        return convert_std_code(error);
    }
}

template <class E>
[[nodiscard]] std::exception_ptr as_exception(const E& error) noexcept {
    if constexpr (std::same_as<E, std::exception_ptr>) {
        return error;
    } else {
        return std::make_exception_ptr(error);
    }
}

/// Whether an `R` can be made to hold any code.
template <class R>
concept built_from_code = either_error_code<error_of<R>> &&
                          (requires(error_of<R> code) { R(typename R::unexpected_type(code)); } ||
                           requires(error_of<R> code) { R(R::in_place_error, code); });

// Tag bases that identify the library's traits below, as opposed to a user's specialisation.
struct code_error_traits {};
struct user_error_traits {};

template <class R>
struct expected_traits {};

template <expected_like R>
    requires either_error_code<error_of<R>> || code_enum<error_of<R>>
struct expected_traits<R> : code_error_traits {
    [[nodiscard]] static error_code code(const R& result) noexcept {
        return holds_error(result) ? as_code(result.error()) : error_code{};
    }

    static void set_code(R& result, error_code code)
        requires built_from_code<R> && std::is_move_assignable_v<R>
    {
        result = from_code(code);
    }

    [[nodiscard]] static R from_code(error_code code)
        requires built_from_code<R>
    {
        const error_of<R> error = code;
        if constexpr (requires { typename R::unexpected_type; }) {
            return R(typename R::unexpected_type(error));
        } else {
            return R(R::in_place_error, error);
        }
    }
};

/// A `failure` stores a copy of the error, so a result whose error is not copyable is returned without a retry.
template <expected_like R>
    requires(!either_error_code<error_of<R>> && !code_enum<error_of<R>> && std::copy_constructible<error_of<R>>)
struct expected_traits<R> : user_error_traits {};

} // namespace ASIO_RETRY_NAMESPACE::detail
