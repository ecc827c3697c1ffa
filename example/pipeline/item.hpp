#pragma once

#include <boost/locale/encoding_utf.hpp>

#include <cstdint>
#include <string>
#include <string_view>

namespace example {

[[nodiscard]] inline bool is_utf8(const std::string& text) {
    return boost::locale::conv::utf_to_utf<char>(text) == text;
}

struct item {
    std::int64_t line = 0;
    std::string text;
    std::string_view defect; // why it must not be sent, or empty
    mutable std::string key; // its attempts set it
};

} // namespace example
