#pragma once

#include <asio_retry/detail/http/http_stream.hpp>
#include <asio_retry/detail/support/field_lines.hpp>

#include <boost/beast/core/buffer_traits.hpp>
#include <boost/beast/http/message.hpp>
#include <boost/beast/http/rfc7230.hpp>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

// Validates a request so that a server parses it as exactly one message (RFC 9112). Beast checks none of this. An
// invalid request throws `std::invalid_argument`, whose message omits the target and field values, since they may
// contain secrets.
namespace asio_retry::detail {

[[noreturn]] void reject_request(const std::string& reason);

void check_request_line(std::string_view method, std::string_view target, unsigned version);
/// `number` is 1-based, and identifies the field in the message when `name` is invalid.
void check_field(std::size_t number, std::string_view name, std::string_view value);
/// For a request that has `lines` Transfer-Encoding fields, of which `codings` is the first.
void check_transfer_encoding(std::string_view codings, std::size_t lines, unsigned version);

/// Whether the field is well-formed and does not affect message framing.
[[nodiscard]] bool is_safe_to_add(std::string_view name, std::string_view value) noexcept;

/// A file body notes its size when it is opened, and the file may have changed since.
template <class Value>
void update_file_size(Value& body) {
    if (!body.file().is_open()) reject_request("the body's file is not open");
    error_code failed;
    const std::uint64_t start = body.file().pos(failed);
    const std::uint64_t end = failed ? 0 : body.file().size(failed);
    if (!failed && start == 0 && end > body.size()) {
        auto file = std::move(body.file());
        body.reset(std::move(file), failed);
    } else if (!failed && start + body.size() > end) {
        reject_request("the body's file has shrunk, or been read from, since it was opened");
    }
    if (failed) reject_request("the body's file cannot be read again: " + failed.message());
}

/// Iterates over the body if its type does not report a size.
template <class Body, class Fields>
[[nodiscard]] std::uint64_t body_size(beast::http::request<Body, Fields>& request) {
    if (const auto known = request.payload_size()) return *known;
    typename Body::writer body{request.base(), request.body()};
    error_code failed;
    body.init(failed);
    std::uint64_t size = 0;
    for (bool more = true; more && !failed;) {
        const auto piece = body.get(failed);
        if (piece) size += beast::buffer_bytes(piece->first);
        more = piece && piece->second;
    }
    if (failed) reject_request("the body cannot be read: " + failed.message());
    return size;
}

/// Whether the request's version and `Connection` options let the connection persist (RFC 9112, 9.3).
template <class Fields>
[[nodiscard]] bool allows_keep_alive(const beast::http::request_header<Fields>& request) {
    const std::string connection = get_list_field(request, "Connection");
    beast::http::token_list options{connection};
    return !options.exists("close") && (request.version() >= 11 || options.exists("keep-alive"));
}

/// Checks the header, and leaves the body with one framing: chunks, or its true length. Returns that length.
template <class Body, class Fields>
[[nodiscard]] std::optional<std::uint64_t> frame_request(beast::http::request<Body, Fields>& request) {
    using beast::http::field;
    check_request_line(request.method_string(), request.target(), request.version());
    std::size_t number = 0;
    std::size_t lengths = 0;
    std::size_t codings = 0;
    for (const auto& line : request) {
        check_field(++number, line.name_string(), line.value());
        if (line.name() == field::content_length) ++lengths;
        if (line.name() == field::transfer_encoding) ++codings;
    }
    if constexpr (requires { request.body().reset(std::move(request.body().file()), std::declval<error_code&>()); })
        update_file_size(request.body());
    if (request.method() == beast::http::verb::trace && request.payload_size() != std::uint64_t{0})
        reject_request("a TRACE may have no body");

    if (codings > 0) check_transfer_encoding(request[field::transfer_encoding], codings, request.version());
    if (codings > 0 || (lengths == 0 && !request.payload_size() && request.version() == 11)) {
        request.chunked(true); // which also removes a length
        return std::nullopt;
    }
    const std::uint64_t size = body_size(request);
    if (lengths == 0 && request.payload_size()) {
        // `prepare_payload` sets a zero length only for the methods that need one.
        if (size > 0 || request.method() != beast::http::verb::get) request.prepare_payload();
    } else if (lengths != 1 || request[field::content_length] != std::to_string(size)) {
        request.content_length(size);
    }
    return size;
}

} // namespace asio_retry::detail
