#include "library_limits.hpp"
#include "simulation.hpp"

#include <asio_retry/async_retry.hpp>
#include <asio_retry/concurrency_limit.hpp>

#include <boost/asio/error.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/use_awaitable.hpp>

#include <algorithm>
#include <chrono>
#include <functional>
#include <memory>
#include <stdexcept>
#include <unordered_map>
#include <utility>
#include <vector>

namespace storm {
namespace {

[[nodiscard]] retry::duration from_seconds(double seconds) {
    return std::chrono::duration_cast<retry::duration>(std::chrono::duration<double>{seconds});
}

class library_limits final : public client_limits, simulation {
public:
    explicit library_limits(const workload& offered) : hint_{from_seconds(offered.server.latency)} {
        auto once = retry::policy{}.max_attempts(1);
        if (offered.is_deadline_enforced) once = once.deadline(from_seconds(offered.deadline));
        for (int i = 0; i < offered.server.clients; ++i) {
            policies_.push_back(once.concurrency(retry::concurrency_limit{}));
        }
    }

    /// Coroutines are used again, which saves a spawn for each call.
    void ask(const call& made) override {
        move_to(made.began);
        if (idle_callers_.empty()) {
            spawn(keep_calling());
            run_handlers();
        }
        next_ = made;
        ++unanswered_;
        resumer& caller = *idle_callers_.back();
        idle_callers_.pop_back();
        resume(caller, ending::replied);
        if (unanswered_ > 0) run_handlers();
    }

    void end(const call& made, ending how, double now) override {
        // The library's own deadline ends a call that times out. The two clocks may round differently.
        move_to(how == ending::timed_out ? now + 2e-9 : now);
        if (how != ending::timed_out) resume(running_.at(made.id), how);
        run_handlers();
        if (running_.contains(made.id)) throw std::logic_error{"a call outlived its deadline"};
    }

private:
    using resumer = std::function<void(ending)>;

    // Most calls are refused, and need no handler to run. Asking the context for one costs more than such a call.
    void move_to(double now) { time.stall(std::max(from_seconds(now) - time.elapsed(), retry::duration{})); }

    void run_handlers() {
        io.restart();
        io.poll();
    }

    static void resume(resumer& waiting, ending how) { std::exchange(waiting, nullptr)(how); }

    /// Until `waiting` is called, or the coroutine is cancelled.
    [[nodiscard]] asio::awaitable<ending> suspend(resumer& waiting) {
        const auto initiation = [this, &waiting](auto handler) {
            auto slot = asio::get_associated_cancellation_slot(handler);
            const auto held = std::make_shared<decltype(handler)>(std::move(handler));
            waiting = [held](ending how) { std::move (*held)(how); };
            if (!slot.is_connected()) return;
            slot.assign([this, &waiting](asio::cancellation_type) {
                if (waiting) asio::post(io, std::bind_front(std::exchange(waiting, nullptr), ending::timed_out));
            });
        };
        return asio::async_initiate<const asio::use_awaitable_t<>&, void(ending)>(initiation, asio::use_awaitable);
    }

    [[nodiscard]] asio::awaitable<retry::error_code> request(server_model::request id, retry::attempt& attempt) {
        const ending how = co_await suspend(running_[id]);
        if (how == ending::replied) co_return retry::error_code{};
        if (how == ending::timed_out) co_return asio::error::operation_aborted;
        attempt.retry_after(hint_);
        co_return asio::error::connection_refused;
    }

    void add_answer(server_model::request id, bool admitted) {
        --unanswered_;
        answers.push_back({id, admitted});
    }

    [[nodiscard]] asio::awaitable<void> keep_calling() {
        for (resumer idle;;) {
            idle_callers_.push_back(&idle);
            co_await suspend(idle);
            const call made = next_;
            bool admitted = false;
            const auto operation = [&](retry::attempt& attempt) {
                admitted = true;
                add_answer(made.id, true);
                return request(made.id, attempt);
            };
            const auto level = made.is_high ? retry::priority::high : retry::priority::normal;
            static_cast<void>(co_await retry::async_retry(operation, policies_[made.client].priority(level)));
            if (!admitted) add_answer(made.id, false);
            running_.erase(made.id);
        }
    }

    retry::duration hint_;
    std::vector<retry::policy> policies_;
    call next_;
    int unanswered_ = 0;
    std::vector<resumer*> idle_callers_;
    std::unordered_map<server_model::request, resumer> running_;
};

} // namespace

tally run_with_library(const workload& offered) {
    library_limits limits{offered};
    return run(offered, limits);
}

} // namespace storm
