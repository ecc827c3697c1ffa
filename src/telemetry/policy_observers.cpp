// Adapts a policy's event listeners and monitors to `call_observer`.

#include "../core/call_observer.hpp"
#include "../core/policy_data.hpp"
#include "../support/validation.hpp"

#include <asio_retry/detail/core/call_state.hpp>
#include <asio_retry/detail/telemetry/traced_call.hpp>
#include <asio_retry/monitor.hpp>

#include <atomic>
#include <stdexcept>

namespace ASIO_RETRY_NAMESPACE {
namespace detail {
namespace {

// NOLINTNEXTLINE(cppcoreguidelines-virtual-class-destructor): `release` destroys it
class event_observer : public call_observer {
public:
    using call_observer::call_observer;

    void on_event(const policy_data& retry_policy, const event& what) final {
        for (const auto& listener : retry_policy.listeners) listener(what);
    }
};

// NOLINTNEXTLINE(cppcoreguidelines-virtual-class-destructor): `release` destroys it
class monitor_observer final : public event_observer {
public:
    explicit monitor_observer(const call_state& call)
        : event_observer{true}, monitors_{call.get_policy().monitors} {
        static std::atomic<std::uint64_t> last_id = 0;
        const std::uint64_t id = last_id.fetch_add(1, std::memory_order_relaxed) + 1;
        calls.assign(monitors_.size(), {.name = call.get_policy().name, .id = id, .state = {}});
        const context_pin parent{call.get_parent().node};
        for (std::size_t i = 0; i < calls.size(); ++i) {
            calls[i].enclosing = parent.attempt;
            monitors_[i]->call_started(calls[i]);
            calls[i].enclosing = nullptr;
        }
    }

    void on_attempt_start(const attempt_state& started) noexcept override {
        for (std::size_t i = 0; i < calls.size(); ++i)
            monitors_[i]->attempt_started(calls[i], describe_attempt(started));
    }

    void on_attempt_end(const attempt_state& ended, const attempt_classification& result,
                        const failure* failed) noexcept override {
        attempt_info info = describe_attempt(ended);
        info.duration = result.latency;
        info.failure = failed;
        if (result.is_success()) info.result = attempt_result::succeeded;
        if (failed != nullptr) {
            info.result =
                ended.interrupted == interruption::timeout ? attempt_result::timed_out : attempt_result::failed;
        }
        for (std::size_t i = 0; i < calls.size(); ++i) monitors_[i]->attempt_ended(calls[i], info);
    }

    void on_call_end(const report& ended) noexcept override {
        for (std::size_t i = 0; i < calls.size(); ++i) monitors_[i]->call_ended(calls[i], ended);
    }

    void release() noexcept override { delete this; }

    std::vector<call_info> calls; // one for each monitor

private:
    [[nodiscard]] static attempt_info describe_attempt(const attempt_state& state) noexcept {
        const attempt_kind later = state.is_hedge ? attempt_kind::hedge : attempt_kind::retry;
        return {.number = state.number(),
                .kind = state.number() == 1 ? attempt_kind::first : later,
                .replica = state.lease != nullptr ? state.lease->name : std::string_view{}};
    }

    std::span<const std::shared_ptr<monitor>> monitors_;
};

call_observer* make_observer(const call_state& call) {
    static constinit event_observer stateless{false};
    return call.get_policy().monitors.empty() ? &stateless : new monitor_observer{call};
}

} // namespace

std::span<call_info> get_call_infos(attempt& current) noexcept {
    call_observer* const observer = get_state(current).owner->get_observer();
    if (observer == nullptr || !observer->observes_attempts) return {};
    return static_cast<monitor_observer*>(observer)->calls;
}

traced_attempt find_trace(attempt& current) noexcept {
    if (const auto* const own = monitor_state<std::shared_ptr<traced_call>>(current))
        return {*own, current.number()};
    const context_pin parent{get_state(current).owner->get_parent().node};
    return parent.attempt != nullptr ? find_trace(*parent.attempt) : traced_attempt{};
}

} // namespace detail

policy policy::on_event(const shared_function<void(const event&)>& observer) const {
    return with([&](detail::policy_data& data) {
        data.listeners.push_back(detail::check_not_empty(observer, "on_event"));
        data.make_observer = detail::make_observer;
    });
}

policy policy::monitor(std::shared_ptr<asio_retry::monitor> added) const {
    if (!added) throw std::invalid_argument{"asio_retry: monitor needs a monitor, got a null pointer"};
    return with([&](detail::policy_data& data) {
        data.monitors.push_back(std::move(added));
        data.make_observer = detail::make_observer;
    });
}

} // namespace ASIO_RETRY_NAMESPACE
