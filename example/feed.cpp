// Prints the messages of a WebSocket feed. After a failure it connects and subscribes again, for ever.

#include "fetch/web_url.hpp"
#include "support/command_line.hpp"
#include "support/signals.hpp"
#include "support/trusting.hpp"

#include <asio_retry.hpp>
#include <asio_retry/ssl.hpp>
#include <asio_retry/websocket.hpp>

#include <boost/algorithm/string/predicate.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <boost/asio/detached.hpp>
#include <boost/beast/websocket/ssl.hpp>
#include <boost/beast/websocket/stream.hpp>

#include <algorithm>
#include <iostream>

namespace asio = boost::asio;
namespace retry = asio_retry;
namespace websocket = boost::beast::websocket;
using asio::awaitable;
using asio::use_awaitable;
using namespace std::chrono_literals;

namespace {

constexpr std::string_view feed_usage = R"(usage: feed URL [--subscribe TEXT]... [options]

Prints each message of a ws:// or wss:// feed on a line of its own, and reconnects for ever.
What the server sends in between is lost.
Exit status: 0 ended by SIGINT or SIGTERM, 1 refused for good, 2 bad usage.
)";

struct feed {
    example::web_url url;
    std::vector<std::string> subscriptions;
    retry::duration heartbeat;
};

/// One attempt: a connection, for as long as it lasts.
template <class Stream>
class feed_session {
public:
    feed_session(Stream connected, const feed& source, retry::attempt& attempt)
        : stream_{std::move(connected)}, source_{&source}, attempt_{&attempt} {}

    awaitable<void> run() {
        // Beast pings after half the idle timeout. A frozen server still accepts connections.
        set_timeouts(2 * source_->heartbeat);
        co_await upgrade();
        for (const std::string& text : source_->subscriptions) {
            co_await stream_.async_write(asio::buffer(text), use_awaitable);
        }
        std::cerr << "info: subscribed\n";

        proven_at_ = std::chrono::steady_clock::now() + source_->heartbeat;
        stream_.control_callback([this](websocket::frame_type kind, std::string_view /*payload*/) {
            if (kind != websocket::frame_type::close) note_sign_of_life();
        });
        const auto goodbye = attempt_->on_interrupt([this] {
            set_timeouts(1s);
            stream_.async_close(websocket::close_code::going_away, asio::detached);
        });
        for (;;) {
            if (!(std::cout << example::printable(co_await read()) << '\n' << std::flush)) {
                throw std::runtime_error{"cannot write to the standard output"};
            }
            note_sign_of_life();
        }
    }

private:
    awaitable<void> upgrade() {
        const std::string host = source_->url.host_and_port();
        const std::string target = source_->url.target();
        websocket::response_type response;
        const auto [failed] =
            co_await stream_.async_handshake(response, host, target, asio::as_tuple(use_awaitable));
        if (failed == websocket::condition::handshake_failed) {
            if (const auto status = retry::websocket::check_upgrade(response, *attempt_))
                throw retry::system_error{status};
        }
        if (failed) throw retry::system_error{failed};
    }

    awaitable<std::string> read() {
        std::string message;
        auto buffer = asio::dynamic_buffer(message);
        // The goodbye ends the read. A cancellation would break the stream before that could be sent.
        auto token = asio::bind_cancellation_slot(asio::cancellation_slot{}, asio::as_tuple(use_awaitable));
        const auto [failed, size] = co_await stream_.async_read(buffer, token);
        if (!failed) co_return message;
        if (const auto closed = retry::websocket::check_close(stream_.reason())) {
            throw retry::system_error{closed, stream_.reason().reason.c_str()};
        }
        throw retry::system_error{stream_.reason() ? websocket::error::closed : failed};
    }

    /// Progress restarts the backoff, which a server that only greets and drops must not do.
    void note_sign_of_life() {
        if (std::chrono::steady_clock::now() >= proven_at_) attempt_->progress();
    }

    void set_timeouts(retry::duration limit) {
        stream_.set_option(websocket::stream_base::timeout{
            .handshake_timeout = limit, .idle_timeout = limit, .keep_alive_pings = true});
    }

    websocket::stream<Stream, /*deflateSupported=*/false> stream_;
    const feed* source_;
    retry::attempt* attempt_;
    retry::time_point proven_at_;
};

/// A WebSocket URL is an HTTP one under another scheme.
example::web_url parse_feed_url(const std::string& given) {
    const std::string text = boost::trim_copy(given);
    const auto url =
        boost::istarts_with(text, "ws") ? example::web_url::parse("http" + text.substr(2)) : std::nullopt;
    if (!url) throw std::invalid_argument{"'" + given + "' is not a ws:// or wss:// URL"};
    if (url->has_credentials()) throw std::invalid_argument{"a name or password in the URL is not supported"};
    return *url;
}

int follow(const example::po::variables_map& given) {
    const auto heartbeat = std::min<std::chrono::duration<double>>(example::seconds(given, "heartbeat"), 24h);
    const feed source{.url = parse_feed_url(given["url"].as<std::string>()),
                      .subscriptions = given["subscribe"].as<std::vector<std::string>>(),
                      .heartbeat = std::chrono::ceil<retry::duration>(heartbeat)};
    asio::ssl::context tls = example::trusting(given);

    const auto policy = retry::policy{}
                            .name("feed")
                            .unlimited_attempts()
                            .backoff(retry::exponential(100ms).cap(30s).equal_jitter())
                            .attempt_timeout(5 * source.heartbeat) // without progress; it also bounds connecting
                            .max_retry_after(std::chrono::hours::max())
                            .retry_if(retry::websocket::is_transient)
                            .retry_on(websocket::error::closed)       // even a normal close
                            .retry_on(asio::error::operation_aborted) // Beast's own ping met the error first
                            .on_event(retry::log_to(std::cerr));

    const auto connect = [&](retry::attempt& attempt) -> awaitable<void> {
        const std::string host = source.url.host();
        const std::string port = source.url.port();
        if (source.url.is_secure()) {
            feed_session current{co_await retry::ssl::connect_tls(tls, host, port), source, attempt};
            co_await current.run();
        } else {
            feed_session current{co_await retry::connect_tcp(host, port), source, attempt};
            co_await current.run();
        }
    };

    asio::io_context io;
    asio::signal_set signals{io, SIGINT, SIGTERM};
    static_cast<void>(example::run_until_signalled(io, signals, retry::async_retry(connect, policy)));
    return 0;
}

} // namespace

// NOLINTNEXTLINE(bugprone-exception-escape): formatting a default value cannot fail
int main(int argc, char** argv) {
    namespace po = example::po;
    po::options_description options;
    auto add = options.add_options();
    add("url", po::value<std::string>()->required()->value_name("URL"), "the feed");
    add("subscribe,s", po::value<std::vector<std::string>>()->default_value({}, "")->value_name("TEXT"),
        "a message to send on every new connection; repeat it for each");
    add("heartbeat", po::value<double>()->default_value(5)->value_name("SECONDS"),
        "how long a silence earns a ping");
    add("cacert", po::value<std::string>()->value_name("PEM"), "trust these certificates instead of the system's");
    return example::run_program(argc, argv, feed_usage, options, po::positional_options_description{}.add("url", 1),
                                follow);
}
