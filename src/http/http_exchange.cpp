#include "../support/error_conditions.hpp"
#include "../support/validation.hpp"
#include "proxy.hpp"

#include <asio_retry/detail/core/call_state.hpp>
#include <asio_retry/detail/http/http_exchange.hpp>
#include <asio_retry/detail/platform/error_codes.hpp>
#include <asio_retry/detail/runtime/forward_cancellation.hpp>
#include <asio_retry/detail/runtime/side_task.hpp>
#include <asio_retry/detail/support/saturating.hpp>
#include <asio_retry/http/status.hpp>
#include <asio_retry/now.hpp>

#include ASIO_RETRY_DETAIL_ASIO(this_coro.hpp)

#include <boost/beast/http/error.hpp>

#include <algorithm>
#include <array>
#include <exception>

namespace asio_retry::detail {
namespace {

using beast::http::status;
using beast::http::verb;

/// How long a retry waits for the body of an error response, which is returned if the call gives up.
constexpr duration error_body_timeout = std::chrono::milliseconds{250};

/// How long an attempt that no retry can follow waits for the body of a `response_error`.
constexpr duration last_error_body_timeout = std::chrono::seconds{1};

/// How long a write may stall after a 2xx response that closes the connection.
constexpr duration write_stall_timeout = std::chrono::seconds{1};

/// How often a stalled write checks for response bytes that may be blocking the server.
constexpr duration response_poll_interval = std::chrono::milliseconds{5};

/// A write of up to this size fits the send buffer of an idle socket.
constexpr std::size_t max_short_write_size = std::size_t{16} * 1024;

/// RFC 9110, section 9.2.1.
[[nodiscard]] bool is_safe_method(const request_traits& request) noexcept {
    const verb method = request.method;
    return method == verb::get || method == verb::head || method == verb::options || method == verb::trace ||
           request.is_query;
}

bool is_idempotent(const request_traits& request) noexcept {
    return is_safe_method(request) || request.method == verb::put || request.method == verb::delete_;
}

/// Whether `code` is a TLS alert that rejects the client's certificate (RFC 8446, section 6.2). In TLS 1.3 it
/// arrives after the client's handshake completes, in place of the first response.
bool is_certificate_rejection(const error_code& code) {
    constexpr std::array alerts{40, 42, 43, 44, 45, 46, 48, 49, 51, 116};
    constexpr int reason_mask = 0x7FFFFF; // OpenSSL's, which plain HTTP does without
    constexpr int reason_of_first_alert = 1000;
    return std::string_view{code.category().name()} == "asio.ssl" &&
           std::ranges::contains(alerts, (code.value() & reason_mask) - reason_of_first_alert);
}

class exchange_state {
public:
    exchange_state(http_channel& channel, request_writer& request, response_reader& response,
                   request_traits& traits)
        : channel_{channel}, stream_{*channel.stream}, request_{request}, response_{response}, traits_{traits},
          current_{*channel.current} {
        current_.blame(party::service);
        get_state(current_).set_phase(attempt_phase::response);
        channel_.limit.start(channel_.size_limits.silence);
    }

    /// On Windows a write ends only when all of it is sent, so the read cannot wait for a long one.
    [[nodiscard]] bool next_write_is_long() { return asio::buffer_size(request_.next()) > max_short_write_size; }

    [[nodiscard]] asio::awaitable<transferred> write_some(asio::cancellation_state caller) {
        if (is_cancelled(caller)) throw system_error{asio::error::operation_aborted};
        bytes_ = request_.next();
        if (!std::exchange(began_writing_, true)) {
            may_be_processed_ = true;
            if (!traits_.may_replay(current_)) {
                current_.commit();
                const bool has_name = traits_.method != verb::unknown;
                // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): it views a string literal
                get_state(current_).owner->name_side_effect(has_name ? to_string(traits_.method).data()
                                                                     : "request");
            }
        }
        return stream_.write_some(bytes_);
    }

    /// True if there is more to write. A server may respond and close without reading the whole request, so a
    /// broken connection is left for the read to report.
    [[nodiscard]] bool record_write(const transferred& result) {
        const auto [failed, size] = result;
        sent_ += size;
        if (!failed) {
            if (!bytes_.empty()) request_.consume(size);
            return !request_.done();
        }
        const bool is_lost = is_lost_connection(failed);
        if (sent_ == 0 && is_lost) mark_not_processed();
        if (!is_lost || sent_ == 0) throw system_error{failed};
        write_error_ = failed;
        return false;
    }

    /// Runs beside the read, so that an early response is seen even if the server has stopped reading.
    [[nodiscard]] asio::awaitable<void> write_rest() {
        const asio::cancellation_state own = co_await asio::this_coro::cancellation_state;
        const asio::any_io_executor executor = co_await asio::this_coro::executor;
        try {
            for (bool more = true; more; last_progress_at_ = now(executor)) {
                more = record_write(co_await write_some(own));
                channel_.limit.extend();
            }
        } catch (...) {
            if (is_cancelled(own)) co_return;
            stream_.close(); // which ends the read
            throw;
        }
    }

    void record_read(const transferred& read) {
        channel_.limit.extend();
        response_.record_read(read);
    }

    /// Decides from the header whether the status is to be retried.
    void classify_header() {
        const auto& header = response_.header();
        status_ = header.result_int();
        if (traced_call* const trace = get_own_trace(current_)) {
            trace->http_response(current_.number(), header.result_int(), header.version());
        }
        const std::optional<retry_hints> hints = get_retry_hints(header, current_);
        if (!hints) return;
        status_ = hints->status;
        retry_after_ = hints->wait.value_or(duration::zero());
        earlier_retry_after_ = get_state(current_).annotations.retry_after;
        if (status_ == 407 && channel_.forwarding_proxy != nullptr) {
            mark_not_processed();
            throw_proxy_authentication_error(*channel_.forwarding_proxy);
        }
        const bool is_misdirected = status_ == 421; // another connection may succeed (RFC 9110, 15.5.20)
        const bool permits_replay = hints->should_retry.value_or(false) && !traits_.may_replay(current_);
        if (status_ == 401 || (traits_.trusts_keys && (is_misdirected || status_ == 429 || permits_replay))) {
            mark_not_processed();
        }
        set_retryable(
            hints->should_retry.value_or(is_misdirected || is_in_progress() || should_retry(*hints, current_)));
    }

    /// A status that is to be retried is a failure.
    [[nodiscard]] operation_result make_result() {
        operation_result end;
        if (!is_retryable_) return end;
        if (is_in_progress()) end.type = operation_result::kind::not_ready;
        get_state(current_).allow_retry_for(http::status_error(status_));
        end.failed.emplace(http::status_error(status_));
        return end;
    }

    [[nodiscard]] bool needs_error_body() {
        return has_classifier() || (is_retryable_ && !response_.parser().is_done());
    }

    /// Reads the body of an error response, and passes it to `classify_response`. A retryable status is the
    /// attempt's failure, whether or not its body can be read.
    [[nodiscard]] asio::awaitable<void> read_error_body(reading expected) {
        const asio::cancellation_state caller = co_await asio::this_coro::cancellation_state;
        const time_point until = get_error_body_deadline(expected, now(co_await asio::this_coro::executor));
        side_task reader;
        co_await reader.async_start(read_body(expected));
        if (!is_cancelled(caller)) co_await reader.async_wait(until);
        std::exception_ptr thrown;
        try {
            if (has_classifier() && !is_cancelled(caller)) {
                set_retryable(channel_.classify_response(response_.header(), response_.copy_error_body())
                                  .value_or(is_retryable_));
            }
        } catch (...) {
            thrown = std::current_exception();
        }
        if (!is_retryable_ && !thrown && !is_cancelled(caller)) co_await reader.async_wait(never);
        co_await reader.async_stop();
        if (!is_retryable_ && !thrown) thrown = reader.thrown();
        if (thrown) std::rethrow_exception(thrown);
    }

    /// After a 2xx response the server may still read the rest of the request.
    [[nodiscard]] bool accepted() { return response_.header().result_int() / 100 == 2; }

    /// Completes the write after a 2xx response. A server that keeps the connection open must read the rest of the
    /// request. One that closes it need not (RFC 9112, section 9.5), so the write ends when it stalls.
    ///
    /// A streamed response body is read ahead meanwhile, since an echoing server stops reading until its output is
    /// consumed. Not every stream can cancel a read, so one starts only when bytes are available.
    [[nodiscard]] asio::awaitable<void> finish_writing(side_task& writing, asio::cancellation_state caller,
                                                       bool is_streamed) {
        const asio::any_io_executor executor = co_await asio::this_coro::executor;
        last_progress_at_ = now(executor);
        const duration time_left = current_.deadline().value_or(never) - last_progress_at_;
        const duration timeout = std::clamp(time_left / 4, duration::zero(), write_stall_timeout);
        for (std::uint64_t ahead = 0; !writing.finished();) {
            if (is_cancelled(caller)) throw system_error{asio::error::operation_aborted};
            const bool has_more = is_streamed && !response_.parse_body();
            if (has_more && stream_.has_bytes()) {
                const transferred read = co_await response_.read_more(stream_, caller);
                record_read(read);
                last_progress_at_ = now(executor);
                ahead += std::get<1>(read);
                if (ahead - std::min(ahead, traits_.buffered_body_size) <= channel_.size_limits.body) continue;
                throw system_error{beast::http::error::body_limit};
            }
            const time_point until =
                response_.parser().keep_alive() ? never : add_saturating(last_progress_at_, timeout);
            if (now(executor) >= until) co_return;
            co_await writing.async_wait(
                has_more ? std::min(until, add_saturating(now(executor), response_poll_interval)) : until);
        }
    }

    /// A reset is reported only once. If the write consumed it, the read saw a clean EOF, although the body may be
    /// truncated.
    [[nodiscard]] bool may_body_be_truncated() {
        return write_error_ && !matches_condition(write_error_, std::errc::broken_pipe) &&
               response_.parser().need_eof();
    }

    void finish(const std::exception_ptr& thrown, bool body_pending) {
        channel_.limit.stop();
        get_state(current_).set_phase(attempt_phase::unknown);
        channel_.has_response = channel_.has_response || response_.got_some();
        if (thrown) {
            record_failure(failure{thrown}.code());
        } else {
            channel_.may_be_reused = is_connection_reusable();
            channel_.end = exchange_end::body_pending;
            if (response_.parser().is_done()) {
                end_response(channel_);
            } else if (!body_pending) {
                channel_.end = exchange_end::closed;
                stream_.close();
            }
        }
        record_request(thrown == nullptr);
        if (!may_be_processed_) return;
        traits_.reached_server = true;
        if (!is_idempotent(traits_) && !traits_.key.empty()) current_.commit_enclosing(traits_.key);
    }

private:
    void record_request(bool is_complete) noexcept {
        if (traits_.key.empty() && (is_safe_method(traits_) || current_.is_idempotent())) return;
        attempt_state& state = get_state(current_);
        if (status_ / 100 == 4) {
            state.record_request(status_ == 429 ? request_result::throttled : request_result::rejected);
        } else if (may_be_processed_) {
            state.record_request(is_complete && status_ < 500 ? request_result::succeeded
                                                              : request_result::indeterminate);
        }
    }

    void record_failure(const error_code& code) {
        stream_.close();
        channel_.end = exchange_end::closed;
        if (response_.got_some()) return;
        if (is_lost_connection(code)) {
            channel_.end = sent_ == 0 ? exchange_end::lost_before_sending : exchange_end::lost_before_response;
        } else if (is_certificate_rejection(code) ||
                   (stream_.connects_on_read() && get_conditions(code).has(condition::connect_failure))) {
            mark_not_processed();
            current_.blame(party::replica);
        }
    }

    void mark_not_processed() noexcept {
        if (!std::exchange(may_be_processed_, false) || traits_.may_replay(current_)) return;
        current_.uncommit();
        get_state(current_).owner->name_side_effect(nullptr);
    }

    [[nodiscard]] bool is_connection_reusable() {
        const bool left_http = response_.header().result() == status::switching_protocols ||
                               (traits_.method == verb::connect && accepted());
        return request_.done() && traits_.keep_alive && response_.parser().keep_alive() && !left_http;
    }

    [[nodiscard]] bool has_classifier() const noexcept { return status_ >= 400 && channel_.classify_response; }

    /// Whether the status says that an earlier attempt with the same key is still being processed.
    [[nodiscard]] bool is_in_progress() const noexcept {
        return status_ == 409 && !traits_.key.empty() && traits_.reached_server;
    }

    /// A final status is the call's result, but not a latency sample.
    void set_retryable(bool is_retryable) {
        is_retryable_ = is_retryable;
        current_.blame(!is_retryable || status_ == 429 || is_in_progress() ? party::caller : party::service);
        get_state(current_).annotations.retry_after =
            std::max(earlier_retry_after_, is_retryable ? retry_after_ : duration::zero());
    }

    /// A body that will be returned has no time limit of its own.
    [[nodiscard]] time_point get_error_body_deadline(reading expected, time_point start) const {
        if (!is_retryable_) return never;
        const bool is_last = current_.is_last() || current_.gives_up_on(http::status_error(status_));
        if (is_last && expected == reading::everything) return never;
        const duration time_left = current_.deadline().value_or(never) - start;
        return add_saturating(start,
                              std::min(is_last ? last_error_body_timeout : error_body_timeout, time_left / 4));
    }

    /// Unless `expected` is `everything`, stops after `max_error_body_size`, with as much again for chunk framing.
    [[nodiscard]] asio::awaitable<void> read_body(reading expected) {
        const asio::cancellation_state own = co_await asio::this_coro::cancellation_state;
        if (expected != reading::header) response_.limit_body(channel_.size_limits.body);
        for (std::size_t size = 0;
             !response_.parse_body() && (expected == reading::everything || size < 2 * max_error_body_size);) {
            const transferred read = co_await response_.read_more(stream_, own);
            record_read(read);
            size += std::get<1>(read);
        }
    }

    http_channel& channel_;
    http_stream& stream_;
    request_writer& request_;
    response_reader& response_;
    request_traits& traits_;
    attempt& current_;
    std::span<const asio::const_buffer> bytes_;
    std::uint64_t sent_ = 0;
    time_point last_progress_at_; // when a long write or its response last transferred bytes
    error_code write_error_;
    unsigned status_ = 0;            // until the response header has been read
    duration retry_after_{};         // what this response asks for
    duration earlier_retry_after_{}; // what the attempt had before this response
    bool is_retryable_ = false;
    bool began_writing_ = false;
    bool may_be_processed_ = false;
};

} // namespace

bool request_traits::may_replay(const attempt& current) const noexcept {
    return is_idempotent(*this) || !key.empty() || current.is_idempotent();
}

http::limits validate_limits(const http::limits& given) {
    check_positive(given.silence, "limits.silence");
    return given;
}

// The buffer's size bounds chunk sizes and trailers.
http_channel::http_channel(const http::limits& given)
    : size_limits{given}, buffer{std::size_t{given.header} + std::size_t{16} * 1024} {}

void end_response(http_channel& channel) {
    channel.end =
        channel.may_be_reused && channel.buffer.size() == 0 ? exchange_end::reusable : exchange_end::closed;
    if (channel.end == exchange_end::closed) channel.stream->close();
}

asio::awaitable<operation_result> exchange(http_channel& channel, request_writer& request,
                                           response_reader& response, request_traits& traits, reading expected) {
    const asio::cancellation_state caller = co_await asio::this_coro::cancellation_state;
    // Each step checks for a cancellation itself, since tasks that use this frame must be awaited after one.
    const bool throw_if_cancelled = co_await asio::this_coro::throw_if_cancelled();
    co_await asio::this_coro::throw_if_cancelled(false);

    exchange_state progress{channel, request, response, traits};
    side_task writing;
    operation_result ended;
    std::exception_ptr thrown;
    try {
        bool more_to_write = !is_cancelled(caller) && progress.next_write_is_long();
        if (!more_to_write) more_to_write = progress.record_write(co_await progress.write_some(caller));
        if (more_to_write) co_await writing.async_start(progress.write_rest());
        while (!response.parse_header()) progress.record_read(co_await response.read_more(*channel.stream, caller));
        progress.classify_header();
        if (progress.needs_error_body()) co_await progress.read_error_body(expected);
        ended = progress.make_result();
        if (!ended.failed && expected != reading::header) {
            response.limit_body(channel.size_limits.body);
            while (!response.parse_body())
                progress.record_read(co_await response.read_more(*channel.stream, caller));
        } else if (ended.failed && expected == reading::everything && !response.parser().is_done()) {
            throw earlier_failure{ended.failed->code(), "the body of the error response is incomplete"};
        }
        if (writing.started() && progress.accepted()) {
            co_await progress.finish_writing(writing, caller, expected == reading::header);
        }
    } catch (...) {
        thrown = std::current_exception();
    }
    if (writing.started()) {
        co_await writing.async_stop();
        if (writing.thrown() && (thrown || progress.accepted())) thrown = writing.thrown();
    }
    if (!thrown && progress.accepted() && progress.may_body_be_truncated()) {
        thrown = std::make_exception_ptr(system_error{asio::error::connection_reset});
    }

    co_await asio::this_coro::throw_if_cancelled(throw_if_cancelled);
    progress.finish(thrown, !ended.failed);
    if (thrown) std::rethrow_exception(thrown);
    co_return ended;
}

void retry_if_transient(const std::exception& thrown, attempt& current) {
    const failure failed = current_failure(thrown);
    if (http::is_transient(failed)) get_state(current).allow_retry_for(failed.code());
    if (failed.code() == http::status_error(407)) current.blame(party::nobody);
}

} // namespace asio_retry::detail
