#pragma once

#include <utility>

#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/signal_set.hpp>

#include <csignal>

namespace example {

/// For a program that must clean up: adds the other signals that are sent to end a process. One that is being
/// ignored, as SIGHUP is under `nohup`, stays so.
inline void add_other_ending_signals(boost::asio::signal_set& signals) {
    for (const int number : {SIGHUP, SIGQUIT, SIGALRM, SIGUSR1, SIGUSR2, SIGXCPU}) {
        struct sigaction current{};
        if (sigaction(number, nullptr, &current) == 0 && current.sa_handler != SIG_IGN) signals.add(number);
    }
}

/// Runs `task` on this thread, and cancels it on one of `signals`. Gives the signal that cut it short, or 0.
/// Otherwise throws what the task threw.
[[nodiscard]] inline int run_until_signalled(boost::asio::io_context& io, boost::asio::signal_set& signals,
                                             boost::asio::awaitable<void> task) {
    namespace asio = boost::asio;
    asio::cancellation_signal cancel;
    int received = 0;
    std::exception_ptr thrown;

    asio::co_spawn(io, std::move(task), asio::bind_cancellation_slot(cancel.slot(), [&](std::exception_ptr error) {
                       thrown = std::move(error);
                       io.stop();
                   }));
    signals.async_wait([&](boost::system::error_code aborted, int number) {
        if (aborted) return;
        received = number;
        cancel.emit(asio::cancellation_type::terminal);
    });
    io.run();

    if (thrown && received == 0) std::rethrow_exception(thrown);
    return thrown ? received : 0;
}

} // namespace example
