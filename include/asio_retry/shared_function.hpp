#pragma once

/// @file
/// The type in which the library stores callbacks.

#include <asio_retry/detail/platform/build.hpp>
#include <asio_retry/detail/support/coroutine_types.hpp>

#include <concepts>
#include <cstddef>
#include <functional>
#include <memory>
#include <type_traits>
#include <utility>

namespace ASIO_RETRY_NAMESPACE::detail {

[[noreturn]] void reject_empty_function(const char* setting);

template <class F>
[[nodiscard]] bool is_empty_function(const F& function) noexcept {
    if constexpr (std::is_pointer_v<F> || requires { function.operator bool(); }) {
        return !function;
    } else {
        return false;
    }
}

/// A coroutine passed where a plain function is expected. It is accepted only to produce a clear diagnostic.
template <class F, class R, class... Args>
concept misplaced_coroutine = returns_coroutine<F, Args...> && !coroutine_type<R>;

template <class F, class R, class... Args>
concept function_for = misplaced_coroutine<F, R, Args...> || std::is_invocable_r_v<R, F&, Args...>;

} // namespace ASIO_RETRY_NAMESPACE::detail

namespace ASIO_RETRY_NAMESPACE {

/// A type-erased callback. Only the specialisation for a function type, `R(Args...)`, is defined.
template <class Signature>
class shared_function;

/// A type-erased callback whose copies share one target. Unlike `std::function`, it accepts a move-only target.
///
/// The library invokes callbacks and never awaits them, so a coroutine is a compile error unless `R` is a coroutine
/// type. To start asynchronous work, call `co_spawn` from a plain function.
///
/// @par Thread safety
/// Copies may be made and destroyed on any thread. Invocations of the shared target are not synchronised.
template <class R, class... Args>
class shared_function<R(Args...)> {
public:
    /// Constructs an empty function.
    shared_function(std::nullptr_t = nullptr) noexcept {}

    /// Stores a callable.
    /// @param function The target, which is moved or copied to the heap. If it is a null pointer or an empty
    ///     `std::function`, the result is empty.
    template <class F>
        requires(!std::same_as<std::decay_t<F>, shared_function>) &&
                detail::function_for<std::decay_t<F>, R, Args...>
    shared_function(F&& function) {
        hold<std::decay_t<F>>(std::forward<F>(function));
    }

    /// Returns whether there is a target.
    [[nodiscard]] explicit operator bool() const noexcept { return target_ != nullptr; }

    /// Invokes the target with `args`. The function must not be empty.
    R operator()(Args... args) const { return call_(target_.get(), args...); }

private:
    template <class F>
    void hold(F function) {
        if (detail::is_empty_function(function)) return;
        target_ = std::make_shared<F>(std::move(function));
        call_ = [](void* target, Args... args) {
            return static_cast<R>(std::invoke(*static_cast<F*>(target), args...));
        };
    }

    template <detail::misplaced_coroutine<R, Args...> F>
    void hold(F /*function*/) {
        detail::reject_coroutine<F, Args...>();
    }

    std::shared_ptr<void> target_;
    R (*call_)(void*, Args...) = nullptr;
};

} // namespace ASIO_RETRY_NAMESPACE
