#include "address_history.hpp"
#include "name_lookup.hpp"

#include <asio_retry/async_hedge.hpp>
#include <asio_retry/detail/net/address_text.hpp>
#include <asio_retry/detail/platform/keep_alive.hpp>
#include <asio_retry/tcp.hpp>

#include ASIO_RETRY_DETAIL_ASIO(redirect_error.hpp)

#include <algorithm>
#include <limits>
#include <optional>
#include <sstream>
#include <stdexcept>

namespace ASIO_RETRY_NAMESPACE {
namespace {

using asio::ip::tcp;

constexpr std::chrono::milliseconds connection_attempt_delay{250};
/// The usual default, 2 hours, is longer than a NAT or a load balancer remembers an idle connection.
constexpr std::chrono::seconds keep_alive_idle_time{60};

/// Alternates the families, starting with the resolver's first address and keeping its order within each.
detail::addresses interleave_families(detail::addresses addresses) {
    for (auto next = addresses.begin() + 1; next != addresses.end(); ++next) {
        const auto other = std::find_if(next, addresses.end(),
                                        [&](const auto& one) { return one.protocol() != (next - 1)->protocol(); });
        if (other == addresses.end()) break;
        std::rotate(next, other, other + 1);
    }
    return addresses;
}

/// If nothing listens on a local port, the system may choose that port as the source port, and the socket then
/// connects to itself.
error_code reject_self_connection(tcp::socket& socket) {
    error_code ignored_error; // the first read or write reports a broken connection
    const tcp::endpoint local = socket.local_endpoint(ignored_error);
    if (ignored_error || local != socket.remote_endpoint(ignored_error)) return {};
    // NOLINTNEXTLINE(bugprone-unused-return-value): the error is also in `ignored_error`
    socket.set_option(tcp::socket::linger{true, 0},
                      ignored_error); // otherwise the port would still be in use when its server starts
    return asio::error::connection_refused;
}

/// Connects to one address per attempt, and stores the first transient error, or else the first error.
class address_connector {
public:
    address_connector(asio::any_io_executor owner, detail::addresses addresses,
                      const detail::parent_context& parent)
        : owner_{std::move(owner)}, addresses_{interleave_families(std::move(addresses))},
          parent_{addresses_.size() > 1 ? parent : detail::parent_context{}} {
        sort_by_last_use(parent_, addresses_);
    }

    asio::awaitable<tcp::socket> operator()(attempt& current) {
        const tcp::endpoint& address = addresses_[static_cast<std::size_t>(current.number() - 1)];
        record_address_use(parent_, address);
        tcp::socket socket{owner_};
        detail::get_state(current).annotations.is_connect = true;
        current.blame(party::replica);
        error_code failed;
        co_await socket.async_connect(address, asio::redirect_error(asio::use_awaitable, failed));
        if (!failed) failed = reject_self_connection(socket);
        if (!failed) {
            // NOLINTNEXTLINE(bugprone-unused-return-value): if it has gone, the first read or write will say so
            socket.set_option(tcp::socket::keep_alive{true}, failed);
            detail::set_keep_alive_idle_time(socket.native_handle(), keep_alive_idle_time);
            co_return socket;
        }

        if (!code_ || (is_transient(failure{failed}) && !is_transient(failure{code_}))) {
            code_ = failed;
            failed_address_ = address;
        }
        throw system_error{failed};
    }

    [[noreturn]] void throw_failure() const {
        std::ostringstream context;
        context.imbue(std::locale::classic());
        context << "connect to " << failed_address_;
        throw system_error{code_, context.str()};
    }

private:
    asio::any_io_executor owner_;
    detail::addresses addresses_;
    detail::parent_context parent_; // null for a single address, which needs no history
    error_code code_;
    tcp::endpoint failed_address_;
};

asio::awaitable<tcp::socket> connect_to_any(detail::socket_owner owner, detail::addresses addresses) {
    detail::coroutine_fields caller{};
    co_await detail::find_fields<>{&caller};
    if (!owner) owner = *caller.executor;
    if (addresses.empty()) throw system_error{asio::error::host_not_found, "no address to connect to"};

    // Staggered connections are a hedged call in which each attempt has its own address.
    policy connect_policy =
        policy{}.max_attempts(addresses.size()).backoff(constant(duration::zero())).retry_on<system_error>();
    if (addresses.size() > 1)
        connect_policy = connect_policy.hedge_after(connection_attempt_delay, std::numeric_limits<int>::max());
    const detail::parent_context parent = detail::find_parent_context(caller);
    const detail::phase_scope connecting{parent, detail::attempt_phase::connect};
    address_connector connector{*std::move(owner), std::move(addresses), parent};
    auto connected = co_await async_hedge(std::ref(connector), connect_policy, as_outcome);
    if (connected.report().reason == end_reason::attempts_exhausted) connector.throw_failure();
    if (connected.report().reason == end_reason::deadline_exceeded) throw system_error{asio::error::timed_out};
    co_return std::move(connected).value();
}

asio::awaitable<tcp::socket> connect_to_name(detail::socket_owner owner, std::string host, std::string service) {
    detail::coroutine_fields caller{};
    co_await detail::find_fields<>{&caller};
    const detail::phase_scope looking_up{detail::find_parent_context(caller), detail::attempt_phase::lookup};
    detail::addresses found = co_await detail::async_lookup(std::move(host), std::move(service));
    co_return co_await connect_to_any(std::move(owner), std::move(found));
}

} // namespace

asio::awaitable<tcp::socket> connect_tcp(std::vector<tcp::endpoint> addresses) {
    return connect_to_any({}, std::move(addresses));
}

asio::awaitable<tcp::socket> connect_tcp(std::string_view host, std::string_view service) {
    return detail::connect_tcp_on({}, host, service);
}

asio::awaitable<tcp::socket> detail::connect_tcp_on(socket_owner owner, std::string_view host,
                                                    std::string_view service) {
    std::string name = detail::normalize_host(host);
    std::string port = detail::trim_whitespace(service);
    if (name.empty() || port.empty() || (name + port).find('\0') != std::string::npos) {
        throw std::invalid_argument{
            "asio_retry: connect_tcp needs a host and a service, neither empty nor with a NUL"};
    }

    if (const auto known = numeric_address(name, port)) return connect_to_any(std::move(owner), {*known});
    return connect_to_name(std::move(owner), std::move(name), std::move(port));
}

} // namespace ASIO_RETRY_NAMESPACE
