#pragma once

#include "../support/http_fields.hpp"

#include <ctime>
#include <optional>
#include <string>

namespace example {

/// Parses an IMF-fixdate, such as "Sun, 06 Nov 1994 08:49:37 GMT".
[[nodiscard]] inline std::optional<std::time_t> parse_http_date(const std::string& text) {
    std::tm parts{};
    if (strptime(text.c_str(), "%a, %d %b %Y %T GMT", &parts) != text.c_str() + text.size()) return std::nullopt;
    return timegm(&parts);
}

/// A field whose value changes whenever any byte of the file does.
struct strong_validator {
    http::field name;
    std::string value;
};

/// What `If-Range` may carry (RFC 9110, 13.1.5): a strong `ETag`, or else, if there is no `ETag`, a `Last-Modified`
/// that is earlier than the response, since a file can change twice within one second.
[[nodiscard]] inline std::optional<strong_validator> find_strong_validator(const http::fields& response) {
    if (count_of(response, http::field::etag) > 0) {
        const std::string etag = get_singleton_field(response, http::field::etag);
        if (etag.empty() || etag.starts_with("W/")) return std::nullopt;
        return strong_validator{.name = http::field::etag, .value = etag};
    }
    constexpr std::time_t max_clock_skew_seconds = 60; // for a response without `Date`
    const std::time_t sent_at = parse_http_date(get_singleton_field(response, http::field::date))
                                    .value_or(std::time(nullptr) - max_clock_skew_seconds);
    const std::string last_modified = get_singleton_field(response, http::field::last_modified);
    if (parse_http_date(last_modified).value_or(sent_at) >= sent_at) return std::nullopt;
    return strong_validator{.name = http::field::last_modified, .value = last_modified};
}

} // namespace example
