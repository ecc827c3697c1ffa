#include "validation.hpp"

#include <cmath>
#include <format>
#include <stdexcept>
#include <string>

namespace ASIO_RETRY_NAMESPACE::detail {

void reject(std::string_view setting, std::string_view requirement, double value, std::string_view unit) {
    throw std::invalid_argument{
        std::format("asio_retry: {} must be {}, got {:.12g}{}", setting, requirement, value, unit)};
}

double check_at_least(std::string_view setting, double value, int lowest) {
    if (!std::isfinite(value)) reject(setting, "a finite number", value);
    if (value < lowest) reject(setting, "at least " + std::to_string(lowest), value);
    return value;
}

void reject_empty_function(const char* setting) {
    throw std::invalid_argument{std::string{"asio_retry: "} + setting + " needs a function, got an empty one"};
}

duration check_number(any_duration given, const char* setting) {
    if (std::isnan(to_seconds(given))) reject(setting, "a number", to_seconds(given));
    return unchecked(given);
}

duration check_not_negative(any_duration given, const char* setting) {
    if (to_seconds(given) < 0) reject(setting, "zero or more", to_seconds(given), " s");
    return check_number(given, setting);
}

duration check_positive(any_duration given, const char* setting) {
    if (check_number(given, setting) <= duration::zero())
        reject(setting, "more than zero", to_seconds(given), " s");
    return unchecked(given);
}

} // namespace ASIO_RETRY_NAMESPACE::detail
