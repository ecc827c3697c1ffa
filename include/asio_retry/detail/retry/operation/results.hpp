#pragma once

#include <asio_retry/detail/core/call_state.hpp>
#include <asio_retry/detail/retry/operation/make_attempt.hpp>
#include <asio_retry/outcome.hpp>
#include <asio_retry/result_traits.hpp>

#include ASIO_RETRY_DETAIL_ASIO(cancellation_type.hpp)

#include <concepts>
#include <optional>
#include <type_traits>

// Converts an attempt's value to an `operation_result`, and a finished call to its return value.
namespace ASIO_RETRY_NAMESPACE::detail {

template <class R>
concept reports_by_value = requires(const R& result) {
    { result_traits<R>::code(result) } -> std::convertible_to<error_code>;
};

template <class R>
concept takes_code = requires(R& result, error_code code) { result_traits<R>::set_code(result, code); };

/// An expected-like result whose error has a user-defined type, which the policy classifies.
template <class Op>
concept has_user_error =
    std::derived_from<result_traits<typename traits_of<Op>::result>, user_error_traits> && !is_polled<Op>;

/// A result that may be unable to hold the call's code. On giving up, its last error is returned as it is.
template <class Op>
concept returns_last_error =
    has_user_error<Op> || std::derived_from<result_traits<typename traits_of<Op>::result>, code_error_traits>;

/// The successful value and the last failed value of a call.
template <class Op>
struct results {
    using result = typename traits_of<Op>::result;
    using kind = operation_result::kind;

    /// Before classification: stores in `end` the failure that `value` represents. Only a user's predicate can
    /// throw.
    static void inspect(Op& op, const value_of<Op>& value, operation_result& end) {
        if constexpr (std::same_as<result, std::size_t> && !traits_of<Op>::reports_code) {
            if (end.failed) end.type = kind::unknown_transfer;
        }
        if (!value || end.failed) return;
        find_failure(*value, end);
        if (!end.failed && !invoker<Op>::accepts(op, *value))
            end = {failure{errc::result_rejected}, kind::not_ready};
    }

    static void find_failure([[maybe_unused]] const storable<result>& value,
                             [[maybe_unused]] operation_result& end) {
        if constexpr (has_user_error<Op>) {
            if (const auto error = holds_error(value) ? as_exception(value.error()) : nullptr) {
                end = {failure{error}, kind::user_error};
            }
        } else if constexpr (reports_by_value<result>) {
            if (const error_code code = result_traits<result>::code(value)) {
                end.failed.emplace(code);
                if (has_transferred_bytes(value)) end.type = kind::partial_transfer;
            }
        }
    }

    /// After classification: moves `value` to `success` or `last_failed`. `value` may alias `success`.
    ASIO_RETRY_DETAIL_INLINE void keep(value_of<Op>& value, const operation_result& end,
                                       const attempt_state& done) {
        value_of<Op>& destination = end.failed ? last_failed : success;
        if (!value || &destination == &value) return;
        // A value that reports only an interruption must not replace an earlier failed value.
        const bool is_only_interruption = end.failed && done.interrupted == interruption::aborted &&
                                          !done.is_committed() && end.type != kind::not_ready;
        if (!is_only_interruption || !last_failed) destination.emplace(std::move(*value));
        value.reset();
    }

    value_of<Op> success;
    value_of<Op> last_failed;
};

/// Sets the error code of `result` to `code`, preserving its other fields if possible. Returns false if
/// `result_traits<R>` cannot do so.
template <reports_by_value R>
[[nodiscard]] bool assign_code(std::optional<R>& result, error_code code) {
    if (result && result_traits<R>::code(*result) == code) return true;
    if constexpr (requires { result_traits<R>::from_code(code); }) {
        if (!result || !takes_code<R>) {
            result.emplace(result_traits<R>::from_code(code));
            return true;
        }
    }
    if constexpr (takes_code<R>) {
        if constexpr (std::is_default_constructible_v<R>) {
            if (!result) result.emplace();
        }
        if (result) result_traits<R>::set_code(*result, code);
        return result.has_value();
    }
    return false;
}

/// The coroutine of a call.
template <class Form, class Op>
using call_awaitable = asio::awaitable<typename Form::template result<Op>, typename Form::template executor<Op>>;

/// A form is a completion mode. It defines a call's result type and executor type, and reports cancellations that
/// bypass the call's coroutine.
struct plain_form {
    template <class Op>
    using result = typename traits_of<Op>::result;
    template <class Op>
    using executor = typename traits_of<Op>::executor;

    [[nodiscard]] static constexpr asio::cancellation_type cancelled() noexcept { return {}; }

    template <class Op>
    static result<Op> finish(detail::call_state& call, results<Op>& values) {
        if (call.succeeded()) return static_cast<result<Op>>(std::move(*values.success));
        if constexpr (reports_by_value<result<Op>>) {
            if (!call.last_attempt_threw() && assign_code(values.last_failed, call.code())) {
                return std::move(*values.last_failed);
            }
        }
        if constexpr (returns_last_error<Op>) {
            if (!call.last_attempt_threw() && !call.was_cancelled() && values.last_failed &&
                holds_error(*values.last_failed)) {
                return std::move(*values.last_failed);
            }
        }
        call.throw_failure();
    }
};

struct outcome_form {
    template <class Op>
    using result = outcome<typename traits_of<Op>::result>;
    template <class Op>
    using executor = typename traits_of<Op>::executor;

    [[nodiscard]] static constexpr asio::cancellation_type cancelled() noexcept { return {}; }

    template <class Op>
    static result<Op> finish(detail::call_state& call, results<Op>& values) {
        result<Op> ended;
        if (call.succeeded()) {
            ended.value_.emplace(std::move(*values.success));
        } else {
            ended.error_details_ = call.get_error_details();
        }
        if (values.last_failed) ended.last_result_.emplace(std::move(*values.last_failed));
        ended.report_ = call.take_report();
        return ended;
    }

    /// For an item of a stage.
    template <class R>
    static outcome<R> make_outcome(report ended, std::optional<storable<R>> value, const error_details& details) {
        outcome<R> result_outcome;
        auto& destination =
            ended.reason == end_reason::succeeded ? result_outcome.value_ : result_outcome.last_result_;
        if (value) destination.emplace(std::move(*value));
        result_outcome.report_ = std::move(ended);
        result_outcome.error_details_ = details;
        return result_outcome;
    }

    /// For a call that never began.
    template <class R>
    static outcome<R> make_rejected(std::exception_ptr exception) {
        return make_outcome<R>({.reason = end_reason::not_retryable, .failures = {failure{std::move(exception)}}},
                               {}, {});
    }
};

} // namespace ASIO_RETRY_NAMESPACE::detail
