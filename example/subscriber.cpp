// Prints the messages of a Redis channel, and reconnects for ever.

#include "subscriber/resp.hpp"
#include "support/command_line.hpp"
#include "support/signals.hpp"

#include <asio_retry.hpp>
#include <asio_retry/replicas.hpp>

#include <boost/asio/experimental/awaitable_operators.hpp>
#include <boost/asio/read.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <iostream>

namespace asio = boost::asio;
namespace retry = asio_retry;
namespace resp = example::resp;
using asio::awaitable;
using asio::use_awaitable;
using namespace std::chrono_literals;
using namespace asio::experimental::awaitable_operators;

namespace {

constexpr std::string_view usage = R"(usage: subscriber CHANNEL --endpoint HOST:PORT... [options]

Prints each message on a line of its own. The first endpoint is the primary, and the others are its standbys.
After a failure it moves at once to the first that it has not tried, and waits only when it has tried them all.
Redis does not keep what is published in between. A password is read from REDISCLI_AUTH.
Exit status: 0 ended by SIGINT or SIGTERM, 1 refused for good, 2 bad usage.
)";

struct settings {
    std::string channel;
    std::string password;
    retry::duration heartbeat{};
};

/// An error that Redis sent.
struct redis_error : std::runtime_error {
    using runtime_error::runtime_error;
};

/// The server is cut off from what is published, so another endpoint may do better.
bool is_out_of_service(std::string_view error) {
    return error.starts_with("LOADING") || error.starts_with("MASTERDOWN") || error.starts_with("CLUSTERDOWN");
}

/// NOAUTH, WRONGPASS, NOPERM and the like will not get better.
bool will_pass(const retry::failure& failed) {
    constexpr std::array passing{"BUSY", "MISCONF", "NOREPLICAS", "OOM", "TRYAGAIN", "ERR max number of clients"};
    const auto* error = failed.as<redis_error>();
    const std::string_view text = error != nullptr ? error->what() : "";
    return is_out_of_service(text) ||
           std::ranges::any_of(passing, [&](const char* start) { return text.starts_with(start); });
}

/// One attempt: a connection, for as long as it lasts.
class session {
public:
    session(const settings& config, const retry::host_service& server) : config_{&config}, server_{&server} {}

    awaitable<void> run() {
        // `||` waits for the first side to return. If listen() threw instead, its error would be lost.
        const auto ended = co_await (listen() || keep_watch());
        if (ended.index() == 0) std::rethrow_exception(std::get<0>(ended));
        throw boost::system::system_error{asio::error::timed_out, "no heartbeat"};
    }

private:
    awaitable<std::exception_ptr> listen() {
        try {
            auto socket = co_await retry::connect_tcp(*server_);
            // Redis accepts SUBSCRIBE while it is loading. Only the PING shows that it is ready.
            std::string hello = config_->password.empty() ? "" : resp::command({"AUTH", config_->password});
            hello += resp::command({"SUBSCRIBE", config_->channel}) + ping_;
            co_await asio::async_write(socket, asio::buffer(hello), use_awaitable);
            socket_.emplace(std::move(socket));

            for (std::string received;;) {
                co_await asio::async_read(*socket_, asio::dynamic_buffer(received), asio::transfer_at_least(1),
                                          use_awaitable);
                heard_ = true;
                std::string_view unread = received;
                while (const auto reply = resp::take_reply(unread)) handle(*reply);
                received.erase(0, received.size() - unread.size());
            }
        } catch (...) {
            co_return std::current_exception();
        }
    }

    /// Returns when a whole heartbeat has passed in silence. A frozen server still accepts connections.
    awaitable<void> keep_watch() {
        asio::steady_timer timer{co_await asio::this_coro::executor};
        for (;;) {
            timer.expires_after(config_->heartbeat);
            co_await timer.async_wait(use_awaitable);
            if (!std::exchange(heard_, false)) co_return;
            // If the write fails, so does the read in listen().
            if (socket_) co_await asio::async_write(*socket_, asio::buffer(ping_), asio::as_tuple(use_awaitable));
        }
    }

    void handle(const resp::reply& reply) {
        if (reply.is_error && (!subscribed_ || is_out_of_service(reply.parts[0])))
            throw redis_error{reply.parts[0]};
        if (reply.parts.size() == 3 && reply.parts[0] == "message") {
            if (!(std::cout << example::printable(reply.parts[2]) << '\n' << std::flush)) {
                throw std::runtime_error{"cannot write to the standard output"};
            }
        } else if (reply.parts.size() == 3 && reply.parts[0] == "subscribe") {
            subscribed_ = true;
        } else if (subscribed_) {
            handle_pong(reply);
        }
    }

    /// An error, such as MISCONF after a failed save, shows as well as a pong that the server is alive. It still
    /// delivers messages, which reconnecting would lose.
    void handle_pong(const resp::reply& reply) {
        if (!std::exchange(ready_, true)) std::cerr << "info: subscribed at " << *server_ << '\n';
        if (!std::exchange(refusing_, reply.is_error) && reply.is_error) {
            std::cerr << "warning: still subscribed, but PING is refused: " + example::printable(reply.parts[0]) +
                             '\n';
        }
    }

    const settings* config_;
    const retry::host_service* server_;
    std::string ping_ = resp::command({"PING"});
    std::optional<asio::ip::tcp::socket> socket_;
    bool heard_ = false;
    bool subscribed_ = false;
    bool ready_ = false;
    bool refusing_ = false;
};

int subscribe(const example::po::variables_map& given) {
    const auto heartbeat = std::min<std::chrono::duration<double>>(example::seconds(given, "heartbeat"), 24h);
    const char* password = std::getenv("REDISCLI_AUTH"); // NOLINT(concurrency-mt-unsafe): there is one thread
    const settings config{.channel = given["channel"].as<std::string>(),
                          .password = password != nullptr ? password : "",
                          .heartbeat = std::chrono::ceil<retry::duration>(heartbeat)};
    const retry::replica_set servers{example::servers(given, "endpoint"),
                                     {.choice = retry::replica_choice::in_order}};

    const auto policy = retry::policy{}
                            .name("redis")
                            .unlimited_attempts()
                            .backoff(retry::exponential(100ms).cap(5s).equal_jitter())
                            .reset_after(3 * config.heartbeat)       // longer than a silent server is put up with
                            .retry_on<boost::system::system_error>() // even a name that does not resolve today
                            .retry_if(will_pass)
                            .on_event(retry::log_to(std::cerr));

    const auto stay_subscribed = [&](const retry::host_service& server) -> awaitable<void> {
        session current{config, server};
        co_await current.run();
    };

    asio::io_context io;
    asio::signal_set signals{io, SIGINT, SIGTERM};
    auto for_ever = retry::async_retry(retry::failover(servers, stay_subscribed), policy);
    static_cast<void>(example::run_until_signalled(io, signals, std::move(for_ever)));
    return 0;
}

} // namespace

// NOLINTNEXTLINE(bugprone-exception-escape): formatting a default value cannot fail
int main(int argc, char** argv) {
    namespace po = example::po;
    po::options_description options;
    auto add = options.add_options();
    add("channel", po::value<std::string>()->required()->value_name("CHANNEL"), "what to subscribe to");
    add("endpoint,e", po::value<std::vector<std::string>>()->required()->value_name("HOST:PORT"),
        "a server; repeat it for each, primary first");
    add("heartbeat", po::value<double>()->default_value(5)->value_name("SECONDS"), "how often to ping");
    return example::run_program(argc, argv, usage, options, po::positional_options_description{}.add("channel", 1),
                                subscribe);
}
