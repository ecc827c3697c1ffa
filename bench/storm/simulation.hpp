#pragma once

#include <asio_retry/testing.hpp>

#include <boost/asio/co_spawn.hpp>

#include <exception>
#include <random>
#include <utility>

namespace storm {

namespace asio = boost::asio;
namespace retry = asio_retry;
using namespace std::chrono_literals;
using asio::awaitable;
using retry::error_code;
using retry::testing::async_sleep;

struct simulation {
    asio::io_context io{1};
    retry::testing::virtual_time time{io};
    std::mt19937_64 random{2024};

    void spawn(awaitable<void> task) {
        asio::co_spawn(io, std::move(task), [](const std::exception_ptr& error) {
            if (error) std::rethrow_exception(error);
        });
    }
};

} // namespace storm
