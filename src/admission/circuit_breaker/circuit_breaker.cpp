#include "../../support/listener_list.hpp"
#include "../../support/validation.hpp"
#include "../guard_kind.hpp"
#include "breaker_state_machine.hpp"

#include <atomic>
#include <format>
#include <mutex>
#include <ostream>
#include <vector>

namespace ASIO_RETRY_NAMESPACE::detail {
namespace {

/// Adds a lock and listeners to the state machine.
class breaker_guard final : public configurable_guard<breaker_options> {
public:
    explicit breaker_guard(const breaker_options& options)
        : configurable_guard{breaker_kind, options}, machine_{options} {}

    [[nodiscard]] admission try_acquire(permit& held, const admission_request& request,
                                        admission_phase at) override {
        if (held != 0 || at == admission_phase::queue) return {};
        std::unique_lock lock{mutex_};
        if (machine_.can_acquire(request.now)) {
            if (at == admission_phase::start) held = machine_.acquire(request.now);
            publish_state(lock);
            return {};
        }
        // The probe could not complete without the calls that are nested in it. It records their result.
        for (const enclosing_permits* outer = request.enclosing; outer != nullptr; outer = outer->next) {
            if (machine_.is_probe(outer->chain->find_permit(*outer->held, *this))) return {};
        }
        // A probe may end, or `reset` be called, at any moment.
        const bool may_change = machine_.is_held_open() || machine_.get_state() == circuit_state::half_open;
        return admission::make_rejection(end_reason::circuit_open,
                                         may_change ? request.now : machine_.get_probe_time());
    }

    bool record_result(permit& held, const attempt_classification& result,
                       failure_attribution attribution) override {
        std::unique_lock lock{mutex_};
        if (machine_.record_result(held, result, attribution)) held = 0;
        publish_state(lock);
        return false;
    }

    void release(permit held) noexcept override {
        const std::scoped_lock lock{mutex_};
        machine_.release(held);
    }

    [[nodiscard]] status_snapshot get_status(time_point now) const override {
        const std::scoped_lock lock{mutex_};
        if (machine_.is_held_open())
            return [] { return component_status{"circuit breaker is held open by hold_open()"}; };
        if (state_ == circuit_state::closed)
            return [] { return component_status{"circuit breaker was open, and has since closed"}; };
        return [is_open = state_ == circuit_state::open, counts = machine_.get_opening_counts(),
                time_left = std::max(machine_.get_probe_time(), now) - now]() -> component_status {
            return {is_open ? "circuit breaker is open for another " + format_duration(time_left)
                            : "circuit breaker is half open, and is waiting for a probe",
                    std::format("{} of {} calls failed", counts.failures, counts.samples)};
        };
    }

    void change(const breaker_options& options) {
        const std::scoped_lock lock{mutex_};
        machine_.set_options(options_ = options);
    }

    void force_state(circuit_state to) {
        std::unique_lock lock{mutex_};
        machine_.force_state(to);
        publish_state(lock);
    }

    [[nodiscard]] static std::vector<option_key> keys() {
        constexpr number_format share{.may_be_zero = false, .highest = 1, .takes_percent = true};
        return {option("failure_ratio", share, &breaker_options::failure_ratio),
                option("min_attempts", count_format{}, &breaker_options::min_attempts),
                option("window", duration_format{.may_be_zero = false}, &breaker_options::window),
                option("open_for", duration_format{.may_be_zero = false}, &breaker_options::open_for),
                option("probes", count_format{}, &breaker_options::probes)};
    }

    [[nodiscard]] std::vector<gauge> gauges() const {
        const auto of = [now = state()](circuit_state one) {
            return gauge{"breaker_state", "1 for the state that the breaker is in, else 0.", one == now ? 1.0 : 0.0,
                         to_string(one)};
        };
        return {of(circuit_state::closed), of(circuit_state::open), of(circuit_state::half_open)};
    }

    [[nodiscard]] circuit_state state() const noexcept { return state_; }

    listener_list<circuit_state, circuit_state> listeners;

private:
    /// If the state has changed, unlocks `lock` and notifies the listeners.
    void publish_state(std::unique_lock<std::mutex>& lock) {
        const circuit_state to = machine_.get_state();
        if (to == state_.load(std::memory_order_relaxed)) return;
        const circuit_state from = state_.exchange(to);
        lock.unlock();
        listeners.notify(from, to);
    }

    breaker_state_machine machine_;
    std::atomic<circuit_state> state_ = circuit_state::closed; // a copy that needs no lock
};

breaker_guard& as_breaker(admission_controller& shared) noexcept { return static_cast<breaker_guard&>(shared); }

} // namespace

constinit const guard_kind breaker_kind = kind_of<breaker_guard, breaker_options>("breaker");

} // namespace ASIO_RETRY_NAMESPACE::detail

namespace ASIO_RETRY_NAMESPACE {

std::string_view to_string(circuit_state state) noexcept {
    switch (state) {
    case circuit_state::closed: return "closed";
    case circuit_state::open: return "open";
    case circuit_state::half_open: return "half_open";
    }
    return "unknown";
}

std::ostream& operator<<(std::ostream& out, circuit_state state) { return out << to_string(state); }

circuit_breaker::circuit_breaker(const breaker_options& options) {
    detail::check_positive(options.window, "breaker_options.window");
    if (!(options.failure_ratio > 0) || options.failure_ratio > 1) {
        detail::reject("breaker_options.failure_ratio", "above 0 and at most 1", options.failure_ratio);
    }
    detail::check_at_least("breaker_options.min_attempts", options.min_attempts, 1);
    detail::check_at_least("breaker_options.probes", options.probes, 1);
    detail::check_positive(options.open_for, "breaker_options.open_for");
    guard_ = std::make_shared<detail::breaker_guard>(options);
}

circuit_state circuit_breaker::state() const { return detail::as_breaker(*guard_).state(); }

void circuit_breaker::hold_open() const { detail::as_breaker(*guard_).force_state(circuit_state::open); }

void circuit_breaker::reset() const { detail::as_breaker(*guard_).force_state(circuit_state::closed); }

void circuit_breaker::on_change(const shared_function<void(circuit_state)>& listener) const {
    const auto adapted = [listener = detail::check_not_empty(listener, "on_change")](
                             circuit_state, circuit_state to) { listener(to); };
    detail::as_breaker(*guard_).listeners.add(adapted);
}

void circuit_breaker::on_change(const shared_function<void(circuit_state, circuit_state)>& listener) const {
    detail::as_breaker(*guard_).listeners.add(detail::check_not_empty(listener, "on_change"));
}

} // namespace ASIO_RETRY_NAMESPACE
