#include "settings.hpp"

#include <asio_retry/adaptive_delay.hpp>
#include <asio_retry/concurrency_limit.hpp>
#include <asio_retry/rate_limit.hpp>

#include <set>

namespace {

/// A service that answers, then queues under a burst of load, fails for a while, and recovers.
class troubled_service : public on_virtual_time {
public:
    /// When each attempt started and why each call ended.
    std::string story_under(const retry::policy& policy) {
        for (int n = 0; n < 10; ++n) spawn(call(policy.seed(1))); // before any limit has adapted
        for (int n = 0; n < 240; ++n) {
            const bool is_burst = n >= 80 && n < 160;
            spawn(call(policy.seed(1)));
            time.advance(is_burst ? 2ms : 100ms);
        }
        time.run();
        return story_;
    }

private:
    awaitable<void> call(retry::policy policy) {
        const auto op = [this](retry::attempt& attempt) { return serve(attempt); };
        const auto ended = co_await retry::async_hedge(op, policy, retry::as_outcome);
        story_.append(to_string(ended.report().reason)).append(" ");
    }

    awaitable<error_code> serve(retry::attempt& attempt) {
        const retry::duration start = time.elapsed();
        story_ += std::to_string(start.count()) + ' ';
        const bool is_down = start > 9s && start < 12s;
        const bool is_busy = start >= 8s && start <= 9s;
        if (is_down && ++failures_ == 5) attempt.retry_after(2s);
        co_await async_sleep(is_busy ? 300ms : 20ms + 1ms * (++served_ * 7 % 40));
        co_return is_down ? refused : error_code{};
    }

    std::string story_;
    int failures_ = 0;
    int served_ = 0;
};

/// `key = value`, on top of `context`, must act as `in_code` does, and not as `context` alone does.
struct key_effect {
    setting_list context;
    std::string key;
    std::string value;
    retry::policy in_code;
};

std::vector<key_effect> key_effects() {
    const retry::policy p;
    const auto jittered = [&](const retry::backoff& shape) { return p.backoff(shape.cap(20s).full_jitter()); };
    const auto budget = [&](retry::budget_options options) { return p.budget(retry::budget{options}); };
    const auto breaker = [&](retry::breaker_options options) { return p.breaker(retry::circuit_breaker{options}); };
    const auto limit = [&](retry::concurrency_options options) {
        return p.concurrency(retry::concurrency_limit{options});
    };
    const auto rate = [&](retry::rate_options options) { return p.rate(retry::rate_limit{options}); };
    const setting_list small_budget{{"budget.burst", "5"}};
    const setting_list quick_breaker{{"breaker.window", "1s"}, {"breaker.open_for", "1s"}};
    const setting_list narrow{{"concurrency.initial", "2"}};
    const setting_list paced{{"rate.enabled", "true"}};
    return {
        {{}, "max_attempts", "2", p.max_attempts(2)},
        {{}, "deadline", "200ms", p.deadline(200ms)},
        {{}, "attempt_timeout", "200ms", p.attempt_timeout(200ms)},
        {{}, "reset_after", "30ms", p.reset_after(30ms)},
        {{}, "max_retry_after", "1s", p.max_retry_after(1s)},
        {{}, "hedge_after", "50ms", p.hedge_after(50ms)},
        {{}, "hedge_after", "p60", p.hedge_after(retry::adaptive_delay{{.quantile = 0.6}})},
        {{{"hedge_after", "50ms"}}, "hedge_max_running", "3", p.hedge_after(50ms, 3)},
        {{}, "backoff.shape", "fibonacci", jittered(retry::fibonacci(100ms))},
        {{}, "backoff.first", "30ms", jittered(retry::exponential(30ms))},
        {{}, "backoff.factor", "1.5", jittered(retry::exponential(100ms, 1.5))},
        {{{"backoff.shape", "linear"}}, "backoff.step", "7ms", jittered(retry::linear(100ms, 7ms))},
        {{}, "backoff.cap", "150ms", p.backoff(retry::exponential(100ms).cap(150ms).full_jitter())},
        {{}, "backoff.jitter", "+20%", p.backoff(retry::exponential(100ms).cap(20s).additive_jitter(0.2))},
        {small_budget, "budget.enabled", "false", p},
        {small_budget, "budget.ratio", "0.9", budget({.ratio = 0.9, .burst = 5})},
        {small_budget, "budget.per_second", "1", budget({.per_second = 1, .burst = 5})},
        {{}, "budget.burst", "5", budget({.burst = 5})},
        {quick_breaker, "breaker.enabled", "false", p},
        {quick_breaker, "breaker.failure_ratio", "1", breaker({.failure_ratio = 1, .window = 1s, .open_for = 1s})},
        {quick_breaker, "breaker.min_attempts", "500",
         breaker({.min_attempts = 500, .window = 1s, .open_for = 1s})},
        {{{"breaker.open_for", "1s"}}, "breaker.window", "1s", breaker({.window = 1s, .open_for = 1s})},
        {{{"breaker.window", "1s"}}, "breaker.open_for", "1s", breaker({.window = 1s, .open_for = 1s})},
        {{{"attempt_timeout", "35ms"}, {"breaker.open_for", "1s"}}, // so that only some probes pass
         "breaker.probes",
         "9",
         breaker({.open_for = 1s, .probes = 9}).attempt_timeout(35ms)},
        {{}, "concurrency.enabled", "true", limit({})},
        {{}, "concurrency.fixed", "9", p.concurrency(retry::concurrency_limit::fixed(9))},
        {{{"concurrency.enabled", "true"}}, "concurrency.initial", "2", limit({.initial = 2})},
        {narrow, "concurrency.lowest", "50", limit({.initial = 2, .lowest = 50})},
        {{{"concurrency.enabled", "true"}}, "concurrency.highest", "3", limit({.highest = 3})},
        {{{"concurrency.highest", "2"}}, "concurrency.max_queue", "9", limit({.highest = 2, .max_queue = 9})},
        {{}, "rate.enabled", "true", rate({})},
        {paced, "rate.per_second", "50", rate({.per_second = 50})},
        {paced, "rate.burst", "20", rate({.per_second = 10, .burst = 20})},
        {paced, "rate.max_wait", "1s", rate({.max_wait = 1s})},
    };
}

} // namespace

BOOST_AUTO_TEST_SUITE(settings_take_effect)

BOOST_AUTO_TEST_CASE(each_key_changes_behaviour_as_its_setter_does) {
    std::set<std::string> listed;
    std::set<std::string> tried;
    for (const key_effect& effect : key_effects()) {
        BOOST_TEST_INFO_SCOPE(effect.key << " = " << effect.value);
        const retry::policy changed = with_settings(effect.context).set(effect.key, effect.value);
        const std::string story = troubled_service{}.story_under(changed);
        BOOST_TEST((story != troubled_service{}.story_under(with_settings(effect.context))));
        BOOST_TEST((story == troubled_service{}.story_under(effect.in_code)));

        tried.insert(effect.key);
        for (const auto& pair : changed.settings()) listed.insert(pair.first);
    }
    BOOST_TEST(tried == listed, boost::test_tools::per_element());
}

BOOST_AUTO_TEST_SUITE_END()
