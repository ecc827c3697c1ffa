#pragma once

#include <asio_retry/detail/platform/asio.hpp>
#include <asio_retry/detail/retry/operation/make_attempt.hpp>
#include <asio_retry/detail/runtime/forward_cancellation.hpp>
#include <asio_retry/detail/runtime/spawn.hpp>

#include ASIO_RETRY_DETAIL_ASIO(associated_cancellation_slot.hpp)
#include ASIO_RETRY_DETAIL_ASIO(dispatch.hpp)
#include ASIO_RETRY_DETAIL_ASIO(this_coro.hpp)

#include <concepts>
#include <exception>
#include <memory>
#include <optional>
#include <typeinfo>

// A coroutine can await another only if both have the same executor type. Otherwise it must spawn it, and pass on
// all that awaiting would have shared.
namespace ASIO_RETRY_NAMESPACE::detail {
ASIO_RETRY_DETAIL_COROUTINES_BEGIN

/// Returns an executor whose target type is `expected`, and on which an attempt of a call on `given` can safely
/// run. Throws `std::invalid_argument` if there is none.
[[nodiscard]] asio::any_io_executor
get_executor_of_type(const std::type_info& expected, const asio::any_io_executor& given, bool can_be_interrupted);

template <class Executor>
[[nodiscard]] Executor executor_as(const asio::any_io_executor& given, bool can_be_interrupted) {
    if constexpr (std::convertible_to<const asio::any_io_executor&, Executor>) {
        return given;
    } else {
        return *get_executor_of_type(typeid(Executor), given, can_be_interrupted).template target<Executor>();
    }
}

/// Runs `body` on the awaiting coroutine's executor, as if it were awaited there.
template <class Executor, class T, class Other>
    requires(!std::same_as<Executor, Other>)
asio::awaitable<T, Executor> with_executor_type(asio::awaitable<T, Other> body) {
    coroutine_fields caller{};
    co_await find_fields<Executor>{&caller};
    const spawn_options options{.can_be_interrupted = caller.state->slot().is_connected(),
                                .throws_if_cancelled = *caller.throws_if_cancelled};
    const auto executor = executor_as<Other>(co_await asio::this_coro::executor, options.can_be_interrupted);

    const auto scope = std::make_shared<spawned_scope>(find_parent_context(caller));
    if (const auto types = get_effective_cancellation(caller); types != asio::cancellation_type::none)
        scope->cancel(types);
    std::optional<storable<T>> value;
    std::exception_ptr thrown;
    const auto initiation = [&](auto resume) {
        forward_cancellation(asio::get_associated_cancellation_slot(resume), scope);
        detail::spawn(executor, *scope, options, detail::store_result(std::move(body), value),
                      [&thrown, resume = std::move(resume)](std::exception_ptr given) mutable {
                          thrown = std::move(given);
                          asio::dispatch(std::move(resume));
                      });
    };
    asio::use_awaitable_t<Executor> token;
    co_await asio::async_initiate<decltype(token), void()>(initiation, token);

    if (thrown) std::rethrow_exception(thrown);
    if constexpr (!std::is_void_v<T>) co_return std::move(*value);
}

template <class Executor, class T>
[[nodiscard]] asio::awaitable<T, Executor> with_executor_type(asio::awaitable<T, Executor> body) noexcept {
    return body;
}

template <class T, class Other>
struct adapter<asio::awaitable<T, Other>> {
    template <class Executor>
    [[nodiscard]] static asio::awaitable<T, Executor> adapt(asio::awaitable<T, Other> body) {
        return with_executor_type<Executor>(std::move(body));
    }
};

ASIO_RETRY_DETAIL_COROUTINES_END
} // namespace ASIO_RETRY_NAMESPACE::detail
