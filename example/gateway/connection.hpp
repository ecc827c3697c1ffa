#pragma once

#include "client_stream.hpp"
#include "messages.hpp"

#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/http/parser.hpp>

#include <functional>
#include <memory>
#include <optional>
#include <stop_token>

namespace example {

using asio::awaitable;
using asio::use_awaitable;

constexpr auto client_patience = std::chrono::seconds{30};
constexpr auto closing_silence = std::chrono::seconds{2};
constexpr std::uint32_t largest_header = 8 * 1024;
constexpr std::uint64_t largest_body = std::uint64_t{1024} * 1024;

/// It may take the request apart, which lasts until it has answered. It is cancelled if the client leaves.
using request_handler = std::function<awaitable<response>(request&)>;

/// What all connections share, on every thread.
struct server {
    request_handler answer;
    std::stop_token draining;
};

/// The requests of one client, in turn. Everything in it runs on its socket's executor.
class connection : public std::enable_shared_from_this<connection> {
public:
    connection(tcp::socket socket, const server& owner)
        : client_{std::make_shared<client_stream>(std::move(socket))}, server_{&owner} {}

    void start() {
        // An exception means that the client has gone away or run out of time.
        const auto close = [self = shared_from_this()](const std::exception_ptr&) { self->client_->close(); };
        asio::co_spawn(client_->socket().get_executor(), serve(),
                       asio::bind_cancellation_slot(client_->on_leaving(), close));
    }

private:
    awaitable<void> serve() {
        const std::stop_callback on_drain{server_->draining,
                                          [weak = weak_from_this(), executor = client_->socket().get_executor()] {
                                              asio::post(executor, [weak] {
                                                  if (const auto alive = weak.lock()) alive->end_if_idle();
                                              });
                                          }};
        do {
            start_request();
            const auto refusal = co_await read_request();
            if (client_->has_ended() && !(refusal && parser_->got_some())) co_return;
            const bool is_head = parser_->get().method() == http::verb::head;
            const unsigned version = parser_->get().version();
            const bool wants_more = !refusal && parser_->keep_alive();

            response answer;
            if (refusal) {
                answer = status_page(*refusal);
            } else {
                client_->start_watching();
                answer = co_await server_->answer(parser_->get());
                client_->stop_watching();
            }

            const bool keep_alive = wants_more && !server_->draining.stop_requested();
            write_response(outgoing_, answer, version, is_head, keep_alive);
            client_->expires_after(client_patience);
            co_await asio::async_write(client_->socket(), asio::buffer(outgoing_), asio::deferred);
            if (outgoing_.size() > largest_header) std::string{}.swap(outgoing_);
            if (!keep_alive) co_return co_await close_in_stages();
        } while (!server_->draining.stop_requested());
    }

    void start_request() {
        parser_.emplace();
        parser_->header_limit(largest_header);
        parser_->body_limit(largest_body);
        client_->expires_after(client_patience);
    }

    /// Reads a request into the parser, unless it gives a status to answer with instead.
    awaitable<std::optional<http::status>> read_request() {
        beast::error_code error;
        for (error = parse(); error == http::error::need_more; error = parse())
            client_->received(co_await client_->read_more());
        if (error) co_return status_for(error);
        request& message = parser_->get();
        if (const auto status = own_answer(message, !parser_->is_done(), parser_->chunked())) co_return status;
        if (parser_->is_done()) co_return std::nullopt;

        if (message.version() >= 11 && !tokens_of(message, http::field::expect).empty()) {
            constexpr std::string_view go_on = "HTTP/1.1 100 Continue\r\n\r\n";
            co_await asio::async_write(client_->socket(), asio::buffer(go_on), use_awaitable);
        }
        // Beast adds trailers to the header, where they could pass for checked fields.
        auto header = parser_->chunked() ? std::optional{message.base()} : std::nullopt;
        parser_->eager(true);
        for (error = parse(); error == http::error::need_more; error = parse())
            client_->received(co_await client_->read_more());
        if (error) co_return status_for(error);
        if (header) message.base() = *std::move(header);
        co_return std::nullopt;
    }

    /// Gives the parser what has come, up to the end of the header or, once it is eager, of the message.
    [[nodiscard]] beast::error_code parse() {
        // Some clients send an empty line after a body.
        if (!parser_->got_some()) client_->consume(client_->unread().find_first_not_of("\r\n"));
        while (!client_->unread().empty()) {
            beast::error_code error;
            client_->consume(parser_->put(asio::buffer(client_->unread()), error));
            if (error == http::error::need_more) break;
            if (error || parser_->is_done() || !parser_->eager()) return error;
        }
        if (is_past_mending(client_->unread())) return http::error::bad_line_ending;
        if (client_->has_ended()) return http::error::partial_message;
        return client_->is_full() ? http::error::buffer_overflow : http::error::need_more;
    }

    [[nodiscard]] http::status status_for(const beast::error_code& error) const {
        if (error == http::error::body_limit) return http::status::payload_too_large;
        if (error != http::error::header_limit && error != http::error::buffer_overflow)
            return http::status::bad_request;
        const bool in_first_line =
            parser_->get().target().empty() && client_->unread().find('\n') >= largest_header;
        return in_first_line ? http::status::uri_too_long : http::status::request_header_fields_too_large;
    }

    /// Closing with input unread resets the connection, which can destroy the response (RFC 9112, 9.6).
    awaitable<void> close_in_stages() {
        client_->socket().shutdown(tcp::socket::shutdown_send);
        const auto limit = client_stream::clock::now() + client_patience;
        while (!client_->has_ended()) {
            client_->consume(client_->unread().size());
            client_->expires_after(
                std::min<client_stream::clock::duration>(limit - client_stream::clock::now(), closing_silence));
            client_->received(co_await client_->read_more());
        }
    }

    /// A read that has already taken the start of a request is not cancelled, so that request is still answered.
    void end_if_idle() {
        beast::error_code gone;
        if (parser_ && !parser_->got_some() && client_->socket().available(gone) == 0 && !gone)
            client_->socket().cancel();
    }

    std::shared_ptr<client_stream> client_;
    const server* server_;
    std::optional<http::request_parser<http::string_body>> parser_;
    std::string outgoing_; // kept for its memory
};

} // namespace example
