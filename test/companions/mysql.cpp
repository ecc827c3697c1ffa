// mysql_recipe PORT STATEMENT...: runs the statements as one transaction, and prints "begun" for each attempt.
// It does so again, on the same pool, for each line of its input.

#include "program.hpp"

#include <manual/mysql.hpp>

#include <vector>

int main(int argc, char** argv) try {
    const std::vector<std::string> statements{argv + 2, argv + argc};
    mysql::connect_params account;
    account.username = "root";
    account.database = "bank";

    asio::io_context io;
    const auto open = [&](const retry::host_service& server) { return log_in(server, account); };
    const mysql_pool pool{retry::host_service{"127.0.0.1", argv[1]}, open};
    const auto work = [&](mysql::any_connection& connection) -> awaitable<void> {
        std::cout << "begun\n" << std::flush;
        mysql::results ignored;
        for (const std::string& statement : statements) co_await connection.async_execute(statement, ignored);
    };
    const auto job = [&]() -> awaitable<std::string> {
        co_await transact(pool, work);
        co_return "committed";
    };
    print_result(io, job());
    for (std::string line; std::getline(std::cin, line);) print_result(io, job());
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
