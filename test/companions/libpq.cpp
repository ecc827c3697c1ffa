// libpq_recipe PORT: runs each line of its input as one transaction, whose statements are separated by '|'. It
// prints "begun" and the server's process ID for each attempt, and then the result.

#include "program.hpp"

#include <manual/libpq.hpp>

#include <sstream>

int main(int argc, char** argv) try {
    asio::io_context io;
    const auto open = [](const retry::host_service& server) {
        return connect_postgres(server, "user=postgres dbname=postgres sslmode=disable gssencmode=disable");
    };
    if (argc != 2) throw std::invalid_argument{"usage: libpq_recipe PORT"};
    const pg_pool pool{retry::host_service{"127.0.0.1", argv[1]}, open};
    std::string line;
    const auto work = [&](PGconn* db) -> awaitable<void> {
        std::cout << "begun " << PQbackendPID(db) << '\n' << std::flush;
        std::istringstream statements{line};
        for (std::string statement; std::getline(statements, statement, '|');) co_await execute(db, statement);
    };
    const auto job = [&]() -> awaitable<std::string> {
        co_await transact(pool, work);
        co_return "committed";
    };
    while (std::getline(std::cin, line)) print_result(io, job());
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
