#pragma once

#include "../support/command_line.hpp"
#include "connection.hpp"

#include <asio_retry.hpp>

#include <boost/asio/io_context.hpp>
#include <boost/asio/strand.hpp>

#include <iostream>

namespace example {

namespace retry = asio_retry;

/// A listening socket, whose clients `answer` serves. It must outlive the context's `run()`.
class listener {
public:
    /// A connection needs a strand only if several threads run the context.
    listener(asio::io_context& io, int threads, const address& local, server clients)
        : io_{&io}, needs_strands_{threads > 1}, clients_{std::move(clients)},
          acceptor_{io, tcp::resolver{io}.resolve(local.host, local.port).begin()->endpoint()} {}

    [[nodiscard]] tcp::endpoint endpoint() const { return acceptor_.local_endpoint(); }

    /// Ends `accept_clients`, on whose strand it must be called, once the server is draining.
    void close() { acceptor_.close(); }

    /// Throws if the acceptor becomes unusable.
    awaitable<void> accept_clients() {
        // Out of descriptors, an accept fails at once and the client stays queued. A bare loop would spin.
        const auto patiently = retry::policy{}
                                   .name("accept")
                                   .unlimited_attempts()
                                   .backoff(retry::constant(std::chrono::milliseconds{200}))
                                   .retry_if(acceptor_is_usable)
                                   .stop_on(clients_.draining)
                                   .on_event([](const retry::event& event) {
                                       if (event.kind == retry::event_kind::retrying)
                                           retry::log_to{std::cerr}(event);
                                   });
        const auto accept = [this] { return acceptor_.async_accept(executor_for_client(), asio::deferred); };
        for (;;) {
            auto accepted = co_await retry::async_retry(accept, patiently, retry::as_outcome);
            if (!accepted && clients_.draining.stop_requested()) co_return;
            std::make_shared<connection>(std::move(accepted).value(), clients_)->start();
        }
    }

private:
    /// Any other error from an accept is about one client, or a shortage that will pass.
    static bool acceptor_is_usable(const retry::failure& failed) {
        const auto code = failed.code();
        return code != asio::error::operation_aborted && code != asio::error::bad_descriptor &&
               code != asio::error::not_socket && code != asio::error::invalid_argument;
    }

    [[nodiscard]] asio::any_io_executor executor_for_client() const {
        if (needs_strands_) return asio::make_strand(*io_);
        return io_->get_executor();
    }

    asio::io_context* io_;
    bool needs_strands_;
    server clients_;
    tcp::acceptor acceptor_;
};

} // namespace example
