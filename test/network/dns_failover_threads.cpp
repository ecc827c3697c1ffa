// How a call moves between the addresses of `dns_replicas`. The connections are mocks, or go to loopback.

#include "loopback.hpp"
#include "test_resolver_records.hpp"

#include <asio_retry/connection_pool.hpp>

#include <algorithm>

BOOST_AUTO_TEST_SUITE(dns_failover)

namespace {

struct dns_failover_fixture : on_real_time {
    using replica_set = retry::replica_set<retry::host_service>;

    /// Returns a set that has its list. The IPv6 addresses come first, and are IPv4-mapped loopback addresses.
    replica_set make_replicas(int ipv6_count, int ipv4_count, const std::string& service = "80",
                              retry::replica_choice choice = retry::replica_choice::in_order) {
        std::vector<std::string> addresses;
        addresses.reserve(static_cast<std::size_t>(ipv6_count) + static_cast<std::size_t>(ipv4_count));
        for (int index = 0; index < ipv6_count + ipv4_count; ++index) {
            addresses.push_back((index < ipv6_count ? "::ffff:127.0.0." : "127.0.0.") + std::to_string(index + 1));
        }
        test_resolver::instance().set("dual-stack.test", addresses);
        auto replicas = retry::dns_replicas("dual-stack.test", service, {.refresh = 24h}, {.choice = choice});
        run(retry::async_retry(retry::failover(replicas, [](const retry::host_service& /*address*/) {})));
        return replicas;
    }

    /// One call through a pool, on virtual time. `families` gets a '4' or a '6' for each connect.
    retry::report run_pooled_call(const replica_set& replicas, const retry::policy& policy) {
        const auto open = [this](retry::host_service address) -> awaitable<int> {
            const bool is_ipv6 = address.host.contains(':');
            families += is_ipv6 ? '6' : '4';
            co_await async_sleep(is_ipv6 ? ipv6_delay : 0s);
            if (is_ipv6) throw system_error{asio::error::network_unreachable};
            if (std::exchange(refusal_count, std::max(refusal_count - 1, 0)) > 0) throw system_error{refused};
            co_return 0;
        };
        const auto use = [this](int& /*connection*/) {
            if (request_error) throw system_error{request_error};
        };
        const retry::connection_pool<int> pool{replicas, open};
        families.clear();
        on_virtual_time simulation;
        return simulation.run(retry::async_hedge(pool.with(use), policy, retry::as_outcome)).report();
    }

    std::string families;
    retry::duration ipv6_delay = 0s;
    int refusal_count = 0; // the number of IPv4 connects that are still to fail
    error_code request_error;
};

} // namespace

BOOST_FIXTURE_TEST_CASE(the_next_address_is_of_the_other_family, dns_failover_fixture) {
    using enum retry::replica_choice;
    for (const auto choice : {in_order, round_robin, fastest}) {
        const auto replicas = make_replicas(8, 4, "80", choice);
        for (int call_index = 0; call_index < 12; ++call_index) {
            BOOST_TEST(run_pooled_call(replicas, {}).reason == end_reason::succeeded);
            BOOST_TEST(families == (families.starts_with('6') ? "64" : "4"));
        }
    }
}

BOOST_FIXTURE_TEST_CASE(a_hedge_goes_to_the_other_family, dns_failover_fixture) {
    ipv6_delay = 24h;
    BOOST_TEST(run_pooled_call(make_replicas(8, 4), every_second().hedge_after(250ms)).elapsed == 250ms);
    BOOST_TEST(families == "64");
}

BOOST_FIXTURE_TEST_CASE(a_failed_connect_spends_no_attempt_and_no_budget, dns_failover_fixture) {
    for (const retry::duration delay : {0h, 24h}) { // the second exceeds `open_timeout`
        ipv6_delay = delay;
        refusal_count = 3;
        const auto policy = every_second(1).budget(retry::budget{{.ratio = 0, .per_second = 0, .burst = 0}});
        BOOST_TEST(run_pooled_call(make_replicas(8, 4), policy).reason == end_reason::succeeded);
        BOOST_TEST(families == "64646464");
    }
}

BOOST_FIXTURE_TEST_CASE(attempts_are_spent_once_every_address_has_been_tried, dns_failover_fixture) {
    refusal_count = 1000;
    BOOST_TEST(run_pooled_call(make_replicas(8, 12), every_second(3)).reason == end_reason::attempts_exhausted);
    BOOST_TEST(families.size() == 19U + 3U);
}

BOOST_FIXTURE_TEST_CASE(a_failed_request_spends_an_attempt, dns_failover_fixture) {
    request_error = reset;
    BOOST_TEST(run_pooled_call(make_replicas(0, 4), every_second(2)).reason == end_reason::attempts_exhausted);
    BOOST_TEST(families == "44");
}

BOOST_FIXTURE_TEST_CASE(a_failed_connect_to_a_listed_replica_spends_an_attempt, dns_failover_fixture) {
    refusal_count = 1000;
    const replica_set listed{{{"127.0.0.1", "80"}, {"127.0.0.2", "80"}, {"127.0.0.3", "80"}}};
    BOOST_TEST(run_pooled_call(listed, every_second(2)).attempts == 2);
}

BOOST_FIXTURE_TEST_CASE(failover_continues_after_any_error_or_timeout_of_connect_tcp, dns_failover_fixture) {
    // The mock marks its attempt as `connect_tcp` does, since loopback cannot produce these failures.
    for (const retry::duration delay : {0h, 24h}) {
        const auto fail_to_connect = [delay](retry::attempt& attempt) -> awaitable<void> {
            retry::detail::get_state(attempt).annotations.is_connect = true;
            co_await async_sleep(delay);
            throw system_error{asio::error::address_family_not_supported};
        };
        const auto connect = [&](const retry::host_service& address) -> awaitable<void> {
            if (address.host.contains(':')) co_await retry::async_retry(fail_to_connect, every_second(1));
        };
        const auto operation = retry::failover(make_replicas(8, 4), connect);
        on_virtual_time simulation;
        const auto result =
            simulation.run(retry::async_retry(operation, every_second(1).attempt_timeout(1s), retry::as_outcome));
        BOOST_TEST(result.report().reason == end_reason::succeeded);
    }
}

BOOST_AUTO_TEST_SUITE_END()
