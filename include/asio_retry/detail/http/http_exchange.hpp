#pragma once

#include <asio_retry/attempt.hpp>
#include <asio_retry/detail/http/request_framing.hpp>
#include <asio_retry/detail/http/request_writer.hpp>
#include <asio_retry/detail/http/response_reader.hpp>
#include <asio_retry/detail/retry/operation/return_traits.hpp>
#include <asio_retry/detail/runtime/default_timeout.hpp>
#include <asio_retry/http/client_options.hpp>
#include <asio_retry/http/limits.hpp>

#include <boost/beast/http/message.hpp>

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

// One HTTP exchange on one connection, and the conditions under which a request may be replayed.
namespace asio_retry::detail {

/// The properties of a request that the exchange needs. They persist across attempts.
struct request_traits {
    beast::http::verb method{};
    bool is_query = false; // Beast has no `verb` for QUERY
    bool keep_alive = false;
    bool trusts_keys =
        true; // the server honours `Idempotency-Key`, and a 429 means that it did not process the request
    bool reached_server = false;          // some attempt may have been acted on
    std::uint64_t buffered_body_size = 0; // the bytes of a body that is in memory
    std::string key;                      // an Idempotency-Key, by which the server recognises a repeat

    /// RFC 9110, section 9.2.2.
    [[nodiscard]] bool may_replay(const attempt& current) const noexcept;
};

/// The state of a connection after an exchange.
enum class exchange_end : std::uint8_t {
    lost_before_sending,  // the connection was lost before any byte was sent
    lost_before_response, // the connection was lost before any byte was received
    closed,               // after any other failure, or because the connection cannot be reused
    body_pending,
    reusable,
};

/// Throws `std::invalid_argument` unless `given.silence` is positive.
[[nodiscard]] http::limits validate_limits(const http::limits& given);

/// The per-connection state that exchanges share.
struct http_channel {
    explicit http_channel(const http::limits& given);

    http::limits size_limits;
    beast::flat_buffer buffer;
    std::string outgoing; // the request writer's buffer, reused to avoid allocation
    http_stream* stream = nullptr;
    attempt* current = nullptr;
    default_timeout limit;
    http::response_classifier classify_response;
    const http::proxy_options* forwarding_proxy = nullptr; // the peer, unless that is the origin or a tunnel
    exchange_end end = exchange_end::reusable;
    bool may_be_reused = false; // once the body that is due has been read
    bool has_response = false;  // a byte of a response has come
};

/// How much of a response an exchange reads.
enum class reading : std::uint8_t { header, body_unless_retried, everything };

/// Sends the request and reads the response, or throws. A retryable status is returned as a failure. Closes the
/// stream unless the body is pending or the connection is reusable.
[[nodiscard]] asio::awaitable<operation_result> exchange(http_channel& channel, request_writer& request,
                                                         response_reader& response, request_traits& traits,
                                                         reading expected);

/// After the last byte of a response.
void end_response(http_channel& channel);

/// Inside a `catch`: makes the exception retryable if `http::is_transient` accepts it. A proxy's 407
/// counts against no replica.
void retry_if_transient(const std::exception& thrown, attempt& current);

/// A request that can be sent any number of times.
template <class Body, class Fields>
class repeatable_request {
    using request_type = beast::http::request<Body, Fields>;

public:
    static constexpr bool has_file = requires(request_type& request) { request.body().file(); };
    static_assert(!beast::http::is_mutable_body_writer<Body>::value || has_file,
                  "asio_retry: sending this body uses it up, so it cannot be retried; use a body that is only "
                  "read, such as string_body, or file_body");

    /// Throws `std::invalid_argument` if the request cannot be sent safely.
    repeatable_request(request_type&& request, bool trusts_keys)
        : request_{std::move(request)}, length_{detail::frame_request(request_)},
          traits_{.method = request_.method(),
                  .is_query =
                      request_.method() == beast::http::verb::unknown && request_.method_string() == "QUERY",
                  .keep_alive = detail::allows_keep_alive(request_.base()),
                  .trusts_keys = trusts_keys,
                  .buffered_body_size = has_file ? 0 : length_.value_or(0),
                  .key = trusts_keys ? std::string{request_["Idempotency-Key"]} : std::string{}} {}

    [[nodiscard]] request_traits& traits() noexcept { return traits_; }

    /// Only a request that reads, and has no body, is safe to have running twice.
    [[nodiscard]] bool may_hedge() const noexcept {
        using beast::http::verb;
        const verb method = traits_.method;
        return !has_file && (method == verb::get || method == verb::head || method == verb::options) &&
               request_.payload_size() == std::uint64_t{0};
    }

    /// Sending a file moves its position.
    void rewind() {
        if constexpr (has_file) {
            error_code failed;
            auto& file = request_.body().file();
            if (!file_start_) file_start_ = file.pos(failed);
            if (!failed) file.seek(*file_start_, failed);
            if (failed) throw system_error{failed, "rewind the request body"};
        }
    }

    /// Also before connecting, so that the span of an attempt that gets no further says what it was for.
    void describe(attempt& current, const request_origin& origin) const {
        if (get_call_infos(current).empty()) return;
        describe_request(current, origin, request_.method_string(), request_["Host"], request_.target());
    }

    /// The request's bytes for this attempt.
    [[nodiscard]] request_writer_of<Body, Fields> writer_for(http_channel& channel, const request_origin& origin) {
        describe(*channel.current, origin);
        return {request_, length_, attempt_fields{*channel.current, origin}, channel.outgoing};
    }

private:
    request_type request_;
    std::optional<std::uint64_t> length_; // none if it is sent in chunks
    request_traits traits_;
    std::optional<std::uint64_t> file_start_;
};

} // namespace asio_retry::detail
