// Calls of every form, three deep, with every injection at every boundary.

#include "each_boundary.hpp"
#include "harness.hpp"
#include "promises.hpp"
#include "schedule.hpp"

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/use_awaitable.hpp>

#include <map>

namespace explorer::nesting {
namespace {

using io_executor = asio::io_context::executor_type;
using body = std::function<awaitable<int>(retry::attempt&)>;

enum class way : char {
    plain = 'p',
    by_value = 'v',
    token = 't',
    hedged = 'h',
    other_executor = 'e',
    when_all = 'w'
};
constexpr std::array ways{way::plain, way::by_value, way::token, way::hedged, way::other_executor, way::when_all};

/// What the innermost attempts do. After a success there, the outermost fails retryably.
enum class work : char { fails = 'f', pays = 'p', pays_and_fails = 'c', takes_key = 'k', rolls_back = 'r' };
constexpr std::array works{work::fails, work::pays, work::pays_and_fails, work::takes_key, work::rolls_back};

struct scenario {
    std::array<way, 3> called; // outermost first
    work innermost;
};

constexpr auto timeout = 20s; // of the outermost attempts
constexpr auto deadline = 100s;

/// Checks that each call is given the attempt that its name says, and no other.
struct link_checker : retry::monitor {
    explicit link_checker(promises& kept) : checks{&kept} {}

    void call_started(retry::call_info& call) noexcept override {
        ++open;
        const auto named = expected.find(std::string{call.name});
        checks->expect(call.enclosing == (named != expected.end() ? named->second : nullptr),
                       "a call is nested in the attempt that awaits it, and in no other");
    }
    void call_ended(retry::call_info&, const retry::report&) noexcept override { --open; }

    promises* checks;
    std::map<std::string, retry::attempt*> expected;
    int open = 0;
};

class world : public promises {
public:
    explicit world(const scenario& chosen) : setup_{chosen} {}

    /// Gives the last boundary.
    std::size_t run(const schedule& injections) {
        asio::co_spawn(*io_, outermost(), undelayed_cancellation{signal_.slot()});
        time_->step();
        auto next = injections.begin();
        std::size_t boundary = 0;
        for (;; ++boundary) {
            for (; next != injections.end() && next->boundary == boundary; ++next) inject(next->what);
            if (!io_ || !time_->step()) break;
        }
        expect(!io_ || completions_ == 1, "the call completes once");
        expect(!io_ || roll_backs_begun_ == roll_backs_done_ || deadline_followed_timeout_ || cancelled_,
               "a roll-back keeps its retries");
        inject(event::destroy);
        expect(links_->open == 0 && running_ == 0 && limit_.in_flight() == 0, "nothing is left");
        return boundary;
    }

private:
    void inject(event what) {
        if (what == event::cancel) {
            cancelled_ = true;
            signal_.emit(asio::cancellation_type::terminal);
        } else if (what == event::destroy) {
            time_.reset();
            io_.reset();
        } else if (io_) {
            time_->stall(what == event::timeout ? timeout : deadline);
            deadline_followed_timeout_ = roll_backs_begun_ > 0;
        }
    }

    /// Every call has a name of its own, under which the checker knows what is around it.
    retry::policy policy_in(retry::attempt* around, int attempts = 2) {
        const std::string name = std::to_string(links_->expected.size());
        links_->expected[name] = around;
        return every_second(attempts).name(name).monitor(links_);
    }

    awaitable<void> outermost() {
        try {
            co_await call(0, nullptr);
        } catch (const system_error&) {
            ++completions_;
        }
        expect(running_ == 0, "no attempt outlives the outermost call");
        co_await asio::this_coro::throw_if_cancelled(false);
    }

    awaitable<int> call(std::size_t depth, retry::attempt* around) {
        retry::policy policy = policy_in(around).concurrency(limit_);
        if (depth == 0) policy = policy.attempt_timeout(timeout).deadline(deadline);
        const body op = [=, this](retry::attempt& attempt) { return attempt_at(depth, attempt, around); };
        const auto coded = [&](retry::attempt& attempt) -> awaitable<std::tuple<error_code, int>> {
            try {
                co_return std::tuple{error_code{}, co_await op(attempt)};
            } catch (const system_error& error) {
                co_return std::tuple{error.code(), 0};
            }
        };
        const auto typed = [&](retry::attempt& attempt) -> awaitable<int, io_executor> {
            co_return co_await retry::detail::with_executor_type<io_executor>(op(attempt));
        };

        switch (setup_.called.at(depth)) {
        case way::plain: co_return co_await retry::async_retry(op, policy);
        case way::token: co_return co_await retry::async_retry(*io_, op, policy, asio::use_awaitable);
        case way::hedged: co_return co_await retry::async_hedge(op, policy.hedge_after(1h));
        case way::other_executor: co_return co_await retry::async_retry(*io_, typed, policy, asio::use_awaitable);
        case way::when_all: {
            const auto beside = [] { return async_sleep(500ms); };
            auto both =
                retry::when_all(retry::async_retry(beside, policy_in(around)), retry::async_retry(op, policy));
            co_return std::get<1>(co_await std::move(both));
        }
        case way::by_value: break;
        }
        const auto [code, value] = co_await retry::async_retry(coded, policy);
        if (code) throw system_error{code};
        co_return value;
    }

    awaitable<int> attempt_at(std::size_t depth, retry::attempt& attempt, retry::attempt* around) {
        ++running_;
        const std::shared_ptr<void> on_exit{nullptr, [this](void*) { --running_; }};
        expect(!cancelled_ || depth > 0, "no attempt after a cancellation");
        expect(around == nullptr || attempt.deadline() == around->deadline(), "the time limit is passed inward");
        if (depth == 2) co_return co_await do_work(attempt);

        if (depth == 0) work_in_this_attempt_ = 0;
        retry::async_retry(*io_, [] {}, policy_in(nullptr), asio::detached); // a stranger
        co_await call(depth + 1, &attempt);
        if (depth == 1) co_return 1;
        co_await async_sleep(1s);
        throw system_error{asio::error::broken_pipe};
    }

    awaitable<int> do_work(retry::attempt& attempt) {
        const work what = setup_.innermost;
        expect(++work_in_this_attempt_ <= 2, "layers do not multiply");
        if (what == work::pays || what == work::pays_and_fails) {
            attempt.commit();
            expect(++payments_ == 1, "committed work is done once");
        } else if (what == work::takes_key) {
            if (key_.empty()) key_ = attempt.idempotency_key();
            expect(key_ == attempt.idempotency_key(), "keyed work has one key");
        }

        std::exception_ptr interrupted;
        try {
            co_await async_sleep(what == work::rolls_back ? 1h : 1s);
        } catch (const system_error&) {
            interrupted = std::current_exception();
        }
        if (interrupted && what == work::rolls_back) {
            co_await asio::this_coro::throw_if_cancelled(false);
            co_await roll_back(attempt);
        }
        if (interrupted) std::rethrow_exception(interrupted);
        if (what == work::pays || (what == work::takes_key && attempt.number() == 2)) co_return 1;
        throw system_error{reset};
    }

    awaitable<void> roll_back(retry::attempt& attempt) {
        ++roll_backs_begun_;
        const auto slow_and_flaky = [this](retry::attempt& own) -> awaitable<void> {
            expect(!own.deadline(), "a clean-up inherits no time limit");
            co_await async_sleep(2s);
            if (own.number() < 3) throw system_error{refused};
        };
        co_await retry::async_retry(slow_and_flaky, policy_in(&attempt, 3).concurrency(limit_));
        ++roll_backs_done_;
    }

    const scenario& setup_;
    asio::cancellation_signal signal_;
    std::shared_ptr<link_checker> links_ = std::make_shared<link_checker>(*this);
    retry::concurrency_limit limit_ = retry::concurrency_limit::fixed(1);
    std::string key_;
    int running_ = 0;
    int completions_ = 0;
    int payments_ = 0;
    int work_in_this_attempt_ = 0;
    int roll_backs_begun_ = 0;
    int roll_backs_done_ = 0;
    bool cancelled_ = false;
    bool deadline_followed_timeout_ = false;
    std::optional<asio::io_context> io_{std::in_place};
    std::optional<retry::testing::virtual_time> time_{std::in_place, *io_};
};

scenario scenario_numbered(std::size_t number) {
    return {{ways.at(number % 6), ways.at(number / 6 % 6), ways.at(number / 36 % 6)}, works.at(number / 216)};
}

/// Gives the run's last boundary, or nothing if it broke a promise.
std::optional<std::size_t> check(const run_id& id) {
    const std::string& hint = announce(id);
    const scenario setup = scenario_numbered(id.scenario);
    world one{setup};
    const std::size_t last = one.run(id.injections);
    if (one.all_kept()) return last;
    std::string name;
    for (const way called : setup.called) name += static_cast<char>(called);
    BOOST_ERROR("broken promise \"" << one.broken() << "\" (" << name << ' ' << static_cast<char>(setup.innermost)
                                    << "); " << hint);
    return std::nullopt;
}

} // namespace

BOOST_AUTO_TEST_SUITE(explore_three_deep)

BOOST_AUTO_TEST_CASE(every_schedule) {
    inject_at_each_boundary(216 * works.size(), {event::cancel, event::timeout, event::deadline, event::destroy}, 8,
                            check);
}

BOOST_AUTO_TEST_SUITE_END()

} // namespace explorer::nesting
