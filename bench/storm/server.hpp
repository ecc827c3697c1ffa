#pragma once

#include "simulation.hpp"

#include <boost/asio/error.hpp>

#include <algorithm>

namespace storm {

constexpr auto outage_starts = 20s;
constexpr auto outage_ends = 30s;

/// Serves 1,000 requests a second, in order, from a queue of 5,000. Like most servers it does not notice that a
/// client has timed out, and does that work anyway. While it is down it refuses connections.
class server {
public:
    static constexpr int capacity = 1000;

    explicit server(const retry::testing::virtual_time& time) : time_{&time} {}

    asio::awaitable<boost::system::error_code> request() {
        const retry::duration now = time_->elapsed();
        const bool down = now >= outage_starts && now < outage_ends;
        if (down || free_at_ - now >= queue_length * service_time) {
            co_await retry::testing::async_sleep(round_trip);
            co_return asio::error::connection_refused;
        }

        const retry::duration done = std::max(free_at_, now) + service_time;
        const bool lost_in_crash = now < outage_starts && done > outage_starts;
        free_at_ = lost_in_crash ? outage_starts : done;
        co_await retry::testing::async_sleep(free_at_ - now + round_trip);
        co_return lost_in_crash ? asio::error::connection_reset : boost::system::error_code{};
    }

private:
    static constexpr auto service_time = retry::duration{1s} / capacity;
    static constexpr auto round_trip = 5ms;
    static constexpr int queue_length = 5000;

    const retry::testing::virtual_time* time_;
    retry::duration free_at_{};
};

} // namespace storm
