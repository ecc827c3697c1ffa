#include "../../support/quantity_text.hpp"
#include "../../support/validation.hpp"
#include "../../support/words.hpp"
#include "../guard_kind.hpp"
#include "latency_quantile.hpp"

#include <asio_retry/adaptive_delay.hpp>

#include <algorithm>
#include <mutex>

namespace ASIO_RETRY_NAMESPACE::detail {
namespace {

constexpr std::string_view shortest_hedge_words = " at least ";

/// Leaves `lowest` unchanged if the text omits it.
void assign_quantile(std::any& all, typed_value typed) {
    auto& options = std::any_cast<adaptive_delay_options&>(all);
    const std::string text = normalize_text(typed.text).substr(1);
    const std::size_t end = text.find(shortest_hedge_words);
    const auto quantile = parse_hundredths(normalize_text(text.substr(0, end)));
    const auto lowest = end == std::string::npos
                            ? std::optional<duration>{options.lowest}
                            : parse_duration(normalize_text(text.substr(end + shortest_hedge_words.size())));
    if (!quantile || *quantile <= 0 || *quantile >= 1 || !lowest) {
        reject_value(typed, R"(a quantile above p0 and below p100, as in "p95", "p99.9" or "p95 at least 5ms")");
    }
    options.quantile = *quantile;
    options.lowest = *lowest;
}

std::string quantile_text(const std::any& all) {
    const auto& options = std::any_cast<const adaptive_delay_options&>(all);
    std::string text = 'p' + format_hundredths(options.quantile);
    if (options.lowest == adaptive_delay_options{}.lowest) return text;
    return text.append(shortest_hedge_words).append(format_duration_setting(options.lowest));
}

/// Each call adds a fraction of a token, and a hedge consumes a whole token.
class hedge_delay_guard final : public configurable_guard<adaptive_delay_options> {
public:
    explicit hedge_delay_guard(const adaptive_delay_options& options)
        : configurable_guard{adaptive_delay_kind, options},
          hedge_tokens_{options.initial == duration::max() ? 0 : max_hedge_tokens}, latency_{options.quantile} {}

    void record_call_start(time_point /*now*/) override {
        const std::scoped_lock lock{mutex_};
        add_tokens(2 * (1 - options_.quantile));
    }

    [[nodiscard]] std::optional<duration> get_hedge_delay() const override {
        const std::scoped_lock lock{mutex_};
        return std::max<duration>(latency_.has_min_samples() ? latency_.value() : duration{options_.initial},
                                  options_.lowest);
    }

    [[nodiscard]] admission try_acquire(permit& held, const admission_request& request,
                                        admission_phase at) override {
        if (at != admission_phase::queue || held != 0) return {};
        // A hedge's latency is not sampled, since only fast hedges complete.
        if (request.may_wait) held = sample_permit;
        if (request.may_wait || !request.is_timed_hedge) return {};

        const std::scoped_lock lock{mutex_};
        if (hedge_tokens_ < 1) return admission::make_rejection(end_reason::budget_exhausted, request.now);
        --hedge_tokens_;
        held = hedge_permit;
        return {};
    }

    void record_attempt_start(permit& held) noexcept override {
        if (held == hedge_permit) held = 0;
    }

    bool record_result(permit& held, const attempt_classification& result,
                       failure_attribution /*attribution*/) override {
        held = 0;
        if (result.blame == party::caller) return false; // an error response may be much faster than a success
        const std::scoped_lock lock{mutex_};
        // The duration of an attempt with no response is a lower bound, which is informative only if it reaches the
        // quantile. Omitting these attempts would hide those that lose to hedges.
        if (result.is_healthy.value_or(false) || ((result.is_timeout() || result.is_aborted()) && //
                                                  latency_.is_reached_by(result.latency))) {
            latency_.add(result.latency);
        }
        return false;
    }

    void release(permit held) noexcept override {
        if (held != hedge_permit) return;
        const std::scoped_lock lock{mutex_};
        add_tokens(1);
    }

    void change(const adaptive_delay_options& options) {
        const std::scoped_lock lock{mutex_};
        options_ = options;
        latency_.set_quantile(options.quantile);
    }

    [[nodiscard]] static std::vector<option_key> keys() {
        return {{"hedge_after", assign_quantile, quantile_text}};
    }

    [[nodiscard]] std::vector<gauge> gauges() const {
        const duration delay = *get_hedge_delay();
        if (delay == duration::max()) return {};
        return {{"hedge_delay_seconds", "The adaptive delay before a hedge.",
                 std::chrono::duration<double>{delay}.count()}};
    }

private:
    static constexpr permit sample_permit = 1;
    static constexpr permit hedge_permit = 2;
    static constexpr double max_hedge_tokens = 20; // slow attempts come in runs

    void add_tokens(double hedges) noexcept { hedge_tokens_ = std::min(hedge_tokens_ + hedges, max_hedge_tokens); }

    double hedge_tokens_;
    latency_quantile latency_;
};

} // namespace

constinit const guard_kind adaptive_delay_kind = kind_of<hedge_delay_guard, adaptive_delay_options>("");

} // namespace ASIO_RETRY_NAMESPACE::detail

namespace ASIO_RETRY_NAMESPACE {

adaptive_delay::adaptive_delay(const adaptive_delay_options& options) {
    if (!(options.quantile > 0) || options.quantile >= 1) {
        detail::reject("adaptive_delay_options.quantile", "above 0 and below 1, such as 0.95", options.quantile);
    }
    static_cast<void>(detail::check_not_negative(options.lowest, "adaptive_delay_options.lowest"));
    static_cast<void>(detail::check_not_negative(options.initial, "adaptive_delay_options.initial"));
    guard_ = std::make_shared<detail::hedge_delay_guard>(options);
}

std::optional<duration> adaptive_delay::current() const {
    const duration delay = *guard_->get_hedge_delay();
    return delay == duration::max() ? std::nullopt : std::optional{delay};
}

} // namespace ASIO_RETRY_NAMESPACE
