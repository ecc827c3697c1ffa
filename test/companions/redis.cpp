// redis_recipe PORT once|repeat SECONDS COMMAND...: runs the command, and prints its integer reply.

#include "program.hpp"

#include <manual/redis.hpp>

#include <boost/redis/src.hpp>

#include <vector>

int main(int argc, char** argv) try {
    const std::vector<std::string> given{argv + 1, argv + argc};
    redis::config config;
    config.addr.port = given.at(0);
    config.reconnect_wait_interval = 50ms;
    redis::request command;
    command.push_range(given.at(3), given.begin() + 4, given.end());

    asio::io_context io;
    redis::connection connection{io};
    connection.async_run(config, asio::detached);
    const auto job = [&]() -> awaitable<std::string> {
        const std::chrono::seconds limit{std::stoi(given.at(2))};
        co_return std::to_string(co_await run_command<int>(connection, command, limit, given.at(1) == "repeat"));
    };
    print_result(io, job());
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
