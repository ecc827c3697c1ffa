#include "harness.hpp"

#include <asio_retry/http/retry_after.hpp>

#include <cstdlib>
#include <ctime>
#include <locale>

namespace {

using namespace std::chrono;

constexpr sys_seconds reference = sys_days{1994y / November / 6} + 8h + 49min + 7s;

retry::duration wait(std::string_view text, system_clock::time_point now = reference) {
    return retry::http::parse_retry_after(text, now).value_or(-1s);
}

/// A locale that writes 1.000,5.
struct continental : std::numpunct<char> {
    [[nodiscard]] char do_decimal_point() const override { return ','; }
    [[nodiscard]] char do_thousands_sep() const override { return '.'; }
    [[nodiscard]] std::string do_grouping() const override { return "\3"; }
};

} // namespace

BOOST_AUTO_TEST_SUITE(retry_after)

BOOST_AUTO_TEST_CASE(seconds_of_any_size) {
    BOOST_TEST(wait("0") == 0s);
    BOOST_TEST(wait(" \t120 ") == 120s);
    BOOST_TEST(wait("0.503") == 503ms);
    BOOST_TEST(wait(std::string(500, '0') + "7") == 7s);
    BOOST_TEST(wait("9223372037") == retry::duration::max());
    BOOST_TEST(wait(std::string(30'000, '9')) == retry::duration::max());
}

BOOST_AUTO_TEST_CASE(every_spelling_of_a_date) {
    for (const char* text :
         {"Sun, 06 Nov 1994 08:49:37 GMT", "Sunday, 06-Nov-94 08:49:37 GMT", "Sun Nov  6 08:49:37 1994",
          "  sun, 06 NOV 1994 08:49:37 gmt\t", "SUNDAY, 06-nov-94 08:49:37 GMT", "sun nov 06 08:49:37 1994 ",
          "Sun, 6 Nov 1994 08:49:37 UTC", "Sun,  06 Nov 1994  08:49:37  GMT", "Sun, 06-Nov-1994 08:49:37 GMT",
          "Sun, 06 Nov 1994 14:19:37 +0530", "Sun, 06 Nov 1994 05:19:37 -0330"}) {
        BOOST_TEST(wait(text) == 30s, text);
    }
    BOOST_TEST(wait("Sun, 06 Nov 1994 08:49:37 GMT", reference + 250ms) == 29750ms);
    BOOST_TEST(wait("Sun, 06 Nov 1994 08:49:60 GMT") == 53s);
}

BOOST_AUTO_TEST_CASE(the_past_is_no_wait_and_the_far_future_saturates) {
    BOOST_TEST(wait("Sun, 06 Nov 1994 08:49:07 GMT", reference + 1ms) == 0s);
    BOOST_TEST(wait("Mon, 01 Jan 1601 00:00:00 GMT") == 0s);
    BOOST_TEST(wait("Fri, 31 Dec 9999 23:59:59 GMT") == retry::duration::max());
}

BOOST_AUTO_TEST_CASE(a_two_digit_year_is_at_most_50_years_ahead) {
    const sys_days now{2026y / January / 1};
    BOOST_TEST(wait("Wednesday, 01-Jan-70 00:00:00 GMT", now) == sys_days{2070y / January / 1} - now);
    BOOST_TEST(wait("Saturday, 01-Jan-77 00:00:00 GMT", now) == 0s);
}

BOOST_AUTO_TEST_CASE(junk) {
    for (const char* text : {"",
                             " ",
                             "-1",
                             "+1",
                             "1e3",
                             "0x10",
                             "1.",
                             ".5",
                             "1 2",
                             "1,5",
                             "inf",
                             "nan",
                             "soon",
                             "Sun",
                             "Sun, 06 Nov",
                             "Sun, 06 Nov 1994",
                             "Sun, 06 Nov 1994 08:49",
                             "Sun, 31 Feb 1995 08:49:37 GMT",
                             "Sun, 06 Nov 1994 25:49:37 GMT",
                             "Sun, 06 Nov 1994 08:49:37 GMT junk",
                             "Sun, 06 Nov 1994 08:49:37 EST"}) {
        BOOST_TEST(!retry::http::parse_retry_after(text, reference), text);
    }
}

#ifndef _WIN32
// NOLINTBEGIN(concurrency-mt-unsafe)
BOOST_AUTO_TEST_CASE(the_locale_and_time_zone_do_not_matter) {
    const auto before = std::locale::global({std::locale::classic(), new continental});
    setenv("TZ", "XXX-9:30", 1);
    tzset();
    BOOST_TEST(wait("Sun, 06 Nov 1994 08:49:37 GMT") == 30s);
    BOOST_TEST(wait("1.500") == 1500ms);
    unsetenv("TZ");
    std::locale::global(before);
}
// NOLINTEND(concurrency-mt-unsafe)
#endif

BOOST_AUTO_TEST_SUITE_END()
