#pragma once

#include "checking_monitor.hpp"
#include "harness.hpp"
#include "rivals.hpp"
#include "route.hpp"
#include "scenario.hpp"
#include "waits.hpp"

#include <stdexcept>
#include <stop_token>

namespace explorer {

constexpr auto tick = 1s; // also the backoff and the hedge delay
constexpr auto repeat_interval = 1s;
constexpr auto deadline = 100s;
constexpr auto short_hint = 3s;
constexpr auto long_hint = 200s;
constexpr std::size_t max_running = 2; // of the policy's hedge_after

using io_executor = asio::io_context::executor_type;

class world;

/// What every kind of operation holds. An attempt touches `capture` as it dies.
struct operation {
    explicit operation(world& where);
    world* w;
    std::shared_ptr<int> capture;
    bool was_signalled = false;
};

/// What the scenario's `thrower` throws.
struct callback_error : std::runtime_error {
    callback_error() : runtime_error{"thrown by a callback"} {}
};

/// One run: a call, its scripted attempts, and the promises that they check as things happen.
///
/// An attempt lasts a number of ticks and not a time, so an injected jump of the clock finds it still running.
class world : public promises {
public:
    explicit world(const scenario& chosen);

    verdict run(const schedule& injections);

    // For the calls.
    template <class Executor = asio::any_io_executor>
    awaitable<error_code, Executor> perform(operation& op, retry::attempt& attempt,
                                            const std::string* replica = nullptr);
    error_code perform_at_once(operation& op, retry::attempt& attempt);
    void count_retry(const retry::attempt& attempt);
    void completed(error_code code, int value);
    void completed_by_callback_error();

    const scenario& setup;
    asio::cancellation_signal signal; // outlives the context, as a careless user's would
    std::optional<asio::io_context> io{std::in_place, setup.one_thread() ? 1 : 2};
    retry::policy policy;
    retry::policy inner_policy;
    std::shared_ptr<int> capture = std::make_shared<int>();
    std::optional<route> routed;
    bool cancelled = false;

private:
    /// What is known of an attempt that is running.
    struct running_attempt {
        operation* op = nullptr;
        std::size_t index = 0;
        const std::string* replica = nullptr;
        // Its timeout began between these two, since the clock may jump before an attempt's first line.
        retry::duration timed_from_earliest{};
        retry::duration timed_from{};
        int ticks_left = 0;
        int new_signals = 0; // not counting repeats
        std::optional<retry::duration> signalled_at{};
        std::optional<retry::duration> reset_at{};
        bool awaits_cancellation = false; // it reset its state before one, and has had no signal since one
        bool guarded = false;             // by on_interrupt
        bool closed = false;
    };
    using attempt_ptr = std::shared_ptr<running_attempt>;

    [[nodiscard]] retry::duration now() const { return time_->elapsed() - origin_; }
    [[nodiscard]] bool past_deadline() const { return setup.timed && now() >= deadline; }
    [[nodiscard]] bool decided() const { return succeeded_ || failed_for_good_; }
    [[nodiscard]] std::size_t allowed_attempts() const {
        if (setup.unlimited) return SIZE_MAX;
        return setup.nested() ? 4 : 3 + forgiven_;
    }

    // world.cpp: the run, and the promises about the call.
    void open_breaker();
    void throw_if(thrower which);
    char begin_attempt(const operation& op, retry::attempt& attempt);
    error_code end_attempt(char letter, retry::attempt& attempt, const std::string* replica = nullptr);
    void observe(const retry::event& event);
    void inject(event what);
    void destroy_context();
    void cancel();
    bool run_handler();
    bool step();
    void stall(retry::duration distance);
    void check_at_rest();
    void check_hedge_is_not_due();
    void check_in_flight();
    void check_wait_has_a_reason();
    void check_completion();
    void check_reason(end_reason reason, error_code code);
    void check_probe_is_free();

    // attempts.cpp: how attempts behave, and the promises about their interruption.
    template <class Executor>
    awaitable<bool, Executor> behave(attempt_ptr self, char letter, retry::attempt& attempt);
    template <class Executor>
    awaitable<bool, Executor> wait(const attempt_ptr& self, int ticks, int ticks_of_second_step = 0);
    void end_wait(const running_attempt& self, bool ran_to_end);
    void make_progress(running_attempt& self, retry::attempt& attempt);
    std::shared_ptr<void> close_on_interrupt(const attempt_ptr& self, retry::attempt& attempt);
    void on_signal(running_attempt& self);
    [[nodiscard]] int possible_causes(const running_attempt& self) const;
    void check_interrupted_if_due(const running_attempt& self);

    std::optional<retry::testing::virtual_time> time_{std::in_place, *io};
    waits* waits_ = &asio::use_service<waits>(static_cast<asio::execution_context&>(*io));
    /// Where attempts make progress, it is longer than one of their steps and shorter than both. Where they
    /// wait for a slot, it is shorter than that wait.
    retry::duration timeout_ = setup.has('p') || setup.shares.any() ? 3s : 10s;
    retry::duration origin_{};
    std::stop_source stop_;
    std::optional<retry::circuit_breaker> breaker_;
    std::optional<retry::budget> budget_;
    std::optional<rivals> rivals_;
    std::shared_ptr<checking_monitor> monitor_ = std::make_shared<checking_monitor>(*this);
    std::vector<running_attempt*> running_;
    std::vector<std::shared_ptr<void>> kept_guards_;
    std::size_t started_ = 0;
    std::size_t forgiven_ = 0;
    int retries_ = 0;
    int completions_ = 0;
    retry::duration not_before_{};
    retry::duration last_start_{};
    retry::duration last_tick_{};
    int idle_ticks_ = 0; // since an attempt was last running
    bool succeeded_ = false;
    bool failed_for_good_ = false;
    bool may_have_failed_for_good_ = false;
    bool committed_ = false;
    bool callback_threw_ = false;
    bool awaits_exception_ = false;
    bool cancelled_in_time_ = false;
    std::optional<retry::event> ending_;
};

/// Starts the call that the scenario describes.
void launch(world& w);

} // namespace explorer
