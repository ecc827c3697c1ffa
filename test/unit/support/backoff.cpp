#include "harness.hpp"

#include <limits>
#include <numbers>
#include <random>

namespace {

durations first_delays(const retry::backoff& backoff, int count, std::uint64_t seed = 1) {
    retry::schedule schedule{backoff, seed};
    durations delays;
    for (int i = 0; i < count; ++i) delays.push_back(schedule.next());
    return delays;
}

std::vector<retry::backoff> every_jitter(const retry::backoff& base) {
    return {base.full_jitter(), base.equal_jitter(), base.additive_jitter(0.5), base.proportional_jitter(0.5)};
}

const double nan_value = std::numeric_limits<double>::quiet_NaN();

} // namespace

BOOST_AUTO_TEST_SUITE(backoff)

BOOST_AUTO_TEST_CASE(shapes) {
    BOOST_TEST(first_delays(retry::constant(2s), 3) == (durations{2s, 2s, 2s}));
    BOOST_TEST(first_delays(retry::linear(1s, 500ms), 3) == (durations{1s, 1500ms, 2s}));
    BOOST_TEST(first_delays(retry::exponential(50ms), 3) == (durations{50ms, 100ms, 200ms}));
    BOOST_TEST(first_delays(retry::fibonacci(1s), 6) == (durations{1s, 1s, 2s, 3s, 5s, 8s}));
    BOOST_TEST(first_delays(retry::sequence(0s, 10ms, 1min), 4) == (durations{0s, 10ms, 1min, 1min}));
    BOOST_TEST(first_delays(retry::custom([](auto n) { return n * n * 1ms; }), 3) == (durations{1ms, 4ms, 9ms}));
    BOOST_TEST(first_delays(retry::constant(0.25s), 1) == (durations{250ms}));
}

BOOST_AUTO_TEST_CASE(a_factor_of_e) {
    const std::vector expected{1.0000, 2.7183, 7.3891, 20.0855, 54.5982};
    const auto delays = first_delays(retry::exponential(1s, std::numbers::e), 5);
    for (std::size_t i = 0; i < expected.size(); ++i)
        BOOST_TEST(std::abs(delays[i] / 1.0s - expected[i]) < 0.00005);
}

BOOST_AUTO_TEST_CASE(no_overflow_before_the_cap) {
    const auto delays = first_delays(retry::exponential(25ms).cap(20s), 1'000'000);
    for (const std::size_t retry_number : {32U, 33U, 64U, 1'000'000U}) BOOST_TEST(delays[retry_number - 1] == 20s);
}

BOOST_AUTO_TEST_CASE(uncapped_growth_saturates) {
    for (const auto& shape : {retry::exponential(1ns), retry::fibonacci(1ns), retry::linear(1s, 24h * 365)}) {
        const auto delays = first_delays(shape, 2000);
        BOOST_TEST(std::ranges::is_sorted(delays));
        BOOST_TEST(delays.back() == retry::duration::max());
    }
    BOOST_TEST(first_delays(retry::exponential(0s), 2000).back() == 0s);
    BOOST_TEST(first_delays(retry::constant(std::chrono::hours::max()), 1).back() == retry::duration::max());
}

BOOST_AUTO_TEST_CASE(each_jitter_fills_its_range) {
    const std::vector<std::pair<retry::duration, retry::duration>> ranges{
        {0s, 1s}, {500ms, 1s}, {1s, 1500ms}, {500ms, 1500ms}};
    const auto jitters = every_jitter(retry::constant(1s));
    for (std::size_t i = 0; i < jitters.size(); ++i) {
        const auto [low, high] = std::ranges::minmax(first_delays(jitters[i], 2000));
        BOOST_TEST((low >= ranges[i].first && low < ranges[i].first + 10ms));
        BOOST_TEST((high <= ranges[i].second && high > ranges[i].second - 10ms));
    }
}

BOOST_AUTO_TEST_CASE(jitter_stays_under_the_cap) {
    auto shapes = every_jitter(retry::exponential(800ms).cap(1200ms));
    shapes.push_back(retry::decorrelated(800ms).cap(1200ms));
    shapes.push_back(retry::exponential(800ms).additive_jitter(3).cap(1200ms));
    for (const auto& shape : shapes) {
        for (std::uint64_t seed = 0; seed < 200; ++seed)
            BOOST_TEST(std::ranges::max(first_delays(shape, 5, seed)) <= 1200ms);
    }
}

BOOST_AUTO_TEST_CASE(jitter_survives_at_the_cap) {
    auto shapes = every_jitter(retry::exponential(1s).cap(10s));
    shapes.push_back(retry::decorrelated(1s).cap(10s));
    shapes.push_back(retry::decorrelated(20s).cap(10s));
    for (const auto& shape : shapes) {
        durations draws;
        for (std::uint64_t seed = 0; seed < 1000; ++seed) draws.push_back(first_delays(shape, 20, seed).back());
        BOOST_TEST(std::ranges::count(draws, 10s) < 10);
        BOOST_TEST(std::ranges::max(draws) - std::ranges::min(draws) > 2s);
    }
}

BOOST_AUTO_TEST_CASE(decorrelated_follows_the_previous_delay) {
    for (std::uint64_t seed = 0; seed < 100; ++seed) {
        retry::duration previous = 100ms;
        for (const auto delay : first_delays(retry::decorrelated(100ms), 12, seed)) {
            BOOST_TEST((delay >= 100ms && delay <= 3 * previous));
            previous = delay;
        }
    }
}

BOOST_AUTO_TEST_CASE(any_settings_give_delays_between_zero_and_the_cap) {
    std::mt19937_64 random{7};
    const auto any_length = [&] {
        return retry::duration{static_cast<std::int64_t>(random() >> (1 + random() % 63))};
    };
    for (int round = 0; round < 300; ++round) {
        const auto first = any_length();
        const auto cap = any_length();
        for (const auto& shape : {retry::exponential(first, 3.5), retry::linear(first, any_length()),
                                  retry::fibonacci(first), retry::decorrelated(first)}) {
            const auto [low, high] =
                std::ranges::minmax(first_delays(every_jitter(shape.cap(cap))[random() % 4], 100));
            BOOST_REQUIRE(low >= 0s && high <= cap);
        }
    }
}

BOOST_AUTO_TEST_CASE(a_schedule_resets_and_is_random_unless_seeded) {
    retry::schedule plain{retry::exponential(1s)};
    BOOST_TEST(plain.next() == 1s);
    BOOST_TEST(plain.next() == 2s);
    plain.reset();
    BOOST_TEST(plain.next() == 1s);

    const auto jittered = retry::constant(1h).full_jitter();
    BOOST_TEST(first_delays(jittered, 5, 3) == first_delays(jittered, 5, 3));
    BOOST_TEST(first_delays(jittered, 5, 3) != first_delays(jittered, 5, 4));
    BOOST_TEST(retry::schedule{jittered}.next() != retry::schedule{jittered}.next());
}

BOOST_AUTO_TEST_CASE(a_moved_from_backoff_still_works) {
    auto original = retry::constant(1s);
    const retry::schedule taken{std::move(original)};         // NOLINT(performance-move-const-arg)
    BOOST_TEST(first_delays(original, 1) == (durations{1s})); // NOLINT(bugprone-use-after-move)
}

BOOST_AUTO_TEST_CASE(bad_settings) {
    CHECK_REJECTED(retry::constant(-1s), "constant", "-1 s");
    CHECK_REJECTED(retry::constant(nan_value * 1s), "constant", "nan");
    CHECK_REJECTED(retry::linear(1s, -5ms), "linear step", "-0.005 s");
    CHECK_REJECTED(retry::exponential(-1e-12s), "exponential first", "-1e-12");
    CHECK_REJECTED(retry::exponential(1s, 0.5), "factor", "0.5");
    CHECK_REJECTED(retry::exponential(1s, nan_value), "factor", "nan");
    CHECK_REJECTED(retry::fibonacci(-1s), "fibonacci", "-1");
    CHECK_REJECTED(retry::decorrelated(-1s), "decorrelated", "-1");
    CHECK_REJECTED(retry::sequence(1s, -2s), "sequence", "-2");
    CHECK_REJECTED(retry::constant(1s).cap(-3s), "cap", "-3");
    CHECK_REJECTED(retry::constant(1s).additive_jitter(-0.1), "additive_jitter", "-0.1");
    CHECK_REJECTED(retry::constant(1s).proportional_jitter(1.5), "proportional_jitter", "1.5");
    const std::function<retry::duration(std::int64_t)> empty;
    CHECK_REJECTED(retry::custom(empty), "custom", "empty");
    CHECK_REJECTED(retry::schedule{retry::custom([](auto) { return -1s; })}.next(), "custom delay", "-1");
}

BOOST_AUTO_TEST_SUITE_END()
