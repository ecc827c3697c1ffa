#include "settings.hpp"

#include <asio_retry/adaptive_delay.hpp>
#include <asio_retry/concurrency_limit.hpp>
#include <asio_retry/rate_limit.hpp>

#include <algorithm>
#include <locale>
#include <random>

namespace {

struct spelling {
    const char* key;
    const char* typed;
    const char* expected;
};

/// Draws policies that are built in code, with values that have no short decimal form.
class random_policies {
public:
    explicit random_policies(std::uint64_t seed) : random_{seed} {}

    retry::policy next() {
        retry::policy policy =
            (coin() ? retry::policy{}.max_attempts(count()) : retry::policy{}.unlimited_attempts());
        if (coin()) policy = policy.deadline(length());
        if (coin()) policy = policy.attempt_timeout(length());
        if (coin()) policy = policy.reset_after(length());
        if (coin()) policy = policy.max_retry_after(length());
        if (coin()) policy = policy.priority(static_cast<retry::priority>(count() % 3));
        if (coin()) policy = policy.hedge_after(length(), count());
        if (coin()) policy = policy.hedge_after(retry::adaptive_delay{{share(), length()}}, count());
        if (coin()) policy = policy.budget(retry::budget{{share(), 1 / share(), 1 / share()}});
        if (coin())
            policy = policy.breaker(retry::circuit_breaker{{share(), count(), length(), length(), count()}});
        if (coin())
            policy = policy.concurrency(retry::concurrency_limit{{count(), count(), 50 + count(), count()}});
        if (coin()) policy = policy.concurrency(retry::concurrency_limit::fixed(count(), count()));
        if (coin()) policy = policy.rate(retry::rate_limit{{1 / share(), 1 / share(), length()}});
        return policy.backoff(jittered(coin() ? shape() : shape().cap(length())));
    }

    void shuffle(setting_list& settings) { std::shuffle(settings.begin(), settings.end(), random_); }

private:
    bool coin() { return random_() % 2 == 0; }
    int count() { return static_cast<int>(random_() % 50) + 1; }
    double share() { return static_cast<double>(random_() % 999'982 + 1) / 999'983; }

    retry::duration length() {
        const durations units{1ns, 1us, 1ms, 1s, 1min, 1h};
        if (random_() % 20 == 0) return retry::duration::max();
        const retry::duration unit = units[random_() % units.size()];
        return unit * static_cast<int>(random_() % 5000 + 1);
    }

    retry::backoff shape() {
        switch (random_() % 5) {
        case 0: return retry::constant(length());
        case 1: return retry::linear(length(), length());
        case 2: return retry::exponential(length(), 1 + share());
        case 3: return retry::fibonacci(length());
        default: return retry::decorrelated(length());
        }
    }

    retry::backoff jittered(const retry::backoff& delays) {
        switch (random_() % 5) {
        case 0: return delays.full_jitter();
        case 1: return delays.equal_jitter();
        case 2: return delays.additive_jitter(1 / share());
        case 3: return delays.proportional_jitter(share());
        default: return delays;
        }
    }

    std::mt19937_64 random_;
};

/// When the attempts of one call start, and why it ends if it does so soon.
std::string failing_call_under(const retry::policy& policy) {
    script op{{3ms, refused}, {40ms, refused}, {2s, refused}, {5ms, refused}, {1ms, refused}, {1ms, denied}};
    on_virtual_time world;
    const auto call = world.spawn(outcome_of(op, policy.seed(7)));
    for (int steps = 0; steps < 200 && world.time.step();) ++steps;
    std::string story{call->done ? to_string(call->get().report().reason) : "running"};
    for (const retry::duration start : op.start_times()) story += ' ' + std::to_string(start.count());
    return story;
}

struct decimal_comma : std::numpunct<char> {
    [[nodiscard]] char do_decimal_point() const override { return ','; }
    [[nodiscard]] char do_thousands_sep() const override { return '.'; }
    [[nodiscard]] std::string do_grouping() const override { return "\3"; }
};

} // namespace

BOOST_AUTO_TEST_SUITE(settings_as_text)

BOOST_AUTO_TEST_CASE(the_defaults_are_listed) {
    BOOST_TEST(listing_of({}) ==
               "max_attempts=4 deadline=off attempt_timeout=off reset_after=off max_retry_after=5min "
               "hedge_after=off hedge_max_running=2 backoff.shape=exponential backoff.first=100ms "
               "backoff.factor=2 backoff.cap=20s backoff.jitter=full ");
}

BOOST_AUTO_TEST_CASE(values_are_read_as_people_type_them) {
    const std::vector<spelling> spellings{
        {"deadline", "250ms", "250ms"},
        {"deadline", "1.5 s", "1500ms"},
        {"deadline", ".5s", "500ms"},
        {"deadline", "2m", "2min"},
        {"deadline", " 2 MIN\r\n", "2min"},
        {"deadline", "1h30m", "90min"},
        {"deadline", "1 hour 30 minutes", "90min"},
        {"deadline", "0.1h", "6min"},
        {"deadline", "500us", "500us"},
        {"deadline", "500\xC2\xB5s", "500us"},
        {"deadline", "500\xCE\xBCs", "500us"},
        {"deadline", "500\xCE\x9CS", "500us"},
        {"deadline", "5\xC2\xA0s", "5s"},
        {"deadline", "0.000000001s", "1ns"},
        {"deadline", "9223372036.854775806s", "9223372036854775806ns"},
        {"deadline", "99999999999999999999999h", "off"},
        {"deadline", "OFF", "off"},
        {"reset_after", "0s", "0s"},
        {"max_retry_after", "Unlimited", "unlimited"},
        {"max_attempts", " 07 ", "7"},
        {"max_attempts", "UNLIMITED", "unlimited"},
        {"hedge_after", "P99.9", "p99.9"},
        {"hedge_after", "p95 at least 5 ms", "p95 at least 5ms"},
        {"priority", " High ", "high"},
        {"backoff.shape", "Fibonacci", "fibonacci"},
        {"backoff.jitter", "+150 %", "+150%"},
        {"backoff.jitter", "7%", "7%"},
        {"budget.ratio", "7%", "0.07"},
        {"rate.per_second", "1E3", "1000"},
        {"rate.per_second", "0.00000001", "1e-8"},
        {"breaker.enabled", "Yes", "true"},
        {"breaker.enabled", "0", "false"},
    };
    for (const auto& [key, typed, expected] : spellings) {
        BOOST_TEST(setting_of(retry::policy{}.set(key, typed), key) == expected);
    }
    BOOST_TEST(setting_of(retry::policy{}.set(" Breaker.OPEN-FOR\t", "3s"), "breaker.open_for") == "3s");
}

BOOST_AUTO_TEST_CASE(a_refusal_names_the_key_the_value_and_the_mend) {
    const std::vector<spelling> mistakes{
        {"deadline", "250", R"("250s" or "250ms")"},
        {"deadline", "1,5s", R"(a point, as in "1.5s")"},
        {"deadline", "0s", R"(write "off")"},
        {"attempt_timeout", "0", R"(write "off")"},
        {"attempt_timeout", "0.1ns", "more than zero"},
        {"deadline", "-1s", "a duration"},
        {"deadline", "", "a duration"},
        {"deadline", "1m30", "a duration"},
        {"deadline", "1s1s", "a duration"},
        {"deadline", "1 000 ms", "a duration"},
        {"deadline", "1.2.3s", "a duration"},
        {"max_retry_after", "off", R"(or "unlimited")"},
        {"max_attempts", "0", R"(at least 1, or "unlimited")"},
        {"max_attempts", "2.5", "a whole number"},
        {"max_attempts", "99999999999999999999", "at most"},
        {"hedge_max_running", "4294967298", "at most"},
        {"hedge_after", "p100", "below p100"},
        {"hedge_after", "p999", "p99.9"},
        {"hedge_after", "95%", "p95"},
        {"priority", "urgent", R"("normal" or "high")"},
        {"backoff.shape", "sequence", "decorrelated"},
        {"backoff.factor", "0.5", "at least 1"},
        {"backoff.factor", "nan", "a number"},
        {"backoff.factor", "1e999", "a number"},
        {"backoff.jitter", "0.2", "20%"},
        {"backoff.jitter", "120%", "at most 100%"},
        {"budget.ratio", "0,1", R"("0.1")"},
        {"breaker.failure_ratio", "50", "at most 1"},
        {"breaker.open_for", "0s", "more than zero"},
        {"breaker.enabled", "maybe", "true or false"},
        {"concurrency.fixed", "true", "a whole number"},
        {"rate.per_second", "0", "above 0"},
    };
    for (const spelling& mistake : mistakes) {
        const auto error =
            thrown_by<std::invalid_argument>([&] { return retry::policy{}.set(mistake.key, mistake.typed); });
        BOOST_TEST(contains(error.what(), std::string{mistake.key} + " must be"));
        BOOST_TEST(contains(error.what(), std::string{"got \""} + mistake.typed + '"'));
        BOOST_TEST(contains(error.what(), mistake.expected));
    }
}

BOOST_AUTO_TEST_CASE(an_unknown_key_names_the_nearest) {
    const setting_list guesses{{"dedline", "deadline"},
                               {"timeout", "attempt_timeout"},
                               {"maxAttempts", "max_attempts"},
                               {"jitter", "backoff.jitter"},
                               {"BACKOFF_FIRST", "backoff.first"},
                               {"circuit_breaker.open_for", "breaker.open_for"},
                               {"attempts", "max_attempts"}};
    for (const auto& guess : guesses) {
        CHECK_REJECTED(retry::policy{}.set(guess.first, "1s"), guess.first,
                       "the nearest is \"" + guess.second + '"');
    }
}

BOOST_AUTO_TEST_CASE(outside_text_stays_one_short_line) {
    const std::string text = "a\nb\x1b[2J\xff" + std::string(100'000, 'x');
    for (const auto& pair : setting_list{{text, "1s"}, {"deadline", text}}) {
        const std::string message = thrown_by<std::invalid_argument>([&] { return with_settings({pair}); }).what();
        BOOST_TEST(contains(message, R"("a\nb\x1b[2J\xffxxx)"));
        BOOST_TEST(message.size() < 300U);
    }
}

BOOST_AUTO_TEST_CASE(the_locale_makes_no_difference) {
    const setting_list settings{{"deadline", "1.5s"}, {"rate.per_second", "1234.5"}, {"max_attempts", "5000"}};
    const std::string expected = listing_of(with_settings(settings));
    const std::locale before = std::locale::global({std::locale::classic(), new decimal_comma});
    const std::string listed = listing_of(with_settings(settings));
    std::locale::global(before);
    BOOST_TEST(listed == expected);
}

BOOST_AUTO_TEST_CASE(what_is_listed_gives_the_same_policy_in_any_order) {
    random_policies source{20'240'607};
    for (int round = 0; round < 300; ++round) {
        const retry::policy original = source.next();
        setting_list settings = original.settings();
        source.shuffle(settings);
        const retry::policy rebuilt = with_settings(settings);
        BOOST_TEST_INFO_SCOPE("round " << round << ": " << listing_of(original));
        BOOST_TEST(listing_of(rebuilt) == listing_of(original));
        BOOST_TEST(failing_call_under(rebuilt) == failing_call_under(original));
    }
}

BOOST_AUTO_TEST_CASE(settings_that_bear_on_each_other_agree_in_every_order) {
    const retry::policy base = retry::policy{}.backoff(retry::sequence(1s, 5s));
    const std::vector<std::pair<setting_list, std::string>> cases{
        {{{"concurrency.highest", "5"}, {"concurrency.initial", "50"}, {"concurrency.lowest", "9"}},
         "initial=5 concurrency.lowest=5 concurrency.highest=5 "},
        {{{"concurrency.highest", "9000"}, {"concurrency.initial", "3000"}, {"concurrency.lowest", "2000"}},
         "initial=3000 concurrency.lowest=2000 concurrency.highest=9000 "},
        {{{"concurrency.fixed", "7"}, {"concurrency.highest", "3"}, {"concurrency.max_queue", "2"}},
         "fixed=7 concurrency.max_queue=2 "},
        {{{"breaker.enabled", "false"}, {"breaker.probes", "3"}}, "breaker.enabled=false "},
        {{{"backoff.first", "3s"}, {"backoff.shape", "linear"}, {"backoff.step", "2s"}},
         "shape=linear backoff.first=3s backoff.step=2s "},
        {{{"backoff.first", "3s"}, {"backoff.shape", "linear"}}, "backoff.step=3s "},
        {{{"backoff.cap", "9s"}, {"backoff.first", "3s"}},
         "shape=exponential backoff.first=3s backoff.factor=2 backoff.cap=9s"},
        {{{"hedge_after", "p90"}, {"hedge_max_running", "5"}}, "hedge_after=p90 hedge_max_running=5 "},
    };
    for (auto [settings, expected] : cases) {
        const std::string first = listing_of(with_settings(settings, base));
        BOOST_TEST(contains(first, expected));
        while (std::ranges::next_permutation(settings).found)
            BOOST_TEST(listing_of(with_settings(settings, base)) == first);
    }
}

BOOST_AUTO_TEST_CASE(a_disabled_guard_keeps_its_options_and_a_setter_replaces_them) {
    const retry::policy off = with_settings({{"breaker.probes", "3"}, {"breaker.enabled", "false"}});
    BOOST_TEST(setting_of(off.set("breaker.enabled", "true"), "breaker.probes") == "3");

    const retry::policy replaced = off.breaker(retry::circuit_breaker{{.probes = 8}}).set("breaker.window", "1s");
    BOOST_TEST(setting_of(replaced, "breaker.probes") == "8");

    const retry::policy timed = retry::policy{}.set("hedge_after", "p90").hedge_after(5ms).set("deadline", "1s");
    BOOST_TEST(setting_of(timed, "hedge_after") == "5ms");
}

BOOST_AUTO_TEST_CASE(what_has_no_key_is_kept_but_not_listed) {
    const retry::policy policy = retry::policy{}.backoff(retry::sequence(1s, 9s)).deadline(0s).attempt_timeout(0s);
    for (const char* key : {"deadline", "attempt_timeout", "backoff.shape", "backoff.first"}) {
        BOOST_TEST(setting_of(policy, key) == "absent");
    }

    const retry::policy capped =
        with_settings({{"backoff.cap", "4s"}, {"deadline", "off"}, {"attempt_timeout", "off"}},
                      policy.retry_on(denied).max_attempts(3));
    script op{{0s, denied}};
    BOOST_TEST(!on_virtual_time{}.run(op, capped));
    BOOST_TEST(op.start_times() == (durations{0s, 1s, 5s}), boost::test_tools::per_element());
}

BOOST_AUTO_TEST_CASE(a_quantile_keeps_the_options_that_it_does_not_state) {
    const auto base = every_second(2).hedge_after(retry::adaptive_delay{{.lowest = 5ms, .initial = 40ms}});
    for (const char* between : {"p50", "p50 at least 5ms", "off", "1s"}) {
        const retry::policy changed = base.set("hedge_after", between).set("hedge_after", "p90");
        BOOST_TEST(setting_of(changed, "hedge_after") == "p90 at least 5ms");
        script op{{1s}};
        BOOST_TEST(!!on_virtual_time{}.run(retry::async_hedge(std::ref(op), changed, retry::as_outcome)));
        BOOST_TEST(op.start_times() == (durations{0s, 40ms}), boost::test_tools::per_element());
    }
}

BOOST_FIXTURE_TEST_CASE(only_the_guard_that_is_set_is_new, on_virtual_time) {
    const retry::circuit_breaker breaker{{.min_attempts = 1}};
    const retry::policy base = every_second(1).breaker(breaker);
    script fails{{0s, refused}};
    BOOST_TEST(!run(fails, base.set("breaker.probes", "2")));
    BOOST_TEST(breaker.state() == retry::circuit_state::closed);
    BOOST_TEST(!run(fails, base.set("budget.burst", "2")));
    BOOST_TEST(breaker.state() == retry::circuit_state::open);
}

BOOST_AUTO_TEST_SUITE_END()
