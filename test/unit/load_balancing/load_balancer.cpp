#include "../../../src/load_balancing/load_balancer.hpp"
#include "harness.hpp"
#include "replica_states.hpp"

#include <algorithm>

namespace {

struct load_balancer_fixture {
    using enum retry::replica_choice;
    using balancer_type = retry::detail::load_balancer;
    using id_list = std::vector<std::uint64_t>;

    void eject(std::size_t index, retry::duration until_probe = 1s) {
        all[index]->is_ejected = true;
        all[index]->probe_at = now + until_probe;
    }

    /// The selection of a new balancer, which starts at index 0.
    std::size_t select_once(retry::replica_choice choice, const id_list& tried = {}, int previous_family = 0) {
        return balancer_type{choice}
            .select(all, {.now = now, .tried = tried, .previous_family = previous_family})
            .value();
    }

    /// How often `fastest` selects each replica for a first attempt.
    std::vector<int> count_selections(int selection_count = 1000) {
        balancer_type balancer{fastest};
        std::vector<int> counts(all.size());
        for (int i = 0; i < selection_count; ++i) ++counts[balancer.select(all, {.now = now}).value()];
        return counts;
    }

    retry::time_point now{1h};
    retry::detail::replica_states all = make_replica_states(2);
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(load_balancer_selection, load_balancer_fixture)

BOOST_AUTO_TEST_CASE(round_robin_rotates_from_its_start_and_skips_ejected_replicas) {
    all = make_replica_states(4);
    eject(1);
    balancer_type balancer{round_robin};
    balancer.start_at(2);
    for (const std::size_t expected : {2U, 3U, 0U, 2U})
        BOOST_TEST(balancer.select(all, {.now = now}).value() == expected);
}

BOOST_AUTO_TEST_CASE(it_prefers_healthy_to_ejected_to_hung_to_tried_to_paused) {
    all = make_replica_states(5);
    all[0]->pause.until = now + 1s;
    eject(2);
    all[2]->last_timeout = 1s;
    eject(3);
    for (const std::size_t expected : {4U, 3U, 2U, 1U, 0U}) {
        for (const auto choice : {fastest, round_robin, in_order}) BOOST_TEST(select_once(choice, {1}) == expected);
        all.pop_back();
    }
}

BOOST_AUTO_TEST_CASE(a_due_probe_takes_a_first_attempt_but_no_failover) {
    all = make_replica_states(3);
    eject(0, 0s);
    for (const auto choice : {fastest, round_robin}) {
        BOOST_TEST(select_once(choice) == 0U);
        BOOST_TEST(select_once(choice, {1}) == 2U);
    }
}

BOOST_AUTO_TEST_CASE(a_failover_prefers_the_other_address_family) {
    all = make_replica_states(4, 3);
    for (const auto choice : {fastest, round_robin, in_order}) BOOST_TEST(select_once(choice, {0}, 6) == 3U);
}

BOOST_AUTO_TEST_CASE(a_call_waits_for_a_full_replica_and_does_not_use_an_ejected_one) {
    const id_list full{0};
    balancer_type balancer{in_order};
    BOOST_TEST(balancer.select(all, {.now = now, .full = full}).value() == 1U);
    eject(1);
    BOOST_TEST(!balancer.can_select(all, {.now = now, .full = full}));
    BOOST_TEST(!balancer.select(all, {.now = now, .full = full}).has_value());
}

BOOST_AUTO_TEST_CASE(fastest_avoids_a_slow_replica_but_still_samples_it) {
    balancer_type::record_success(*all[0], 1s);
    balancer_type::record_success(*all[1], 10ms);
    const int slow_count = count_selections(10'000)[0];
    BOOST_TEST((slow_count >= 25 && slow_count <= 100), slow_count); // 1% of its 5,000 turns
}

BOOST_AUTO_TEST_CASE(fastest_avoids_the_busier_replica) {
    all[0]->in_flight = 1;
    BOOST_TEST(count_selections()[0] == 0);
}

BOOST_AUTO_TEST_CASE(errors_lower_the_share_of_a_replica_and_successes_restore_it) {
    for (int i = 0; i < 5; ++i) balancer_type::record_error(*all[0]);
    BOOST_TEST(count_selections()[0] <= 15);
    for (int i = 0; i < 20; ++i) balancer_type::record_success(*all[0], 10ms);
    BOOST_TEST(count_selections()[0] >= 450);
}

BOOST_AUTO_TEST_CASE(a_run_of_ejected_replicas_does_not_concentrate_traffic_on_its_neighbour) {
    all = make_replica_states(10'000);
    for (std::size_t index = 0; index < all.size(); ++index) {
        if (index < 5000) eject(index);
        all[index]->in_flight = index == 5000 ? 0 : 1; // so it wins each comparison that it is in
    }
    BOOST_TEST(std::ranges::max(count_selections()) <= 10);
}

BOOST_AUTO_TEST_SUITE_END()
