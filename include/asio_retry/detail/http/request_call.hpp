#pragma once

#include <asio_retry/detail/retry/operation/results.hpp>
#include <asio_retry/outcome.hpp>

#include <exception>
#include <utility>

// The completion modes of an HTTP request.
namespace asio_retry::detail {
ASIO_RETRY_DETAIL_COROUTINES_BEGIN

/// Like `plain_form`, but giving up right after a retryable status returns that response.
struct response_form : plain_form {
    template <class Op>
    static result<Op> finish(detail::call_state& call, results<Op>& stored) {
        if (call.succeeded()) return std::move(*stored.success);
        if (!stored.last_failed || call.was_cancelled() || call.last_attempt_threw()) call.throw_failure();
        return std::move(*stored.last_failed);
    }
};

/// Replaces the call for an invalid request, so that the error is reported like any other failure: when awaited,
/// and in the requested completion mode.
template <class Response>
asio::awaitable<Response> refused_call(response_form /*form*/, std::exception_ptr reason) {
    co_return outcome_form::make_rejected<Response>(std::move(reason)).value();
}

template <class Response>
asio::awaitable<outcome<Response>> refused_call(outcome_form /*form*/, std::exception_ptr reason) {
    co_return outcome_form::make_rejected<Response>(std::move(reason));
}

ASIO_RETRY_DETAIL_COROUTINES_END
} // namespace asio_retry::detail
