#include "../support/validation.hpp"
#include "policy_data.hpp"

#include <asio_retry/policy.hpp>

namespace ASIO_RETRY_NAMESPACE {

using detail::policy_data;

const policy_data& detail::get_data(const policy& retry_policy) {
    if (retry_policy.data_) return *retry_policy.data_;
    // Never destroyed: a static io_context may hold calls until after static destructors have run.
    static const policy_data* const defaults = new policy_data;
    return *defaults;
}

policy policy::limit_attempts(std::int64_t count) const {
    detail::check_at_least("max_attempts", static_cast<double>(count), 1);
    return with([&](policy_data& s) { s.max_attempts = count; });
}

policy policy::unlimited_attempts() const {
    return with([](policy_data& s) { s.max_attempts.reset(); });
}

policy policy::backoff(const asio_retry::backoff& delays) const {
    return with([&](policy_data& s) { s.delays = delays; });
}

policy policy::deadline(any_duration limit) const {
    policy changed = *this;
    changed.deadline_after_ = detail::check_number(limit, "deadline");
    return changed;
}

policy policy::attempt_timeout(any_duration limit) const {
    return with([&](policy_data& s) { s.attempt_timeout = detail::check_not_negative(limit, "attempt_timeout"); });
}

policy policy::retry_if(const failure_predicate& is_retryable) const {
    return with([&](policy_data& s) { s.retryable.push_back(detail::check_not_empty(is_retryable, "retry_if")); });
}

policy policy::retry_only_if(const failure_predicate& is_retryable) const {
    return with([&](policy_data& s) {
        s.retryable = {detail::check_not_empty(is_retryable, "retry_only_if")};
        s.retryable_codes.clear();
    });
}

policy policy::add_retryable_codes(const failure_predicate& is_listed, bool only) const {
    return (only ? retry_only_if(is_listed) : retry_if(is_listed)).with([&](policy_data& s) {
        s.retryable_codes.push_back(is_listed);
    });
}

policy policy::give_up_if(const failure_predicate& is_final) const {
    return with([&](policy_data& s) { s.give_up.push_back(detail::check_not_empty(is_final, "give_up_if")); });
}

policy policy::idempotent() const {
    return with([](policy_data& s) { s.idempotent = true; });
}

policy policy::reset_after(any_duration healthy_run) const {
    return with([&](policy_data& s) { s.reset_after = detail::check_not_negative(healthy_run, "reset_after"); });
}

policy policy::max_retry_after(any_duration longest) const {
    return with(
        [&](policy_data& s) { s.max_retry_after = detail::check_not_negative(longest, "max_retry_after"); });
}

policy policy::stop_on(std::stop_token token) const {
    return with([&](policy_data& s) { s.stop = std::move(token); });
}

policy policy::name(std::string_view text) const {
    return with([&](policy_data& s) { s.name = text; });
}

policy policy::seed(std::uint64_t value) const {
    return with([&](policy_data& s) { s.seed = value; });
}

policy policy::with_cost(double amount) const {
    if (detail::check_at_least("cost", amount, 0) > 1e38) detail::reject("cost", "at most 1e38", amount);
    policy changed = *this;
    changed.cost_ = static_cast<float>(amount);
    return changed;
}

policy policy::priority(asio_retry::priority level) const {
    if (level > asio_retry::priority::high)
        detail::reject("priority", "low, normal or high", static_cast<int>(level));
    policy changed = *this;
    changed.priority_ = level;
    return changed;
}

} // namespace ASIO_RETRY_NAMESPACE
