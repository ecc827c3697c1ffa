// Sends GET requests through an http::tls_client, for the interop tests.

#include "../../example/support/command_line.hpp"

#include <asio_retry/http/tls_client.hpp>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/use_future.hpp>
#include <boost/beast/http/empty_body.hpp>

#include <iostream>

namespace asio = boost::asio;
namespace http = boost::beast::http;
namespace po = example::po;
namespace retry = asio_retry;

namespace {

asio::awaitable<void> send_in_turn(retry::http::tls_client client, int count) {
    const auto policy = retry::policy{}.on_event(retry::log_to{std::cerr});
    const http::request<http::empty_body> request{http::verb::get, "/small", 11};
    for (int sent = 0; sent < count; ++sent) {
        const auto response = co_await client.async_request(request, policy);
        std::cout << response.result_int() << '\n';
    }
}

int send_requests(const po::variables_map& given) {
    asio::ssl::context trust{asio::ssl::context::tls_client};
    for (const auto& file : given["trust"].as<std::vector<std::string>>()) trust.load_verify_file(file);
    // The replicas take turns, and one that is ejected stays so however slowly the test runs.
    const retry::replica_set replicas{
        example::servers(given, "replica"),
        {.choice = retry::replica_choice::round_robin, .eject_for = retry::constant(std::chrono::hours{1})}};

    asio::io_context io;
    const retry::http::tls_client client{io, trust, replicas};
    auto done = asio::co_spawn(io, send_in_turn(client, example::count(given, "count")), asio::use_future);
    io.run();
    done.get();
    for (const auto& replica : replicas.status()) {
        if (replica.ejected) std::cout << "ejected " << replica.value << '\n';
    }
    return 0;
}

} // namespace

int main(int argc, char** argv) {
    po::options_description options;
    auto add = options.add_options();
    add("replica", po::value<std::vector<std::string>>()->required(), "HOST:PORT, once for each");
    add("trust", po::value<std::vector<std::string>>()->required(), "a certificate's file, once for each");
    add("count", po::value<int>()->required(), "how many requests to send");
    return example::run_program(argc, argv, "Prints each status, and then the replicas that were ejected.\n",
                                options, {}, send_requests);
}
