// Each form of call, on each kind of operation.

#include "world.hpp"

#include <asio_retry/failover.hpp>

#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/co_spawn.hpp>

namespace explorer {
namespace {

using coded_value = std::tuple<error_code, int>;

struct throwing : operation {
    using operation::operation;
    awaitable<int> operator()(retry::attempt& attempt) {
        if (const error_code code = co_await w->perform(*this, attempt)) throw system_error{code};
        co_return 1;
    }
};

struct coded : operation {
    using operation::operation;
    awaitable<coded_value> operator()(retry::attempt& attempt) {
        const error_code code = co_await w->perform(*this, attempt);
        co_return coded_value{code, 1};
    }
};

struct other_executor : operation {
    using operation::operation;
    awaitable<int, io_executor> operator()(retry::attempt& attempt) {
        if (const error_code code = co_await w->perform<io_executor>(*this, attempt)) throw system_error{code};
        co_return 1;
    }
};

struct on_replica : operation {
    using operation::operation;
    awaitable<coded_value> operator()(const std::string& replica, retry::attempt& attempt) {
        const error_code code = co_await w->perform(*this, attempt, &replica);
        co_return coded_value{code, 1};
    }
};

struct plain_value : operation {
    using operation::operation;
    int operator()(retry::attempt& attempt) {
        if (const error_code code = w->perform_at_once(*this, attempt)) throw system_error{code};
        return 1;
    }
};

struct deferred : operation {
    using operation::operation;

    template <class Handler>
    struct relay : undelayed_cancellation {
        void operator()(const std::exception_ptr&, error_code code) { std::move(handler)(code, 1); }
        Handler handler;
    };

    [[nodiscard]] awaitable<error_code> body(retry::attempt& attempt) {
        const error_code code = co_await w->perform(*this, attempt);
        co_await asio::this_coro::throw_if_cancelled(false);
        co_return code;
    }

    auto operator()(retry::attempt& attempt) {
        const auto initiation = [this, &attempt](auto handler) {
            const undelayed_cancellation slot{asio::get_associated_cancellation_slot(handler)};
            const auto executor = asio::get_associated_executor(handler);
            asio::co_spawn(executor, body(attempt), relay<decltype(handler)>{slot, std::move(handler)});
        };
        return asio::async_initiate<const asio::deferred_t&, void(error_code, int)>(initiation, asio::deferred);
    }
};

struct inner_call : operation {
    using operation::operation;
    awaitable<int> operator()(retry::attempt& attempt) {
        w->count_retry(attempt);
        if (w->setup.drives == driver::hedge_in_retry) return retry::async_hedge(throwing{*w}, w->inner_policy);
        return retry::async_retry(throwing{*w}, w->inner_policy);
    }
};

coded_value unpack(int value) { return {error_code{}, value}; }
coded_value unpack(coded_value value) { return value; }
template <class R>
coded_value unpack(const retry::outcome<R>& outcome) {
    return outcome ? unpack(outcome.value()) : coded_value{outcome.report().code(), 0};
}

template <class R, class Executor>
awaitable<void, Executor> await_call(world& w, awaitable<R, Executor> call) {
    std::optional<coded_value> result;
    try {
        result = unpack(co_await std::move(call));
    } catch (const system_error& error) {
        w.expect(w.setup.called != form::outcome, "an outcome is returned, not thrown");
        result.emplace(error.code(), 0);
    } catch (const callback_error&) {
        result.reset();
    }
    const bool throws = co_await asio::this_coro::throw_if_cancelled();
    const auto state = co_await asio::this_coro::cancellation_state;
    w.expect(throws && (state.cancelled() != asio::cancellation_type::none) == w.cancelled,
             "10: the caller's state is left alone");
    if (result) {
        w.completed(std::get<0>(*result), std::get<1>(*result));
    } else {
        w.completed_by_callback_error();
    }
    co_await asio::this_coro::throw_if_cancelled(false);
}

struct on_completion {
    world* w;
    void operator()(error_code code, int value) const { w->completed(code, value); }
    template <class R>
    void operator()(const std::exception_ptr& error, R result) const {
        if (error && retry::failure{error}.as<callback_error>() != nullptr) return w->completed_by_callback_error();
        const auto [code, value] = error ? coded_value{retry::failure{error}.code(), 0} : unpack(result);
        w->completed(code, value);
    }
};

template <class R, class Executor>
void spawn(world& w, awaitable<R, Executor> call) {
    asio::co_spawn(w.io->get_executor(), await_call(w, std::move(call)), undelayed_cancellation{w.signal.slot()});
}

/// Gives `call` the scenario's driver.
template <class Call>
auto with_driver(const world& w, const Call& call) {
    if (w.setup.hedged() && w.setup.drives != driver::hedge_in_retry) {
        return call([](auto&&... given) { return retry::async_hedge(std::forward<decltype(given)>(given)...); });
    }
    return call([](auto&&... given) { return retry::async_retry(std::forward<decltype(given)>(given)...); });
}

template <class Op>
void launch_with(world& w, Op op) {
    if (w.setup.called == form::outcome) {
        spawn(w, with_driver(w, [&](auto drive) { return drive(std::move(op), w.policy, retry::as_outcome); }));
    } else if constexpr (!std::is_same_v<Op, inner_call>) {
        if (w.setup.called == form::plain) {
            spawn(w, with_driver(w, [&](auto drive) { return drive(std::move(op), w.policy); }));
            return;
        }
        with_driver(w, [&](auto drive) {
            drive(*w.io, std::move(op), w.policy, asio::bind_cancellation_slot(w.signal.slot(), on_completion{&w}));
        });
    }
}

} // namespace

void launch(world& w) {
    if (w.setup.nested()) return launch_with(w, inner_call{w});
    switch (w.setup.op) {
    case kind::throwing: return launch_with(w, throwing{w});
    case kind::coded: return launch_with(w, coded{w});
    case kind::deferred: return launch_with(w, deferred{w});
    case kind::plain_value: return launch_with(w, plain_value{w});
    case kind::other_executor: return launch_with(w, other_executor{w});
    case kind::failover: return launch_with(w, retry::failover(w.routed->replicas(), on_replica{w}));
    }
}

} // namespace explorer
