#pragma once

// What the manual's blocks take for granted, and the frame of the programs that test/interop drives.

#include <asio_retry.hpp>

#include <boost/asio.hpp>

#include <functional>
#include <iostream>
#include <string>

namespace asio = boost::asio;
namespace retry = asio_retry;
using asio::awaitable;
using namespace std::chrono_literals;

/// Prints the text that `job` gives, or "error: " and the cause, on one line. Then stops `io`.
inline void print_result(asio::io_context& io, awaitable<std::string> job) {
    asio::co_spawn(io, std::move(job), [&](const std::exception_ptr& error, const std::string& text) {
        std::cout << (error ? "error: " + retry::failure{error}.message() : text) << '\n' << std::flush;
        io.stop();
    });
    io.restart();
    io.run();
}
