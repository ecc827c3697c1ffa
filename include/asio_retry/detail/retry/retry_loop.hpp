#pragma once

#include <asio_retry/detail/core/call_state.hpp>
#include <asio_retry/detail/retry/operation/results.hpp>
#include <asio_retry/detail/retry/other_executor.hpp>
#include <asio_retry/detail/runtime/call_runtime.hpp>

#include ASIO_RETRY_DETAIL_ASIO(error.hpp)
#include ASIO_RETRY_DETAIL_ASIO(this_coro.hpp)

#include <variant>

namespace ASIO_RETRY_NAMESPACE::detail {
ASIO_RETRY_DETAIL_COROUTINES_BEGIN

/// Decides when a call's attempts start and when it ends. `call_state` is one. A form may supply another, from its
/// `make_controller`, which contains a `call_state`.
template <class Controller>
concept retry_controller = requires(Controller& controller, attempt_state& state, operation_result& result) {
    { controller.admit_attempt(state, cancellation{}) } -> std::same_as<next_action>;
    { controller.complete_attempt(state, result, cancellation{}) } -> std::same_as<next_action>;
    requires std::convertible_to<Controller&, call_state&>;
};

[[nodiscard]] inline call_state& get_call(call_state& call) noexcept { return call; }

template <class Form>
[[nodiscard]] ASIO_RETRY_DETAIL_INLINE inline retry_controller auto
make_controller(const Form& form, const policy& retry_policy, call_runtime& runtime) {
    if constexpr (requires { form.make_controller(retry_policy, runtime); }) {
        return form.make_controller(retry_policy, runtime);
    } else {
        return call_state{retry_policy, runtime.time(), runtime.find_parent()};
    }
}

/// The retry loop: attempt, classify, wait and repeat.
///
/// - Cancellation is read from flags after every resumption, and never inferred from an error code.
/// - If anything can interrupt the call, the runtime takes the coroutine over before the first attempt. Each
///   attempt then has a cancellation state of its own, so it cannot erase a cancellation, and the loop has none.
/// - The loop resumes only when its attempt has finished, so the attempt may refer to anything in this frame.
template <class Form, class Op>
call_awaitable<Form, Op> retry_loop(Form form, Op op, policy retry_policy) {
    using executor = typename Form::template executor<Op>;
    constexpr bool has_other_executor = !std::same_as<executor, asio::any_io_executor>;
    [[maybe_unused]] std::conditional_t<has_other_executor, asio::any_io_executor, std::monostate> other_executor;
    bool takes_over = false;
    call_runtime runtime;
    co_await runtime.attach<executor>();
    if constexpr (has_other_executor) runtime.use_executor(other_executor = co_await asio::this_coro::executor);

    auto controller = detail::make_controller(form, retry_policy, runtime);
    detail::begin_call(op, controller);
    results<Op> values;

    takes_over =
        runtime.has_cancellable_caller() || (traits_of<Op>::is_async && get_call(controller).has_time_limit());
    for (next_action next{.action = next_action::kind::attempt}; next.action != next_action::kind::end;) {
        if (next.action != next_action::kind::attempt && get_cancellation(runtime, form) == cancellation::none) {
            takes_over = runtime.plan_wait(controller, next);
        }
        if constexpr (has_other_executor) {
            if (takes_over && !runtime.taken_over()) static_cast<void>(runtime.take_over());
        } else {
            if (takes_over && !runtime.taken_over() && runtime.take_over()) co_await runtime.strand_entry();
        }
        while (runtime.must_pause()) co_await runtime.pause();
        runtime.catch_up();

        attempt_state state;
        next = controller.admit_attempt(state, get_cancellation(runtime, form));
        if (next.action != next_action::kind::attempt) continue;

        operation_result end;
        {
            attempt_scope scope{state, is_deferred_operation<Op>};
            if (runtime.start(scope, traits_of<Op>::is_async)) {
                ASIO_RETRY_DETAIL_MAKE_ATTEMPT(Op, op, state, end, values.success, executor)
            } else {
                end.failed.emplace(asio::error::operation_aborted);
            }
            if (runtime.finish(scope)) co_await runtime.async_pause<executor>();
            runtime.forward_cancellations_to(nullptr);
        }

        values.inspect(op, values.success, end);
        if constexpr (requires { form.inspect_value(*values.success); }) {
            if (values.success) form.inspect_value(*values.success);
        }
        next = controller.complete_attempt(state, end, get_cancellation(runtime, form));
        values.keep(values.success, end, state);
    }

    get_call(controller).complete_call();
    co_return Form::finish(controller, values);
}

struct retry_driver {
    template <class Form, class Op>
    [[nodiscard]] auto operator()(Form form, Op&& op, policy&& retry_policy) const {
        return retry_loop<Form, std::decay_t<Op>>(form, std::forward<Op>(op), std::move(retry_policy));
    }
};

ASIO_RETRY_DETAIL_COROUTINES_END
} // namespace ASIO_RETRY_NAMESPACE::detail
