#pragma once

#include <asio_retry/detail/retry/retry_loop.hpp>

#include <memory>
#include <optional>

// The part of a hedged call that knows the operation's type. Its loop is compiled once, in hedge_loop.cpp.
namespace ASIO_RETRY_NAMESPACE::detail {
ASIO_RETRY_DETAIL_COROUTINES_BEGIN

class hedged_attempt {
public:
    explicit hedged_attempt(bool is_deferred) noexcept : scope{state, is_deferred} {}
    hedged_attempt(const hedged_attempt&) = delete;
    hedged_attempt& operator=(const hedged_attempt&) = delete;
    virtual ~hedged_attempt() = default;

    [[nodiscard]] virtual asio::awaitable<void> run() = 0;
    /// Classifies `result`, and applies it to the call.
    [[nodiscard]] virtual next_action complete(cancellation cancelled, bool others_running) = 0;

    std::optional<failure> previous; // a copy, since the call's list changes while this attempt runs
    attempt_state state;
    operation_result result;
    attempt_scope scope;
};

/// The part of a hedged call that the loop uses, whatever the type of the operation.
class hedged_call {
public:
    hedged_call(policy given, const call_runtime& runtime)
        : retry_policy{std::move(given)}, call{retry_policy, runtime.time(), runtime.find_parent()} {}
    hedged_call(const hedged_call&) = delete;
    hedged_call& operator=(const hedged_call&) = delete;
    virtual ~hedged_call() = default;

    [[nodiscard]] virtual std::unique_ptr<hedged_attempt> make_attempt() = 0;
    /// The cancellation types that the completion mode has received.
    [[nodiscard]] virtual asio::cancellation_type cancelled() const noexcept = 0;

    policy retry_policy;
    detail::call_state call;
};

[[nodiscard]] bool permits_hedging(const policy& retry_policy);

/// Runs attempts until the call has ended and none is left running. `runtime` has taken over.
[[nodiscard]] asio::awaitable<void> hedge_loop(call_runtime& runtime, hedged_call& hedged);

template <class Form, class Op>
class hedged_call_of final : public hedged_call {
public:
    hedged_call_of(Form form, Op op, policy given, const call_runtime& runtime)
        : hedged_call{std::move(given), runtime}, form_{form}, op_{std::move(op)} {
        detail::begin_call(op_, call);
    }

    [[nodiscard]] std::unique_ptr<hedged_attempt> make_attempt() override {
        return std::make_unique<typed_attempt>(*this);
    }
    [[nodiscard]] asio::cancellation_type cancelled() const noexcept override { return form_.cancelled(); }
    [[nodiscard]] typename Form::template result<Op> finish() { return Form::finish(call, values_); }

private:
    class typed_attempt final : public hedged_attempt {
    public:
        explicit typed_attempt(hedged_call_of& owner) : hedged_attempt{is_deferred_operation<Op>}, owner_{&owner} {}

        [[nodiscard]] asio::awaitable<void> run() override {
            if (scope.was_interrupted()) {
                result.failed.emplace(asio::error::operation_aborted);
                co_return;
            }
            ASIO_RETRY_DETAIL_MAKE_ATTEMPT(Op, owner_->op_, state, result, value_)
        }

        [[nodiscard]] next_action complete(cancellation cancelled, bool others_running) override {
            results<Op>::inspect(owner_->op_, value_, result);
            call_state& call = owner_->call;
            const next_action next =
                call.apply(state, call.classify(state, result, cancelled), cancelled, others_running);
            owner_->values_.keep(value_, result, state);
            return next;
        }

    private:
        hedged_call_of* owner_;
        value_of<Op> value_;
    };

    Form form_;
    Op op_;
    results<Op> values_;
};

template <class Form, class Op>
asio::awaitable<typename Form::template result<Op>> hedge_on_any_executor(Form form, Op op, policy retry_policy) {
    call_runtime runtime;
    co_await runtime.attach();
    if (runtime.take_over()) co_await runtime.strand_entry();
    if (runtime.must_pause()) co_await runtime.pause();
    hedged_call_of<Form, Op> hedged{form, std::move(op), std::move(retry_policy), runtime};
    co_await hedge_loop(runtime, hedged);
    co_return hedged.finish();
}

/// Hedges if the policy has `hedge_after`, and otherwise only retries.
struct hedge_driver {
    template <class Form, class Op>
    [[nodiscard]] call_awaitable<Form, std::decay_t<Op>> operator()(Form form, Op&& op,
                                                                    policy&& retry_policy) const {
        using operation_type = std::decay_t<Op>;
        if (!permits_hedging(retry_policy))
            return retry_driver{}(form, std::forward<Op>(op), std::move(retry_policy));
        return with_executor_type<typename Form::template executor<operation_type>>(
            hedge_on_any_executor<Form, operation_type>(form, std::forward<Op>(op), std::move(retry_policy)));
    }
};

ASIO_RETRY_DETAIL_COROUTINES_END
} // namespace ASIO_RETRY_NAMESPACE::detail
