#pragma once

// As much of Redis's protocol, RESP2, as a subscriber needs.

#include <charconv>
#include <cstddef>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace example::resp {

constexpr std::size_t longest_value = std::size_t{16} << 20U;
constexpr std::size_t longest_line = 4096;
constexpr std::size_t most_parts = 4;

struct reply {
    bool is_error = false;
    std::vector<std::string> parts; // an array's elements, or the one value
};

[[nodiscard]] inline std::string command(const std::vector<std::string>& words) {
    std::string text = '*' + std::to_string(words.size()) + "\r\n";
    for (const auto& word : words) text += '$' + std::to_string(word.size()) + "\r\n" + word + "\r\n";
    return text;
}

[[noreturn]] inline void malformed(const std::string& why) {
    throw std::runtime_error{"the server's reply is not one that a subscriber can read: " + why};
}

inline std::optional<std::string_view> take_line(std::string_view& input) {
    const std::size_t end = input.substr(0, longest_line).find("\r\n");
    if (end == std::string_view::npos) {
        if (input.size() >= longest_line) malformed("a line is too long");
        return std::nullopt;
    }
    if (end == 0) malformed("a line is empty");
    const auto line = input.substr(0, end);
    input.remove_prefix(end + 2);
    return line;
}

inline std::size_t length_in(std::string_view line, std::size_t most) {
    std::size_t length = 0;
    const auto [end, error] = std::from_chars(line.data() + 1, line.data() + line.size(), length);
    if (error != std::errc{} || end != line.data() + line.size()) malformed("a length is not a number");
    if (length > most) malformed("a length is over the limit of " + std::to_string(most));
    return length;
}

inline std::optional<std::string> take_value(std::string_view& input) {
    const auto line = take_line(input);
    if (!line) return std::nullopt;
    if (line->starts_with('+') || line->starts_with('-') || line->starts_with(':'))
        return std::string{line->substr(1)};
    if (!line->starts_with('$')) malformed("a value has an unknown type");

    const std::size_t length = length_in(*line, longest_value);
    if (input.size() < length + 2) return std::nullopt;
    if (input.substr(length, 2) != "\r\n") malformed("a value is longer than announced");
    std::string value{input.substr(0, length)};
    input.remove_prefix(length + 2);
    return value;
}

/// Takes one reply off the front of `input`. If it is not all there yet, takes nothing.
[[nodiscard]] inline std::optional<reply> take_reply(std::string_view& input) {
    std::string_view rest = input;
    std::size_t parts = 1;
    if (rest.starts_with('*')) {
        const auto line = take_line(rest);
        if (!line) return std::nullopt;
        parts = length_in(*line, most_parts);
    }
    reply taken{input.starts_with('-'), {}};
    while (taken.parts.size() < parts) {
        auto value = take_value(rest);
        if (!value) return std::nullopt;
        taken.parts.push_back(std::move(*value));
    }
    input = rest;
    return taken;
}

} // namespace example::resp
