#pragma once

#include "listener.hpp"

#include <boost/asio/signal_set.hpp>

#include <csignal>
#include <exception>
#include <list>
#include <thread>
#include <vector>

namespace example {

/// The threads and listeners of a server. On SIGINT or SIGTERM it lets the requests in flight finish.
class service {
public:
    explicit service(int threads) : threads_{threads}, io_{threads} {}

    [[nodiscard]] asio::io_context& context() noexcept { return io_; }

    /// Gives the address that it took. No client is served before `run`.
    tcp::endpoint listen(const std::string& address, request_handler answer) {
        return listeners_
            .emplace_back(io_, threads_, parse_listening_address(address),
                          server{std::move(answer), drain_.get_token()})
            .endpoint();
    }

    /// Runs a task until the service drains, and then cancels it.
    void run_alongside(awaitable<void> task) { spawn(std::move(task), task_signals_.emplace_back().slot()); }

    /// Returns when it has drained. If a listener or a task fails, it drains and then throws that failure.
    void run() {
        for (listener& one : listeners_) spawn(one.accept_clients(), {});
        signals_.async_wait([this](beast::error_code, int) { drain(); });
        {
            std::vector<std::jthread> pool;
            for (int i = 1; i < threads_; ++i) pool.emplace_back([this] { io_.run(); });
            io_.run();
        }
        if (failure_) std::rethrow_exception(failure_);
    }

private:
    void spawn(awaitable<void> task, asio::cancellation_slot slot) {
        asio::co_spawn(strand_, std::move(task),
                       asio::bind_cancellation_slot(slot, [this](std::exception_ptr error) {
                           if (!error || failure_ || drain_.stop_requested()) return;
                           failure_ = std::move(error);
                           signals_.cancel();
                       }));
    }

    void drain() {
        signals_.clear(); // a second signal ends the process
        drain_.request_stop();
        for (listener& one : listeners_) one.close();
        for (auto& signal : task_signals_) signal.emit(asio::cancellation_type::terminal);
    }

    int threads_;
    asio::io_context io_;
    std::list<asio::cancellation_signal> task_signals_; // each holds the strand, so the context must outlive it
    asio::strand<asio::io_context::executor_type> strand_{io_.get_executor()};
    asio::signal_set signals_{strand_, SIGINT, SIGTERM};
    std::stop_source drain_;
    std::list<listener> listeners_;
    std::exception_ptr failure_;
};

} // namespace example
