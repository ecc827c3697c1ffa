#pragma once

#include "harness.hpp"
#include "scenario.hpp"

#include <asio_retry/replicas.hpp>

#include <string_view>

namespace sweep {

/// One way to make a call. What is swept knows the client only through this, and through its sockets.
class client {
public:
    client() = default;
    client(const client&) = delete;
    client& operator=(const client&) = delete;
    virtual ~client() = default;

    /// Gives the response. One that only connects gives the port that it reached as the status.
    [[nodiscard]] virtual awaitable<response> call(retry::policy policy) = 0;

    [[nodiscard]] virtual bool has_pool() const { return false; }

    /// Adds a connection to the pool.
    [[nodiscard]] virtual awaitable<void> add_connection() { throw std::logic_error{"this client has no pool"}; }

    /// Destroys the pool's connections, as their owner must before their context goes.
    virtual void destroy_pool() {}

    /// Whether anything has used one of those connections since.
    [[nodiscard]] virtual bool touched_destroyed_pool() const { return false; }

    /// Null if it has none.
    [[nodiscard]] virtual const retry::replica_set<retry::host_service>* replicas() const { return nullptr; }
};

[[nodiscard]] std::unique_ptr<client> make_client(const scenario& setup, asio::io_context& io);

[[nodiscard]] std::string_view request_body(const scenario& setup);

} // namespace sweep
