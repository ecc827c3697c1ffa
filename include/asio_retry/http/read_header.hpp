#pragma once

/// @file
/// Reading a response header, for a hand-written HTTP exchange.

#include <asio_retry/detail/http/response_reader.hpp>
#include <asio_retry/http/limits.hpp>

#include ASIO_RETRY_DETAIL_ASIO(this_coro.hpp)
#include ASIO_RETRY_DETAIL_ASIO(use_awaitable.hpp)
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/error.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/read.hpp> // for the body
#include <boost/beast/http/verb.hpp>

#include <memory>

namespace asio_retry::http {
ASIO_RETRY_DETAIL_COROUTINES_BEGIN

/// Reads the final header of a response, and skips interim 1xx responses. It is for a hand-written exchange, such
/// as a streamed download.
///
/// @tparam Body The Beast body type of the parser.
/// @param stream The stream on which the request was sent.
/// @param buffer Holds unparsed bytes. Use the same one to read the body.
/// @param method The request's method, which determines whether the response can have a body.
/// @param size_limits The maximum header and body sizes. `silence` is not used.
/// @return A parser that holds the header, and is ready to read the body.
/// @throws system_error for a transport or protocol error, or a response that exceeds the limits.
///
/// @par Cancellation
/// A cancellation ends it at once, and closes any stream except a bare socket.
///
/// @par Object lifetimes
/// `stream` and `buffer` must stay alive until the operation completes.
template <class Body, class Stream>
    requires boost::beast::http::is_body_reader<Body>::value && boost::beast::is_async_stream<Stream>::value
[[nodiscard]] asio::awaitable<std::unique_ptr<boost::beast::http::response_parser<Body>>>
async_read_final_header(Stream& stream, boost::beast::flat_buffer& buffer, boost::beast::http::verb method,
                        limits size_limits = {}) {
    detail::http_stream_of<Stream> erased{stream};
    detail::response_reader_of<Body, true> reader{buffer, method, size_limits.header};
    const asio::cancellation_state caller = co_await asio::this_coro::cancellation_state;
    while (!reader.parse_header()) reader.record_read(co_await reader.read_more(erased, caller));
    reader.limit_body(size_limits.body);
    co_return std::move(reader.made);
}

ASIO_RETRY_DETAIL_COROUTINES_END
} // namespace asio_retry::http
