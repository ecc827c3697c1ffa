#include "../../support/light_mutex.hpp"
#include "../../support/validation.hpp"
#include "../guard_kind.hpp"
#include "concurrency_controller.hpp"
#include "permit_queue.hpp"

#include <asio_retry/concurrency_limit.hpp>
#include <asio_retry/detail/support/saturating.hpp>

#include <format>
#include <limits>
#include <mutex>
#include <utility>

namespace ASIO_RETRY_NAMESPACE::detail {
namespace {

using concurrency::concurrency_controller;
using concurrency::permit_request;

/// The options of both kinds of limit, as they were given, so that the order of the settings does not matter.
struct concurrency_settings : concurrency_options {
    std::optional<int> fixed; // with it, only `max_queue` has an effect

    [[nodiscard]] concurrency_options effective() const noexcept {
        const int minimum = std::min(lowest, highest);
        return {std::clamp(initial, minimum, highest), minimum, highest, max_queue};
    }
};

/// Applies the limit to the wait queue. A `fixed` limit uses only rule 1, with a queue of `max_queue`.
///
/// 1. A call starts if a slot is free and the pacer allows it. Otherwise it waits, unless it is a hedge.
/// 2. The queue is unbounded, except in overload or at a `highest` below the default. It then holds `max_queue`.
/// 3. In overload, a call that outranks recent calls may exceed the limit by 4, up to `highest`. Wherever the queue
///    is bounded, such a call may wait behind 3 * (limit + 4) calls.
/// 4. A stale call at the front is rejected if more than `max_queue` calls wait behind it.
class concurrency_guard final : public configurable_guard<concurrency_settings, light_mutex> {
public:
    explicit concurrency_guard(const concurrency_settings& options)
        : configurable_guard{concurrency_kind, options}, controller_{options.effective()} {}

    [[nodiscard]] admission try_acquire(permit& held, const admission_request& request,
                                        admission_phase phase) override {
        if (phase != admission_phase::queue) return {}; // a slot may come free at any moment
        const std::scoped_lock lock{mutex_};
        now_ = std::max(now_, request.now);
        epoch_ = request.epoch;
        if (!options_.fixed) advance_controller();
        admit_waiters(held); // the limit may have risen, and waiting calls come first
        if (held == 0) held = acquire_or_enqueue(request);
        const admission::kind status = held != 0 ? queue_.poll(held) : admission::kind::rejected;
        if (status == admission::kind::rejected)
            return admission::make_rejection(end_reason::overloaded, request.now);
        if (options_.fixed || held != queue_.front()) return {status, never, end_reason::overloaded};
        timer_owner_ = held;
        timer_expiry_ = get_wake_time();
        return {status, timer_expiry_, end_reason::overloaded};
    }

    [[nodiscard]] status_snapshot get_status(time_point /*now*/) const override {
        const std::scoped_lock lock{mutex_};
        return [in_use = queue_.in_flight(), limit = get_current_limit(),
                queue_length = queue_.get_length()]() -> component_status {
            return {"the concurrency limit",
                    std::format("{} of {} in use, {} waiting", in_use, limit, queue_length)};
        };
    }

    void wake_when_ready(permit held, const std::shared_ptr<waker>& call) override {
        const std::scoped_lock lock{mutex_};
        queue_.wake_when_ready(held, call);
    }

    /// At the attempt's end it also releases the permit, which saves an acquisition of the lock. Until then it must
    /// not write to `held`, which nested attempts read.
    bool record_result(permit& held, const attempt_classification& result,
                       failure_attribution attribution) override {
        const concurrency::latency_sample sample = concurrency_controller::make_sample(result);
        const std::scoped_lock lock{mutex_};
        const bool is_sample = !options_.fixed && queue_.consume_sample(held);
        if (is_sample) {
            now_ = std::max(now_, result.ended_at);
            advance_controller();
            const permit_request& call = queue_.get_request(held);
            controller_.record_result(result, sample, call.queued_at, call.in_flight_at_start, queue_.in_flight(),
                                      queue_.get_length());
            admit_waiters();
            shed_load();
        }
        if (!attribution.is_progress) release_slot(std::exchange(held, 0));
        return is_sample && concurrency_controller::is_drop(result);
    }

    void release(permit held) noexcept override {
        const std::scoped_lock lock{mutex_};
        release_slot(held);
    }

    void change(const concurrency_settings& options) {
        const std::scoped_lock lock{mutex_};
        if (options_.fixed) {
            controller_ = concurrency_controller{options.effective()};
            advance_controller();
        }
        options_ = options;
        controller_.set_bounds(options.effective());
        admit_waiters();
        shed_load();
        queue_.wake_all();
    }

    [[nodiscard]] static std::vector<option_key> keys() {
        const auto count = [](std::string_view name, int concurrency_settings::* member, int lowest) {
            return option(name, count_format{lowest}, member);
        };
        const auto bound = [&](std::string_view name, int concurrency_options::* member) {
            option_key key = count(name, member, 1);
            key.text = [member](const std::any& all) {
                const auto& requested = std::any_cast<const concurrency_settings&>(all);
                return requested.fixed ? std::nullopt
                                       : std::optional{count_format::text(requested.effective().*member)};
            };
            return key;
        };
        return {option("fixed", count_or_word_format<int>{"off"}, &concurrency_settings::fixed),
                bound("initial", &concurrency_options::initial), bound("lowest", &concurrency_options::lowest),
                bound("highest", &concurrency_options::highest),
                count("max_queue", &concurrency_options::max_queue, 0)};
    }

    [[nodiscard]] std::vector<gauge> gauges() const {
        return {{"concurrency_limit", "Attempts that may run at once.", static_cast<double>(limit())},
                {"concurrency_in_flight", "Slots that are taken.", static_cast<double>(in_flight())}};
    }

    [[nodiscard]] int limit() const {
        const std::scoped_lock lock{mutex_};
        return get_current_limit();
    }

    [[nodiscard]] int in_flight() const {
        const std::scoped_lock lock{mutex_};
        return queue_.in_flight();
    }

private:
    static constexpr int priority_slots = 4;
    static constexpr double priority_queue_rtts = 3;

    void release_slot(permit held) noexcept {
        if (queue_.poll(held) == admission::kind::granted && queue_.consume_sample(held))
            controller_.record_unused_slot();
        if (held == timer_owner_) timer_owner_ = 0;
        queue_.release(held);
        admit_waiters();
    }

    void advance_controller() noexcept {
        controller_.advance_time(now_, epoch_, queue_.in_flight(), queue_.front() != 0);
    }

    [[nodiscard]] int get_current_limit() const noexcept { return options_.fixed.value_or(controller_.limit()); }

    [[nodiscard]] bool is_pacing() const noexcept {
        return !options_.fixed && now_ < controller_.get_paced_start();
    }

    /// Whether calls of a lower priority have arrived recently, so that rejecting them can compensate for this one.
    [[nodiscard]] bool outranks(priority level) const noexcept {
        return std::any_of(last_arrival_.begin(), last_arrival_.begin() + static_cast<int>(level),
                           [this](time_point lower) { return controller_.is_recent(lower); });
    }

    [[nodiscard]] bool has_free_slot(priority level) const noexcept {
        if (options_.fixed) return queue_.in_flight() < *options_.fixed;
        const int extra = controller_.is_overloaded() && outranks(level) ? priority_slots : 0;
        return queue_.in_flight() - extra < controller_.limit() && queue_.in_flight() < options_.highest &&
               !is_pacing();
    }

    [[nodiscard]] permit find_most_urgent() const noexcept {
        return options_.fixed ? 0 : queue_.find_earliest_deadline(controller_.get_min_deadline());
    }

    [[nodiscard]] time_point get_early_start(permit waiting) noexcept {
        return waiting != 0 ? controller_.get_early_start(queue_.get_request(waiting).deadline, queue_.in_flight())
                            : never;
    }

    /// The waiting call that may start now, or zero. An early start overtakes no higher priority.
    [[nodiscard]] permit find_next_to_start() noexcept {
        const permit first = queue_.front();
        if (first == 0 || has_free_slot(queue_.get_request(first).level)) return first;
        const permit urgent = find_most_urgent();
        if (now_ < get_early_start(urgent)) return 0;
        return queue_.get_request(first).level > queue_.get_request(urgent).level ? first : urgent;
    }

    /// When a waiting call can start if no further event occurs.
    [[nodiscard]] time_point get_wake_time() noexcept {
        return is_pacing() ? controller_.get_paced_start()
                           : std::min(controller_.get_stall_time(), get_early_start(find_most_urgent()));
    }

    void record_start(time_point deadline) noexcept {
        if (!options_.fixed) controller_.record_start(queue_.in_flight() + 1, deadline);
    }

    void admit_waiters(permit polling_ticket = 0) noexcept {
        if (queue_.front() == 0) return;
        while (const permit ticket = find_next_to_start()) {
            const permit_request& next = queue_.get_request(ticket);
            if (!options_.fixed && !next.is_nested && queue_.get_length() > options_.max_queue + 1LL &&
                controller_.is_stale(next.queued_at, next.deadline)) {
                queue_.reject(ticket);
            } else {
                record_start(next.deadline);
                queue_.admit(ticket);
            }
        }
        // A call may become admissible with no further event, so the front waiter needs a timer.
        const permit first = options_.fixed ? 0 : queue_.front();
        if (first == 0 || first == polling_ticket) return;
        if (first != timer_owner_ || is_pacing() || get_wake_time() < timer_expiry_) queue_.wake(first);
    }

    /// How many calls of this priority or a higher one may wait.
    [[nodiscard]] int get_queue_capacity(priority level) const noexcept {
        if (options_.fixed) return options_.max_queue;
        // The default `highest` was not chosen by the user, so it is no reason to reject a burst.
        const bool is_capped =
            controller_.limit() >= options_.highest && options_.highest < concurrency_options{}.highest;
        if (!controller_.is_overloaded() && !is_capped) return std::numeric_limits<int>::max();
        const int queue_capacity =
            static_cast<int>(priority_queue_rtts * (controller_.limit() + concurrency::min_count));
        return std::max(options_.max_queue, outranks(level) ? queue_capacity : 0);
    }

    void shed_load() noexcept {
        if (queue_.front() == 0) return;
        for (const priority level : {priority::low, priority::normal, priority::high}) {
            if (queue_.get_length(level) > options_.max_queue)
                queue_.reject_excess(level, get_queue_capacity(level));
        }
    }

    /// The call's ticket, or zero if it is rejected.
    [[nodiscard]] permit acquire_or_enqueue(const admission_request& request) {
        permit_request call{.queued_at = now_,
                            .deadline = request.deadline,
                            .level = request.priority,
                            .in_flight_at_start = queue_.in_flight()};
        permit nearest = 0;
        for (const enclosing_permits* outer = request.enclosing; outer != nullptr; outer = outer->next) {
            const permit lessor = outer->chain->find_permit(*outer->held, *this);
            if (lessor != 0 && queue_.can_lease(lessor)) return queue_.acquire(call, lessor);
            if (nearest == 0) nearest = lessor;
        }
        call.is_nested = nearest != 0;
        last_arrival_[static_cast<std::size_t>(request.priority)] = now_;
        if (has_free_slot(request.priority)) {
            record_start(request.deadline);
            return queue_.acquire(call);
        }
        if (request.may_wait) controller_.record_call_over_limit(); // a hedge is optional demand
        const bool waits = request.may_wait && (call.is_nested || queue_.get_length(request.priority) <
                                                                      get_queue_capacity(request.priority));
        const permit ticket = waits ? queue_.enqueue(call, nearest) : 0;
        shed_load();
        if (waits) admit_waiters(ticket); // its deadline may be the earliest
        return ticket;
    }

    concurrency_controller controller_;
    concurrency::permit_queue queue_;
    permit timer_owner_ = 0;
    time_point timer_expiry_ = never;
    time_point epoch_;
    time_point now_ = time_point::min(); // the latest time that any call has supplied
    std::array<time_point, priorities> last_arrival_{now_, now_, now_};
};

} // namespace

constinit const guard_kind concurrency_kind = kind_of<concurrency_guard, concurrency_settings>("concurrency");

} // namespace ASIO_RETRY_NAMESPACE::detail

namespace ASIO_RETRY_NAMESPACE {

concurrency_limit::concurrency_limit(const concurrency_options& options) {
    detail::check_at_least("concurrency_options.initial", options.initial, 1);
    detail::check_at_least("concurrency_options.lowest", options.lowest, 1);
    detail::check_at_least("concurrency_options.highest", options.highest, options.lowest);
    detail::check_at_least("concurrency_options.max_queue", options.max_queue, 0);
    guard_ = std::make_shared<detail::concurrency_guard>(detail::concurrency_settings{options, std::nullopt});
}

concurrency_limit concurrency_limit::fixed(int limit, int max_queue) {
    detail::check_at_least("concurrency_limit::fixed's limit", limit, 1);
    const concurrency_options options{.max_queue = max_queue};
    const concurrency_limit made{options};
    static_cast<detail::concurrency_guard&>(*made.guard_).change({options, limit});
    return made;
}

int concurrency_limit::limit() const { return static_cast<const detail::concurrency_guard&>(*guard_).limit(); }

int concurrency_limit::in_flight() const {
    return static_cast<const detail::concurrency_guard&>(*guard_).in_flight();
}

} // namespace ASIO_RETRY_NAMESPACE
