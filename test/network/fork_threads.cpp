// The library's state in a child process.

#include "loopback.hpp"
#include "test_resolver_records.hpp"

#include <asio_retry/connection_pool.hpp>

#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <numeric>
#include <set>
#include <thread>

BOOST_AUTO_TEST_SUITE(forked_process)

namespace {

// ThreadSanitizer ends a child of a multi-threaded process when that child starts a thread.
#ifdef __SANITIZE_THREAD__
constexpr bool can_start_threads_in_child = false;
#else
constexpr bool can_start_threads_in_child = !__has_feature(thread_sanitizer);
#endif

/// Returns the result of `function` in a child process, from 0 to 254, or -1 if the child threw or hung.
int run_in_child(const std::function<int()>& function) {
    const pid_t child = fork();
    BOOST_REQUIRE(child >= 0);
    if (child == 0) {
        static_cast<void>(signal(SIGALRM, SIG_DFL)); // replaces the handler of Boost.Test
        alarm(20);
        try {
            _exit(function());
        } catch (...) {
            _exit(255);
        }
    }
    int status = 0;
    BOOST_REQUIRE(waitpid(child, &status, 0) == child);
    return WIFEXITED(status) && WEXITSTATUS(status) != 255 ? WEXITSTATUS(status) : -1;
}

void wait_for_condition(const std::function<bool()>& condition) {
    for (int poll_count = 0; !condition(); ++poll_count) {
        BOOST_REQUIRE(poll_count < 20'000);
        std::this_thread::sleep_for(1ms);
    }
}

/// Runs one attempt on a new context, and returns whether it succeeded.
template <class Operation>
bool try_operation(const Operation& operation, retry::duration timeout = 2s) {
    const auto policy = quickly(1).attempt_timeout(timeout);
    return static_cast<bool>(on_real_time{}.run(retry::async_retry(operation, policy, retry::as_outcome)));
}

void ignore_address(const retry::host_service& /*address*/) {}

struct fork_fixture : on_real_time {
    fork_fixture() { server.listen(); }

    /// Leaves a look-up of `name` running in this process.
    void start_blocked_look_up(const std::string& name) {
        resolver.set(name, {"127.0.0.1"});
        resolver.hang(name);
        BOOST_TEST(!try_operation(
            retry::failover(replica_sets.emplace_back(retry::dns_replicas(name, server.service())), ignore_address),
            1ms));
        wait_for_condition([&] { return resolver.look_ups(name) == 1; });
    }

    [[nodiscard]] int connect_in_child(const std::string& name) const {
        return run_in_child(
            [&] { return try_operation([&] { return retry::connect_tcp(name, server.service()); }); });
    }

    test_resolver& resolver = test_resolver::instance();
    std::vector<retry::replica_set<retry::host_service>> replica_sets;
    port server{io};
};

} // namespace

BOOST_FIXTURE_TEST_CASE(a_child_repeats_a_look_up_that_was_running, fork_fixture,
                        *boost::unit_test::enable_if<can_start_threads_in_child>()) {
    start_blocked_look_up("forked.test");
    BOOST_TEST(connect_in_child("forked.test") == 1);
    BOOST_TEST(run_in_child([&] { return try_operation(retry::failover(replica_sets[0], ignore_address)); }) == 1);

    resolver.set("forked.test", {"127.0.0.1"});
    BOOST_TEST(try_operation(retry::failover(replica_sets[0], ignore_address)));
    BOOST_TEST(resolver.look_ups("forked.test") == 1);
}

BOOST_FIXTURE_TEST_CASE(fork_waits_until_a_result_has_been_delivered, fork_fixture,
                        *boost::unit_test::enable_if<can_start_threads_in_child>()) {
    // The look-up thread destroys the connection of a removed address, with the pool's mutex locked.
    const auto is_closing = std::make_shared<std::atomic<bool>>(false);
    const auto open = [is_closing](retry::host_service address) -> awaitable<std::shared_ptr<void>> {
        const auto close_slowly = [is_closing](void* /*null*/) {
            *is_closing = true;
            std::this_thread::sleep_for(200ms);
        };
        co_return address.host == "127.0.0.2" ? std::shared_ptr<void>{nullptr, close_slowly} : nullptr;
    };
    resolver.set("delivery.test", {"127.0.0.2"});
    const retry::connection_pool<std::shared_ptr<void>> pool{
        retry::dns_replicas("delivery.test", "80", {.refresh = 1ns}), open};
    const auto operation = pool.with([](std::shared_ptr<void>& /*connection*/) {});
    run(retry::async_retry(operation));
    resolver.hang("delivery.test");
    run(retry::async_retry(operation)); // starts the refresh
    resolver.set("delivery.test", {"127.0.0.3"});
    wait_for_condition([&] { return is_closing->load(); });
    BOOST_TEST(run_in_child([&] { return try_operation(operation); }) == 1);
}

BOOST_AUTO_TEST_CASE(children_start_at_different_replicas) {
    std::vector<int> values(200);
    std::ranges::iota(values, 0);
    const retry::replica_set<int> replicas{values, {.choice = retry::replica_choice::round_robin}};
    const auto get_replica = [&] {
        return on_real_time{}.run(retry::async_retry(retry::failover(replicas, [](int value) { return value; })));
    };
    get_replica();
    std::set<int> first_replicas;
    for (int child_index = 0; child_index < 6; ++child_index) first_replicas.insert(run_in_child(get_replica));
    BOOST_TEST(!first_replicas.contains(-1));
    BOOST_TEST(first_replicas.size() > 1U);
}

BOOST_AUTO_TEST_CASE(children_retire_connections_at_different_ages) {
    int open_count = 0;
    const auto open = [&](char /*replica*/) -> awaitable<int> { co_return ++open_count; };
    const retry::connection_pool<int, char> pool{'a', open, {.max_age = 250s}};
    const auto measure_age_in_seconds = [&] {
        on_virtual_time simulation;
        while (simulation.run(retry::async_retry(pool.with([](int& number) { return number; }))) == 1) {
            simulation.time.advance(1s);
        }
        return static_cast<int>(simulation.time.elapsed() / 1s);
    };
    std::set<int> ages;
    for (int child_index = 0; child_index < 8; ++child_index) ages.insert(run_in_child(measure_age_in_seconds));
    BOOST_TEST(*ages.begin() >= 200);
    BOOST_TEST(ages.size() > 1U);
}

BOOST_FIXTURE_TEST_CASE(a_child_does_not_reuse_a_connection_of_its_parent, on_real_time) {
    int open_count = 0;
    const auto open = [&](char /*replica*/) -> awaitable<int> { co_return ++open_count; };
    const retry::connection_pool<int, char> pool{'a', open};
    const auto get_connection = [&] {
        return run(retry::async_retry(pool.with([](int& number) { return number; })));
    };
    BOOST_TEST(get_connection() == 1);
    BOOST_TEST(run_in_child([&] {
                   io.notify_fork(asio::io_context::fork_child);
                   return get_connection();
               }) == 2);
    BOOST_TEST(get_connection() == 1);
}

BOOST_AUTO_TEST_SUITE_END()
