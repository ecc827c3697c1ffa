// Runs the adapters on real sockets against a peer that misbehaves at every stage, and injects a cancellation, the
// timeout, the deadline and the context's destruction at every boundary between handlers.
// It makes a sample of the runs with an injection, or all of them if ASIO_RETRY_EXHAUSTIVE is set.
// A failure prints a value for ASIO_RETRY_REPLAY, under which only that run is made.

#include "scenario.hpp"

namespace sweep {
namespace {

verdict check(const scenario& setup, const run_id& id) {
    const std::string& hint = announce(id);
    verdict result = run(setup, id.injections);
    if (!result.broken.empty())
        BOOST_ERROR("broken promise \"" << result.broken << "\" (" << setup.name << "); " << hint);
    return result;
}

/// Gives how many runs were made. It stops at the first that fails.
std::size_t sweep_scenario(std::size_t index, const scenario& setup) {
    const verdict undisturbed = check(setup, {index, {}});
    std::size_t runs = 1;
    if (!undisturbed.broken.empty()) return runs;

    const std::size_t first = setup.inject_everywhere ? 0 : undisturbed.script_boundary + 1;
    const std::size_t last = setup.inject_everywhere ? undisturbed.last_boundary : undisturbed.retry_boundary;
    BOOST_CHECK_MESSAGE(first < last, "there is nowhere to inject in " << setup.name);
    sample chosen{index, setup.tls ? 12U : 6U}; // a handshake costs more than all the rest of a run
    for (std::size_t boundary = first; boundary <= last; ++boundary) {
        for (const event what : {event::cancel, event::timeout, event::deadline, event::replace, event::destroy}) {
            if (!setup.timed && (what == event::timeout || what == event::deadline)) continue;
            if (setup.made != way::client && what == event::replace) continue;
            if (!chosen.takes_next()) continue;
            ++runs;
            if (!check(setup, {index, {{boundary, what}}}).broken.empty()) return runs;
        }
    }
    return runs;
}

void sweep_group(group chosen) {
    const auto scenarios = all_scenarios();
    if (const auto asked = run_to_replay()) {
        BOOST_TEST(check(scenarios.at(asked->scenario), *asked).broken.empty());
        return;
    }

    std::size_t swept = 0;
    std::size_t runs = 0;
    for (std::size_t index = 0; index < scenarios.size(); ++index) {
        if (group_of(scenarios[index]) != chosen || !takes_scenario(index)) continue;
        runs += sweep_scenario(index, scenarios[index]);
        ++swept;
    }
    BOOST_TEST(runs > 2 * swept);
    BOOST_TEST_MESSAGE(runs << " runs were made, over " << swept << " scenarios");
}

} // namespace
} // namespace sweep

using sweep::group;
using sweep::sweep_group;

BOOST_AUTO_TEST_SUITE(sweep_connect)
BOOST_AUTO_TEST_CASE(every_boundary) { sweep_group(group::connect); }
BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_SUITE(sweep_plain)
BOOST_AUTO_TEST_CASE(every_boundary) { sweep_group(group::plain); }
BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_SUITE(sweep_fresh_tls)
BOOST_AUTO_TEST_CASE(every_boundary) { sweep_group(group::fresh_tls); }
BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_SUITE(sweep_pooled_tls)
BOOST_AUTO_TEST_CASE(every_boundary) { sweep_group(group::pooled_tls); }
BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_SUITE(sweep_client)
BOOST_AUTO_TEST_CASE(every_boundary) { sweep_group(group::client); }
BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_SUITE(sweep_tls_client)
BOOST_AUTO_TEST_CASE(every_boundary) { sweep_group(group::tls_client); }
BOOST_AUTO_TEST_SUITE_END()
