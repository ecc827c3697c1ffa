#pragma once

// What the explorer and the sweep share: events injected between handlers, the choice of runs, and their replay.

#include <boost/test/unit_test.hpp>

#include <cstddef>
#include <cstdlib>
#include <iostream>
#include <optional>
#include <random>
#include <sstream>
#include <string>
#include <vector>

// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming): null unless a sanitizer is linked
extern "C" [[gnu::weak]] void __sanitizer_set_death_callback(void (*callback)());

enum class event : char { cancel = 'c', stop = 's', timeout = 't', deadline = 'd', replace = 'r', destroy = 'x' };

struct injection {
    /// How many steps come first. A step is a handler, a move of the clock, or a turn of the test's peer.
    std::size_t boundary;
    event what;
};

using schedule = std::vector<injection>;

/// Chooses the same share of a scenario's runs every time, or all of them if `ASIO_RETRY_EXHAUSTIVE` is set.
class sample {
public:
    sample(std::size_t scenario, unsigned one_in)
        // NOLINTNEXTLINE(concurrency-mt-unsafe)
        : one_in_{std::getenv("ASIO_RETRY_EXHAUSTIVE") != nullptr ? 1 : one_in}, random_{scenario} {}

    [[nodiscard]] bool takes_next() { return random_() % one_in_ == 0; }

private:
    unsigned one_in_;
    std::mt19937_64 random_;
};

/// False for the scenarios that `ASIO_RETRY_SCENARIOS_ONE_IN` leaves out, so that a slow build can run a share.
inline bool takes_scenario(std::size_t scenario) {
    const char* one_in = std::getenv("ASIO_RETRY_SCENARIOS_ONE_IN"); // NOLINT(concurrency-mt-unsafe)
    return one_in == nullptr || std::mt19937_64{~scenario}() % std::stoul(one_in) == 0;
}

/// One run, as `ASIO_RETRY_REPLAY` names it.
struct run_id {
    std::size_t scenario = 0;
    schedule injections;
};

/// The run that the environment asks for, if any.
inline std::optional<run_id> run_to_replay() {
    const char* text = std::getenv("ASIO_RETRY_REPLAY"); // NOLINT(concurrency-mt-unsafe)
    if (text == nullptr) return std::nullopt;
    std::istringstream in{text};
    run_id asked;
    BOOST_REQUIRE_MESSAGE(in >> asked.scenario, "ASIO_RETRY_REPLAY must start with a scenario's number");
    std::size_t boundary = 0;
    for (char what = 0; in >> boundary >> what;) asked.injections.push_back({boundary, static_cast<event>(what)});
    return asked;
}

/// Gives the words that say how to replay the run about to begin. A crash or a sanitizer prints them too.
inline const std::string& announce(const run_id& next) {
    static std::string hint;
    if (hint.empty() && __sanitizer_set_death_callback != nullptr) {
        __sanitizer_set_death_callback([] { std::cerr << hint << '\n'; });
    }
    hint = "replay it with ASIO_RETRY_REPLAY='" + std::to_string(next.scenario);
    for (const injection& one : next.injections)
        hint += ' ' + std::to_string(one.boundary) + static_cast<char>(one.what);
    hint += '\'';
    BOOST_TEST_CHECKPOINT(hint);
    return hint;
}
