#pragma once

#include "harness.hpp"

#include <asio_retry/failover.hpp>

#include <algorithm>
#include <array>
#include <map>
#include <string>

/// A replica that is no address, and cannot be printed.
struct shard {
    int number;
    bool operator==(const shard&) const = default;
};

inline constexpr std::array all_replica_choices{retry::replica_choice::fastest, retry::replica_choice::round_robin,
                                                retry::replica_choice::in_order};

/// Scripted replicas on virtual time. Replica 0 is written 'a' in `visits`, 1 is 'b', and so on.
struct fleet : on_virtual_time {
    static std::vector<shard> shards(int count, int first = 0) {
        std::vector<shard> all;
        all.reserve(static_cast<std::size_t>(count));
        for (int i = 0; i < count; ++i) all.push_back({first + i});
        return all;
    }

    void start(int count, retry::replica_choice choice = retry::replica_choice::in_order, int eject_after = 3) {
        const retry::replica_options options{
            .choice = choice, .eject_after = eject_after, .eject_for = retry::exponential(10s)};
        replicas = retry::replica_set<shard>{shards(count), options};
    }

    awaitable<int> operator()(const shard& chosen, retry::attempt& attempt) {
        visits += static_cast<char>('a' + chosen.number % 26);
        times.push_back(time.elapsed());
        ++counts[chosen.number];
        act now = acts.contains(chosen.number) ? acts[chosen.number] : usual;
        if (vary) vary(now, chosen.number);
        if (now.first) now.first(attempt);
        if (now.takes > 0s) co_await async_sleep(now.takes);
        if (now.throws) throw system_error{now.throws};
        co_return chosen.number;
    }

    awaitable<retry::outcome<int>> call(const retry::policy& policy = every_second()) {
        return retry::async_hedge(retry::failover(replicas, std::ref(*this)), policy, retry::as_outcome);
    }

    /// The replicas that `calls` calls go to, one after the other.
    std::string route(const retry::policy& policy = every_second(), int calls = 1) {
        visits.clear();
        times.clear();
        for (int i = 0; i < calls; ++i) last = run(call(policy));
        return visits;
    }

    using spawned_calls = std::vector<std::shared_ptr<spawned<retry::outcome<int>>>>;

    /// Resets `counts`, and starts a call every `interval`, whether or not the others have ended.
    spawned_calls spawn_calls(int call_count, retry::duration interval,
                              const retry::policy& policy = every_second()) {
        counts.clear();
        spawned_calls calls;
        for (int i = 0; i < call_count; ++i) {
            calls.push_back(spawn(call(policy)));
            time.advance(interval);
        }
        return calls;
    }

    /// Runs `calls` to their end.
    std::ptrdiff_t count_failed(const spawned_calls& calls) {
        time.run();
        return std::ranges::count_if(calls, [](const auto& one) { return !one->get(); });
    }

    [[nodiscard]] bool ejected(std::size_t index) const { return replicas.status().at(index).ejected; }
    [[nodiscard]] std::ptrdiff_t count_ejected() const {
        return std::ranges::count(replicas.status(), true, &retry::replica_status<shard>::ejected);
    }

    retry::replica_set<shard> replicas{shards(1)};
    act usual{.takes = 10ms};
    std::map<int, act> acts;
    std::function<void(act&, int)> vary;
    std::string visits;
    durations times;
    std::map<int, int> counts;
    retry::outcome<int> last;
};
