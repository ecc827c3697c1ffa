// Look-ups, `dns_replicas`, and what a call remembers of a name's addresses. Each test has names of its own.

#include "loopback.hpp"
#include "test_resolver.hpp"

#include <asio_retry/connection_pool.hpp>

#include <set>
#include <thread>

namespace {

struct with_test_names : on_real_time {
    with_test_names() { server.listen(); }

    /// The host that one attempt is given.
    retry::outcome<std::string> host_from(const retry::replica_set<retry::host_service>& replicas,
                                          const retry::policy& policy = quickly(1)) {
        const auto op = [this](const retry::host_service& one) {
            if (one.host == unreachable) throw system_error{refused};
            return one.name + '=' + one.host + ':' + one.service;
        };
        return run(retry::async_retry(retry::failover(replicas, op), policy, retry::as_outcome));
    }

    awaitable<retry::outcome<tcp::socket>> connect(const char* name, const retry::policy& policy) {
        const auto op = [this, name] { return retry::connect_tcp(name, server.service()); };
        return retry::async_retry(op, policy, retry::as_outcome);
    }

    static void wait_until(const std::function<bool()>& done) {
        for (int tries = 0; !done(); ++tries) {
            BOOST_REQUIRE(tries < 20'000);
            std::this_thread::sleep_for(1ms);
        }
    }

    test_resolver& dns = test_resolver::instance();
    port server{io};
    std::string unreachable;
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(look_ups, with_test_names)

BOOST_AUTO_TEST_CASE(a_slow_name_holds_up_no_other_and_is_asked_for_once) {
    dns.hang("slow.test");
    dns.set("quick.test", {"127.0.0.1"});
    const auto waiting = {spawn(connect("slow.test", quickly(1))), spawn(connect("SLOW.test", quickly(1)))};
    BOOST_TEST(run(connect("quick.test", quickly(1))).report().reason == end_reason::succeeded);

    dns.set("slow.test", {"127.0.0.1"});
    io.run_for(20s);
    for (const auto& one : waiting) BOOST_TEST(one->get().report().reason == end_reason::succeeded);
    BOOST_TEST(dns.look_ups("slow.test") == 1);
}

BOOST_AUTO_TEST_CASE(an_abandoned_one_holds_up_neither_run_nor_the_context_nor_the_exit) {
    dns.hang("never.test");
    on_real_time own;
    BOOST_TEST(own.run(connect("never.test", quickly(2).attempt_timeout(10ms))).report().code() == timed_out);
    own.io.run_for(20s);
    BOOST_TEST(own.io.stopped());

    const auto cancelled_already = [&]() -> awaitable<void> {
        co_await asio::this_coro::throw_if_cancelled(false);
        own.cancel();
        co_await retry::connect_tcp("never.test", "80");
    };
    BOOST_TEST(thrown_by<system_error>([&] { own.run(cancelled_already()); }).code() == aborted);

    own.spawn(retry::connect_tcp("never.test", "80")); // still waiting when its context goes
    own.io.restart();
    own.io.poll();
}

BOOST_AUTO_TEST_CASE(a_call_tries_last_the_addresses_on_which_it_has_failed) {
    std::vector<port> frozen;
    std::vector<tcp::endpoint> addresses;
    for (int i = 0; i < 3; ++i) {
        frozen.emplace_back(io).listen();
        addresses.push_back(frozen.back().endpoint());
    }
    std::vector<tcp::endpoint> reached;
    const auto op = [&]() -> awaitable<void> {
        reached.push_back((co_await retry::connect_tcp(addresses)).remote_endpoint());
        throw system_error{timed_out};
    };
    const auto nested = [&] { return retry::async_retry(op, quickly(1)); };
    BOOST_TEST(!run(retry::async_retry(op, quickly(4), retry::as_outcome)));
    BOOST_TEST(!run(retry::async_retry(nested, quickly(2), retry::as_outcome)));
    BOOST_TEST((reached ==
                std::vector{addresses[0], addresses[1], addresses[2], addresses[0], addresses[0], addresses[1]}));
}

BOOST_AUTO_TEST_CASE(calls_wait_for_the_first_list_and_its_failure_is_theirs) {
    const auto replicas =
        retry::dns_replicas(" Late.test ", "80", {}, {.choice = retry::replica_choice::round_robin});
    const auto missing = host_from(replicas);
    BOOST_TEST(missing.report().attempts == 1);
    BOOST_TEST(missing.report().code() == error_code{asio::error::host_not_found});
    BOOST_TEST(contains(missing.report().last_failure()->message(), "late.test"));

    dns.set("late.test", {"127.0.0.2", "127.0.0.3"});
    const std::set hosts{host_from(replicas).value(), host_from(replicas).value()};
    BOOST_TEST((hosts == std::set<std::string>{"Late.test=127.0.0.2:80", "Late.test=127.0.0.3:80"}));
    BOOST_TEST(dns.look_ups("late.test") == 2);
}

BOOST_AUTO_TEST_CASE(a_first_list_that_never_comes_is_a_timeout) {
    dns.hang("stuck.test");
    const auto replicas = retry::dns_replicas("stuck.test", "80");
    BOOST_TEST(host_from(replicas, quickly(2).attempt_timeout(5ms)).report().code() == timed_out);
    BOOST_TEST(host_from(replicas, quickly().deadline(5ms)).report().reason == end_reason::deadline_exceeded);

    const retry::connection_pool<tcp::socket> pool{
        replicas, [](const auto& one) { return retry::connect_tcp(one); }, {.max_open = 1, .open_timeout = 5ms}};
    const auto ended = run(retry::async_retry(pool.with([](tcp::socket&) {}), quickly(2), retry::as_outcome));
    BOOST_TEST(ended.report().attempts == 2);
    BOOST_TEST(contains(ended.report().last_failure()->message(), "stuck.test"));
}

BOOST_AUTO_TEST_CASE(the_list_is_refreshed_in_use_and_outlasts_a_failure) {
    dns.set("moving.test", {"127.0.0.2"});
    const auto replicas = retry::dns_replicas("moving.test", "80", {.refresh = 1h});
    const auto first = [&] { return replicas.status().front().value.host; };
    BOOST_TEST(host_from(replicas).report().reason == end_reason::succeeded);

    retry::testing::virtual_time time{io};
    dns.set("moving.test", {"127.0.0.3"});
    time.stall(59min);
    BOOST_TEST(host_from(replicas).value() == "moving.test=127.0.0.2:80");
    BOOST_TEST(dns.look_ups("moving.test") == 1);
    time.stall(1min);
    BOOST_TEST(host_from(replicas).report().reason == end_reason::succeeded);
    wait_until([&] { return first() == "127.0.0.3"; });

    dns.set("moving.test", {});
    wait_until([&] { // the fourth starts only when the third has failed
        time.stall(1h);
        BOOST_TEST(host_from(replicas).value() == "moving.test=127.0.0.3:80");
        return dns.look_ups("moving.test") >= 4;
    });
}

BOOST_AUTO_TEST_CASE(it_is_refreshed_sooner_when_none_can_be_reached) {
    dns.set("gone.test", {unreachable = "127.0.0.2"});
    const auto replicas = retry::dns_replicas("gone.test", "80", {.refresh = 1h});
    BOOST_TEST(host_from(replicas).report().code() == refused);
    dns.set("gone.test", {"127.0.0.3"});
    const auto policy = retry::policy{}.unlimited_attempts().backoff(retry::constant(10ms)).deadline(20s);
    BOOST_TEST(host_from(replicas, policy).value() == "gone.test=127.0.0.3:80");
    BOOST_TEST(dns.look_ups("gone.test") <= 3);
}

BOOST_AUTO_TEST_CASE(an_address_needs_no_look_up_and_bad_input_is_named) {
    BOOST_TEST(retry::dns_replicas("[::1]", "80").status().at(0).value.host == "::1");
    CHECK_REJECTED(retry::dns_replicas(" ", "80"), "host", "");
    CHECK_REJECTED(retry::dns_replicas("a.test", "80", {.refresh = 0s}), "dns_options.refresh", "0");
}

BOOST_AUTO_TEST_SUITE_END()
