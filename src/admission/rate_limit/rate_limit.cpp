#include "../../support/validation.hpp"
#include "../guard_kind.hpp"
#include "token_queue.hpp"

#include <format>
#include <limits>

namespace ASIO_RETRY_NAMESPACE::detail {
namespace {

/// A call passes two token queues with the same rate. It waits in the first while it owns no other permit. The
/// second spaces the starts of calls that were delayed afterwards, for example by a concurrency limit; other calls
/// pass it immediately.
class rate_guard final : public configurable_guard<rate_options> {
public:
    explicit rate_guard(const rate_options& options)
        : configurable_guard{rate_kind, options}, gates_{token_queue{options}, token_queue{options}} {}

    [[nodiscard]] admission try_acquire(permit& held, const admission_request& request,
                                        admission_phase at) override {
        const bool takes = at == admission_phase::queue || at == admission_phase::start;
        const std::size_t gate = at == admission_phase::start ? 1 : 0;
        const std::scoped_lock lock{mutex_};
        // It has passed, or a reload has let it go round the first.
        if ((held != 0 ? reservations_.get_payload(held).gates_passed : 0) != gate) return {};
        if (!takes) {
            const time_point resumes = gates_[0].paused_until();
            return request.deadline != never && resumes >= request.deadline ? token_queue::make_rejection(resumes)
                                                                            : admission{};
        }
        if (held == 0) held = reservations_.grant({.cost = request.cost});
        reservation& reserved = reservations_.get_payload(held);
        const admission given = gates_[gate].ask(reserved.ticket, request, reserved.cost);
        // The second gate must be able to hold the cost, or the call would wait for it twice.
        if (given.status != admission::kind::rejected) gates_[1].raise_burst(reserved.cost);
        if (given.status == admission::kind::granted) ++reserved.gates_passed;
        if (reserved.gates_passed == 0 && reserved.ticket == 0) reservations_.release(std::exchange(held, 0));
        return given;
    }

    [[nodiscard]] status_snapshot get_status(time_point now) const override {
        const std::scoped_lock lock{mutex_};
        return [per_second = options_.per_second, burst = options_.burst,
                queue_length = gates_[0].size() + gates_[1].size(),
                pause = std::max(gates_[0].paused_until(), now) - now]() -> component_status {
            return {"the rate limit",
                    std::format("{} a second, burst of {}, {} waiting{}", per_second, burst, queue_length,
                                pause > duration::zero()
                                    ? ", paused by Retry-After for another " + format_duration(pause)
                                    : "")};
        };
    }

    void wake_when_ready(permit held, const std::shared_ptr<waker>& call) override {
        const std::scoped_lock lock{mutex_};
        const reservation& reserved = reservations_.get_payload(held);
        if (reserved.ticket != 0) gates_[reserved.gates_passed].wake_when_ready(reserved.ticket, call);
    }

    void record_attempt_start(permit& held) noexcept override {
        const std::scoped_lock lock{mutex_};
        reservations_.release(std::exchange(held, running));
    }

    void record_retry_after(time_point now, duration retry_after) override {
        const std::scoped_lock lock{mutex_};
        for (token_queue& gate : gates_) gate.pause(now, add_saturating(now, retry_after));
    }

    void release(permit held) noexcept override {
        if (held == running) return;
        const std::scoped_lock lock{mutex_};
        const reservation reserved = reservations_.get_payload(held);
        reservations_.release(held);
        if (reserved.ticket != 0) gates_[reserved.gates_passed].leave(reserved.ticket, reserved.cost);
        for (std::size_t gate = 0; gate < reserved.gates_passed; ++gate) gates_[gate].leave(0, reserved.cost);
    }

    void change(const rate_options& options) {
        const std::scoped_lock lock{mutex_};
        options_ = options;
        for (token_queue& gate : gates_) gate.change(options);
    }

    [[nodiscard]] static std::vector<option_key> keys() {
        return {option("per_second", number_format{.may_be_zero = false}, &rate_options::per_second),
                option("burst", number_format{.lowest = 1}, &rate_options::burst),
                option("max_wait", duration_format{.endless = "unlimited"}, &rate_options::max_wait)};
    }

    [[nodiscard]] static std::vector<gauge> gauges() { return {}; }

private:
    /// The state of an attempt that has not started. Its permit is its ticket in `reservations_`.
    struct reservation {
        double cost = 1;
        std::size_t gates_passed = 0;
        permit ticket = 0; // for the next gate
    };
    static constexpr permit running = std::numeric_limits<permit>::max();

    std::array<token_queue, 2> gates_;
    wait_queue<reservation, 1> reservations_;
};

} // namespace

constinit const guard_kind rate_kind = kind_of<rate_guard, rate_options>("rate");

} // namespace ASIO_RETRY_NAMESPACE::detail

namespace ASIO_RETRY_NAMESPACE {

rate_limit::rate_limit(const rate_options& options) {
    if (options.per_second <= 0) detail::reject("rate_options.per_second", "more than zero", options.per_second);
    detail::check_at_least("rate_options.per_second", options.per_second, 0);
    detail::check_at_least("rate_options.burst", options.burst, 1);
    static_cast<void>(detail::check_not_negative(options.max_wait, "rate_options.max_wait"));
    guard_ = std::make_shared<detail::rate_guard>(options);
}

} // namespace ASIO_RETRY_NAMESPACE
