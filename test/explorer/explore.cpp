// Runs every scenario with every injection at every boundary between handlers, and then with a sample of the pairs.
// With ASIO_RETRY_EXHAUSTIVE set, it runs every pair.
// A failure prints a value for ASIO_RETRY_REPLAY, under which only that schedule runs.

#include "scenario.hpp"

namespace explorer {
namespace {

constexpr unsigned one_pair_in = 100;

template <class Enum>
const char* name_of(Enum value, std::initializer_list<const char*> names) {
    return names.begin()[static_cast<std::size_t>(value)];
}

std::string describe(const scenario& setup) {
    std::ostringstream out;
    out << name_of(setup.drives,
                   {"retry", "hedge", "bounded_hedge", "retry_in_retry", "retry_in_hedge", "hedge_in_retry"})
        << ", " << name_of(setup.called, {"plain", "outcome", "token"}) << ", "
        << name_of(setup.op, {"throwing", "coded", "deferred", "plain_value", "other_executor", "failover"}) << ", "
        << name_of(setup.behaves, {"cooperative", "deaf", "immediate", "dropping", "resetting", "disabling",
                                   "multiplexed", "cleaning_up", "closing", "closing_late"})
        << ", script " << setup.script << (setup.timed ? ", timed" : "") << (setup.probe ? ", probe" : "")
        << (setup.tokens ? ", budget" : "")
        << name_of(setup.throws, {"", ", retry_observer throws", ", end_observer throws", ", on_interrupt throws",
                                  ", breaker_listener throws", ", predicate throws"});
    if (setup.shares.slots > 0)
        out << ", " << setup.shares.slots << (setup.shares.queues ? " slots with a queue" : " slots");
    if (setup.replicas > 0) out << ", " << setup.replicas << " replicas";
    out << (setup.shares.rate ? ", rate" : "") << (setup.shares.breaker_opens ? ", breaker opens" : "")
        << (setup.unlimited ? ", unlimited" : "");
    return out.str();
}

/// Gives the run's last boundary, or nothing if it broke a promise.
std::optional<std::size_t> check(const scenario& setup, const run_id& id) {
    const std::string& hint = announce(id);
    const verdict result = run(setup, id.injections);
    if (result.broken.empty()) return result.last_boundary;
    BOOST_ERROR("broken promise \"" << result.broken << "\" (" << describe(setup) << "); " << hint);
    return std::nullopt;
}

/// Runs `so_far`, and the schedules that add to it, counting them. False at the first that fails.
bool explore(const scenario& setup, run_id& so_far, sample& pairs, std::size_t& count) {
    ++count;
    const auto last = check(setup, so_far);
    if (!last) return false;
    schedule& injections = so_far.injections;
    if (injections.size() == 2) return true;
    for (std::size_t boundary = injections.empty() ? 0 : injections.back().boundary; boundary <= *last;
         ++boundary) {
        for (const event what :
             {event::cancel, event::stop, event::timeout, event::deadline, event::replace, event::destroy}) {
            if (!setup.timed && (what == event::timeout || what == event::deadline)) continue;
            if (setup.replicas == 0 && what == event::replace) continue;
            if (!injections.empty() && !pairs.takes_next()) continue;
            injections.push_back({boundary, what});
            if (!explore(setup, so_far, pairs, count)) return false;
            injections.pop_back();
        }
    }
    return true;
}

void explore_group(group chosen) {
    const auto scenarios = all_scenarios();
    if (const auto asked = run_to_replay()) {
        BOOST_TEST(check(scenarios.at(asked->scenario).setup, *asked).has_value());
        return;
    }

    std::size_t explored = 0;
    std::size_t schedules = 0;
    for (std::size_t index = 0; index < scenarios.size(); ++index) {
        if (scenarios[index].belongs_to != chosen || !takes_scenario(index)) continue;
        run_id undisturbed{index, {}};
        sample pairs{index, one_pair_in};
        explore(scenarios[index].setup, undisturbed, pairs, schedules);
        ++explored;
    }
    BOOST_TEST(schedules > 20 * explored);
    BOOST_TEST_MESSAGE(schedules << " schedules ran, over " << explored << " scenarios");
}

} // namespace
} // namespace explorer

using explorer::explore_group;
using explorer::group;

BOOST_AUTO_TEST_SUITE(explore_retry)
BOOST_AUTO_TEST_CASE(every_schedule) { explore_group(group::retry); }
BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_SUITE(explore_hedge)
BOOST_AUTO_TEST_CASE(every_schedule) { explore_group(group::hedge); }
BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_SUITE(explore_nested)
BOOST_AUTO_TEST_CASE(every_schedule) { explore_group(group::nested); }
BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_SUITE(explore_manners)
BOOST_AUTO_TEST_CASE(every_schedule) { explore_group(group::manners); }
BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_SUITE(explore_nested_manners)
BOOST_AUTO_TEST_CASE(every_schedule) { explore_group(group::nested_manners); }
BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_SUITE(explore_features)
BOOST_AUTO_TEST_CASE(every_schedule) { explore_group(group::features); }
BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_SUITE(explore_limits)
BOOST_AUTO_TEST_CASE(every_schedule) { explore_group(group::limits); }
BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_SUITE(explore_replicas)
BOOST_AUTO_TEST_CASE(every_schedule) { explore_group(group::replicas); }
BOOST_AUTO_TEST_SUITE_END()
