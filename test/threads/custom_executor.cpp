// An executor type that the library does not know may run handlers concurrently, so a call gives it a strand.

#include "harness.hpp"

#include ASIO_RETRY_DETAIL_ASIO(co_spawn.hpp)
#include ASIO_RETRY_DETAIL_ASIO(detached.hpp)
#include ASIO_RETRY_DETAIL_ASIO(steady_timer.hpp)

#include <atomic>
#include <thread>

BOOST_AUTO_TEST_SUITE(custom_executor)

namespace {

thread_local bool is_in_adapter = false;

/// An adapter such as a program writes for tracing or priorities. It adds no serialisation.
struct executor_adapter {
    [[nodiscard]] asio::execution_context& query(asio::execution::context_t) const noexcept { return *io; }
    [[nodiscard]] static constexpr asio::execution::blocking_t query(asio::execution::blocking_t) noexcept {
        return asio::execution::blocking_t::never;
    }
    template <class Function>
    void execute(Function function) const {
        asio::post(*io, [function = std::move(function)]() mutable {
            is_in_adapter = true;
            function();
            is_in_adapter = false;
        });
    }
    [[nodiscard]] bool operator==(const executor_adapter&) const noexcept = default;

    asio::io_context* io;
};

struct adapter_fixture {
    /// Keeps its thread busy past any time limit, and records whether an interruption overlaps with that.
    awaitable<int> run_busy_attempt(retry::attempt& attempt) {
        const auto is_busy = std::make_shared<std::atomic<bool>>(true);
        const auto guard = attempt.on_interrupt([this, is_busy] { overlap_count += *is_busy ? 1 : 0; });
        std::this_thread::sleep_for(10ms);
        *is_busy = false;
        outside_adapter_count += is_in_adapter ? 0 : 1;
        asio::steady_timer timer{co_await asio::this_coro::executor, 5s};
        co_await timer.async_wait(asio::use_awaitable);
        co_return 0;
    }

    void run_calls(const std::function<awaitable<void>()>& make_call) {
        constexpr int call_count = 10;
        int finished_count = 0;
        auto work = asio::make_work_guard(io);
        const auto run_in_turn = [&]() -> awaitable<void> {
            for (; finished_count < call_count; ++finished_count) {
                try {
                    co_await make_call();
                } catch (const retry::retry_error&) {
                    ++timeout_count;
                }
                const asio::any_io_executor restored = co_await asio::this_coro::executor;
                restored_count += restored == executor ? 1 : 0;
            }
            work.reset();
        };
        asio::co_spawn(executor, run_in_turn, asio::detached);
        {
            std::vector<std::jthread> threads(4);
            for (auto& thread : threads) thread = std::jthread{[this] { io.run(); }};
        }
        BOOST_TEST(timeout_count == call_count);
        BOOST_TEST(restored_count == call_count);
        BOOST_TEST(overlap_count == 0);
        BOOST_TEST(outside_adapter_count == 0);
    }

    asio::io_context io;
    asio::any_io_executor executor = executor_adapter{&io};
    retry::policy policy = retry::policy{}.max_attempts(2).backoff(retry::constant(0s)).attempt_timeout(1ms);
    std::function<awaitable<int>(retry::attempt&)> op = std::bind_front(&adapter_fixture::run_busy_attempt, this);
    std::atomic<int> overlap_count = 0;
    std::atomic<int> outside_adapter_count = 0;
    int timeout_count = 0;
    int restored_count = 0;
};

} // namespace

BOOST_FIXTURE_TEST_CASE(a_timeout_does_not_overlap_with_its_attempt, adapter_fixture) {
    run_calls([this]() -> awaitable<void> { co_await retry::async_retry(op, policy); });
}

BOOST_FIXTURE_TEST_CASE(a_timeout_does_not_overlap_with_a_hedged_attempt, adapter_fixture) {
    run_calls([this]() -> awaitable<void> { co_await retry::async_hedge(op, policy.hedge_after(0s)); });
}

BOOST_FIXTURE_TEST_CASE(a_timeout_does_not_overlap_with_an_attempt_of_the_token_form, adapter_fixture) {
    run_calls(
        [this]() -> awaitable<void> { co_await retry::async_retry(executor, op, policy, asio::use_awaitable); });
}

BOOST_AUTO_TEST_SUITE_END()
