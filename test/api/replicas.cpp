// Interruption, fallbacks, monitors, hedging from a policy, settings as text and replicas.

#include "check.hpp"

#include <asio_retry.hpp>
#include <asio_retry/replicas.hpp>
#include <asio_retry/testing.hpp>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/use_future.hpp>

#include <set>
#include <sstream>

namespace asio = boost::asio;
namespace retry = asio_retry;
using namespace std::chrono_literals;

static_assert(std::same_as<retry::asio::io_context, asio::io_context>);
static_assert(std::same_as<retry::system_error, boost::system::system_error>);
static_assert(retry::replica<std::string>);

namespace {

struct recorder final : retry::monitor {
    void call_started(retry::call_info& call) noexcept override {
        call.state = call.id;
        text << call.name << ':';
    }
    void attempt_started(retry::call_info&, const retry::attempt_info& started) noexcept override {
        text << ' ' << started.number << '=' << started.kind << '@' << started.replica;
    }
    void attempt_ended(retry::call_info&, const retry::attempt_info& ended) noexcept override {
        text << ' ' << ended.result << '/' << ended.duration / 1s << (ended.failure != nullptr ? "!" : "");
    }
    void call_ended(retry::call_info&, const retry::report& ended) noexcept override {
        text << ' ' << ended.reason;
    }

    std::ostringstream text;
};

/// How many of two healthy replicas get one of two calls.
std::size_t count_replicas_used(retry::replica_choice choice) {
    asio::io_context io;
    const retry::replica_set<std::string> replicas{{"a", "b"}, {.choice = choice}};
    std::set<std::string> used;
    const auto op = retry::failover(replicas, [&](const std::string& replica) { used.insert(replica); });
    for (int i = 0; i < 2; ++i) retry::async_retry(io, op, retry::policy{}, asio::detached);
    io.run();
    return used.size();
}

} // namespace

void api::use_replicas() {
    asio::io_context io;
    retry::testing::virtual_time time{io};

    const retry::replica_options options{
        .choice = retry::replica_choice::in_order, .eject_after = 1, .eject_for = retry::constant(1h)};
    const retry::replica_set<std::string> replicas{{"old"}, options};
    replicas.replace({"dead", "hung", "good"});

    std::vector<std::string> changes;
    replicas.on_change([&](const retry::replica_change<std::string>& change) {
        check(change.value == change.name && change.ejected && change.cause != nullptr && change.ejected_for == 1h);
        changes.push_back(retry::to_string(change));
    });

    int interrupted = 0;
    const auto request = [&](const std::string& replica, retry::attempt& attempt) -> asio::awaitable<int> {
        const retry::interrupt_guard guard = attempt.on_interrupt([&] { ++interrupted; });
        if (replica == "dead") throw retry::system_error{asio::error::connection_refused};
        co_await retry::testing::async_sleep(replica == "hung" ? 60s : 1s);
        co_return retry::monitor_state<std::uint64_t>(attempt) != nullptr ? 7 : 0;
    };
    const auto op = retry::failover(replicas, request);

    const auto watcher = std::make_shared<recorder>();
    const auto policy = retry::policy{}.name("shop").hedge_after(2s, 2).set("deadline", "1min").monitor(watcher);
    auto hedged = asio::co_spawn(io, retry::async_hedge(op, policy, retry::as_outcome), asio::use_future);
    time.run();
    check(hedged.get().value_or(-1) == 7 && interrupted == 1);
    check(watcher->text.str() ==
          "shop: 1=first@dead failed/0! 2=retry@hung 3=hedge@good succeeded/1 cut_short/3 succeeded");
    const retry::replica_status<std::string> dead = replicas.status().front();
    check(dead.value == "dead" && dead.ejected && dead.in_flight == 0 && dead.latency == 0s);
    check(changes.size() == 2 && changes[0].starts_with("replica dead ejected for ") &&
          changes[1].starts_with("replica hung ejected for "));

    const auto late = policy.deadline(500ms);
    auto plain = asio::co_spawn(io, retry::async_hedge(op, policy), asio::use_future);
    auto token = retry::async_hedge(io, op, policy, asio::use_future);
    auto fallen = asio::co_spawn(io, retry::async_hedge(op, late, retry::as_outcome), asio::use_future);
    time.run();
    check(plain.get() == 7 && token.get() == 7);
    check(fallen.get().value_or_else([](const retry::report& ended) {
        return ended.reason == retry::end_reason::deadline_exceeded ? -2 : 0;
    }) == -2);

    retry::policy copy;
    for (const auto& [key, value] : policy.settings()) copy = copy.set(key, value);
    check(copy.settings() == policy.settings() && copy.settings() != late.settings());

    check(retry::to_string(retry::attempt_kind::hedge) == "hedge" &&
          retry::to_string(retry::attempt_result::timed_out) == "timed_out");

    check(count_replicas_used(retry::replica_choice::in_order) == 1 &&
          count_replicas_used(retry::replica_choice::round_robin) == 2);
    check(retry::replica_options{}.choice == retry::replica_choice::fastest);
}
