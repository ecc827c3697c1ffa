#include "harness.hpp"
#include "soak.hpp"

#include ASIO_RETRY_DETAIL_ASIO(bind_cancellation_slot.hpp)
#include ASIO_RETRY_DETAIL_ASIO(co_spawn.hpp)
#include ASIO_RETRY_DETAIL_ASIO(detached.hpp)
#include ASIO_RETRY_DETAIL_ASIO(post.hpp)
#include ASIO_RETRY_DETAIL_ASIO(strand.hpp)
#include ASIO_RETRY_DETAIL_ASIO(thread_pool.hpp)
#include ASIO_RETRY_DETAIL_ASIO(use_future.hpp)

#include <atomic>
#include <latch>
#include <random>
#include <sstream>
#include <stop_token>
#include <thread>

namespace {

/// Makes calls one after another, each with random faults, and races a cancellation or a stop against some.
/// The call runs on one strand, and is cancelled and completed on another.
class soaker {
public:
    struct totals {
        std::atomic<std::int64_t> to_start;
        std::atomic<std::int64_t> completed = 0;
        std::atomic<std::int64_t> wrong = 0;
        std::array<std::atomic<std::int64_t>, 10> reasons{};
        std::function<void(std::int64_t)> on_completed;
    };

    soaker(asio::io_context& io, retry::policy policy, totals& shared, unsigned seed)
        : calls_{asio::make_strand(io)}, control_{asio::make_strand(io)}, policy_{std::move(policy)},
          totals_{&shared}, random_{seed} {
        asio::post(control_, [this] { next(); });
    }

private:
    void next() {
        if (totals_->to_start-- <= 0) return;
        const auto dice = random_();
        std::stop_source stop;
        auto policy = dice % 8 == 0 ? policy_.stop_on(stop.get_token()) : policy_;
        if (dice % 3 == 0) policy = policy.deadline(random_() % 2000 * 1us);
        if (dice % 5 == 0) policy = policy.attempt_timeout(200us);

        const auto op = [this, luck = std::minstd_rand{dice}]() mutable { return attempt(luck()); };
        auto handler = asio::bind_cancellation_slot(
            signal_.slot(),
            asio::bind_executor(control_, [this, id = ++started_](const std::exception_ptr&, error_code) {
                if (std::exchange(finished_, id) != id - 1 || running_ != 0) ++totals_->wrong;
                totals_->on_completed(++totals_->completed);
                next();
            }));
        if (dice % 7 == 0) {
            retry::async_hedge(calls_, op, hedged_every(50us, policy), std::move(handler));
        } else {
            retry::async_retry(calls_, op, policy, std::move(handler));
        }
        if (dice % 4 == 0)
            interfere(static_cast<int>(random_() % 12), dice % 8 == 0 ? stop : std::stop_source{std::nostopstate});
    }

    void interfere(int hops, const std::stop_source& stop) {
        asio::post(control_, [this, hops, stop = stop]() mutable {
            if (hops > 0) {
                interfere(hops - 1, stop);
            } else if (!stop.request_stop()) {
                signal_.emit(asio::cancellation_type::terminal);
            }
        });
    }

    awaitable<error_code> attempt(std::uint_fast32_t luck) {
        ++running_;
        const std::shared_ptr<void> leave{nullptr, [this](void*) { --running_; }};
        if (!calls_.running_in_this_thread()) ++totals_->wrong;
        if (luck % 16 == 0) co_await async_sleep(500us);
        if (luck % 2 == 0) co_await asio::post(calls_, asio::use_awaitable);
        if (luck % 11 == 0) throw system_error{reset};
        if (luck % 31 == 0) co_return denied;
        co_return luck % 3 == 0 ? refused : error_code{};
    }

    asio::strand<asio::io_context::executor_type> calls_;
    asio::strand<asio::io_context::executor_type> control_;
    retry::policy policy_;
    totals* totals_;
    std::minstd_rand random_;
    asio::cancellation_signal signal_;
    std::int64_t started_ = 0;
    std::int64_t finished_ = 0;
    int running_ = 0; // not atomic: the completion must order it
};

} // namespace

BOOST_AUTO_TEST_SUITE(threads)

BOOST_AUTO_TEST_CASE(ten_thousand_cancelled_calls_on_a_strand) {
    constexpr int calls = 10'000;
    std::vector<asio::cancellation_signal> signals(calls);
    asio::io_context io;
    const auto strand = asio::make_strand(io);
    const auto policies =
        with_and_without_timer(every_second().unlimited_attempts().backoff(retry::constant(100us)));
    const auto op = [] { return asio::deferred.values(refused); };
    int cancelled = 0;
    for (std::size_t i = 0; i < calls; ++i) {
        asio::post(strand, [&, i] {
            const auto count = [&](error_code code) {
                cancelled += static_cast<int>(code == aborted && strand.running_in_this_thread());
            };
            retry::async_retry(strand, op, policies[i % 2], asio::bind_cancellation_slot(signals[i].slot(), count));
            asio::post(strand, [&, i] { signals[i].emit(asio::cancellation_type::terminal); });
        });
    }
    run_on_threads(2, [&] { io.run(); });
    BOOST_TEST(cancelled == calls);
}

BOOST_AUTO_TEST_CASE(a_stop_from_another_thread_ends_a_wait) {
    asio::thread_pool pool{2};
    for (int round = 0; round < 200; ++round) {
        std::stop_source stop;
        const auto policy = every_second().backoff(retry::constant(1h)).stop_on(stop.get_token());
        auto result = retry::async_retry(asio::make_strand(pool), [] { return refused; }, policy, asio::use_future);
        std::this_thread::sleep_for(round * 1us);
        stop.request_stop();
        BOOST_REQUIRE(result.wait_for(20s) == std::future_status::ready);
        BOOST_TEST(result.get() == refused);
    }
}

BOOST_AUTO_TEST_CASE(a_stop_may_race_with_the_destruction_of_the_context) {
    for (int round = 0; round < 300; ++round) {
        std::stop_source stop;
        const auto capture = std::make_shared<int>();
        std::optional<asio::io_context> io{std::in_place};
        const auto policy = every_second().backoff(retry::constant(1h)).stop_on(stop.get_token());
        for (int i = 0; i < 4; ++i) retry::async_retry(*io, [capture] { return refused; }, policy, asio::detached);
        io->poll();
        std::latch both{2};
        const std::jthread stopper{[&] {
            both.arrive_and_wait();
            stop.request_stop();
        }};
        both.arrive_and_wait();
        io.reset();
        BOOST_TEST(capture.use_count() == 1);
    }
}

BOOST_AUTO_TEST_CASE(the_token_form_makes_its_own_strand_on_a_pool) {
    asio::thread_pool pool{4};
    const std::vector<asio::any_io_executor> executors{
        pool.get_executor(), asio::require(pool.get_executor(), asio::execution::blocking.never),
        asio::prefer(pool.get_executor(), asio::execution::outstanding_work.tracked), asio::system_executor{}};
    const auto op = []() -> awaitable<void> { co_await async_sleep(1ms); };
    const auto policy = every_second(2).backoff(retry::constant(0s)).attempt_timeout(1ms);
    constexpr std::size_t calls = 4000;
    std::vector<std::future<void>> results;
    for (std::size_t i = 0; i < calls; ++i) {
        const auto& executor = executors[i % executors.size()];
        results.push_back(i % 3 == 0
                              ? retry::async_hedge(executor, op, hedged_every(500us, policy), asio::use_future)
                              : retry::async_retry(executor, op, policy, asio::use_future));
    }
    for (auto& result : results) BOOST_REQUIRE(result.wait_for(60s) == std::future_status::ready);

    const auto own_executor = []() -> awaitable<asio::any_io_executor> {
        co_return co_await asio::this_coro::executor;
    };
    for (const auto& executor : executors) {
        BOOST_TEST((retry::async_retry(executor, own_executor, {}, asio::use_future).get() != executor));
    }
    const asio::any_io_executor strand = asio::make_strand(pool);
    BOOST_TEST((retry::async_retry(strand, own_executor, {}, asio::use_future).get() == strand));
}

BOOST_AUTO_TEST_CASE(many_threads_share_one_budget_breaker_and_log) {
    std::ostringstream log;
    const retry::budget budget{{.ratio = 0, .per_second = 0, .burst = 1000}};
    const retry::circuit_breaker breaker{{.min_attempts = 5, .open_for = 20us, .probes = 2}};
    std::array<std::atomic<int>, 3> entered{};
    breaker.on_change([&](retry::circuit_state to) { ++entered.at(static_cast<std::size_t>(to)); });

    const auto base = every_second(2).backoff(retry::constant(0s));
    const auto budgeted = base.budget(budget).on_event(retry::log_to(log));
    const auto guarded = base.breaker(breaker);
    std::atomic<int> attempts = 0;
    run_on_threads(8, [&] {
        on_real_time world;
        for (int i = 0; i < 500; ++i) {
            script failing{{.throws = refused}};
            script mixed{{.throws = i / 10 % 2 == 0 ? refused : error_code{}}};
            world.spawn(outcome_of(failing, budgeted));
            world.spawn(outcome_of(mixed, guarded));
            world.io.restart();
            world.io.run();
            attempts += static_cast<int>(failing.starts.size());
        }
    });

    BOOST_TEST(attempts == 8 * 500 + 1000);
    const auto& [closed, opened, probing] = entered;
    BOOST_TEST(probing > 0);
    BOOST_TEST(opened - probing == (breaker.state() == retry::circuit_state::open ? 1 : 0));
    BOOST_TEST(closed <= probing);

    std::istringstream lines{log.str()};
    int whole = 0;
    for (std::string line; std::getline(lines, line);) {
        whole += static_cast<int>((line.starts_with("warning: ") && line.ends_with(" ms")) ||
                                  (line.starts_with("error: ") &&
                                   (line.ends_with(refused.message()) || line.ends_with(refused.message() + ')'))));
    }
    BOOST_TEST(whole == attempts);
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_SUITE(soak)

BOOST_AUTO_TEST_CASE(each_call_completes_once_and_memory_is_flat) {
    const std::int64_t calls = soak_length(30'000);
    std::atomic<std::size_t> early = 0;
    std::atomic<std::size_t> late = 0;
    soaker::totals totals{.to_start = calls, .on_completed = [&](std::int64_t count) {
                              if (count == calls / 5) early = heap_in_use();
                              if (count == calls * 9 / 10) late = heap_in_use();
                          }};
    const auto policy =
        every_second(3)
            .backoff(retry::exponential(20us).full_jitter())
            .budget(retry::budget{{.ratio = 0.45}})
            .breaker(retry::circuit_breaker{{.failure_ratio = 0.7, .window = 5ms, .open_for = 100us}})
            .on_event([&](const retry::event& event) {
                if (event.kind != retry::event_kind::retrying)
                    ++totals.reasons.at(static_cast<std::size_t>(event.reason));
            });
    asio::io_context io;
    std::vector<std::unique_ptr<soaker>> soakers;
    for (unsigned seed = 1; seed <= 32; ++seed)
        soakers.push_back(std::make_unique<soaker>(io, policy, totals, seed));
    run_on_threads(2, [&] { io.run(); });

    BOOST_TEST(totals.completed == calls);
    BOOST_TEST(totals.wrong == 0);
    BOOST_TEST(late < early + std::size_t{256} * 1024);

    std::ostringstream summary;
    std::int64_t endings = 0;
    for (std::size_t reason = 0; reason < totals.reasons.size(); ++reason) {
        endings += totals.reasons.at(reason);
        summary << ' ' << static_cast<end_reason>(reason) << '=' << totals.reasons.at(reason);
    }
    BOOST_TEST(endings == calls);
    for (const auto reason :
         {end_reason::succeeded, end_reason::cancelled, end_reason::stopped, end_reason::deadline_exceeded}) {
        BOOST_TEST(totals.reasons.at(static_cast<std::size_t>(reason)) > 0);
    }
    BOOST_TEST_MESSAGE(calls << " calls; heap " << early / 1024 << " KiB early and " << late / 1024 << " KiB late;"
                             << summary.str());
}

BOOST_FIXTURE_TEST_CASE(memory_does_not_grow_with_attempts, on_virtual_time) {
    std::array<std::size_t, 2> heap{};
    const auto op = [&](retry::attempt& attempt) -> awaitable<void> {
        if (attempt.number() == 100 || attempt.number() == 5000)
            heap.at(attempt.number() == 100 ? 0 : 1) = heap_in_use();
        co_await async_sleep(1ms);
        throw system_error{refused};
    };
    for (const auto& policy : with_and_without_timer(every_second(5000))) {
        BOOST_TEST(run(retry::async_retry(op, policy, retry::as_outcome)).report().attempts == 5000);
        BOOST_TEST(heap[1] < heap[0] + 8192);
    }
    BOOST_TEST(!run(retry::async_hedge(op, hedged_every(1s, every_second(5000)), retry::as_outcome)));
    BOOST_TEST(heap[1] < heap[0] + 8192);
}

BOOST_AUTO_TEST_SUITE_END()
