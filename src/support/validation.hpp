#pragma once

#include <asio_retry/any_duration.hpp>
#include <asio_retry/shared_function.hpp>

#include <string_view>

namespace ASIO_RETRY_NAMESPACE::detail {

/// Throws `std::invalid_argument`: "<setting> must be <requirement>, got <value><unit>".
[[noreturn]] void reject(std::string_view setting, std::string_view requirement, double value,
                         std::string_view unit = {});

/// Returns `value` if it is finite and at least `lowest`, and otherwise calls `reject`.
double check_at_least(std::string_view setting, double value, int lowest);

/// Each returns `given` if it passes the named check, and otherwise calls `reject`. NaN never passes.
[[nodiscard]] duration check_number(any_duration given, const char* setting);
[[nodiscard]] duration check_not_negative(any_duration given, const char* setting);
duration check_positive(any_duration given, const char* setting);

template <class Signature>
[[nodiscard]] shared_function<Signature> check_not_empty(const shared_function<Signature>& given,
                                                         const char* setting) {
    if (!given) reject_empty_function(setting);
    return given;
}

} // namespace ASIO_RETRY_NAMESPACE::detail
