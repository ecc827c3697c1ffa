#pragma once

#include <asio_retry/detail/platform/build.hpp>

#include <string>
#include <string_view>

// Beast's `fields[name]` and `keep_alive()` read only the first line of a field. This header does not need Beast.
namespace ASIO_RETRY_NAMESPACE::detail {

/// Exposes each line of a repeated field, as Beast's messages do. Any other type has only `fields[name]`.
template <class Fields>
concept has_field_lines = requires(const Fields& fields, std::string_view name) {
    fields.count(name);
    fields.equal_range(name).first->value();
};

/// The value of a list-valued field: its non-empty lines, in order and joined by commas (RFC 9110, 5.3).
template <class Fields>
[[nodiscard]] std::string get_list_field(const Fields& fields, std::string_view name) {
    std::string combined;
    if constexpr (has_field_lines<Fields>) {
        for (auto [line, end] = fields.equal_range(name); line != end; ++line) {
            const std::string_view value = line->value();
            if (!combined.empty() && !value.empty()) combined += ',';
            combined += value;
        }
    } else {
        const std::string_view value = fields[name];
        combined = value;
    }
    return combined;
}

/// The value of a field that may occur only once. It is empty if the field is repeated.
template <class Fields>
[[nodiscard]] std::string_view get_singleton_field(const Fields& fields, std::string_view name) {
    if constexpr (has_field_lines<Fields>) {
        if (fields.count(name) > 1) return {};
    }
    return fields[name];
}

} // namespace ASIO_RETRY_NAMESPACE::detail
