#include "scratch_file.hpp"

#ifndef _WIN32
#include <sys/stat.h>
#endif

namespace {

constexpr std::size_t mebibyte = std::size_t{1024} * 1024;

std::string repeated(std::string_view part, std::size_t times) {
    std::string text;
    while (times-- > 0) text += part;
    return text;
}

struct bad_file {
    std::string text;
    std::size_t line;
    const char* key;
    const char* cause;
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(policy_file_reading, scratch_file)

BOOST_AUTO_TEST_CASE(a_table_lies_over_the_default_which_lies_over_the_base) {
    const auto file = load("[a]\ndeadline = '1s'\n[default]\ndeadline = '2s'\nmax_attempts = 2\n[b]\n");
    std::string name;
    const auto base = every_second(9).attempt_timeout(3s).on_event([&](const retry::event& e) { name = e.name; });
    const retry::policy a = file.bind("a", base).get();
    BOOST_TEST(contains(listing_of(a), "max_attempts=2 deadline=1s attempt_timeout=3s "));
    BOOST_TEST(setting_of(file.bind("b").get(), "deadline") == "2s");

    script fails{{0s, refused}};
    BOOST_TEST(!on_virtual_time{}.run(fails, a));
    BOOST_TEST(name == "a");
}

BOOST_AUTO_TEST_CASE(every_way_to_save_or_type_it_gives_the_same_policy) {
    const std::string expected =
        listing_of(with_settings({{"max_attempts", "3"}, {"backoff.first", "20ms"}, {"budget.ratio", "0.2"}}));
    for (const std::string_view text : {
             "[a]\nmax_attempts = 3\nbackoff.first = \"20ms\"\nbudget.ratio = 0.2\n",
             "\xEF\xBB\xBF[a]\r\nmax_attempts = 3\r\nbackoff.first = \"20ms\"\r\nbudget.ratio = 0.2",
             ("format = 1\n\t[ a ] # \xC3\xA9\n\n  Max-Attempts='3'\n"
              "[a.Backoff]\nFIRST=' 20 MS '\n[a.budget]\nratio='20%'"),
             "a = { max_attempts = 3.0, backoff = { first = '0.02s' }, budget = { ratio = 2e-1 } }",
             "a.max_attempts = +3\na.'backoff.first' = '''20ms'''\n[DEFAULT]\nbudget.ratio = 0.2",
         }) {
        BOOST_TEST(listing_of(load(text).bind("a").get()) == expected);
    }
}

BOOST_AUTO_TEST_CASE(a_refusal_names_the_file_line_key_and_cause) {
    const std::vector<bad_file> files{
        {"[a]\n\ndeadline = 5", 3, "a.deadline", "add a unit"},
        {"[a]\r\ndeadline = 5s\r\n", 2, "deadline", "quotes"},
        {"[a]\ndeadline = \xE2\x80\x9C"
         "5s\xE2\x80\x9D",
         2, "deadline", "straight quotes"},
        {"[a]\ndeadline = 500\u00B5s", 2, "deadline", "beyond ASCII"},
        {"[a]\n[gr\u00F6\u00DFe]", 2, "", "beyond ASCII"},
        {"[a]\n\u00E9 = 1", 2, "\u00E9", "beyond ASCII"},
        {"[a]\ndeadline = '1s' \u00A7", 2, "deadline", "beyond ASCII"},
        {"[a]\ndeadline = 500'\u00B5s'", 2, "deadline", "a quote follows a number"},
        {"[a]\ndeadline = \"\"\"500\\\n  \u00B5s\"\"\"", 3, "", "follows a backslash"},
        {"[a]\nbudget.ratio = 0,5", 2, "budget.ratio", "not valid TOML"},
        {"[a]\ndeadline: 5s", 2, "", "deadline: 5s"},
        {"[a]\nbackoff = { frist = '1s' }", 2, "a.backoff.frist", "the nearest is \"backoff.first\""},
        {"[a]\nz = 1\nb = 2", 2, "a.z", "not a setting"},
        {"[a]\ndeadline = '1s'\ndeadline = '2s'", 3, "deadline", "once"},
        {"[a]\nmax_attempts = 1\nmax-attempts = 2", 3, "a.max-attempts", "already set, on line 2"},
        {"[a]\n[.b]", 2, "", "not valid TOML"},
        {"[a]\n[[$b]]", 2, "", "not valid TOML"},
        {"[a]\n[a]", 2, "", "redefine"},
        {"[a]\ndeadline = 00:00:05", 2, "a.deadline", "a time"},
        {"[a]\nmax_attempts = [1]", 2, "a.max_attempts", "a list"},
        {"[a]\nmax_attempts = inf", 2, "a.max_attempts", "unlimited"},
        {"[a]\nbudget.burst = -0.5", 2, "a.budget.burst", "-0.5"},
        {"[a]\n[a.breaker]", 2, "a.breaker", "empty table"},
        {"[a.read]\ndeadline = '1s'", 2, "a.read.deadline", "not a setting"},
        {"[[a]]\ndeadline = '1s'", 1, "a", "single brackets"},
        {"deadline = '1s'\n[a]", 1, "deadline", "[default]"},
        {"[defaults]\ndeadline = '1s'", 1, "defaults", "[default]"},
        {"format = 2\n[a]\nnew_key = 1", 1, "format", "must be 1"},
        {"[a]\n# caf\xE9\n", 2, "", "utf-8"},
        {std::string{"\xFF\xFE[\0a\0]\0", 8}, 1, "", "utf-8"},
        {"[\"a\\n\\u001b\"]\nx = 1", 2, "a\n\x1b.x", "not a setting"},
    };
    for (const bad_file& bad : files) {
        const auto error = refusal_of([&] { return load(bad.text); });
        BOOST_TEST_INFO_SCOPE(error.what());
        BOOST_TEST(error.file() == path);
        BOOST_TEST(error.line() == bad.line);
        BOOST_TEST(error.key() == bad.key);
        BOOST_TEST(contains(error.what(), "retry.toml:" + std::to_string(bad.line) + ": "));
        BOOST_TEST(contains(error.what(), bad.cause));
        BOOST_TEST(std::string_view{error.what()}.find_first_of("\n\r\x1b") == std::string_view::npos);
    }
}

BOOST_AUTO_TEST_CASE(quoted_text_and_comments_may_go_beyond_ascii) {
    const auto file =
        load("\"2\u00B5\" = {max-attempts='3'} #\u00B5\n['gr\u00F6\u00DFe'] # \u00E9\nmax_attempts = 2#\u00B5");
    BOOST_TEST(setting_of(file.bind("2\u00B5").get(), "max_attempts") == "3");
    BOOST_TEST(setting_of(file.bind("gr\u00F6\u00DFe").get(), "max_attempts") == "2");
}

BOOST_AUTO_TEST_CASE(only_a_regular_file_is_read) {
    BOOST_TEST(contains(refusal_of([&] { return retry::policy_file{path}; }).what(),
                        "retry.toml: the file cannot be read"));
    BOOST_TEST(contains(refusal_of([&] { return retry::policy_file{""}; }).what(), "cannot be read"));
    BOOST_TEST(contains(refusal_of([&] { return retry::policy_file{folder}; }).what(), "not a regular file"));
#ifndef _WIN32
    BOOST_REQUIRE(mkfifo(path.c_str(), 0600) == 0);
    BOOST_TEST(contains(refusal_of([&] { return retry::policy_file{path}; }).what(), "not a regular file"));
#endif
}

BOOST_AUTO_TEST_CASE(a_name_must_be_in_the_file_and_be_bound_once) {
    const auto file = load("[default]\n[inventory]\n['a.b']");
    BOOST_TEST(contains(refusal_of([&] { return file.bind("Inventry"); }).what(), "the nearest is \"inventory\""));
    static_cast<void>(file.bind("a.b"));
    BOOST_TEST(contains(refusal_of([&] { return file.bind("a.b"); }).what(), "a.b is already bound"));
}

BOOST_AUTO_TEST_CASE(a_file_may_have_exactly_one_mebibyte) {
    std::string text = "[a]\nmax_attempts = 2 # ";
    text.resize(mebibyte, '.');
    BOOST_TEST(setting_of(load(text).bind("a").get(), "max_attempts") == "2");
    BOOST_TEST(contains(refusal_of([&] { return load(text + '.'); }).what(), "1 MiB"));
}

BOOST_AUTO_TEST_CASE(absurd_nesting_is_refused) {
    const std::string dotted = repeated("a.", 100'000) + 'a';
    for (const std::string& text : {
             dotted + " = 1",
             '[' + dotted + ']',
             "[[" + dotted + "]]",
             "x = " + repeated("[", 100'000),
             "x = " + repeated("{a = ", 100'000),
             "x = " + repeated("[\n{" + repeated("a.", 150) + "a = ", 100),
             R"(x = { y = """a\""""", z = '\', w = "#", )" + dotted + " = 1 }",
         }) {
        BOOST_TEST(contains(refusal_of([&] { return load(text); }).what(), "nested too deeply"));
    }
}

BOOST_AUTO_TEST_CASE(dots_and_brackets_in_names_and_comments_are_not_nesting) {
    const std::string name = repeated(".[{", 200);
    BOOST_TEST(setting_of(load("# " + name + "\n['" + name + "']\nmax_attempts = 2").bind(name).get(),
                          "max_attempts") == "2");
}

BOOST_AUTO_TEST_CASE(a_large_file_is_read_whole_and_its_lines_are_counted) {
    constexpr std::size_t tables = 3000;
    std::string text;
    for (std::size_t n = 1; n <= tables; ++n) {
        text += "[t" + std::to_string(n) + "]\nrate.burst = " + std::to_string(n) +
                "\nrate.per_second = 5\nrate.max_wait = '1s'\n";
    }
    const auto file = load(text + "[t1.backoff]\ncap = '7s'");
    BOOST_TEST(setting_of(file.bind("t1").get(), "backoff.cap") == "7s");
    for (std::size_t n = 2; n <= tables; ++n) {
        BOOST_REQUIRE(setting_of(file.bind('t' + std::to_string(n)).get(), "rate.burst") == std::to_string(n));
    }
    for (const char* ending : {"[z]\nx = 1", "[z]\nx = ", "[z]\n="}) {
        BOOST_TEST(refusal_of([&] { return load(text + ending); }).line() == 4 * tables + 2);
    }
}

BOOST_AUTO_TEST_SUITE_END()
