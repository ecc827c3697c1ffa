#include "quantity_text.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <chrono>
#include <cmath>
#include <cstddef>
#include <format>
#include <limits>

namespace ASIO_RETRY_NAMESPACE::detail {
namespace {

constexpr std::string_view decimal_digits = "0123456789";

struct time_unit {
    duration length;
    std::array<std::string_view, 6> names; // the first is the one that is written
};

constexpr std::array<time_unit, 7> time_units{{
    {std::chrono::hours{24}, {"d", "day", "days"}},
    {std::chrono::hours{1}, {"h", "hr", "hrs", "hour", "hours"}},
    {std::chrono::minutes{1}, {"min", "m", "mins", "minute", "minutes"}},
    {std::chrono::seconds{1}, {"s", "sec", "secs", "second", "seconds"}},
    {std::chrono::milliseconds{1}, {"ms", "msec", "msecs", "millis", "millisecond", "milliseconds"}},
    {std::chrono::microseconds{1}, {"us", "usec", "usecs", "micros", "microsecond", "microseconds"}},
    {std::chrono::nanoseconds{1}, {"ns", "nsec", "nsecs", "nanos", "nanosecond", "nanoseconds"}},
}};

/// Removes and returns the longest prefix of `text` that consists of characters in `expected`.
std::string_view consume_run(std::string_view& text, std::string_view expected) {
    const std::string_view run = text.substr(0, text.find_first_not_of(expected));
    text.remove_prefix(run.size());
    return run;
}

bool consume_char(std::string_view& text, char expected) {
    if (!text.starts_with(expected)) return false;
    text.remove_prefix(1);
    return true;
}

/// The digits on each side of a decimal point.
struct decimal {
    std::string_view whole;
    std::string_view fraction;
};

std::optional<decimal> consume_decimal(std::string_view& text) {
    decimal parsed{consume_run(text, decimal_digits), {}};
    if (consume_char(text, '.')) parsed.fraction = consume_run(text, decimal_digits);
    if (parsed.whole.empty() && parsed.fraction.empty()) return std::nullopt;
    return parsed;
}

/// The number times ten to the power `shift`. Shifting the text rounds once, where dividing would round twice.
std::optional<double> parse_shifted(std::string_view text, int shift) {
    consume_char(text, '+');
    const auto digits = consume_decimal(text);
    if (!digits) return std::nullopt;

    std::int64_t exponent = shift;
    if (consume_char(text, 'e')) {
        const bool is_negative = consume_char(text, '-');
        const auto size = parse_count(text);
        if (!size || *size > 999) return std::nullopt;
        exponent += is_negative ? -*size : *size;
    } else if (!text.empty()) {
        return std::nullopt;
    }

    const std::string shifted = std::format("0{}.{}e{}", digits->whole, digits->fraction, exponent);
    double value = 0;
    const auto parsed = std::from_chars(shifted.data(), shifted.data() + shifted.size(), value);
    const bool is_large = std::ssize(digits->whole) + exponent > std::numeric_limits<double>::max_exponent10;
    if (parsed.ec != std::errc{} && is_large) return std::nullopt; // an underflow leaves `value` at zero
    return value;
}

/// The value times ten to the power `shift`, in the fewest digits that read back exactly.
std::string format_shortest(double value, int shift) {
    if (std::fpclassify(value) != FP_NORMAL) return "0"; // some libraries cannot parse a subnormal number
    std::array<char, 32> buffer{};
    const auto written =
        std::to_chars(buffer.data(), buffer.data() + buffer.size(), value, std::chars_format::scientific);
    const std::string scientific{buffer.data(), written.ptr};
    const std::size_t e = scientific.find('e');
    const int exponent = std::stoi(scientific.substr(e + 1)) + shift;

    std::string digits = scientific.substr(0, e);
    if (exponent < -6 || exponent > 15) return digits + 'e' + std::to_string(exponent);
    std::erase(digits, '.');
    if (exponent < 0) return "0." + std::string(static_cast<std::size_t>(-exponent - 1), '0') + digits;
    const auto whole = static_cast<std::size_t>(exponent) + 1;
    return digits.size() > whole ? digits.insert(whole, ".") : digits.append(whole - digits.size(), '0');
}

duration saturating_sum(duration a, duration b) { return a > duration::max() - b ? duration::max() : a + b; }

duration multiply_unit(decimal number, duration unit) {
    const auto whole = number.whole.empty() ? 0 : parse_count(number.whole);
    if (!whole || *whole > duration::max() / unit) return duration::max();

    duration part{}; // from the last digit to the first, so that nothing is lost but the final remainder
    for (std::string_view digits = number.fraction; !digits.empty(); digits.remove_suffix(1)) {
        part = (part + unit * (digits.back() - '0')) / 10;
    }
    return saturating_sum(unit * *whole, part);
}

} // namespace

std::optional<std::int64_t> parse_count(std::string_view text) {
    consume_char(text, '+');
    const std::string_view digits = consume_run(text, decimal_digits);
    std::int64_t count = 0;
    const auto read = std::from_chars(digits.data(), digits.data() + digits.size(), count);
    if (read.ec != std::errc{} || !text.empty()) return std::nullopt;
    return count;
}

std::optional<double> parse_number(std::string_view text) { return parse_shifted(text, 0); }
std::string format_number(double value) { return format_shortest(value, 0); }

std::optional<double> parse_hundredths(std::string_view text) { return parse_shifted(text, -2); }
std::string format_hundredths(double value) { return format_shortest(value, 2); }

std::optional<duration> parse_duration(std::string_view text) {
    duration total{};
    auto allowed = time_units.begin(); // each unit must be smaller than the one before it
    do {
        const auto number = consume_decimal(text);
        consume_run(text, " ");
        const std::string_view name = consume_run(text, "abcdefghijklmnopqrstuvwxyz");
        consume_run(text, " ");
        const auto unit = std::find_if(allowed, time_units.end(), [&](const time_unit& candidate) {
            return std::ranges::contains(candidate.names, name);
        });
        if (!number || name.empty() || unit == time_units.end()) return std::nullopt;
        total = saturating_sum(total, multiply_unit(*number, unit->length));
        allowed = unit + 1;
    } while (!text.empty());
    return total;
}

std::string format_duration_setting(duration length) {
    if (length == duration::zero()) return "0s";
    const time_unit& unit = *std::ranges::find_if(
        time_units, [&](const time_unit& candidate) { return length % candidate.length == duration::zero(); });
    return std::to_string(length / unit.length).append(unit.names.front());
}

} // namespace ASIO_RETRY_NAMESPACE::detail
