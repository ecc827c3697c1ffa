#pragma once

#include <boost/algorithm/string/predicate.hpp>

#include <cstdint>
#include <optional>
#include <sstream>
#include <string>
#include <string_view>

namespace example {

struct content_range {
    std::uint64_t first = 0;
    std::uint64_t end = 0; // one past the last byte
    std::optional<std::uint64_t> total;
};

/// "bytes FIRST-LAST/TOTAL", where TOTAL may be "*". Nothing for any other form.
[[nodiscard]] inline std::optional<content_range> parse_content_range(std::string_view text) {
    std::istringstream in{std::string{text}};
    std::string unit;
    std::int64_t first = 0;
    std::int64_t last = 0;
    char dash = 0;
    char slash = 0;
    if (!(in >> unit >> first >> dash >> last >> slash)) return std::nullopt;
    if (!boost::iequals(unit, "bytes") || dash != '-' || slash != '/' || first < 0 || last < first)
        return std::nullopt;

    content_range range{static_cast<std::uint64_t>(first), static_cast<std::uint64_t>(last) + 1, std::nullopt};
    if (std::int64_t total = 0; in.peek() == '*') {
        in.ignore();
    } else if (in >> total && last < total) {
        range.total = static_cast<std::uint64_t>(total);
    } else {
        return std::nullopt;
    }
    return in >> dash ? std::nullopt : std::optional{range};
}

} // namespace example
