// Each way to make a call. Only this file compiles Beast's and OpenSSL's streams.

#include "client.hpp"
#include "peer.hpp"

#include <asio_retry/http.hpp>
#include <asio_retry/http/tls_client.hpp>
#include <asio_retry/ssl.hpp>

#include <boost/asio/write.hpp>

#include <array>
#include <list>

namespace sweep {
namespace {

namespace http = boost::beast::http;
using asio::ip::tcp;

/// The body's is far above any flood, which only time may end.
constexpr retry::http::limits limits{.header = 2048, .body = std::uint64_t{1} << 40U};

std::string service() { return std::to_string(port_of(address::listening)); }

asio::ssl::context& trusting_context() {
    static asio::ssl::context context = [] {
        asio::ssl::context made{asio::ssl::context::tls_client};
        trust_peer(made.native_handle());
        return made;
    }();
    return context;
}

struct plain {
    using stream = tcp::socket;
    static awaitable<stream> connect() { return retry::connect_tcp("127.0.0.1", service()); }
    static stream unconnected(asio::io_context& io) { return stream{io}; }
};

struct secure {
    using stream = asio::ssl::stream<tcp::socket>;
    static awaitable<stream> connect() {
        return retry::ssl::connect_tls(trusting_context(), "127.0.0.1", service());
    }
    static stream unconnected(asio::io_context& io) { return stream{io, trusting_context()}; }
};

using step = std::function<awaitable<response>()>;

awaitable<response> with_retries(step attempt, const retry::policy& policy) {
    return retry::async_retry(std::move(attempt), policy.retry_if(retry::http::is_transient));
}

template <class Stream>
awaitable<response> port_reached(awaitable<Stream> connecting) {
    Stream stream = co_await std::move(connecting);
    co_return response{stream.lowest_layer().remote_endpoint().port()};
}

class only_connecting final : public client {
public:
    explicit only_connecting(const scenario& setup) : tls_{setup.tls} {
        for (const address one : setup.addresses)
            endpoints_.emplace_back(asio::ip::address_v4::loopback(), port_of(one));
    }

    awaitable<response> call(retry::policy policy) override {
        if (tls_) return with_retries([] { return port_reached(secure::connect()); }, policy);
        return with_retries([this] { return port_reached(retry::connect_tcp(endpoints_)); }, policy);
    }

private:
    bool tls_;
    std::vector<tcp::endpoint> endpoints_;
};

http::request<http::string_body> request_of(const scenario& setup) {
    http::request<http::string_body> request{http::string_to_verb(setup.method), "/", 11};
    request.set(http::field::host, "127.0.0.1");
    request.body() = request_body(setup);
    return request;
}

awaitable<response> summary_of(awaitable<http::response<http::string_body>> call) {
    const auto given = co_await std::move(call);
    response summary{given.result_int(), given.body()};
    co_return summary;
}

template <class Transport>
class fresh_connections final : public client {
public:
    explicit fresh_connections(const scenario& setup) : setup_{&setup} {}

    awaitable<response> call(retry::policy policy) override {
        return summary_of(retry::http::async_request(&Transport::connect, request_of(*setup_), policy, limits));
    }

private:
    const scenario* setup_;
};

/// A pool like the manual's, which lends any connection that is open.
template <class Transport>
class borrowed_connections final : public client {
public:
    explicit borrowed_connections(const scenario& setup) : setup_{&setup} {}

    awaitable<response> call(retry::policy policy) override {
        return summary_of(
            retry::http::async_request([this] { return lend(); }, request_of(*setup_), policy, limits));
    }

    [[nodiscard]] bool has_pool() const override { return true; }

    awaitable<void> add_connection() override {
        stream connected = co_await Transport::connect();
        pool_.emplace_back(std::move(connected));
    }

    /// Puts an open socket of another context at each address, so that a late close shows without a sanitizer.
    void destroy_pool() override {
        for (auto& place : pool_) {
            if (!elsewhere_) elsewhere_.emplace();
            place.emplace(Transport::unconnected(*elsewhere_)).lowest_layer().open(tcp::v4());
        }
    }

    [[nodiscard]] bool touched_destroyed_pool() const override {
        return std::ranges::any_of(pool_, [](const auto& place) { return !place->lowest_layer().is_open(); });
    }

private:
    using stream = typename Transport::stream;

    awaitable<stream*> lend() {
        for (auto& place : pool_) {
            if (place->lowest_layer().is_open()) co_return &*place;
        }
        co_await add_connection();
        co_return &*pool_.back();
    }

    const scenario* setup_;
    std::optional<asio::io_context> elsewhere_;
    std::list<std::optional<stream>> pool_;
};

awaitable<response> download(retry::http::connection& server) {
    http::request<http::string_body> get{http::verb::get, "/", 11};
    const auto header = co_await server.async_open(std::move(get));
    response summary{header.result_int()};
    std::array<char, 1500> piece{};
    while (const std::size_t size = co_await server.async_read_body(asio::buffer(piece))) {
        summary.body.append(piece.data(), size);
    }
    co_return summary;
}

awaitable<response> get_by_hand(tcp::socket& socket, retry::attempt& attempt) {
    constexpr std::string_view get = "GET / HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n";
    co_await asio::async_write(socket, asio::buffer(get), asio::use_awaitable);
    boost::beast::flat_buffer buffer{std::size_t{16} * 1024};
    const auto parser =
        co_await retry::http::async_read_final_header<http::string_body>(socket, buffer, http::verb::get, limits);
    if (const error_code status = retry::http::check_status(parser->get(), attempt)) throw system_error{status};
    co_await http::async_read(socket, buffer, *parser, asio::use_awaitable);
    response summary{parser->get().result_int(), parser->get().body()};
    if (!parser->keep_alive() || summary.status == 101) socket.close();
    co_return summary;
}

/// `http::client` or `http::tls_client`. The handle outlives the context, unless the scenario drops it.
class library_client final : public client {
public:
    library_client(const scenario& setup, asio::io_context& io)
        : setup_{&setup}, replicas_{servers(setup), {.choice = retry::replica_choice::in_order, .eject_after = 1}} {
        const retry::http::client_options options{.limits = limits};
        if (setup.tls) {
            handle_ = std::make_shared<retry::http::tls_client>(io, trusting_context(), replicas_, options);
        } else {
            handle_ = std::make_shared<retry::http::client>(io, replicas_, options);
        }
    }

    awaitable<response> call(retry::policy policy) override {
        if (setup_->pool_use == use::stream)
            return retry::async_retry(handle_->with(download), policy.idempotent());
        if (setup_->pool_use == use::own_sockets) {
            return retry::async_retry(sockets_.with(get_by_hand), policy.retry_if(retry::http::is_transient));
        }
        auto request = handle_->async_request(request_of(*setup_), policy);
        if (setup_->drops_client) handle_.reset();
        return summary_of(std::move(request));
    }

    [[nodiscard]] bool has_pool() const override { return !setup_->drops_client; }

    awaitable<void> add_connection() override {
        if (setup_->pool_use != use::request) {
            co_await call(every_second(1));
            co_return;
        }
        auto first = request_of(*setup_);
        if (first.method() == http::verb::connect) first.method(http::verb::get); // a tunnel is never kept
        auto request = handle_->async_request(std::move(first), every_second(1));
        co_await std::move(request);
    }

    [[nodiscard]] const retry::replica_set<retry::host_service>* replicas() const override { return &replicas_; }

private:
    static std::vector<retry::host_service> servers(const scenario& setup) {
        std::vector<retry::host_service> all;
        all.reserve(setup.addresses.size());
        for (const address one : setup.addresses) all.emplace_back("127.0.0.1", std::to_string(port_of(one)));
        return all;
    }

    const scenario* setup_;
    retry::replica_set<retry::host_service> replicas_;
    std::shared_ptr<retry::http::client> handle_;
    retry::connection_pool<tcp::socket> sockets_{replicas_,
                                                 [](const auto& one) { return retry::connect_tcp(one); }};
};

/// Makes another client's call the operation of an outer one, which would retry any failure that it may.
class nested_call final : public client {
public:
    explicit nested_call(std::unique_ptr<client> inner) : inner_{std::move(inner)} {}

    awaitable<response> call(retry::policy policy) override {
        return with_retries([this] { return inner_->call(every_second(2)); },
                            policy.retry_on<retry::retry_error>());
    }

    [[nodiscard]] bool has_pool() const override { return inner_->has_pool(); }
    awaitable<void> add_connection() override { return inner_->add_connection(); }
    void destroy_pool() override { inner_->destroy_pool(); }
    [[nodiscard]] bool touched_destroyed_pool() const override { return inner_->touched_destroyed_pool(); }
    [[nodiscard]] const retry::replica_set<retry::host_service>* replicas() const override {
        return inner_->replicas();
    }

private:
    std::unique_ptr<client> inner_;
};

template <template <class> class Client>
std::unique_ptr<client> on_its_transport(const scenario& setup) {
    if (setup.tls) return std::make_unique<Client<secure>>(setup);
    return std::make_unique<Client<plain>>(setup);
}

std::unique_ptr<client> make_unnested(const scenario& setup, asio::io_context& io) {
    switch (setup.made) {
    case way::fresh_connection: return on_its_transport<fresh_connections>(setup);
    case way::borrowed_connection: return on_its_transport<borrowed_connections>(setup);
    case way::client: return std::make_unique<library_client>(setup, io);
    case way::connect_tcp:
    case way::connect_tls: break;
    }
    return std::make_unique<only_connecting>(setup);
}

} // namespace

std::unique_ptr<client> make_client(const scenario& setup, asio::io_context& io) {
    if (setup.nested) return std::make_unique<nested_call>(make_unnested(setup, io));
    return make_unnested(setup, io);
}

std::string_view request_body(const scenario& setup) {
    // Numbered, so that a part that is lost or sent twice shows.
    static const std::string large = [] {
        std::string text;
        for (int line = 0; text.size() < std::size_t{128} * 1024; ++line) text += std::to_string(line) + '\n';
        return text;
    }();
    if (setup.large) return large;
    return setup.method == "POST" ? "pay 10" : "";
}

} // namespace sweep
