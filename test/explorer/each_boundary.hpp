#pragma once

#include "harness.hpp"
#include "schedule.hpp"

namespace explorer {

/// Runs each scenario undisturbed, and then with one of `events` at a sample of its boundaries, until one fails.
/// `check` gives a run's last boundary, or nothing if it broke a promise.
inline void inject_at_each_boundary(std::size_t scenarios, std::initializer_list<event> events, unsigned one_in,
                                    std::optional<std::size_t> (*check)(const run_id&)) {
    if (const auto asked = run_to_replay()) {
        BOOST_TEST(check(*asked).has_value());
        return;
    }
    std::size_t explored = 0;
    std::size_t schedules = 0;
    for (std::size_t number = 0; number < scenarios; ++number) {
        if (!takes_scenario(number)) continue;
        ++explored;
        sample points{number, one_in};
        std::optional<std::size_t> last = check({number, {}});
        for (std::size_t boundary = 0; last && boundary <= *last; ++boundary) {
            for (const event what : events) {
                if (!last || !points.takes_next()) continue;
                ++schedules;
                if (!check({number, {{boundary, what}}})) last.reset();
            }
        }
    }
    BOOST_TEST(schedules > 5 * explored);
    BOOST_TEST_MESSAGE(schedules << " schedules ran, over " << explored << " scenarios");
}

} // namespace explorer
