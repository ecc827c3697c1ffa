#pragma once

#include <asio_retry/detail/retry/operation/completion.hpp>
#include <asio_retry/detail/retry/operation/results.hpp>
#include <asio_retry/detail/retry/spawned_call.hpp>
#include <asio_retry/executor_or_context.hpp>

#include ASIO_RETRY_DETAIL_ASIO(associated_allocator.hpp)
#include ASIO_RETRY_DETAIL_ASIO(associated_cancellation_slot.hpp)
#include ASIO_RETRY_DETAIL_ASIO(associated_executor.hpp)
#include ASIO_RETRY_DETAIL_ASIO(async_result.hpp)
#include ASIO_RETRY_DETAIL_ASIO(bind_allocator.hpp)
#include ASIO_RETRY_DETAIL_ASIO(bind_executor.hpp)
#include ASIO_RETRY_DETAIL_ASIO(executor_work_guard.hpp)
#include ASIO_RETRY_DETAIL_ASIO(post.hpp)

#include <concepts>
#include <exception>
#include <memory>
#include <tuple>
#include <type_traits>

// Adapts `retry_driver` and `hedge_driver` to Asio's completion tokens.
namespace ASIO_RETRY_NAMESPACE::detail {
ASIO_RETRY_DETAIL_COROUTINES_BEGIN

class token_form {
public:
    template <class Op>
    using result = completion_of<Op>;
    template <class Op>
    using executor = asio::any_io_executor;

    explicit token_form(const spawned_call& call) noexcept : call_{&call} {}

    [[nodiscard]] asio::cancellation_type cancelled() const noexcept { return call_->cancelled(); }

    template <class Op>
    static result<Op> finish(detail::call_state& call, results<Op>& stored) {
        constexpr std::size_t values = std::tuple_size_v<result<Op>> - 1;
        if constexpr (traits_of<Op>::reports_code) {
            const bool has_code = call.succeeded() || call.was_cancelled() || !call.last_attempt_threw();
            if (!has_code) call.throw_failure();
            auto& value = call.succeeded() ? stored.success : stored.last_failed;
            if (!value) value.emplace();
            if constexpr (values == 1) {
                return {call.code(), std::move(*value)};
            } else if constexpr (values == 0) {
                return {call.code()};
            } else {
                return std::tuple_cat(std::tuple{call.code()}, std::move(*value));
            }
        } else if constexpr (values == 0) {
            plain_form::finish(call, stored);
            return {};
        } else {
            return {nullptr, plain_form::finish(call, stored)};
        }
    }

private:
    const spawned_call* call_;
};

/// The parent of a call on `executor` that completes with `handler`: a bound context, else that of the coroutine
/// that awaits the call, else the one in `executor`.
template <class Handler>
[[nodiscard]] parent_context find_token_parent(const asio::any_io_executor& executor, const Handler& handler) {
    parent_context own =
        find_executor_context(executor, asio::get_associated_cancellation_slot(handler).is_connected());
    const std::optional<coroutine_fields> awaiting = associated_coroutine<Handler>::get(handler);
    if (own.enforces_time_limit || !awaiting) return own;
    parent_context awaited = find_parent_context(*awaiting);
    return awaited.node ? std::move(awaited) : std::move(own);
}

template <class Handler, class Arguments>
class call_with_handler final : public spawned_call {
public:
    call_with_handler(const asio::any_io_executor& executor, parent_context parent, Handler handler)
        : spawned_call{executor, std::move(parent)}, work_{asio::get_associated_executor(handler, executor)},
          handler_{std::move(handler)} {}

    [[nodiscard]] asio::awaitable<void> store_arguments(asio::awaitable<Arguments> call) {
        arguments_.emplace(co_await std::move(call));
    }

private:
    void complete(std::exception_ptr thrown) override {
        auto& first = std::get<0>(thrown ? arguments_.emplace() : *arguments_);
        if constexpr (std::same_as<decltype(first), std::exception_ptr&>) {
            if (thrown) first = std::exchange(thrown, nullptr);
        } else if (thrown) {
            first = to_error_code(thrown);
        }
        const auto allocator = asio::get_associated_allocator(handler_);
        auto deliver = [handler = std::move(handler_), arguments = std::move(*arguments_),
                        rethrow_pending = rethrower{executor(), std::move(thrown)}]() mutable {
            asio::get_associated_cancellation_slot(handler).clear(); // here, where emits cannot race with it
            std::apply(std::move(handler), std::move(arguments));
            rethrow_pending();
        };
        // Posted, so that it is never inline and this object is gone by then.
        asio::post(executor(),
                   asio::bind_executor(work_.get_executor(), asio::bind_allocator(allocator, std::move(deliver))));
    }

    asio::executor_work_guard<asio::associated_executor_t<Handler, asio::any_io_executor>> work_;
    Handler handler_;
    std::optional<Arguments> arguments_;
};

/// `Driver{}(form, op, policy)` makes the call's coroutine.
template <class Driver>
class initiate_call {
public:
    using executor_type = asio::any_io_executor;

    explicit initiate_call(executor_type executor) noexcept : executor_{std::move(executor)} {}

    /// For `cancel_after`, whose timer must not run beside the call's handler.
    [[nodiscard]] executor_type get_executor() const {
        return strand_ ? strand_ : strand_ = on_strand_if_needed(executor_, true);
    }

    template <class Handler, class Op>
    void operator()(Handler&& handler, Op op, policy retry_policy) const {
        const auto slot = asio::get_associated_cancellation_slot(handler);
        parent_context parent = find_token_parent(executor_, handler);
        const auto call = std::make_shared<call_with_handler<std::decay_t<Handler>, completion_of<Op>>>(
            strand_ ? strand_ : on_strand_if_needed(executor_, slot.is_connected()), std::move(parent),
            std::forward<Handler>(handler));
        spawned_call::launch(
            call, slot, call->store_arguments(Driver{}(token_form{*call}, std::move(op), std::move(retry_policy))));
    }

private:
    executor_type executor_;
    mutable executor_type strand_; // null unless `get_executor` has been called
};

template <class Driver, class Op, class Token>
using initiated = decltype(asio::async_initiate<Token, completion_signature_t<Op>>(
    std::declval<initiate_call<Driver>>(), std::declval<Token&>(), std::declval<std::decay_t<Op>>(), policy{}));

template <class Driver, class Token, class Op>
initiated<Driver, Op, Token> initiate(const executor_or_context& executor, Token& token, Op op,
                                      policy retry_policy) {
    return asio::async_initiate<Token, completion_signature_t<Op>>(initiate_call<Driver>{executor.get()}, token,
                                                                   std::move(op), std::move(retry_policy));
}

ASIO_RETRY_DETAIL_COROUTINES_END
} // namespace ASIO_RETRY_NAMESPACE::detail
