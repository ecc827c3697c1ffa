#pragma once

#include <asio_retry/detail/platform/error_codes.hpp>
#include <asio_retry/failure.hpp>
#include <asio_retry/shared_function.hpp>

#include <concepts>
#include <system_error>

namespace ASIO_RETRY_NAMESPACE::detail {

// With standalone Asio, each `asio_` concept is equivalent to its `std_` counterpart.
template <class T>
concept asio_code = std::same_as<T, error_code> || errors::is_error_code_enum<T>::value;
template <class T>
concept std_code = std::same_as<T, std::error_code> || std::is_error_code_enum_v<T>;
template <class T>
concept asio_condition = std::same_as<T, errors::error_condition> || errors::is_error_condition_enum<T>::value;
template <class T>
concept std_condition = std::same_as<T, std::error_condition> || std::is_error_condition_enum_v<T>;

template <class Listed>
[[nodiscard]] bool matches(const error_code& code, const Listed& listed) noexcept {
    if constexpr (asio_code<Listed>) {
        return is_same_error(code, listed);
    } else if constexpr (std_code<Listed>) {
        return is_same_error(code, convert_std_code(listed));
    } else if constexpr (asio_condition<Listed>) {
        const errors::error_condition condition{listed};
        if (condition.category() != errors::generic_category()) return code == condition;
        return matches_condition(code, static_cast<std::errc>(condition.value()));
    } else {
        const std::error_condition condition{listed};
        if (condition.category() != std::generic_category()) return static_cast<std::error_code>(code) == condition;
        return matches_condition(code, static_cast<std::errc>(condition.value()));
    }
}

/// Whether a list also matches the `retry_error` of a nested call, by its code or by a base class. Lists of
/// what to retry do not, or layers of retries would multiply.
enum class nested_calls : bool { skip, match };

template <class... Codes>
[[nodiscard]] failure_predicate any_code(nested_calls nested, Codes... codes) {
    const auto test = [=](const failure& failed) {
        if (nested == nested_calls::skip && is_nested_call(failed)) return false;
        return failed.code() && (matches(failed.code(), codes) || ...);
    };
    return test;
}

template <class... E>
[[nodiscard]] failure_predicate any_exception(nested_calls nested) {
    return [nested](const failure& failed) {
        if (is_nested_call(failed)) {
            if ((std::same_as<std::remove_cv_t<E>, retry_error> || ...)) return true;
            if (nested == nested_calls::skip) return false;
        }
        return (holds_exception<E>(failed) || ...);
    };
}

} // namespace ASIO_RETRY_NAMESPACE::detail
