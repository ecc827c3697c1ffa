#include "words.hpp"

#include <algorithm>
#include <array>
#include <cstddef>
#include <numeric>
#include <utility>
#include <vector>

namespace ASIO_RETRY_NAMESPACE::detail {
namespace {

constexpr std::array<std::pair<std::string_view, char>, 11> replacements{{
    {"\t", ' '},
    {"\n", ' '},
    {"\r", ' '},
    {"\f", ' '},
    {"\v", ' '},
    {"\xC2\xA0", ' '},     // no-break space
    {"\xE2\x80\x89", ' '}, // thin space
    {"\xE2\x80\xAF", ' '}, // narrow no-break space
    {"\xC2\xB5", 'u'},     // micro sign
    {"\xCE\xBC", 'u'},     // Greek mu
    {"\xCE\x9C", 'u'},     // capital mu, the upper case of both
}};

std::size_t edit_distance(std::string_view from, std::string_view to) {
    std::vector<std::size_t> row(to.size() + 1);
    std::iota(row.begin(), row.end(), std::size_t{0});
    for (const char letter : from) {
        std::size_t diagonal = row[0]++;
        for (std::size_t i = 1; i < row.size(); ++i) {
            const std::size_t replaced = diagonal + (letter == to[i - 1] ? 0 : 1);
            diagonal = std::exchange(row[i], std::min({replaced, row[i] + 1, row[i - 1] + 1}));
        }
    }
    return row.back();
}

} // namespace

std::string normalize_text(std::string_view input) {
    std::string folded;
    while (!input.empty()) {
        const auto replacement =
            std::ranges::find_if(replacements, [&](auto f) { return input.starts_with(f.first); });
        const bool is_listed = replacement != replacements.end();
        const char letter = is_listed ? replacement->second : input.front();
        folded += letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
        input.remove_prefix(is_listed ? replacement->first.size() : 1);
    }
    folded.erase(folded.find_last_not_of(' ') + 1);
    return folded.erase(0, folded.find_first_not_of(' '));
}

std::string_view find_nearest_word(std::string_view input, std::span<const std::string_view> known) {
    constexpr std::size_t max_compared_length = 40; // so that the time does not grow with the square of a length
    input = input.substr(0, max_compared_length);
    // Prefer a word that contains `input`: "timeout" suggests "attempt_timeout", regardless of the edit distance.
    const auto get_distance = [&](std::string_view word) {
        return std::pair{!word.contains(input), edit_distance(input, word.substr(0, max_compared_length))};
    };
    return *std::ranges::min_element(known, {}, get_distance);
}

} // namespace ASIO_RETRY_NAMESPACE::detail
