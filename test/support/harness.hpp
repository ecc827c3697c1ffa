#pragma once

#include <asio_retry.hpp>
#include <asio_retry/testing.hpp>

#include ASIO_RETRY_DETAIL_ASIO(error.hpp)
#include ASIO_RETRY_DETAIL_ASIO(io_context.hpp)
#include <boost/test/unit_test.hpp>

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#if ASIO_RETRY_HAS_BOOST
namespace asio = boost::asio;
#endif
namespace retry = asio_retry;
using namespace std::chrono_literals;
using asio::awaitable;
using retry::end_reason;
using retry::error_code;
using retry::system_error;
using retry::testing::async_sleep;

namespace boost::test_tools::tt_detail {
template <class Rep, class Period>
struct print_log_value<std::chrono::duration<Rep, Period>> {
    void operator()(std::ostream& out, std::chrono::duration<Rep, Period> value) const {
        out << std::chrono::duration<double>{value}.count() << " s";
    }
};
template <>
struct print_log_value<retry::time_point> {
    void operator()(std::ostream& out, retry::time_point value) const { out << value.time_since_epoch().count(); }
};
} // namespace boost::test_tools::tt_detail

inline const error_code refused = asio::error::connection_refused;
inline const error_code reset = asio::error::connection_reset;
inline const error_code denied = asio::error::access_denied;
inline const error_code aborted = asio::error::operation_aborted;
inline const error_code timed_out = asio::error::timed_out;

using durations = std::vector<retry::duration>;

/// `attempts` attempts, one second apart.
retry::policy every_second(int attempts = 4);

/// `policy`, with a hedge after each `delay`, however many attempts are running.
retry::policy hedged_every(retry::duration delay, const retry::policy& policy = {});

/// One attempt of a script.
struct act {
    retry::duration takes{};
    error_code throws{}; // as a system_error
    bool ignores_cancellation = false;
    std::function<void(retry::attempt&)> first{}; // runs as the attempt starts
};

/// An operation that follows its acts, repeating the last, and gives the attempt's number.
class script {
public:
    script(std::initializer_list<act> acts) : acts_{acts} {}

    awaitable<int> operator()(retry::attempt& attempt);

    std::vector<retry::time_point> starts;
    int running = 0;

    /// When each attempt started, counted from the first.
    [[nodiscard]] durations start_times() const;

private:
    std::vector<act> acts_;
};

/// What became of a spawned coroutine.
template <class T>
struct spawned {
    std::optional<T> value;
    std::exception_ptr error;
    bool done = false;

    T& get() {
        BOOST_REQUIRE(done);
        if (error) std::rethrow_exception(error);
        return value.value();
    }
};

/// A `co_spawn` handler whose slot reaches the coroutine at once. `bind_cancellation_slot` may queue the emit.
struct undelayed_cancellation {
    using cancellation_slot_type = asio::cancellation_slot;
    cancellation_slot_type slot;

    [[nodiscard]] cancellation_slot_type get_cancellation_slot() const noexcept { return slot; }
    void operator()(const std::exception_ptr& error) const {
        if (error) std::rethrow_exception(error);
    }
};

/// Spawns coroutines on one context, each with a cancellation signal.
class spawner {
    std::vector<std::unique_ptr<asio::cancellation_signal>> signals_; // outlive the context

public:
    asio::io_context io;

    template <class T>
    auto spawn(awaitable<T> call) {
        auto result = std::make_shared<spawned<std::conditional_t<std::is_void_v<T>, std::monostate, T>>>();
        launch(keep(std::move(call), result));
        return result;
    }

    /// Cancels the coroutine spawned last, or `back` before that one.
    void cancel(asio::cancellation_type type = asio::cancellation_type::terminal, std::size_t back = 0) {
        signals_[signals_.size() - 1 - back]->emit(type);
    }

private:
    template <class T, class Result>
    static awaitable<void> keep(awaitable<T> call, std::shared_ptr<Result> result) {
        try {
            if constexpr (std::is_void_v<T>) {
                co_await std::move(call);
                result->value.emplace();
            } else {
                result->value.emplace(co_await std::move(call));
            }
        } catch (...) {
            result->error = std::current_exception();
        }
        result->done = true;
        co_await asio::this_coro::throw_if_cancelled(false);
    }

    void launch(awaitable<void> body);
};

struct on_virtual_time : spawner {
    retry::testing::virtual_time time{io};

    template <class T>
    auto run(awaitable<T> call) {
        const auto result = spawn(std::move(call));
        time.run();
        return std::move(result->get());
    }

    retry::outcome<int> run(script& op, const retry::policy& policy);
};

struct on_real_time : spawner {
    template <class T>
    auto run(awaitable<T> call) {
        const auto result = spawn(std::move(call));
        io.restart();
        while (!result->done && io.run_one_for(20s) > 0) {}
        return std::move(result->get());
    }
};

// Compiled once, for the many tests that need no other kind of operation.
awaitable<int> retry_script(script& op, const retry::policy& policy);
awaitable<retry::outcome<int>> outcome_of(script& op, const retry::policy& policy);

/// The exception of type `E` that `action` must throw. A `retry_error` does not pass for its base class.
template <class E, class Action>
E thrown_by(const Action& action) {
    try {
        static_cast<void>(action());
    } catch (const E& error) {
        const bool is_retry_error = retry::failure{std::current_exception()}.as<retry::retry_error>() != nullptr;
        BOOST_TEST(is_retry_error == (std::is_same_v<E, retry::retry_error>));
        return error;
    }
    BOOST_FAIL("nothing was thrown");
    std::terminate();
}

/// Checks that `text` contains `part`.
boost::test_tools::assertion_result contains(std::string_view text, std::string_view part);

/// Checks that `action` throws `std::invalid_argument` naming both.
void check_rejected(std::string_view setting, std::string_view value, const std::function<void()>& action);
#define CHECK_REJECTED(expression, setting, value)                                                                 \
    check_rejected(setting, value, [&] { static_cast<void>(expression); })

/// Both an ordinary policy and one whose attempts can time out, which take different paths.
std::vector<retry::policy> with_and_without_timer(const retry::policy& policy);
