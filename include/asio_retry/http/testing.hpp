#pragma once

/// @file
/// An HTTP client with an in-memory server, for tests. It is header-only, so that only a program that includes it
/// contains the server's code.

#include <asio_retry/detail/http/memory_stream.hpp>
#include <asio_retry/http/client.hpp>

#include <memory>
#include <utility>

namespace asio_retry::testing {

/// A coroutine that takes a `request<string_body>` and returns a `response<string_body>`.
using http_handler = detail::memory_stream::handler;

/// Returns a real HTTP client whose server is a coroutine. It opens no socket, so it follows virtual_time.
///
/// The handler runs once for each request, in the attempt's coroutine, so a timeout or a cancellation cancels it.
/// It may await async_sleep(), or throw a `system_error`. After `connection_refused` or a look-up error the request
/// counts as not sent, and after any other error as sent. A response without a length is given one. A body that is
/// shorter than its `Content-Length` is a truncated response.
///
/// @param executor Unused, as in the constructors of http::client.
/// @param handler The server. The client and its copies own it.
/// @param options As for any client, except that `proxy` is ignored. The default `Host` is `localhost`.
/// @throws std::invalid_argument if `handler` is empty or an option is invalid.
[[nodiscard]] inline http::client make_http_client(const executor_or_context& /*executor*/, http_handler handler,
                                                   http::client_options options = {}) {
    if (!handler) detail::reject_empty_function("make_http_client");
    options.proxy.reset();
    detail::transport over;
    over.open_in_memory = [handler = std::move(handler)] {
        return std::make_unique<detail::memory_stream>(handler);
    };
    over.base_path = "/";
    return detail::make_client({"localhost", "80"}, std::move(options), std::move(over));
}

} // namespace asio_retry::testing
