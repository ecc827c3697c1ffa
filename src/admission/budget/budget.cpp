#include "../../core/success_history.hpp"
#include "../../support/validation.hpp"
#include "../guard_kind.hpp"

#include <asio_retry/budget.hpp>
#include <asio_retry/detail/support/saturating.hpp>

#include <algorithm>
#include <atomic>
#include <format>
#include <mutex>
#include <optional>
#include <utility>

namespace ASIO_RETRY_NAMESPACE::detail {
namespace {

class budget_guard final : public configurable_guard<budget_options> {
public:
    explicit budget_guard(const budget_options& options)
        : configurable_guard{budget_kind, options}, tokens_{options.burst} {}

    [[nodiscard]] status_snapshot get_status(time_point /*now*/) const override {
        const std::scoped_lock lock{mutex_};
        return [tokens = tokens_, options = options_]() -> component_status {
            return {tokens < one_token
                        ? "retry budget is empty"
                        : "retry budget is below half, and this call keeps failing while others succeed",
                    std::format("{:.1f} of {} retries left, refilled by {} for each call and {} each second",
                                tokens, options.burst, options.ratio, options.per_second)};
        };
    }

    void record_call_start(time_point now) override {
        const std::scoped_lock lock{mutex_};
        refill(now);
        add(options_.ratio);
    }

    [[nodiscard]] admission try_acquire(permit& held, const admission_request& request,
                                        admission_phase at) override {
        if (!request.is_retry && at == admission_phase::start) held = observer_permit;
        if (!request.is_retry || held != 0 || at == admission_phase::queue) return {};
        const std::scoped_lock lock{mutex_};
        if (at == admission_phase::check) {
            const time_point earliest = earliest_token(request.now);
            return earliest > request.now ? make_rejection(earliest) : admission{};
        }
        refill(request.now);
        // A poison request may not use the last half of the budget, which is reserved for retries that may succeed.
        const bool is_poison =
            is_poison_request(request.failing_since, last_success_.load(std::memory_order_relaxed));
        if (tokens_ < one_token || (is_poison && tokens_ < options_.burst / 2))
            return make_rejection(earliest_token(request.now));
        tokens_ = std::max(tokens_ - 1, 0.0);
        ++reserved_count_;
        held = has_token;
        return {};
    }

    void record_attempt_start(permit& held) noexcept override {
        if (std::exchange(held, observer_permit) != has_token) return;
        const std::scoped_lock lock{mutex_};
        --reserved_count_;
    }

    bool record_result(permit& /*held*/, const attempt_classification& result,
                       failure_attribution /*attribution*/) override {
        if (result.is_success()) last_success_.store(result.ended_at, std::memory_order_relaxed);
        return false;
    }

    void release(permit held) noexcept override {
        if (held != has_token) return;
        const std::scoped_lock lock{mutex_};
        --reserved_count_;
        add(1);
    }

    void change(const budget_options& options) {
        const std::scoped_lock lock{mutex_};
        options_ = options;
        tokens_ = refilled_ ? std::min(tokens_, options.burst) : options.burst;
    }

    [[nodiscard]] static std::vector<option_key> keys() {
        return {option("ratio", number_format{.takes_percent = true}, &budget_options::ratio),
                option("per_second", number_format{}, &budget_options::per_second),
                option("burst", number_format{}, &budget_options::burst)};
    }

    [[nodiscard]] std::vector<gauge> gauges() const {
        return {{"budget_available", "Retries that the budget holds.", available()}};
    }

    [[nodiscard]] double available() const {
        const std::scoped_lock lock{mutex_};
        return tokens_;
    }

private:
    static constexpr permit observer_permit = 1; // owns no token, but its success is recorded
    static constexpr permit has_token = 2;
    static constexpr double one_token = 1 - 1e-9; // ten times 0.1 must buy a retry

    [[nodiscard]] static admission make_rejection(time_point until) noexcept {
        return admission::make_rejection(end_reason::budget_exhausted, until);
    }

    [[nodiscard]] time_point earliest_token(time_point now) const noexcept {
        if (options_.burst < one_token) return never;
        // Another call may add to it, or give a token back, at any moment.
        if (options_.ratio > 0 || reserved_count_ > 0 || tokens_ >= one_token) return now;
        if (options_.per_second == 0) return never;
        const std::chrono::duration<double> refill_time{(one_token - tokens_) / options_.per_second};
        return add_saturating(refilled_.value_or(now), saturate(refill_time));
    }

    void add(double tokens) noexcept { tokens_ = std::min(tokens_ + tokens, options_.burst); }

    void refill(time_point now) noexcept {
        if (refilled_ && now <= *refilled_) return; // threads read the clock before they lock
        add(options_.per_second * std::chrono::duration<double>{now - refilled_.value_or(now)}.count());
        refilled_ = now;
    }

    double tokens_;
    std::int64_t reserved_count_ = 0;    // taken for retries that have yet to start
    std::optional<time_point> refilled_; // unset until the first call supplies the time
    std::atomic<time_point> last_success_ = time_point::min();
};

} // namespace

constinit const guard_kind budget_kind = kind_of<budget_guard, budget_options>("budget");

} // namespace ASIO_RETRY_NAMESPACE::detail

namespace ASIO_RETRY_NAMESPACE {

budget::budget(const budget_options& options) {
    detail::check_at_least("budget_options.ratio", options.ratio, 0);
    detail::check_at_least("budget_options.per_second", options.per_second, 0);
    detail::check_at_least("budget_options.burst", options.burst, 0);
    guard_ = std::make_shared<detail::budget_guard>(options);
}

double budget::available() const { return static_cast<const detail::budget_guard&>(*guard_).available(); }

} // namespace ASIO_RETRY_NAMESPACE
