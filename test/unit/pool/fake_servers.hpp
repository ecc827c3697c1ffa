#pragma once

#include "harness.hpp"

#include <asio_retry/connection_pool.hpp>

#include <algorithm>
#include <map>
#include <set>

/// A connection to the server of one letter. Its number is in `alive` for as long as it is open.
struct fake_link {
    char server;
    int number;
    std::shared_ptr<void> closes;
};

struct fake_servers : on_virtual_time {
    using pool_type = retry::connection_pool<fake_link, char>;
    using use = std::function<awaitable<int>(fake_link&, retry::attempt&)>;

    pool_type pool_of(std::string_view servers, const retry::pool_options& options = {}) {
        const retry::replica_set<char> replicas{
            {servers.begin(), servers.end()},
            {.choice = retry::replica_choice::in_order, .eject_after = 1, .eject_for = retry::constant(1h)}};
        return {replicas, [this](char server) { return open(server); }, options};
    }

    awaitable<fake_link> open(char server) {
        if (opening[server] > 0s) co_await async_sleep(opening[server]);
        if (refusal[server]) throw system_error{refusal[server]};
        if (alive->size() >= descriptors) throw system_error{asio::error::no_descriptors};
        const int number = ++opened;
        alive->insert(number);
        most_alive = std::max(most_alive, alive->size());
        const auto close = [all = alive, number](void*) { all->erase(number); };
        fake_link made{server, number, {nullptr, close}};
        co_return made;
    }

    /// Gives the number of its connection after `length`, or never if that one has gone silent.
    use taking(retry::duration length) {
        return [this, length](fake_link& link, retry::attempt& /*attempt*/) -> awaitable<int> {
            used += link.server;
            co_await async_sleep(link.number <= silent_up_to ? 24h : length);
            co_return link.number;
        };
    }

    static awaitable<retry::outcome<int>> call(const pool_type& pool, use op, const retry::policy& policy) {
        return retry::async_hedge(pool.with(std::move(op)), policy, retry::as_outcome);
    }

    int number_from(const pool_type& pool) { return run(call(pool, taking(0s), every_second())).value(); }

    auto start(int calls, const pool_type& pool, retry::duration length,
               const retry::policy& policy = every_second()) {
        std::vector<std::shared_ptr<spawned<retry::outcome<int>>>> all;
        all.reserve(static_cast<std::size_t>(calls));
        while (calls-- > 0) all.push_back(spawn(call(pool, taking(length), policy)));
        return all;
    }

    void fill(const pool_type& pool, int connections) {
        start(connections, pool, 1ms);
        time.run();
    }

    std::shared_ptr<std::set<int>> alive = std::make_shared<std::set<int>>();
    std::map<char, retry::duration> opening;
    std::map<char, error_code> refusal;
    std::size_t descriptors = 1000;
    std::size_t most_alive = 0;
    int opened = 0;
    int silent_up_to = 0;
    std::string used;
};
