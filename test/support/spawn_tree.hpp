#pragma once

// Three nested calls, each of which its parent starts in one of Asio's ways to spawn. The innermost one pays, and
// the outermost attempt then fails with a retryable error. It is safe to run on several threads.

#include "harness.hpp"

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/experimental/awaitable_operators.hpp>
#include <boost/asio/experimental/parallel_group.hpp>
#include <boost/asio/strand.hpp>

#include <array>
#include <atomic>
#include <map>
#include <mutex>

namespace spawn_tree {

enum class spawn_kind : char {
    awaited = 'a',
    conjunction = '&',
    disjunction = '|',
    parallel_group = 'g',
    co_spawn = 's',
    strand = 't',
    bound = 'b',
    when_all = 'w',
    detached = 'd',
    bound_detached = 'B',
};
constexpr std::string_view spawn_kinds = "a&|gstbwdB";

struct options {
    std::array<spawn_kind, 2> kinds; // of the second call and of the third
    retry::duration step;            // how long the payment takes
    bool waits_for_detached = true;
};

inline constexpr auto attempt_timeout = 20s; // of the outermost attempts
inline constexpr auto deadline = 100s;

class tree : public std::enable_shared_from_this<tree> {
public:
    tree(asio::io_context& io, const options& chosen) : executor_{io.get_executor()}, options_{chosen} {}

    awaitable<void> run() {
        const auto keep_alive = shared_from_this();
        result = (co_await make_call(0, {})).report();
        co_await asio::this_coro::throw_if_cancelled(false);
    }

    /// Whether every attempt waits for the call that is nested in it.
    [[nodiscard]] bool is_structured() const {
        return !is_detached(options_.kinds[0]) && !is_detached(options_.kinds[1]);
    }
    [[nodiscard]] bool has_leak() const { return checker_->open_count != 0 || limit_.in_flight() != 0; }
    [[nodiscard]] std::string get_violation() const {
        const std::scoped_lock lock{checker_->mutex};
        return checker_->violation;
    }

    std::optional<retry::report> result;
    std::atomic<int> payment_count = 0;

private:
    /// What a call must inherit. It refers to nothing, since the call may outlive its parent.
    struct expectation {
        const retry::attempt* parent = nullptr;
        std::optional<retry::time_point> deadline{};
        bool is_parent_running = true; // certainly, when the call starts
        bool has_permit = true;
    };

    struct parent_checker : retry::monitor {
        void call_started(retry::call_info& call) noexcept override {
            ++open_count;
            const std::scoped_lock lock{mutex};
            const expectation& expected = by_name[std::string{call.name}];
            const bool is_expected =
                call.enclosing == expected.parent || (call.enclosing == nullptr && !expected.is_parent_running);
            if (!is_expected) violation = "a call is nested in the attempt that started it, and in no other";
        }
        void call_ended(retry::call_info&, const retry::report&) noexcept override { --open_count; }

        std::mutex mutex;
        std::map<std::string, expectation> by_name;
        std::string violation;
        std::atomic<int> open_count = 0;
    };

    static bool is_detached(spawn_kind kind) {
        return kind == spawn_kind::detached || kind == spawn_kind::bound_detached;
    }

    void expect(bool condition, std::string_view rule) {
        const std::scoped_lock lock{checker_->mutex};
        if (!condition) checker_->violation = rule;
    }

    retry::policy make_policy(const expectation& expected) {
        const std::scoped_lock lock{checker_->mutex};
        const std::string name = std::to_string(checker_->by_name.size());
        checker_->by_name[name] = expected;
        return retry::policy{}.max_attempts(2).backoff(retry::constant(options_.step)).name(name).monitor(checker_);
    }

    awaitable<retry::outcome<void>> make_call(std::size_t depth, expectation expected) {
        const auto keep_alive = shared_from_this();
        retry::policy policy = make_policy(expected);
        if (expected.has_permit) policy = policy.concurrency(limit_); // its one slot must be lent
        if (depth == 0) policy = policy.attempt_timeout(attempt_timeout).deadline(deadline);
        const std::function<awaitable<void>(retry::attempt&)> op = [&](retry::attempt& attempt) {
            return run_attempt(depth, attempt, expected);
        };
        co_await asio::this_coro::throw_if_cancelled(false);
        co_return co_await retry::async_retry(op, policy, retry::as_outcome);
    }

    awaitable<void> run_attempt(std::size_t depth, retry::attempt& attempt, expectation expected) {
        if (depth > 0 && expected.is_parent_running) {
            expect(attempt.deadline() == expected.deadline, "awaited work inherits the time limit");
        }
        if (depth == 2) {
            attempt.commit();
            ++payment_count;
            co_return co_await async_sleep(options_.step);
        }
        asio::co_spawn(executor_, make_stranger_call(shared_from_this()), asio::detached);
        expected.parent = &attempt;
        expected.deadline = attempt.deadline();
        co_await start_child(depth + 1, expected);
        co_await async_sleep(options_.step);
        if (depth == 0) throw system_error{reset};
    }

    static awaitable<void> make_stranger_call(std::shared_ptr<tree> self) {
        co_await retry::async_retry([](retry::attempt& attempt) { attempt.commit(); }, self->make_policy({}));
    }

    /// Before Boost 1.84, `co_spawn` throws out of `run()` if its coroutine is cancelled and has never suspended.
    static awaitable<void> run_child(std::shared_ptr<tree> self, std::size_t depth, expectation expected,
                                     std::shared_ptr<std::atomic<bool>> is_done = {}) {
        co_await asio::this_coro::throw_if_cancelled(false);
        static_cast<void>(co_await self->make_call(depth, expected));
        if (is_done) *is_done = true;
        co_await asio::post(asio::use_awaitable);
    }

    static awaitable<void> sleep_quietly(retry::duration length) {
        co_await asio::this_coro::throw_if_cancelled(false);
        try {
            co_await async_sleep(length);
        } catch (const system_error&) { // NOLINT(bugprone-empty-catch): it was cancelled
        }
        co_await asio::post(asio::use_awaitable);
    }

    awaitable<void> start_child(std::size_t depth, expectation expected) {
        using namespace asio::experimental::awaitable_operators;
        const spawn_kind kind = options_.kinds.at(depth - 1);
        const asio::any_io_executor own = co_await asio::this_coro::executor;
        const asio::any_io_executor bound =
            retry::bind_context(retry::get_context(own), asio::make_strand(executor_));
        const auto is_done = std::make_shared<std::atomic<bool>>(false);
        if (is_detached(kind)) expected.is_parent_running = expected.has_permit = false;
        awaitable<void> child = run_child(shared_from_this(), depth, expected, is_done);

        switch (kind) {
        case spawn_kind::awaited: co_return co_await std::move(child);
        case spawn_kind::conjunction: co_return co_await (sleep_quietly(options_.step) && std::move(child));
        case spawn_kind::disjunction: co_await (std::move(child) || sleep_quietly(1h)); co_return;
        case spawn_kind::parallel_group:
            co_await asio::experimental::make_parallel_group(asio::co_spawn(own, std::move(child), asio::deferred))
                .async_wait(asio::experimental::wait_for_all(), asio::use_awaitable);
            co_return;
        case spawn_kind::co_spawn: co_return co_await asio::co_spawn(own, std::move(child), asio::use_awaitable);
        case spawn_kind::strand:
            co_return co_await asio::co_spawn(asio::any_io_executor{asio::make_strand(own)}, std::move(child),
                                              asio::use_awaitable);
        case spawn_kind::bound: co_return co_await asio::co_spawn(bound, std::move(child), asio::use_awaitable);
        case spawn_kind::when_all:
            co_return co_await retry::when_all(sleep_quietly(options_.step), std::move(child));
        case spawn_kind::detached: asio::co_spawn(own, std::move(child), asio::detached); break;
        case spawn_kind::bound_detached: asio::co_spawn(bound, std::move(child), asio::detached); break;
        }
        while (options_.waits_for_detached && !*is_done) co_await async_sleep(options_.step);
    }

    asio::io_context::executor_type executor_;
    options options_;
    std::shared_ptr<parent_checker> checker_ = std::make_shared<parent_checker>();
    retry::concurrency_limit limit_ = retry::concurrency_limit::fixed(1);
};

} // namespace spawn_tree
