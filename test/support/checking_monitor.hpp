#pragma once

#include "harness.hpp"
#include "promises.hpp"

#include <map>
#include <set>

/// Checks that every start has exactly one end, and that what it is told fits together.
class checking_monitor final : public retry::monitor {
public:
    explicit checking_monitor(promises& checks) : checks_{&checks} {}

    void call_started(retry::call_info& call) noexcept override {
        checks_->expect(!call.state.has_value() && call.id > last_id_, "a call has an id and a state of its own");
        call.state = last_id_ = call.id;
        calls_.emplace(call.id, open_call{});
    }

    void attempt_started(retry::call_info& call, const retry::attempt_info& started) noexcept override {
        using enum retry::attempt_kind;
        open_call& own = find(call);
        const auto later = own.running.empty() ? retry : hedge;
        checks_->expect(started.number == ++own.attempts, "a monitor hears of each attempt once, in order");
        checks_->expect(started.kind == (started.number == 1 ? first : later), "an attempt's kind is true");
        own.running.insert(started.number);
        if (on_attempt) on_attempt();
    }

    void attempt_ended(retry::call_info& call, const retry::attempt_info& ended) noexcept override {
        using enum retry::attempt_result;
        open_call& own = find(call);
        checks_->expect(own.running.erase(ended.number) == 1, "an attempt that started ends once");
        checks_->expect((ended.failure != nullptr) == (ended.result == failed || ended.result == timed_out),
                        "only an attempt that failed or timed out has a failure");
        checks_->expect(ended.duration >= retry::duration::zero(), "an attempt's duration is not negative");
        if (ended.result == succeeded) ++own.successes;
    }

    void call_ended(retry::call_info& call, const retry::report& ended) noexcept override {
        const open_call& own = find(call);
        checks_->expect(own.running.empty(), "a call ends after its attempts");
        checks_->expect(ended.attempts == own.attempts, "the report counts the attempts that started");
        checks_->expect(ended.reason != end_reason::succeeded || own.successes > 0,
                        "a call succeeds only if an attempt did");
        last_reason = ended.reason;
        calls_.erase(call.id);
    }

    [[nodiscard]] bool all_ended() const { return calls_.empty(); }

    std::function<void()> on_attempt;
    /// Of the call that ended last, which is the outermost.
    std::optional<end_reason> last_reason;

private:
    struct open_call {
        std::int64_t attempts = 0;
        int successes = 0;
        std::set<std::int64_t> running;
    };

    open_call& find(const retry::call_info& call) {
        const auto* const state = std::any_cast<std::uint64_t>(&call.state);
        checks_->expect(calls_.contains(call.id), "a monitor hears of a call only between its start and its end");
        checks_->expect(state != nullptr && *state == call.id, "a monitor's state stays with its call");
        return calls_[call.id];
    }

    promises* checks_;
    std::uint64_t last_id_ = 0;
    std::map<std::uint64_t, open_call> calls_;
};
