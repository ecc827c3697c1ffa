#pragma once

#include "harness.hpp"

#include <asio_retry/for_each.hpp>

#include <algorithm>
#include <map>
#include <set>
#include <string>

/// What a stage's service does with one attempt.
struct reply {
    retry::duration takes = 10ms;
    error_code fails{};
    retry::duration hint{};
    bool commits = false;
};

/// A retryable answer, such as a 500.
inline const error_code busy = asio::error::try_again;

/// A stage over the numbers below `count`, on virtual time, with a record of all that it did.
struct stage_fixture : on_virtual_time {
    struct attempt_made {
        std::vector<int> items;
        retry::duration at;
        std::string key;
        int beside = 0; // other attempts that were running
    };
    struct sunk_item {
        int item = 0;
        retry::report report;
        retry::duration at;
    };

    int count = 100;
    retry::policy policy = retry::policy{}.seed(1);
    std::function<reply(int item)> service = [](int) { return reply{}; };
    /// For a batch as a whole. If that does not fail, `service` gives each item's code.
    std::function<reply(std::span<const int>)> bulk_service = [](std::span<const int>) { return reply{}; };
    /// If set, the source or the sink is a coroutine that awaits this first.
    std::function<awaitable<void>(int item)> before_read;
    std::function<awaitable<void>(int item)> before_sink;
    bool takes_keys = false;

    int taken = 0;
    int most_held = 0;
    int running = 0;
    std::vector<attempt_made> attempts;
    std::vector<sunk_item> sunk;

    awaitable<retry::for_each_report> stage(retry::for_each_options options = {});
    awaitable<retry::for_each_report> batches(retry::batch_options options = {});

    [[nodiscard]] bool between(retry::duration from, retry::duration to) const {
        return time.elapsed() >= from && time.elapsed() < to;
    }
    [[nodiscard]] std::set<int> failed() const;
    [[nodiscard]] int attempts_of(int item) const;
    [[nodiscard]] int attempts_between(retry::duration from, retry::duration to) const;
    /// Each item taken was sunk once, in order if that is asked, and no attempt is running.
    [[nodiscard]] bool is_whole(bool ordered = false) const;

private:
    awaitable<std::optional<int>> read();
    awaitable<error_code> make(std::vector<int> items, reply planned, retry::attempt& attempt);
    awaitable<std::vector<error_code>> send(std::span<const int> items, retry::attempt& attempt);
    awaitable<void> sink(int item, retry::outcome<error_code> ended);
    std::optional<int> next();

    bool in_sink_ = false;
};
