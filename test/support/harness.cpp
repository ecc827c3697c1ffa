#include "harness.hpp"

#include ASIO_RETRY_DETAIL_ASIO(bind_cancellation_slot.hpp)
#include ASIO_RETRY_DETAIL_ASIO(co_spawn.hpp)

retry::policy every_second(int attempts) {
    return retry::policy{}.max_attempts(attempts).backoff(retry::constant(1s));
}

retry::policy hedged_every(retry::duration delay, const retry::policy& policy) {
    return policy.hedge_after(delay, std::numeric_limits<int>::max());
}

awaitable<int> script::operator()(retry::attempt& attempt) {
    const act& next = acts_[std::min(starts.size(), acts_.size() - 1)];
    const auto executor = co_await asio::this_coro::executor;
    starts.push_back(retry::now(executor));
    if (next.first) next.first(attempt);

    ++running;
    const std::shared_ptr<void> leave{nullptr, [this](void*) { --running; }};
    if (next.ignores_cancellation) {
        auto deaf = asio::bind_cancellation_slot(asio::cancellation_slot{}, asio::use_awaitable);
        co_await asio::co_spawn(executor, async_sleep(next.takes), std::move(deaf));
    } else if (next.takes > 0s) {
        co_await async_sleep(next.takes);
    }
    if (next.throws) throw system_error{next.throws};
    co_return static_cast<int>(attempt.number());
}

durations script::start_times() const {
    durations times;
    for (const auto start : starts) times.push_back(start - starts.front());
    return times;
}

void spawner::launch(awaitable<void> body) {
    const auto slot = signals_.emplace_back(std::make_unique<asio::cancellation_signal>())->slot();
    asio::co_spawn(io, std::move(body), undelayed_cancellation{slot});
}

retry::outcome<int> on_virtual_time::run(script& op, const retry::policy& policy) {
    return run(outcome_of(op, policy));
}

awaitable<int> retry_script(script& op, const retry::policy& policy) {
    return retry::async_retry(std::ref(op), policy);
}

awaitable<retry::outcome<int>> outcome_of(script& op, const retry::policy& policy) {
    return retry::async_retry(std::ref(op), policy, retry::as_outcome);
}

boost::test_tools::assertion_result contains(std::string_view text, std::string_view part) {
    boost::test_tools::assertion_result result{text.find(part) != std::string_view::npos};
    result.message() << '"' << part << "\" is not in \"" << text << '"';
    return result;
}

void check_rejected(std::string_view setting, std::string_view value, const std::function<void()>& action) {
    const auto error = thrown_by<std::invalid_argument>(action);
    BOOST_TEST(contains(error.what(), setting));
    BOOST_TEST(contains(error.what(), value));
}

std::vector<retry::policy> with_and_without_timer(const retry::policy& policy) {
    return {policy, policy.attempt_timeout(1000h)};
}
