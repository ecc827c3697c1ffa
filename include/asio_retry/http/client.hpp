#pragma once

/// @file
/// An HTTP client with pooled connections.

#include <asio_retry/connection_pool.hpp>
#include <asio_retry/http.hpp>
#include <asio_retry/http/client_options.hpp>
#include <asio_retry/http/connection.hpp>
#include <asio_retry/replicas.hpp>

#include <boost/beast/http/message.hpp>
#include <boost/beast/http/string_body.hpp>

#include <exception>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>

namespace asio_retry::http {
class client;
} // namespace asio_retry::http

namespace asio_retry::detail {

[[nodiscard]] http::client make_client(const host_service& server, http::client_options options, transport over);

/// What `client::async_request` returns to `with`.
template <class ResponseBody, class Body, class Fields>
struct send_request {
    [[nodiscard]] auto operator()(http::connection& server) {
        return connection_traits<http::connection>::state(server).send<ResponseBody>(request, reading::everything);
    }

    void before_opening(attempt& current) const {
        if (get_own_trace(current) == nullptr) return;
        const std::string host = host_field(*setup, replica_of<host_service>(current).value);
        request.describe(current,
                         {.is_secure = setup->over.is_secure, .host = host, .base_path = setup->over.base_path});
    }

    repeatable_request<Body, Fields> request;
    const client_setup* setup; // which the pool keeps alive
};

} // namespace asio_retry::detail

namespace asio_retry::http {

/// An HTTP/1.1 client for one service, with retries, a connection pool and failover between replicas.
///
/// Use make_client() to create one from a URL, or tls_client for TLS with a replica set. It does not follow
/// redirects, and has no cookies or HTTP/2. See [HTTP](docs/http.md).
///
/// @par Thread safety
/// Copies are handles to one thread-safe state, which may be used from any execution context and may outlive them
/// all.
class client {
public:
    /// Constructs a plain HTTP client for a set of replicas. It opens no connection until a request needs one.
    /// @param executor Unused: each connection belongs to the execution context of the call that opened it.
    /// @param replicas The set, whose handle is copied.
    /// @param options The client's settings.
    /// @throws std::invalid_argument for an invalid option.
    client(const executor_or_context& executor, const replica_set<host_service>& replicas,
           client_options options = {});

    /// Constructs a plain HTTP client for one server.
    /// @param executor Unused: each connection belongs to the execution context of the call that opened it.
    /// @param server The server.
    /// @param options The client's settings.
    /// @throws std::invalid_argument for an invalid option.
    client(const executor_or_context& executor, const host_service& server, client_options options = {});

    /// Constructs a handle to the same state. A move also copies, so that no handle is ever empty.
    client(const client&) = default;
    /// Makes this a handle to the state of another.
    client& operator=(const client&) = default;
    ~client() = default;

    /// Sends a request and reads the whole response, with retries.
    ///
    /// It retries and replays as the free http::async_request does, and selects replicas as failover() does. If the
    /// policy has `hedge_after`, it hedges a GET, HEAD or OPTIONS request that has no body.
    ///
    /// @tparam ResponseBody The Beast body type of the response.
    /// @param request The request. The client sets its length, and adds `Host` if it is missing.
    /// @param retry_policy What to retry, how often and for how long.
    /// @return The response, whatever its status. That includes a retryable status on which the call gave up.
    /// @throws std::invalid_argument when awaited, and without an attempt, if the request is malformed.
    /// @throws ... What async_retry() throws, for any other failure.
    ///
    /// @par Cancellation
    /// A cancellation closes the connection and ends the call at once.
    ///
    /// @par Object lifetimes
    /// The call owns its arguments and shares the client's state, so this handle need not outlive it.
    template <class ResponseBody = boost::beast::http::string_body, class Body, class Fields>
        requires boost::beast::http::is_body_reader<ResponseBody>::value
    [[nodiscard]] asio::awaitable<boost::beast::http::response<ResponseBody>>
    async_request(boost::beast::http::request<Body, Fields> request, policy retry_policy = {}) const {
        return start<ResponseBody>(detail::response_form{}, std::move(request), std::move(retry_policy));
    }

    /// Sends a request with retries, and returns a failure instead of throwing it.
    /// @param request The request.
    /// @param retry_policy What to retry, how often and for how long.
    /// @return The outcome. Giving up on a retryable status is a failure, and outcome::last_result holds that
    ///     response.
    template <class ResponseBody = boost::beast::http::string_body, class Body, class Fields>
        requires boost::beast::http::is_body_reader<ResponseBody>::value
    [[nodiscard]] asio::awaitable<outcome<boost::beast::http::response<ResponseBody>>>
    async_request(boost::beast::http::request<Body, Fields> request, policy retry_policy, as_outcome_t) const {
        return start<ResponseBody>(detail::outcome_form{}, std::move(request), std::move(retry_policy));
    }

    /// Returns an operation for async_retry() or async_hedge() that leases an http::connection for each attempt.
    ///
    /// Use it for streaming, or to build a new request in each attempt, as for a signature. It behaves as
    /// connection_pool::with does. Only a failure that the connection reports counts against the replica, unless
    /// `op` calls attempt::blame.
    ///
    /// @param op Invoked as `op(connection, attempt)` or `op(connection)`, and stored by value. It must take the
    ///     connection by reference.
    /// @throws std::invalid_argument if `op` is an empty function.
    template <connection_operation<connection> Op>
    [[nodiscard]] pool_operation<connection, host_service, std::decay_t<Op>> with(Op&& op) const {
        return {pool_, std::forward<Op>(op)};
    }

    /// @cond
    // Exists only for its compile error.
    template <class Op>
        requires(!connection_operation<Op, connection>)
    auto with(Op&& /*op*/) const {
        return detail::explain_connection_operation<connection, Op>();
    }
    /// @endcond

    /// Returns the client's replica set, for its status or to replace its replicas.
    [[nodiscard]] const replica_set<host_service>& replicas() const noexcept { return pool_->replicas; }

protected:
    /// @cond
    client(const replica_set<host_service>& replicas, client_options options, detail::transport over);
    /// @endcond

private:
    friend client detail::make_client(const host_service&, http::client_options, detail::transport);

    template <class ResponseBody, class Form, class Body, class Fields>
    [[nodiscard]] auto start(Form form, boost::beast::http::request<Body, Fields>&& request,
                             policy&& retry_policy) const {
        try {
            if (request.target().empty() && !setup_->over.base_path.empty())
                request.target("?"); // see `append_path`
            detail::send_request<ResponseBody, Body, Fields> send{{std::move(request), setup_->options.trust_keys},
                                                                  setup_.get()};
            const bool may_hedge = send.request.may_hedge();
            auto op = with(std::move(send));
            return may_hedge ? detail::hedge_driver{}(form, std::move(op), std::move(retry_policy))
                             : detail::retry_driver{}(form, std::move(op), std::move(retry_policy));
        } catch (...) {
            return detail::refused_call<boost::beast::http::response<ResponseBody>>(form, std::current_exception());
        }
    }

    std::shared_ptr<const detail::client_setup> setup_;
    std::shared_ptr<const detail::pool_state<connection, host_service>> pool_;
};

} // namespace asio_retry::http
