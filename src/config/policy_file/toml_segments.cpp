#include "toml_segments.hpp"

#include "../../support/escape.hpp"
#include "../../support/words.hpp"

#include <asio_retry/policy_file.hpp>

#include <algorithm>
#include <optional>
#include <string>

namespace ASIO_RETRY_NAMESPACE::detail {
namespace {

constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
constexpr std::size_t segment_size = std::size_t{64} * 1024;

/// Of the dots and opening brackets in one table. A table that uses every key needs fewer than 100.
constexpr int max_nesting_tokens = 200;

/// Where the comment or the string that begins at `start` ends.
std::size_t end_of_literal(std::string_view text, std::size_t start) {
    const char opener = text[start];
    if (opener == '#') return std::min(text.find('\n', start), text.size());

    const std::string triple(3, opener);
    const bool is_multiline = text.substr(start).starts_with(triple);
    for (std::size_t at = start + (is_multiline ? 3 : 1); at < text.size(); ++at) {
        if (text[at] == '\\' && opener == '"') {
            ++at;
        } else if (is_multiline && text.substr(at).starts_with(triple)) {
            return std::min(text.find_first_not_of(opener, at), text.size());
        } else if (!is_multiline && (text[at] == opener || text[at] == '\n')) {
            return text[at] == opener ? at + 1 : at;
        }
    }
    return text.size();
}

std::size_t count_lines(std::string_view text) { return static_cast<std::size_t>(std::ranges::count(text, '\n')); }

std::string_view get_line(std::size_t number, std::string_view text) {
    for (; number > 1; --number) text.remove_prefix(std::min(text.find('\n'), text.size() - 1) + 1);
    return text.substr(0, text.find_first_of("\r\n"));
}

bool is_non_ascii(char byte) { return static_cast<unsigned char>(byte) >= 0x80; }

/// In a string of several lines, toml++ skips the spaces after a backslash. Returns where that meets a character
/// beyond ASCII.
std::optional<std::size_t> find_non_ascii_after_backslash(std::string_view literal) {
    if (!literal.starts_with(R"(""")")) return std::nullopt;
    for (std::size_t at = literal.find('\\'); at < literal.size(); at = literal.find('\\', at + 2)) {
        const std::size_t next = literal.find_first_not_of(" \t\r\n", at + 1);
        if (next < literal.size() && is_non_ascii(literal[next])) return next;
    }
    return std::nullopt;
}

/// Whether a number may begin or go on here. toml++ reads one up to a space or a separator, through any quote.
bool is_in_number(std::string_view text, std::size_t at, bool was_in_number) {
    if (was_in_number) return std::string_view{" \t\r\n,]}#"}.find(text[at]) == std::string_view::npos;
    const bool begins_word = std::string_view{" \t\n=,["}.find(text[at - 1]) != std::string_view::npos;
    return begins_word && std::string_view{"+-0123456789"}.find(text[at]) != std::string_view::npos;
}

/// Where each table begins, and each statement before the first table.
std::vector<std::size_t> table_starts(const std::filesystem::path& file, std::string_view text) {
    std::vector<std::size_t> starts;
    std::size_t statement = 0;
    bool in_table = false;
    bool in_value = false;
    bool in_number = false;
    int open_brackets = 0;
    int marks = 0;
    const auto begin_table = [&] {
        starts.push_back(statement);
        marks = 0;
    };
    const auto reject_at = [&](std::size_t at, std::string_view reason) {
        reject_toml(file, {text, 0}, count_lines(text.substr(0, at)) + 1, reason);
    };

    for (std::size_t at = text.starts_with(byte_order_mark) ? byte_order_mark.size() : 0; at < text.size(); ++at) {
        const char mark = text[at];
        in_number = in_value && is_in_number(text, at, in_number);
        if (is_non_ascii(mark)) {
            reject_at(at, "only quoted text and comments may go beyond ASCII, and they must be utf-8");
        } else if (mark == '#' || mark == '"' || mark == '\'') {
            if (in_number) reject_at(at, "a quote follows a number");
            const std::string_view literal = text.substr(at, end_of_literal(text, at) - at);
            if (const auto offset = find_non_ascii_after_backslash(literal))
                reject_at(at + *offset, "what follows a backslash must be ASCII");
            at += literal.size() - 1;
        } else if (mark == '\n' && open_brackets <= 0) {
            statement = at + 1;
            in_value = false;
            if (!in_table) begin_table();
        } else if (mark == '=') {
            in_value = true;
        } else if (mark == ']' || mark == '}') {
            --open_brackets;
        } else if (mark == '[' && !in_value && open_brackets == 0) {
            in_table = true;
            ++open_brackets;
            begin_table();
        } else if (mark == '[' || mark == '{' || mark == '.') {
            open_brackets += mark == '.' ? 0 : 1;
            if (++marks > max_nesting_tokens) {
                throw policy_file_error{file,
                                        count_lines(text.substr(0, at)) + 1,
                                        {},
                                        "the table is nested too deeply: it has over " +
                                            std::to_string(max_nesting_tokens) + " dots and brackets"};
            }
        }
    }
    return starts;
}

} // namespace

void reject_toml(const std::filesystem::path& file, const toml_segment& segment, std::size_t line,
                 std::string_view reason) {
    const std::string_view written = get_line(line, segment.text);
    const std::size_t equals = written.find('=');
    const bool has_key = equals != std::string_view::npos && !normalize_text(written).starts_with('#');
    std::string cause = "is not valid TOML (" + std::string{reason} + ")";
    if (has_key) cause += R"(; write each key once, and put text and durations in straight quotes: "250ms")";
    throw policy_file_error{file, segment.lines_before + line,
                            has_key ? normalize_text(written.substr(0, equals)) : "",
                            has_key ? cause : quote_text(written) + ' ' + cause};
}

std::vector<toml_segment> split_document(const std::filesystem::path& file, std::string_view text) {
    std::vector<toml_segment> segments;
    std::size_t begin = 0;
    std::size_t lines = 0;
    for (const std::size_t start : table_starts(file, text)) {
        if (start - begin < segment_size) continue;
        segments.push_back({text.substr(begin, start - begin), lines});
        lines += count_lines(segments.back().text);
        begin = start;
    }
    segments.push_back({text.substr(begin), lines});
    return segments;
}

} // namespace ASIO_RETRY_NAMESPACE::detail
