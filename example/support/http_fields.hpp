#pragma once

#include <cstdint> // Beast 1.81 uses it without including it

#include <boost/algorithm/string/case_conv.hpp>
#include <boost/beast/http/fields.hpp>
#include <boost/beast/http/rfc7230.hpp>

#include <algorithm>
#include <string>
#include <vector>

namespace example {

namespace http = boost::beast::http;

/// Among the few lines of a usual header, this is several times quicker than Beast's search.
[[nodiscard]] inline std::ptrdiff_t count_of(const http::fields& fields, http::field name) {
    return std::count_if(fields.begin(), fields.end(), [name](const auto& line) { return line.name() == name; });
}

/// The value of a field that may occur only once. It is empty if the field is absent or repeated.
[[nodiscard]] inline std::string get_singleton_field(const http::fields& fields, http::field name) {
    return count_of(fields, name) == 1 ? std::string{fields[name]} : std::string{};
}

/// The members of a list, in lower case, from every line of that name.
[[nodiscard]] inline std::vector<std::string> tokens_of(const http::fields& fields, http::field name) {
    std::vector<std::string> tokens;
    for (const auto& line : fields) {
        if (line.name() != name) continue;
        for (const auto token : http::token_list{line.value()}) {
            tokens.push_back(boost::to_lower_copy(std::string{token}));
        }
    }
    return tokens;
}

/// Beast undoes "chunked", and leaves any other transfer coding in the body.
[[nodiscard]] inline bool has_other_transfer_coding(const http::fields& fields) {
    return std::ranges::any_of(tokens_of(fields, http::field::transfer_encoding), [](const std::string& coding) {
        return coding != "chunked" && coding != "identity";
    });
}

} // namespace example
