#include "harness.hpp"

#ifndef _WIN32
#include <sys/wait.h>
#include <unistd.h>
#endif

#include <limits>
#include <set>
#include <thread>

namespace {

/// The delays and the idempotency key of one call under the default policy.
std::string fingerprint() {
    on_virtual_time world;
    std::string key;
    script op{{.throws = refused, .first = [&](retry::attempt& attempt) { key = attempt.idempotency_key(); }}};
    const auto elapsed = world.run(op, {}).report().elapsed;
    return key + std::to_string(elapsed.count());
}

#ifdef _WIN32 // which has no fork
std::string fingerprint_in_child() { return fingerprint(); }
#else
std::string fingerprint_in_child() {
    std::array<int, 2> ends{};
    BOOST_REQUIRE(pipe(ends.data()) == 0);
    const pid_t child = fork();
    if (child == 0) {
        const std::string text = fingerprint();
        _exit(write(ends[1], text.data(), text.size()) > 0 ? 0 : 1);
    }
    close(ends[1]);
    std::array<char, 128> buffer{};
    const auto size = read(ends[0], buffer.data(), buffer.size());
    close(ends[0]);
    waitpid(child, nullptr, 0);
    BOOST_REQUIRE(size > 36);
    return {buffer.data(), static_cast<std::size_t>(size)};
}
#endif

} // namespace

BOOST_FIXTURE_TEST_SUITE(policy, on_virtual_time)

BOOST_AUTO_TEST_CASE(defaults) {
    durations longest(3);
    for (int call = 0; call < 200; ++call) {
        script op{{.throws = refused}};
        BOOST_REQUIRE(run(op, {}).report().attempts == 4);
        for (std::size_t i = 0; i < 3; ++i) longest[i] = std::max(longest[i], op.starts[i + 1] - op.starts[i]);
    }
    for (std::size_t i = 0; i < 3; ++i)
        BOOST_TEST((longest[i] <= 100ms * (1 << i) && longest[i] > 80ms * (1 << i)));
}

BOOST_AUTO_TEST_CASE(setters_leave_the_original_alone) {
    const auto original = every_second(2);
    const auto changed = original.max_attempts(std::size_t{3}).deadline(1h);
    script op{{.throws = refused}};
    BOOST_TEST(run(op, original).report().attempts == 2);
    BOOST_TEST(run(op, changed).report().attempts == 3);
    static_assert(!std::is_aggregate_v<retry::policy> && !std::is_aggregate_v<retry::backoff>);
}

BOOST_AUTO_TEST_CASE(the_largest_values_mean_never) {
    constexpr auto forever = std::chrono::hours::max();
    script op{{.takes = 1000h, .throws = refused}, {}};
    const auto policy = every_second()
                            .max_attempts(std::numeric_limits<std::uint64_t>::max())
                            .deadline(forever)
                            .deadline(std::chrono::time_point<std::chrono::steady_clock, std::chrono::hours>::max())
                            .attempt_timeout(std::chrono::milliseconds::max())
                            .reset_after(std::numeric_limits<double>::infinity() * 1s);
    BOOST_TEST(run(op, policy).value() == 2);

    script failing{{.throws = refused}};
    const auto call = spawn(outcome_of(failing, retry::policy{}.backoff(retry::constant(forever))));
    time.run();
    BOOST_TEST(!call->done);
    BOOST_TEST(failing.starts.size() == 1U);
}

BOOST_AUTO_TEST_CASE(bad_settings) {
    const retry::policy base;
    CHECK_REJECTED(base.max_attempts(0), "max_attempts", "0");
    CHECK_REJECTED(base.max_attempts(-3), "max_attempts", "-3");
    CHECK_REJECTED(base.attempt_timeout(-2s), "attempt_timeout", "-2 s");
    CHECK_REJECTED(base.reset_after(-2s), "reset_after", "-2 s");
    CHECK_REJECTED(base.max_retry_after(-2s), "max_retry_after", "-2 s");
    CHECK_REJECTED(base.deadline(std::numeric_limits<double>::quiet_NaN() * 1s), "deadline", "nan");

    const std::function<bool(const retry::failure&)> empty;
    bool (*const null)(const retry::failure&) = nullptr;
    CHECK_REJECTED(base.retry_if(empty), "retry_if", "empty");
    CHECK_REJECTED(base.retry_only_if(null), "retry_only_if", "empty");
    CHECK_REJECTED(base.give_up_if(nullptr), "give_up_if", "empty");
    CHECK_REJECTED(base.on_event({}), "on_event", "empty");
}

BOOST_AUTO_TEST_CASE(a_seed_gives_every_call_the_delays_of_a_schedule) {
    const auto delays = retry::exponential(1s).full_jitter();
    retry::schedule expected{delays, 9};
    const auto first = expected.next();
    const auto second = expected.next();
    for (int call = 0; call < 2; ++call) {
        script op{{.throws = refused}};
        BOOST_TEST(!run(op, every_second(3).backoff(delays).seed(9)));
        BOOST_TEST(op.start_times() == (durations{0s, first, first + second}));
    }
}

BOOST_AUTO_TEST_CASE(a_fleet_is_not_in_step) {
    std::vector prints{fingerprint(), fingerprint_in_child(), fingerprint_in_child(), fingerprint()};
    std::thread{[&] { prints.push_back(fingerprint()); }}.join();
    std::set<std::string> keys;
    std::set<std::string> delays;
    for (const auto& print : prints) {
        keys.insert(print.substr(0, 36));
        delays.insert(print.substr(36));
    }
    BOOST_TEST(keys.size() == prints.size());
    BOOST_TEST(delays.size() == prints.size());
}

BOOST_AUTO_TEST_SUITE_END()
