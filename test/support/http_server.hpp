#pragma once

#include "loopback.hpp"

#include ASIO_RETRY_DETAIL_ASIO(read.hpp)
#include ASIO_RETRY_DETAIL_ASIO(read_until.hpp)
#include ASIO_RETRY_DETAIL_ASIO(write.hpp)

#include <string>

inline std::string reply(int status, const std::string& fields = "", const std::string& body = "") {
    return "HTTP/1.1 " + std::to_string(status) + " X\r\n" + fields +
           "Content-Length: " + std::to_string(body.size()) + "\r\n\r\n" + body;
}

/// Reads one request as text, without Beast, so that the tests see what was really sent.
template <class Stream>
awaitable<std::string> read_request(Stream& stream) {
    std::string text;
    const std::size_t header =
        co_await asio::async_read_until(stream, asio::dynamic_buffer(text), "\r\n\r\n", use_awaitable);
    const std::size_t field = text.find("Content-Length: ");
    const std::size_t size = header + (field < header ? std::stoul(text.substr(field + 16)) : 0);
    if (text.size() < size) {
        co_await asio::async_read(stream, asio::dynamic_buffer(text), asio::transfer_exactly(size - text.size()),
                                  use_awaitable);
    }
    co_return text;
}
