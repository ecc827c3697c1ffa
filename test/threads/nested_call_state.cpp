// A nested call on another thread uses its parent call's state. ThreadSanitizer reports a missing synchronisation.

#include "loopback.hpp"

#include ASIO_RETRY_DETAIL_ASIO(thread_pool.hpp)

#include <atomic>
#include <thread>

BOOST_AUTO_TEST_SUITE(nested_call_state)

namespace {

struct nested_call_fixture : on_real_time {
    /// Runs `nested_operation` in a nested call on another thread, and then takes the parent's idempotency key. No
    /// lock or acquire operation orders the two.
    retry::outcome<std::string>
    run_before_parent_key(std::function<awaitable<void>(retry::attempt&)> nested_operation) {
        const auto child = [&](retry::attempt& attempt) -> awaitable<void> {
            co_await nested_operation(attempt);
            is_child_done.store(true, std::memory_order_relaxed);
            wait_until_set(is_key_taken);
        };
        const auto call_child = [&]() -> awaitable<void> {
            co_await retry::async_retry(other_thread.get_executor(), child, quickly(1), use_awaitable);
        };
        const auto take_key = [&](retry::attempt& attempt) -> awaitable<std::string> {
            wait_until_set(is_child_done);
            std::string key = attempt.idempotency_key();
            is_key_taken.store(true, std::memory_order_relaxed);
            co_return key;
        };
        const auto parent = [&](retry::attempt& attempt) -> awaitable<std::string> {
            co_return std::get<1>(co_await retry::when_all(call_child(), take_key(attempt)));
        };
        return run(retry::async_retry(parent, quickly(1), retry::as_outcome));
    }

    static void wait_until_set(const std::atomic<bool>& flag) {
        for (int poll_count = 0; !flag.load(std::memory_order_relaxed); ++poll_count) {
            if (poll_count == 20'000) throw std::runtime_error{"the other thread did not set the flag within 20 s"};
            std::this_thread::sleep_for(1ms);
        }
    }

    std::atomic<bool> is_child_done = false;
    std::atomic<bool> is_key_taken = false;
    asio::thread_pool other_thread{1};
};

} // namespace

BOOST_FIXTURE_TEST_CASE(connect_tcp_records_addresses_while_the_parent_takes_its_key, nested_call_fixture) {
    port server{io};
    server.listen();
    const std::vector addresses(2, server.endpoint());
    const auto result = run_before_parent_key(
        [&](retry::attempt& /*attempt*/) -> awaitable<void> { co_await retry::connect_tcp(addresses); });
    BOOST_TEST(result.value().size() == 36U);
}

BOOST_FIXTURE_TEST_CASE(a_keyed_commit_reads_the_key_while_the_parent_takes_it, nested_call_fixture) {
    const auto result = run_before_parent_key([](retry::attempt& attempt) -> awaitable<void> {
        attempt.commit_enclosing("another key");
        co_return;
    });
    BOOST_TEST(result.value().size() == 36U);
    BOOST_TEST(result.report().committed);
}

BOOST_AUTO_TEST_SUITE_END()
