#pragma once

#include "time_source.hpp"

#include ASIO_RETRY_DETAIL_ASIO(steady_timer.hpp)

#include <utility>

namespace ASIO_RETRY_NAMESPACE::detail {

/// A timer on the clock that calls use: a `steady_timer`, unless time is simulated. One wait at a time.
class timer {
public:
    explicit timer(const asio::any_io_executor& executor)
        : timer_{executor}, simulated_{time_source::of(executor)} {}
    timer(const timer&) = delete;
    timer& operator=(const timer&) = delete;
    // NOLINTNEXTLINE(bugprone-exception-escape): only a simulation can throw, when out of memory
    ~timer() {
        if (simulated_ != nullptr) simulated_->cancel({timer_.expiry(), ticket_});
    }

    /// Cancels any earlier wait.
    template <class Handler>
    void async_wait(time_point until, Handler on_wake) {
        if (simulated_ != nullptr) {
            simulated_->cancel({timer_.expiry(), ticket_});
            timer_.expires_at(until); // stores `until` for `cancel`
            ticket_ = simulated_->wait(until, timer_.get_executor(), std::move(on_wake)).second;
        } else {
            timer_.expires_at(until);
            timer_.async_wait(std::move(on_wake));
        }
    }

    void cancel() {
        if (simulated_ != nullptr) return simulated_->cancel({timer_.expiry(), ticket_});
        timer_.cancel();
    }

private:
    asio::steady_timer timer_;
    time_source* simulated_;
    std::uint64_t ticket_ = 0;
};

} // namespace ASIO_RETRY_NAMESPACE::detail
