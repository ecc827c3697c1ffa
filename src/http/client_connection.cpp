#include "proxy.hpp"

#include <asio_retry/detail/http/client_connection.hpp>
#include <asio_retry/detail/net/address_text.hpp>
#include <asio_retry/detail/runtime/call_executor.hpp>
#include <asio_retry/detail/support/field_lines.hpp>

#include ASIO_RETRY_DETAIL_ASIO(this_coro.hpp)

#include <boost/beast/core/string.hpp>

#include <algorithm>
#include <charconv>
#include <stdexcept>

namespace asio_retry::detail {

namespace {

constexpr std::size_t max_drain_size = std::size_t{64} * 1024;

std::string get_server_name(const host_service& server) {
    return normalize_host(server.name.empty() ? server.host : server.name);
}

/// The maximum idle time for a `Keep-Alive` value such as `timeout=5, max=100`. It is shorter than `timeout`, since
/// the server's timer starts earlier and the next request must arrive before it expires.
duration parse_keep_alive_timeout(std::string_view parameters) {
    while (!parameters.empty()) {
        const std::string_view one = parameters.substr(0, parameters.find_first_of(",;"));
        parameters.remove_prefix(std::min(one.size() + 1, parameters.size()));
        const std::size_t equals = one.find('=');
        if (equals == std::string_view::npos || !beast::iequals(trim_whitespace(one.substr(0, equals)), "timeout"))
            continue;
        const std::string_view value = one.substr(std::min(one.find_first_not_of(" \t\"", equals + 1), one.size()));
        std::uint32_t seconds = 0;
        if (std::from_chars(value.data(), value.data() + value.size(), seconds).ec != std::errc{}) continue;
        const duration given = std::chrono::seconds{seconds};
        return given - std::min<duration>(given / 2, std::chrono::seconds{1});
    }
    return duration::max();
}

} // namespace

std::string host_field(const client_setup& client, const host_service& server) {
    const std::string name = get_server_name(server);
    check_address_part(name, "the host of a replica"); // it may have been assigned unchecked
    if (!client.options.host.empty()) return client.options.host;
    std::string host = bracketed_if_ipv6(std::string_view{name}.substr(0, name.find('%')));
    const std::string_view default_port = client.over.is_secure ? "443" : "80";
    if (server.service != default_port && numeric_port(server.service)) (host += ':') += server.service;
    return host;
}

client_connection::client_connection(std::shared_ptr<const client_setup> client, host_service server)
    : client_{std::move(client)}, server_{std::move(server)}, host_field_{host_field(*client_, server_)},
      origin_{.is_secure = client_->over.is_secure,
              .host = host_field_,
              .deadline_header = client_->options.deadline_header,
              .base_path = client_->over.base_path,
              .default_fields = client_->options.default_headers},
      channel_{client_->options.limits} {
    channel_.classify_response = client_->options.classify_response;
    if (!client_->options.proxy || origin_.is_secure) return;
    channel_.forwarding_proxy = &*client_->options.proxy;
    proxy_prefix_ = "http://" + format_authority(get_server_name(server_), server_.service);
    origin_.proxy_prefix = proxy_prefix_;
    if (origin_.base_path.empty()) origin_.base_path = "/"; // so that no target can extend the authority
}

asio::awaitable<std::unique_ptr<http_stream>> client_connection::open_stream() {
    if (client_->over.open_in_memory) co_return client_->over.open_in_memory();
    // Other calls will reuse the socket, so its executor has neither this call's strand nor its work tracking.
    const asio::any_io_executor executor = co_await asio::this_coro::executor;
    const socket_owner owner = plain_executor_under(executor);
    const std::optional<http::proxy_options>& proxy = client_->options.proxy;
    auto connecting =
        proxy
            ? connect_proxy(owner, *proxy, origin_.is_secure ? format_authority(server_.host, server_.service) : "")
            : connect_tcp_on(owner, server_.host, server_.service);
    asio::ip::tcp::socket socket = co_await std::move(connecting);
    error_code ignored_error; // the first write will report that
    // Otherwise the second write of a request would wait for the server's delayed acknowledgement.
    static_cast<void>(socket.set_option(asio::ip::tcp::no_delay{true}, ignored_error));

    const std::string& host = client_->options.host;
    const std::string name = host.empty() ? get_server_name(server_) : std::string{split_host(host).host};
    co_return co_await client_->over.open(socket, name);
}

asio::awaitable<void> client_connection::connect() {
    stream_ = co_await open_stream();
    channel_.stream = stream_.get();
    channel_.end = exchange_end::reusable;
    channel_.buffer.clear();
    max_idle_time_ = duration::max();
    has_served_response_ = false;
}

asio::awaitable<void> client_connection::reconnect() {
    attempt& current = *channel_.current;
    close();
    current.blame(party::replica);
    channel_.limit.start(client_->options.open_timeout);
    co_await connect();
    channel_.limit.stop();
    current.blame(party::nobody);
}

void client_connection::close() {
    channel_.end = exchange_end::closed;
    channel_.stream->close();
}

// Until the connection reports a failure, any is the operation's own.
void client_connection::begin_use(const lease_context& lease) noexcept {
    channel_.current = lease.current;
    channel_.limit = lease.limit;
    channel_.has_response = has_delivered_body_ = is_busy_ = false;
    call_reached_server_ = lease.call_reached_server;
    lease.current->blame(party::nobody);
}

connection_use client_connection::end_use() noexcept {
    const bool needs_drain = channel_.end == exchange_end::body_pending && discard_buffered_body();
    if (!needs_drain) release_buffers();
    return {.is_reusable = channel_.end == exchange_end::reusable,
            .has_response = channel_.has_response ||
                            !has_served_response_, // the failure of a new stream counts against the replica
            .was_lost = channel_.end == exchange_end::lost_before_response,
            .max_idle_time = max_idle_time_,
            .needs_drain = needs_drain};
}

bool client_connection::discard_buffered_body() noexcept {
    try {
        const bool may_drain = channel_.may_be_reused && !is_busy_;
        if (may_drain && reader_->parse_body()) {
            end_response(channel_);
            return false;
        }
        if (may_drain && reader_->parser().content_length_remaining().value_or(0) <= max_drain_size) return true;
    } catch (const std::exception&) { // NOLINT(bugprone-empty-catch): a malformed body closes the connection
    }
    close();
    return false;
}

asio::awaitable<bool> client_connection::drain() {
    const asio::cancellation_state own = co_await asio::this_coro::cancellation_state;
    for (std::size_t size = 0; !reader_->parse_body();) {
        const transferred read = co_await reader_->read_more(*stream_, own);
        reader_->record_read(read);
        size += std::get<1>(read);
        if (size > max_drain_size) co_return false;
    }
    end_response(channel_);
    release_buffers();
    co_return channel_.end == exchange_end::reusable;
}

void client_connection::release_buffers() noexcept {
    constexpr std::size_t max_idle_buffer_size = std::size_t{16} * 1024;
    if (std::exchange(is_streaming_, false)) reader_.reset();
    if (channel_.buffer.capacity() > max_idle_buffer_size) {
        channel_.buffer.clear();
        channel_.buffer.shrink_to_fit();
    }
}

// Concurrent operations would read each other's responses.
void client_connection::begin_operation() {
    if (std::exchange(is_busy_, true))
        throw std::logic_error{"asio_retry: an http::connection does one thing at a time"};
}

bool client_connection::must_connect(const request_traits& traits, reading expected) {
    is_streaming_ = false;
    if (channel_.end != exchange_end::reusable) return true;
    // Writing to a connection that the server has closed succeeds, and would forbid a replay. The pool checked the
    // connection when leasing it, but a user's operation may have left it idle since.
    if (expected == reading::everything && has_served_response_) return false;
    if (has_served_response_) return !is_idle_and_open();
    if (traits.may_replay(*channel_.current) || !stream_->was_closed()) return false;
    close();
    channel_.current->blame(party::service);
    throw system_error{asio::error::eof};
}

void client_connection::record_response(const beast::http::response_header<>& header, const operation_result& ended,
                                        reading expected) {
    is_busy_ = false;
    is_streaming_ = expected == reading::header && !ended.failed;
    if (!std::exchange(has_served_response_, true)) stream_->on_first_response();
    if (const std::string keep_alive = get_list_field(header, "Keep-Alive"); !keep_alive.empty()) {
        max_idle_time_ = parse_keep_alive_timeout(keep_alive);
    }
    if (!ended.failed && header.result_int() < 400) channel_.current->blame(party::nobody);
}

/// Must be called in a `catch` block.
void client_connection::end_failed_operation(const std::exception& thrown) {
    is_busy_ = is_streaming_ = false;
    channel_.limit.stop();
    retry_if_transient(thrown, *channel_.current);
}

asio::awaitable<std::size_t> client_connection::read_body(asio::mutable_buffer space) {
    if (space.size() == 0)
        throw std::invalid_argument{"asio_retry: async_read_body needs a buffer whose size is greater than 0"};
    if (!is_streaming_) throw std::logic_error{"asio_retry: async_read_body needs a response from async_open"};

    const asio::cancellation_state caller = co_await asio::this_coro::cancellation_state;
    attempt& current = *channel_.current;
    auto& reader = static_cast<response_reader_of<streamed_body>&>(*reader_);
    beast::flat_buffer& body = reader.parser().get().body();
    begin_operation();
    try {
        while (body.size() == 0 && !reader.parse_body() && body.size() == 0) {
            channel_.limit.start(channel_.size_limits.silence);
            reader.record_read(co_await reader.read_more(*channel_.stream, caller));
            channel_.limit.stop();
        }
    } catch (const std::exception& thrown) {
        close();
        current.blame(party::service);
        end_failed_operation(thrown);
        throw;
    }

    is_busy_ = false;
    const std::size_t size = asio::buffer_copy(space, body.data());
    body.consume(size);
    if (body.size() == 0 && reader.parser().is_done() && channel_.end == exchange_end::body_pending) {
        end_response(channel_);
    }
    if (size > 0 && !std::exchange(has_delivered_body_, true) && !current.is_idempotent()) current.commit();
    co_return size;
}

} // namespace asio_retry::detail
