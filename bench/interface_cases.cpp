// A first-try success through each interface that builds on `async_retry`. The operation posts once.

#include "cases.hpp"
#include "hand_written.hpp"

#include <asio_retry.hpp>
#include <asio_retry/connection_pool.hpp>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/experimental/awaitable_operators.hpp>
#include <boost/asio/post.hpp>

namespace bench {
namespace {

namespace retry = asio_retry;
using namespace std::chrono_literals;
using namespace asio::experimental::awaitable_operators;
using asio::awaitable;
using asio::use_awaitable;

awaitable<int> post_once() {
    co_await asio::post(co_await asio::this_coro::executor, use_awaitable);
    co_return 1;
}

awaitable<void> spawn_by_hand(int calls) {
    const auto executor = co_await asio::this_coro::executor;
    while (calls-- > 0)
        expect(co_await asio::co_spawn(executor, hand_written::retry_throwing(post_once, 1ns), use_awaitable) == 1);
}

awaitable<void> call_with_token(int calls) {
    const auto executor = co_await asio::this_coro::executor;
    const auto policy = retry::policy{}.deadline(10h);
    while (calls-- > 0) expect(co_await retry::async_retry(executor, post_once, policy, use_awaitable) == 1);
}

awaitable<void> call_with_outcome(int calls) {
    const retry::policy policy;
    while (calls-- > 0) expect((co_await retry::async_retry(post_once, policy, retry::as_outcome)).value() == 1);
}

awaitable<void> call_hedged(int calls) {
    const auto policy = retry::policy{}.hedge_after(1h);
    while (calls-- > 0) expect(co_await retry::async_hedge(post_once, policy) == 1);
}

awaitable<void> join_by_operator(int calls) {
    while (calls-- > 0) expect(std::get<1>(co_await (post_once() && post_once())) == 1);
}

awaitable<void> join_by_when_all(int calls) {
    while (calls-- > 0) expect(std::get<1>(co_await retry::when_all(post_once(), post_once())) == 1);
}

awaitable<void> nest_by_hand(int calls) {
    const auto inner = [] { return hand_written::retry_throwing(post_once, 1ns); };
    const auto middle = [&] { return hand_written::retry_throwing(inner, 1ns); };
    while (calls-- > 0) expect(co_await hand_written::retry_throwing(middle, 1ns) == 1);
}

awaitable<void> nest_in_library(int calls) {
    const auto inner = [] { return retry::async_retry(post_once); };
    const auto middle = [&] { return retry::async_retry(inner); };
    while (calls-- > 0) expect(co_await retry::async_retry(middle) == 1);
}

awaitable<void> call_with_failover(int calls) {
    const retry::replica_set<int> replicas{{1, 2, 3}};
    const auto op = retry::failover(replicas, [](int /*replica*/) { return post_once(); });
    while (calls-- > 0) expect(co_await retry::async_retry(std::ref(op)) == 1);
}

awaitable<void> call_pooled(int calls) {
    const retry::connection_pool<int, int> pool{1, [](const int& /*replica*/) { return post_once(); }};
    const auto op = [](int& /*connection*/) { return post_once(); };
    while (calls-- > 0) expect(co_await retry::async_retry(pool.with(op)) == 1);
}

} // namespace

std::vector<named_case> interface_cases() {
    return {{"spawned/baseline", spawn_by_hand, 100},      {"spawned/token", call_with_token, 100},
            {"spawned/hedge", call_hedged, 100},           {"joined/baseline", join_by_operator, 50},
            {"joined/when_all", join_by_when_all, 50},     {"nested/baseline", nest_by_hand, 100},
            {"nested/library", nest_in_library, 100},      {"posting/outcome", call_with_outcome, 200},
            {"posting/failover", call_with_failover, 200}, {"posting/pool", call_pooled, 200}};
}

} // namespace bench
