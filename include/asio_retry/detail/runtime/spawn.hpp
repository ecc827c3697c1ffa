#pragma once

#include <asio_retry/detail/runtime/cancellation_scope.hpp>

#include ASIO_RETRY_DETAIL_ASIO(dispatch.hpp)
#include ASIO_RETRY_DETAIL_ASIO(error.hpp)
#include ASIO_RETRY_DETAIL_ASIO(post.hpp)
#include ASIO_RETRY_DETAIL_ASIO(use_awaitable.hpp)

#include <exception>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

namespace ASIO_RETRY_NAMESPACE::detail {
ASIO_RETRY_DETAIL_COROUTINES_BEGIN

/// The cancellation behaviour of a spawned coroutine.
struct spawn_options {
    bool can_be_interrupted = true;
    bool throws_if_cancelled = true;
    cancellation_scope::repeats pace = cancellation_scope::repeats::on_request;
    const call_executor* where = nullptr; // required unless `pace` is `on_request`
};

template <class T, class Executor, class Stored>
asio::awaitable<void, Executor> store_result(asio::awaitable<T, Executor> body, std::optional<Stored>& result) {
    if constexpr (std::is_void_v<T>) {
        co_await std::move(body);
        result.emplace();
    } else {
        result.emplace(co_await std::move(body));
    }
}

/// The error of a coroutine that Asio destroyed because an operation's initiating function threw.
struct initiation_threw : system_error {
    initiation_threw()
        : system_error{asio::error::operation_aborted, "an initiating function threw out of run()"} {}
};

/// A completion handler that posts `done(initiation_threw)` if it is destroyed without being invoked. If the
/// context is shutting down, the posted handler never runs.
template <class Executor, class Done>
class completion_guard {
public:
    completion_guard(Executor executor, Done done) : executor_{std::move(executor)}, done_{std::move(done)} {}
    completion_guard(completion_guard&& other) noexcept
        : executor_{std::move(other.executor_)}, done_{std::move(other.done_)},
          is_due_{std::exchange(other.is_due_, false)} {}
    // NOLINTNEXTLINE(bugprone-exception-escape): Asio has just posted in the same way, to destroy the coroutine
    ~completion_guard() {
        if (!is_due_) return;
        asio::post(executor_,
                   [done = std::move(done_)]() mutable { done(std::make_exception_ptr(initiation_threw{})); });
    }

    void operator()(const std::exception_ptr& thrown) {
        is_due_ = false;
        Done done = std::move(done_);
        done(thrown);
    }

private:
    Executor executor_;
    Done done_;
    bool is_due_ = true; // GCC 14 warns of an `optional` here, in users' optimised builds too
};

/// Marks a scope while this thread launches its coroutine, that is until the coroutine first suspends.
class launch_marker {
public:
    explicit launch_marker(const cancellation_scope& launched) noexcept;
    launch_marker(const launch_marker&) = delete;
    launch_marker& operator=(const launch_marker&) = delete;
    ~launch_marker();

    [[nodiscard]] static bool is_launching(const cancellation_scope& scope) noexcept;

private:
    const cancellation_scope* outer_;
};

template <class Executor, class Done>
bottom_awaitable<Executor> run_in_scope(cancellation_scope& scope, spawn_options options,
                                        asio::awaitable<void, Executor> body,
                                        completion_guard<Executor, Done> done) {
    coroutine_fields fields{};
    co_await find_fields<Executor>{&fields};
    std::exception_ptr thrown;
    {
        scope.enter(fields);
        const std::unique_ptr<cancellation_scope, void (*)(cancellation_scope*)> entered{
            &scope, [](auto* one) { one->leave(); }};
        *fields.throws_if_cancelled = options.throws_if_cancelled;
        if (options.can_be_interrupted)
            scope.install_state(options.where, options.throws_if_cancelled, options.pace);
        scope.share_context();
        try {
            co_await std::move(body);
        } catch (...) {
            thrown = std::current_exception();
        }
        if (scope.finish() || launch_marker::is_launching(scope)) {
            co_await asio::post(asio::use_awaitable_t<Executor>{});
        } else if (options.where == nullptr) { // it may be on a foreign thread
            co_await asio::dispatch(asio::use_awaitable_t<Executor>{});
        }
    }
    done(thrown);
}

/// Runs `body` as a coroutine of its own, within `scope`. Then calls `done` on `executor` with what it threw, never
/// inline and never inside an interruption. `done` must keep `scope` alive. Until then, the caller must have
/// outstanding work on the context of `executor`, as a coroutine from `co_spawn` does.
///
/// `co_spawn` would add a frame, two work guards and a dispatch.
template <class Executor, class Done>
void spawn(const Executor& executor, cancellation_scope& scope, spawn_options options,
           asio::awaitable<void, Executor> body, Done done) {
    auto bottom =
        detail::run_in_scope(scope, options, std::move(body), completion_guard{executor, std::move(done)});
    asio::dispatch(executor, [bottom = std::move(bottom), executor, launched = &scope]() mutable {
        const launch_marker marker{*launched};
        detail::launch_coroutine(std::move(bottom), executor);
    });
}

ASIO_RETRY_DETAIL_COROUTINES_END
} // namespace ASIO_RETRY_NAMESPACE::detail
