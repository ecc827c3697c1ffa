#include "../support/validation.hpp"

#include <asio_retry/testing/inject_faults.hpp>

#include <mutex>
#include <random>

namespace ASIO_RETRY_NAMESPACE::detail {
namespace {

void check_probability(const char* setting, double probability) {
    if (check_at_least(setting, probability, 0) > 1) reject(setting, "at most 1", probability);
}

} // namespace

struct fault_source::state {
    explicit state(const testing::fault_options& given) : options{given}, random{given.seed} {}

    /// Not a standard distribution, whose results for one seed differ between libraries.
    [[nodiscard]] bool draw_bernoulli(double rate) { return static_cast<double>(random() >> 11U) * 0x1p-53 < rate; }

    testing::fault_options options;
    std::mutex mutex;
    std::mt19937_64 random;
};

fault_source::fault_source(const testing::fault_options& options) : state_{std::make_shared<state>(options)} {
    check_probability("failure_rate", options.failure_rate);
    check_probability("slow_rate", options.slow_rate);
    if (!options.code) reject("code", "an error", options.code.value());
    static_cast<void>(check_not_negative(duration{options.delay}, "delay"));
}

fault fault_source::next() const {
    const std::scoped_lock lock{state_->mutex};
    fault drawn;
    if (state_->draw_bernoulli(state_->options.slow_rate)) drawn.stall = state_->options.delay;
    if (state_->draw_bernoulli(state_->options.failure_rate)) drawn.code = state_->options.code;
    return drawn;
}

} // namespace ASIO_RETRY_NAMESPACE::detail
