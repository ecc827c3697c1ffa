#include "../support/words.hpp"

#include <asio_retry/detail/support/saturating.hpp>
#include <asio_retry/http/retry_after.hpp>

#include <algorithm>
#include <charconv>
#include <ctime>
#include <iomanip>
#include <limits>
#include <locale>
#include <sstream>
#include <string>

namespace asio_retry {
namespace {

namespace chrono = std::chrono;

bool all_digits(std::string_view text) {
    return !text.empty() && std::ranges::all_of(text, [](char c) { return c >= '0' && c <= '9'; });
}

/// Accepts digits with an optional fraction.
std::optional<double> parse_unsigned_decimal(const std::string& text) {
    const auto point = text.find('.');
    if (!all_digits(text.substr(0, point)) || (point != std::string::npos && !all_digits(text.substr(point + 1)))) {
        return std::nullopt;
    }
    double number = 0;
    if (std::from_chars(text.data(), text.data() + text.size(), number).ec == std::errc::result_out_of_range) {
        return text.find_first_not_of('0') == point ? 0
                                                    : std::numeric_limits<double>::max(); // underflow, or overflow
    }
    return number;
}

duration from_seconds(double seconds) { return detail::saturate(chrono::duration<double>{seconds}); }

std::optional<duration> parse_milliseconds(const std::string& text) {
    return parse_unsigned_decimal(text).transform(
        [](double count) { return detail::saturate(chrono::duration<double, std::milli>{count}); });
}

/// HTTP says GMT, but a server's date library may write that another way, or give an offset.
std::optional<chrono::minutes> parse_zone(const std::string& zone) {
    if (zone.empty() || zone == "gmt" || zone == "utc" || zone == "ut" || zone == "z") return chrono::minutes{0};
    if (zone.size() != 5 || (zone[0] != '+' && zone[0] != '-') || !all_digits(zone.substr(1))) return std::nullopt;
    const int hhmm = std::stoi(zone);
    return chrono::hours{hhmm / 100} + chrono::minutes{hhmm % 100};
}

/// RFC 9110: the latest year with these two digits that is at most 50 years ahead.
int full_year(int two_digits, chrono::sys_seconds now) {
    const int latest = static_cast<int>(chrono::year_month_day{chrono::floor<chrono::days>(now)}.year()) + 50;
    return latest - (latest - two_digits) % 100;
}

std::optional<chrono::sys_seconds> parse_date(const std::string& text, chrono::sys_seconds now) {
    constexpr std::size_t max_length = 128;
    if (text.size() > max_length) return std::nullopt;

    for (const char* format :
         {"%a, %d %b %Y %H:%M:%S", "%a, %d-%b-%y %H:%M:%S", "%a, %d-%b-%Y %H:%M:%S", "%a %b %d %H:%M:%S %Y"}) {
        // The " ;" suffix keeps `get_time` from reaching the end of input, where it would accept a partial date.
        std::istringstream in{text + " ;"};
        in.imbue(std::locale::classic());
        std::tm parts{};
        std::string rest;
        if (!std::getline(in >> std::get_time(&parts, format), rest, '\0') || !in.eof()) continue;

        rest.pop_back();
        const auto zone = parse_zone(detail::normalize_text(rest));
        const bool short_year = std::string_view{format}.contains("%y");
        const chrono::year_month_day day{
            chrono::year{short_year ? full_year(parts.tm_year % 100, now) : parts.tm_year + 1900},
            chrono::month{static_cast<unsigned>(parts.tm_mon + 1)},
            chrono::day{static_cast<unsigned>(parts.tm_mday)}};
        if (!zone || !day.ok()) continue;
        return chrono::sys_days{day} + chrono::hours{parts.tm_hour} + chrono::minutes{parts.tm_min} +
               chrono::seconds{parts.tm_sec} - *zone;
    }
    return std::nullopt;
}

/// `now` is in two parts because a date can lie outside the range of the system clock.
std::optional<duration> parse(std::string_view given, chrono::sys_seconds now, duration fraction) {
    const std::string text = detail::normalize_text(given);
    if (const auto seconds = parse_unsigned_decimal(text)) return from_seconds(*seconds);
    const auto date = parse_date(text, now);
    if (!date) return std::nullopt;
    return *date <= now ? duration::zero() : detail::saturate(*date - now) - fraction;
}

/// An `x-ratelimit-reset` is a delay in seconds, or a Unix time in seconds or milliseconds. Only its magnitude
/// determines which. A time is measured against `date` if that is valid, so that clock skew has no effect.
std::optional<duration> parse_reset(const std::string& text, const std::string& date) {
    constexpr double min_unix_seconds = 1e9; // September 2001
    const std::optional<double> number = parse_unsigned_decimal(text);
    if (!number || *number < min_unix_seconds) return detail::retry_after_since(text, date);
    const auto now = chrono::system_clock::now();
    const auto sent = parse_date(date, chrono::floor<chrono::seconds>(now));
    using real_seconds = chrono::duration<double>;
    const real_seconds start = sent ? real_seconds{sent->time_since_epoch()} : real_seconds{now.time_since_epoch()};
    return from_seconds(
        std::max(0.0, (*number < 1000 * min_unix_seconds ? *number : *number / 1000) - start.count()));
}

} // namespace

std::optional<duration> http::parse_retry_after(std::string_view text, chrono::system_clock::time_point now) {
    constexpr chrono::seconds second{1};
    return parse(text, chrono::floor<chrono::seconds>(now), (now.time_since_epoch() % second + second) % second);
}

std::optional<duration> detail::retry_after_since(std::string_view text, std::string_view date) {
    const auto now = chrono::system_clock::now();
    const auto sent = parse_date(detail::normalize_text(date), chrono::floor<chrono::seconds>(now));
    return sent ? parse(text, *sent, {}) : http::parse_retry_after(text, now);
}

detail::retry_hints detail::parse_retry_hints(unsigned status, const field_views& fields) {
    const auto get_max = [&](std::string_view expected_name, const auto& parse_value) {
        decltype(parse_value(std::string{})) max_value{};
        for (const auto& [name, value] : fields) {
            if (normalize_text(name) == expected_name)
                max_value = std::max(max_value, parse_value(normalize_text(value)));
        }
        return max_value;
    };
    const std::string date = get_max("date", [](std::string text) { return text; });

    retry_hints hints{.status = status, .wait = get_max("retry-after-ms", parse_milliseconds)};
    if (!hints.wait) hints.wait = get_max("x-ms-retry-after-ms", parse_milliseconds);
    if (!hints.wait)
        hints.wait = get_max("retry-after", [&](const auto& text) { return retry_after_since(text, date); });
    if (!hints.wait &&
        get_max("x-ratelimit-remaining", [](const auto& text) { return parse_unsigned_decimal(text) == 0.0; })) {
        hints.wait = get_max("x-ratelimit-reset", [&](const auto& text) { return parse_reset(text, date); });
    }
    if (status == 403 && hints.wait) hints.status = 429;
    if (get_max("x-should-retry", [](const auto& text) { return text == "true"; })) hints.should_retry = true;
    if (get_max("x-should-retry", [](const auto& text) { return text == "false"; })) hints.should_retry = false;
    return hints;
}

} // namespace asio_retry
