#include "setting_formats.hpp"

#include "escape.hpp"
#include "quantity_text.hpp"
#include "words.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace ASIO_RETRY_NAMESPACE::detail {
namespace {

// In the order of the enumerators.
constexpr std::array<std::string_view, 5> shape_names{"constant", "linear", "exponential", "fibonacci",
                                                      "decorrelated"};
constexpr std::array<std::string_view, 3> jitter_names{"none", "full", "equal"};
constexpr std::array<std::string_view, 3> priority_names{"low", "normal", "high"};

template <class Enum, class Names>
std::optional<Enum> find_enumerator(const Names& names, std::string_view name) {
    const auto found = std::ranges::find(names, name);
    if (found == names.end()) return std::nullopt;
    return static_cast<Enum>(found - names.begin());
}

/// A comma may be a decimal mark or a thousands separator, so it is rejected with this suggestion.
std::string suggest_decimal_point(std::string_view text) {
    const std::size_t comma = text.find(',');
    if (comma == std::string_view::npos) return {};
    std::string with_point{text};
    with_point[comma] = '.';
    return "; write no comma: a fraction has a point, as in " + quote_text(with_point) +
           ", and thousands have no mark";
}

std::string format_alternative(std::string_view word) { return word.empty() ? "" : ", or " + quote_text(word); }

[[noreturn]] void reject_duration(typed_value input, const std::string& alternatives) {
    const std::string text = normalize_text(input.text);
    const std::string suggestion =
        parse_number(text) ? "; add a unit, as in " + quote_text(text + 's') + " or " + quote_text(text + "ms")
                           : suggest_decimal_point(text);
    reject_value(input, R"(a duration such as "250ms", "1.5s" or "2min")" + alternatives, suggestion);
}

std::optional<double> parse_percent(std::string_view text) {
    if (!text.ends_with('%')) return std::nullopt;
    return parse_hundredths(normalize_text(text.substr(0, text.size() - 1)));
}

template <class Count>
Count parse_count_from(Count lowest, typed_value input, std::string_view other_word = {}) {
    constexpr Count highest = std::numeric_limits<Count>::max();
    const auto count = parse_count(normalize_text(input.text));
    if (count && *count >= lowest && *count <= highest) return static_cast<Count>(*count);

    const bool is_too_large = parse_number(normalize_text(input.text)) >= static_cast<double>(highest);
    const std::string bound = is_too_large ? "most " + std::to_string(highest) : "least " + std::to_string(lowest);
    reject_value(input, "a whole number of at " + bound + format_alternative(other_word));
}

} // namespace

void reject_value(typed_value input, const std::string& requirement, const std::string& suggestion) {
    throw setting_error{std::string{input.key},
                        "must be " + requirement + ", got " + quote_text(input.text) + suggestion};
}

duration duration_format::parse(typed_value input) const {
    const std::string text = normalize_text(input.text);
    if (!endless.empty() && text == endless) return duration::max();

    const auto length = parse_duration(text);
    if (!may_be_zero && (length == duration::zero() || parse_number(text) == 0.0)) {
        reject_value(input, "more than zero",
                     endless.empty() ? "" : "; for no limit, write " + quote_text(endless));
    }
    if (!length) reject_duration(input, std::string{others} + format_alternative(endless));
    return *length;
}

std::optional<std::string> duration_format::text(duration length) const {
    if (length == duration::max() && !endless.empty()) return std::string{endless};
    if (length <= duration::zero() && !may_be_zero) return std::nullopt;
    return format_duration_setting(length);
}

double number_format::parse(typed_value input) const {
    const std::string text = normalize_text(input.text);
    const auto value = takes_percent && text.ends_with('%') ? parse_percent(text) : parse_number(text);
    if (value && *value >= lowest && *value <= highest && (may_be_zero || *value > 0)) return *value;

    std::string requirement = may_be_zero ? "a number of at least " + format_number(lowest) : "a number above 0";
    if (std::isfinite(highest)) requirement += " and at most " + format_number(highest);
    if (takes_percent) requirement += R"(, as in 0.2 or "20%")";
    reject_value(input, requirement, suggest_decimal_point(text));
}

std::string number_format::text(double value) { return format_number(value); }

int count_format::parse(typed_value input) const { return parse_count_from(lowest, input); }

std::string count_format::text(int count) { return std::to_string(count); }

template <class Count>
std::optional<Count> count_or_word_format<Count>::parse(typed_value input) const {
    return normalize_text(input.text) == word ? std::nullopt
                                              : std::optional{parse_count_from(Count{1}, input, word)};
}

template struct count_or_word_format<int>;
template struct count_or_word_format<std::int64_t>;

backoff_shape shape_format::parse(typed_value input) {
    if (const auto shape = find_enumerator<backoff_shape>(shape_names, normalize_text(input.text))) return *shape;
    reject_value(input, R"("constant", "linear", "exponential", "fibonacci" or "decorrelated")");
}

std::string shape_format::text(backoff_shape shape) {
    return std::string{shape_names.at(static_cast<std::size_t>(shape))};
}

priority priority_format::parse(typed_value input) {
    if (const auto level = find_enumerator<priority>(priority_names, normalize_text(input.text))) return *level;
    reject_value(input, R"("low", "normal" or "high")");
}

std::optional<std::string> priority_format::text(std::optional<priority> level) {
    return level ? std::optional{std::string{priority_names.at(static_cast<std::size_t>(*level))}} : std::nullopt;
}

backoff_jitter jitter_format::parse(typed_value input) {
    const std::string text = normalize_text(input.text);
    if (const auto kind = find_enumerator<jitter_kind>(jitter_names, text)) return {*kind};

    const bool is_additive = text.starts_with('+');
    const auto fraction = parse_percent(text);
    if (fraction && is_additive) return {jitter_kind::additive, *fraction};
    if (fraction && *fraction <= 1) return {jitter_kind::proportional, *fraction};
    reject_value(input,
                 R"("none", "full", "equal", "+20%" to add up to that much, or "20%" (at most 100%) either way)",
                 suggest_decimal_point(text));
}

std::string jitter_format::text(backoff_jitter jitter) {
    if (jitter.kind == jitter_kind::additive) return '+' + format_hundredths(jitter.fraction) + '%';
    if (jitter.kind == jitter_kind::proportional) return format_hundredths(jitter.fraction) + '%';
    return std::string{jitter_names.at(static_cast<std::size_t>(jitter.kind))};
}

bool parse_switch(typed_value input) {
    const std::string text = normalize_text(input.text);
    if (text == "true" || text == "on" || text == "yes" || text == "1") return true;
    if (text == "false" || text == "off" || text == "no" || text == "0") return false;
    reject_value(input, "true or false");
}

} // namespace ASIO_RETRY_NAMESPACE::detail
