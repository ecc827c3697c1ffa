// Which calls are explored.

#include "scenario.hpp"

#include <array>

namespace explorer {
namespace {

constexpr std::array plain_drivers{driver::retry, driver::hedge};
constexpr std::array nested_drivers{driver::retry_in_retry, driver::retry_in_hedge, driver::hedge_in_retry};
constexpr std::array forms{form::plain, form::outcome, form::token};
constexpr std::array suspending_kinds{kind::throwing, kind::coded, kind::deferred, kind::other_executor};

constexpr std::array written_manners{manner::dropping,    manner::resetting,   manner::disabling,
                                     manner::multiplexed, manner::cleaning_up, manner::closing,
                                     manner::closing_late};

using scripts = std::initializer_list<const char*>;

class catalogue {
public:
    /// Adds each script, with time limits and without.
    void add(group belongs_to, scenario setup, scripts each) {
        // Nothing would bound its hedges.
        if (setup.unlimited && setup.drives == driver::hedge) return;
        for (const char* script : each) {
            setup.script = script;
            for (const bool timed : {false, true}) {
                setup.timed = timed;
                listed.push_back({belongs_to, setup});
            }
        }
    }

    /// Adds them for both drivers, in every form and on every kind of operation that can behave so.
    void add_in_every_form(group belongs_to, scenario setup, scripts each) {
        for (const driver drives : plain_drivers) {
            for (const form called : forms) {
                for (const kind op : suspending_kinds) {
                    if (op >= kind::deferred && needs_a_coroutine(setup.behaves)) continue;
                    setup.drives = drives;
                    setup.called = called;
                    setup.op = op;
                    add(belongs_to, setup, each);
                }
            }
        }
    }

    /// Adds them for each of the three drivers, in every form.
    void add_for_every_driver(group belongs_to, scenario setup, scripts each) {
        for (const driver drives : {driver::retry, driver::hedge, driver::bounded_hedge}) {
            for (const form called : forms) {
                setup.drives = drives;
                setup.called = called;
                add(belongs_to, setup, each);
            }
        }
    }

    void add_nested(group belongs_to, scenario setup, scripts each) {
        setup.called = form::outcome;
        for (const driver drives : nested_drivers) {
            setup.drives = drives;
            add(belongs_to, setup, each);
        }
    }

    std::vector<listed_scenario> listed;

private:
    /// A deferred operation has no cancellation state that the call could see it reset.
    static bool needs_a_coroutine(manner behaves) {
        return behaves == manner::resetting || behaves == manner::cleaning_up;
    }
};

void add_basics(catalogue& all) {
    for (const driver drives : plain_drivers) {
        const group own = drives == driver::retry ? group::retry : group::hedge;
        for (const form called : forms) {
            for (const kind op : suspending_kinds) {
                const auto add = [&](manner behaves, scripts each) {
                    all.add(own, {.drives = drives, .called = called, .op = op, .behaves = behaves}, each);
                };
                add(manner::cooperative, {"s", "rf", "rrr"});
                add(manner::deaf, {"fs", "rs"});
                add(manner::immediate, {"rrs"});
            }
            all.add(own, {drives, called, kind::plain_value, manner::immediate}, {"s", "rf", "rrr"});
            all.add(own, {.drives = drives, .called = called, .op = kind::coded, .probe = true}, {"s"});
        }
    }
    for (const manner behaves : {manner::cooperative, manner::deaf}) {
        all.add_nested(group::nested, {.behaves = behaves}, {"rs", "rrs"});
    }
}

void add_manners(catalogue& all) {
    for (const manner behaves : written_manners) {
        all.add_in_every_form(group::manners, {.behaves = behaves}, {"rs"});
        all.add_nested(group::nested_manners, {.behaves = behaves}, {"s", "rs", "rrs", "r"});
    }
}

void add_features(catalogue& all) {
    constexpr group own = group::features;
    all.add_in_every_form(own, {}, {"hs", "rc", "l", "rpr"});
    all.add_in_every_form(own, {.behaves = manner::deaf}, {"c"});
    all.add_nested(own, {}, {"c", "rc"});
    all.add_nested(own, {.behaves = manner::cleaning_up}, {"c"});

    for (const int tokens : {1, 5}) {
        all.add_in_every_form(own, {.tokens = tokens}, {"r"});
        all.add_nested(own, {.tokens = tokens}, {"r"});
    }

    all.add_in_every_form(own, {.tokens = 5, .throws = thrower::retry_observer}, {"r"});
    all.add_in_every_form(own, {.behaves = manner::immediate, .tokens = 5, .throws = thrower::retry_observer},
                          {"r"});
    all.add_in_every_form(own, {.probe = true, .throws = thrower::end_observer}, {"s"});
    all.add_in_every_form(own, {.probe = true, .throws = thrower::breaker_listener}, {"s", "p"});
    for (const manner behaves : {manner::closing, manner::closing_late})
        all.add_in_every_form(own, {.behaves = behaves, .throws = thrower::on_interrupt}, {"s"});
    all.add_in_every_form(own, {.tokens = 5, .throws = thrower::predicate}, {"r"});
    for (const thrower throws : {thrower::retry_observer, thrower::end_observer, thrower::predicate})
        all.add_nested(own, {.tokens = 5, .throws = throws}, {"rrs"});
}

void add_limits(catalogue& all) {
    const auto add = [&](scenario setup, scripts each) {
        setup.op = kind::coded;
        all.add_for_every_driver(group::limits, setup, each);
    };
    constexpr limits one_slot{.slots = 1, .queues = true};
    constexpr limits two_slots{.slots = 2, .queues = true};
    add({.shares = one_slot}, {"rs"});
    add({.behaves = manner::deaf, .shares = one_slot}, {"s"});
    add({.shares = {.slots = 3, .queues = true}}, {"rs"}); // a hedge finds a slot
    add({.shares = {.slots = 1}, .unlimited = true}, {"s"});
    add({.shares = {.rate = true}}, {"rs"});
    add({.shares = {.slots = 1, .queues = true, .rate = true}}, {"s"});

    // A later guard refuses what an earlier one has granted.
    add({.shares = {.slots = 1, .rate = true}}, {"s"});
    add({.shares = {.slots = 1, .queues = true, .breaker_opens = true}}, {"s"});
    add({.shares = {.rate = true, .breaker_opens = true}}, {"r"});
    add({.tokens = 0, .shares = {.slots = 3, .queues = true}}, {"r"});

    for (const thrower throws : {thrower::retry_observer, thrower::predicate})
        add({.throws = throws, .shares = two_slots}, {"r"});
}

void add_replicas(catalogue& all) {
    const auto add = [&](scenario setup, scripts each) {
        setup.op = kind::failover;
        all.add_for_every_driver(group::replicas, setup, each);
    };
    add({.replicas = 2}, {"rrs", "h", "rc"});
    add({.replicas = 3}, {"r"});
    add({.behaves = manner::deaf, .replicas = 2}, {"s", "fs"});
    add({.behaves = manner::immediate, .replicas = 2}, {"rrs"});
    add({.behaves = manner::multiplexed, .replicas = 3}, {"s"});
    add({.behaves = manner::cleaning_up, .replicas = 3}, {"s"});
    add({.behaves = manner::dropping, .replicas = 2, .unlimited = true}, {"rrs"});
    add({.tokens = 1, .replicas = 3}, {"r"});
    add({.throws = thrower::predicate, .replicas = 2}, {"r"});
    add({.shares = {.slots = 1, .queues = true}, .replicas = 2}, {"rs"});
}

} // namespace

std::vector<listed_scenario> all_scenarios() {
    catalogue all;
    add_basics(all);
    add_manners(all);
    add_features(all);
    add_limits(all);
    add_replicas(all);
    return std::move(all.listed);
}

} // namespace explorer
