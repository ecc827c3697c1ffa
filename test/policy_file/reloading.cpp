#include "scratch_file.hpp"

#include <asio_retry/adaptive_delay.hpp>
#include <asio_retry/concurrency_limit.hpp>
#include <asio_retry/rate_limit.hpp>

#include <atomic>
#include <thread>

namespace {

struct reloaded_file : scratch_file, on_virtual_time {
    end_reason failing_call(const retry::live_policy& policy) {
        script fails{{0s, refused}};
        return run(fails, policy.get().max_attempts(1)).report().reason;
    }
};

/// Polls each second.
struct watched_file : reloaded_file {
    std::vector<std::string> errors;
    retry::policy_file file = load("[a]\nmax_attempts = 1");
    retry::live_policy live = file.bind("a");
    std::shared_ptr<spawned<std::monostate>> watch = spawn(
        file.async_watch(1s, [this](const retry::policy_file_error& error) { errors.emplace_back(error.what()); }));

    std::string attempts_after(retry::duration wait) {
        time.advance(wait);
        return setting_of(live.get(), "max_attempts");
    }
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(policy_file_reloading, reloaded_file)

BOOST_AUTO_TEST_CASE(a_reload_is_all_or_nothing) {
    const auto limit = retry::concurrency_limit::fixed(5);
    const auto file = load("[a]\nmax_attempts = 2\n[b]");
    const auto a = file.bind("a", retry::policy{}.concurrency(limit));
    static_cast<void>(file.bind("b"));
    for (const char* rest : {"[b]\ndeadline = 5", "[b]\n[unbound]\nx = 1", "[b", "[c]"}) {
        refusal_of([&] { reload(file, std::string{"[a]\nmax_attempts = 3\nconcurrency.fixed = 9\n"} + rest); });
        BOOST_TEST(setting_of(a.get(), "max_attempts") == "2");
        BOOST_TEST(limit.limit() == 5);
    }
    refusal_of([&] { return file.bind("c"); });
}

BOOST_AUTO_TEST_CASE(a_running_call_keeps_its_settings) {
    const auto file = load("[a]\nmax_attempts = 3");
    const auto live = file.bind("a", every_second());
    script fails{{0s, refused}};
    spawn(outcome_of(fails, live.get()));
    time.advance(500ms);
    reload(file, "[a]\nmax_attempts = 9");
    time.run();
    BOOST_TEST(fails.starts.size() == 3U);
}

BOOST_AUTO_TEST_CASE(each_name_has_its_own_guard_which_keeps_its_state) {
    const auto file = load("[default]\nbreaker.min_attempts = 1\n[a]\n[b]");
    const auto a = file.bind("a");
    const auto b = file.bind("b");
    failing_call(a);
    reload(file, "[default]\nbreaker.min_attempts = 2\n[a]\nbreaker.probes = 2\n[b]");
    BOOST_TEST(failing_call(a) == end_reason::circuit_open);
    BOOST_TEST(failing_call(b) == end_reason::attempts_exhausted);
    BOOST_TEST(setting_of(a.get(), "breaker.probes") == "2");

    reload(file, "[a]\n[b]");
    BOOST_TEST(failing_call(a) == end_reason::attempts_exhausted);
}

BOOST_AUTO_TEST_CASE(a_guard_of_the_base_is_changed_in_place_and_keeps_its_listeners) {
    const retry::circuit_breaker breaker;
    int changes = 0;
    breaker.on_change([&](retry::circuit_state) { ++changes; });
    const auto file = load("[a]\nbreaker.min_attempts = 1");
    const auto live = file.bind("a", retry::policy{}.breaker(breaker));
    failing_call(live);
    BOOST_TEST(changes == 1);

    reload(file, "[a]\nbreaker.enabled = false");
    BOOST_TEST(failing_call(live) == end_reason::attempts_exhausted);
    reload(file, "[a]");
    BOOST_TEST(failing_call(live) == end_reason::circuit_open);
    time.advance(5s);
    failing_call(live);
    BOOST_TEST(changes == 3);
}

BOOST_AUTO_TEST_CASE(a_removed_key_goes_back_to_the_base) {
    const auto limit = retry::concurrency_limit::fixed(5);
    const retry::policy base =
        every_second(7).deadline(9s).concurrency(limit).hedge_after(retry::adaptive_delay{}, 3);
    const std::string original = listing_of(base);
    const auto file = load("[a]\nmax_attempts = 1\ndeadline = 'off'\nconcurrency.fixed = 2\nhedge_after = 'p50'");
    const auto live = file.bind("a", base);
    BOOST_TEST(limit.limit() == 2);
    BOOST_TEST(setting_of(base, "hedge_after") == "p50");

    reload(file, "[a]");
    BOOST_TEST(limit.limit() == 5);
    BOOST_TEST(listing_of(live.get()) == original);
}

BOOST_AUTO_TEST_CASE(a_file_keeps_the_options_that_it_does_not_state) {
    const retry::adaptive_delay delay{{.initial = 40ms}};
    const auto file = load("[a]\nhedge_after = 'p50'");
    static_cast<void>(file.bind("a", retry::policy{}.hedge_after(delay)));
    BOOST_TEST((delay.current() == 40ms));
}

BOOST_AUTO_TEST_CASE(set_keeps_what_a_reload_has_changed_in_place) {
    const retry::policy base = retry::policy{}.set("breaker.probes", "3");
    static_cast<void>(load("[a]\nbreaker.window = '7s'").bind("a", base));
    BOOST_TEST(setting_of(base, "breaker.window") == "7s");
    BOOST_TEST(setting_of(base.set("breaker.probes", "4"), "breaker.window") == "7s");
}

BOOST_AUTO_TEST_CASE(a_raised_limit_reaches_a_call_that_is_already_waiting) {
    const auto file = load("[a]\nconcurrency = { fixed = 1, max_queue = 1 }");
    const auto live = file.bind("a");
    script slow{{1h}};
    spawn(outcome_of(slow, live.get()));
    spawn(outcome_of(slow, live.get()));
    time.advance(1s);
    BOOST_TEST(slow.running == 1);
    reload(file, "[a]\nconcurrency = { fixed = 2, max_queue = 1 }");
    time.advance(1s);
    BOOST_TEST(slow.running == 2);
    time.run();
}

BOOST_AUTO_TEST_CASE(calls_that_wait_for_a_limit_go_at_once_when_it_is_disabled_or_removed) {
    for (const std::string limit : {"rate.per_second = 1\nrate.max_wait = '1h'\nrate.",
                                    "concurrency.fixed = 1\nconcurrency.max_queue = 999\nconcurrency."}) {
        for (const std::string& without : {"[a]\n" + limit + "enabled = false", std::string{"[a]"}}) {
            const std::string with = "[a]\n" + limit + "enabled = true";
            const auto file = load(with);
            const auto live = file.bind("a");
            script slow{{1h}};
            for (int i = 0; i < 500; ++i) spawn(outcome_of(slow, live.get()));
            time.advance(0s);
            reload(file, with + "\nmax_attempts = 2");
            time.advance(0s);
            BOOST_TEST(slow.running == 1);
            reload(file, without);
            time.advance(0s);
            BOOST_TEST(slow.running == 500);

            reload(file, with);
            for (int i = 0; i < 2; ++i) spawn(outcome_of(slow, live.get()));
            time.advance(0s);
            BOOST_TEST(slow.running == 501);
            time.run();
        }
    }
}

BOOST_AUTO_TEST_CASE(calls_that_wait_for_a_fixed_limit_are_served_when_it_becomes_adaptive) {
    const auto file = load("[a]\nconcurrency = { fixed = 30, max_queue = 9 }");
    const auto live = file.bind("a");
    script slow{{10s}};
    for (int i = 0; i < 35; ++i) spawn(outcome_of(slow, live.get()));
    time.advance(1s);
    reload(file, "[a]\nconcurrency = { fixed = 'off', max_queue = 9 }");
    time.advance(1s);
    BOOST_TEST(slow.running == 30);
    time.run();
    BOOST_TEST(slow.starts.size() == 35U);
}

BOOST_AUTO_TEST_CASE(disabling_a_shared_limit_frees_only_the_calls_of_that_name) {
    const auto limit = retry::concurrency_limit::fixed(1, 9);
    const auto base = retry::policy{}.concurrency(limit).rate(retry::rate_limit{{.per_second = 0.1}});
    const auto file = load("[a]\n[b]");
    const auto a = file.bind("a", base);
    const auto b = file.bind("b", base);
    script of_a{{1h}};
    script of_b{{1h}};
    for (int i = 0; i < 3; ++i) {
        spawn(outcome_of(of_b, b.get()));
        spawn(outcome_of(of_a, a.get()));
    }
    time.advance(25s);
    reload(file, "[a]\nconcurrency.enabled = false\nrate.enabled = false\n[b]");
    time.advance(0s);
    BOOST_TEST(of_a.running == 3);
    BOOST_TEST(of_b.running == 1);
    time.run();
    BOOST_TEST(of_b.starts.size() == 3U);
    BOOST_TEST(limit.in_flight() == 0);
}

BOOST_AUTO_TEST_CASE(a_shared_guard_is_not_changed) {
    const retry::policy base = retry::policy{}.budget(retry::budget{});
    for (const auto& order : setting_list{{"a", "b"}, {"b", "a"}}) {
        const auto file = load("[a]\nbudget.burst = 5\n[b]");
        static_cast<void>(file.bind(order.first, base));
        const auto error = refusal_of([&] { return file.bind(order.second, base); });
        BOOST_TEST(
            contains(error.what(), "retry.toml:2: a.budget.burst would change a guard that \"a\" and \"b\" share"));
        BOOST_TEST(setting_of(base, "budget.burst") == (order.first == "a" ? "5" : "100"));
        static_cast<void>(file.bind(order.second)); // the refusal left the name free
        reload(file, "[a]\n[b]");
    }

    const auto file = load("[a]\nbudget.enabled = false\n[b]\nrate.burst = 2\n[c]");
    static_cast<void>(file.bind("a", base));
    const auto b = file.bind("b", base);
    BOOST_TEST(refusal_of([&] { return file.bind("c", b.get()); }).key() == "b.rate.burst");
    BOOST_TEST(refusal_of([&] { reload(file, "[a]\n[b]\nbudget.ratio = 1"); }).line() == 3U);
}

BOOST_AUTO_TEST_CASE(a_relative_path_survives_a_change_of_directory) {
    write("[a]");
    const auto before = std::filesystem::current_path();
    std::filesystem::current_path(folder);
    const retry::policy_file file{"retry.toml"};
    std::filesystem::current_path(before);
    reload(file, "[b]\nmax_attempts = 2");
    BOOST_TEST(setting_of(file.bind("b").get(), "max_attempts") == "2");
}

BOOST_AUTO_TEST_CASE(other_threads_see_only_whole_versions) {
    const auto version = [](int n) {
        return "[a]\nbudget.burst = 9\nmax_attempts = " + std::to_string(n) +
               "\nhedge_max_running = " + std::to_string(n);
    };
    const auto file = load(version(1));
    const auto live = file.bind("a");
    std::atomic<bool> done = false;
    int mixed = 0;
    std::thread reader{[&] {
        while (!done) {
            const retry::policy policy = live.get();
            mixed += setting_of(policy, "max_attempts") == setting_of(policy, "hedge_max_running") ? 0 : 1;
        }
    }};
    for (int n = 2; n < 200; ++n) reload(file, version(n));
    done = true;
    reader.join();
    BOOST_TEST(mixed == 0);
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_FIXTURE_TEST_SUITE(policy_file_watching, watched_file)

BOOST_AUTO_TEST_CASE(a_file_that_is_still_growing_is_not_applied) {
    for (const char* text : {"", "[a]\nmax_", "[a]\nmax_attempts = 2", "[a]\nmax_attempts = 25"}) {
        write(text);
        BOOST_TEST(attempts_after(1s) == "1");
    }
    BOOST_TEST(attempts_after(1s) == "25");
    BOOST_TEST(errors.empty());
}

BOOST_AUTO_TEST_CASE(it_follows_a_rename_and_a_swapped_link) {
    std::filesystem::remove(path);
    BOOST_TEST(attempts_after(1s) == "1");
    write_to(folder / "new", "[a]\nmax_attempts = 2");
    std::filesystem::rename(folder / "new", path);
    BOOST_TEST(attempts_after(2s) == "2");
#ifndef _WIN32
    for (const std::string count : {"3", "4"}) {
        write_to(folder / count, "[a]\nmax_attempts = " + count);
        std::filesystem::create_symlink(count, folder / "link");
        std::filesystem::rename(folder / "link", path);
        BOOST_TEST(attempts_after(2s) == count);
    }
#endif
    BOOST_TEST(errors.empty());
}

BOOST_AUTO_TEST_CASE(each_bad_version_is_reported_once) {
    std::size_t expected = 0;
    for (const char* text : {"[a]\nmax_attempts = 0", "[a]\nmax_attempts = -1", "[b]"}) {
        write(text);
        BOOST_TEST(attempts_after(10s) == "1");
        BOOST_TEST(errors.size() == ++expected);
    }
    for (int round = 0; round < 2; ++round) { // the same fault after a good version is news again
        std::filesystem::remove(path);
        BOOST_TEST(attempts_after(10s) == "1");
        BOOST_TEST(errors.size() == ++expected);
        BOOST_TEST(contains(errors.back(), "cannot be read"));
        write("[a]\nmax_attempts = 1");
        time.advance(10s);
    }
    write("[a]\nmax_attempts = 2");
    BOOST_TEST(attempts_after(2s) == "2");
    BOOST_TEST(errors.size() == expected);
}

BOOST_AUTO_TEST_CASE(it_puts_back_an_earlier_version_after_a_reload_by_hand) {
    time.advance(5s);
    reload(file, "[a]\nmax_attempts = 2");
    write("[a]\nmax_attempts = 1");
    BOOST_TEST(attempts_after(2s) == "1");
}

BOOST_AUTO_TEST_CASE(a_cancellation_ends_it) {
    time.advance(1500ms);
    cancel();
    time.advance(0s);
    BOOST_TEST(thrown_by<system_error>([&] { return watch->get(); }).code() == aborted);
}

BOOST_AUTO_TEST_CASE(it_outlives_the_handle_and_ends_with_an_exception_from_on_error) {
    const auto other = spawn(retry::policy_file{path}.async_watch(1s, [](const auto& error) { throw error; }));
    write("[");
    time.advance(2s);
    BOOST_TEST(refusal_of([&] { return other->get(); }).line() == 1U);
}

BOOST_AUTO_TEST_CASE(bad_arguments_are_refused_at_once) {
    CHECK_REJECTED(file.async_watch(0s, [](const auto&) {}), "interval", "more than zero");
    CHECK_REJECTED(file.async_watch(1s, nullptr), "async_watch", "a function");
}

BOOST_AUTO_TEST_SUITE_END()
