#pragma once

// What settings, policy files and monitors know of a guard, without naming it.

#include "../core/admission_controller.hpp"
#include "../support/setting_formats.hpp"

#include <any>
#include <functional>
#include <mutex>

namespace ASIO_RETRY_NAMESPACE::detail {

/// One option as text. The `std::any` holds the options of its kind of guard.
struct option_key {
    std::string_view name;
    std::function<void(std::any&, typed_value)> assign;
    /// Empty if it has no effect beside the other options.
    std::function<std::optional<std::string>(const std::any&)> text;
};

template <class Format, class Value, class Options>
[[nodiscard]] option_key option(std::string_view name, Format format, Value Options::* member) {
    return {name,
            [=](std::any& all, typed_value typed) { std::any_cast<Options&>(all).*member = format.parse(typed); },
            [=](const std::any& all) { return format.text(std::any_cast<const Options&>(all).*member); }};
}

struct gauge {
    const char* name;
    const char* help;
    double value;
    std::string_view state{}; // a label, if it is one of several
};

/// The base of a guard whose options a policy file can change while calls are running.
template <class Options, class Mutex = std::mutex>
class configurable_guard : public admission_controller {
public:
    configurable_guard(const guard_kind& kind, const Options& initial)
        : admission_controller{kind}, options_{initial} {}

    [[nodiscard]] Options options() const {
        const std::scoped_lock lock{mutex_};
        return options_;
    }

protected:
    mutable Mutex mutex_; // also protects the state of the derived class
    Options options_;
};

struct guard_kind {
    std::string_view name; // with which its keys begin, or empty if the policy has a key for it
    std::vector<option_key> (*keys)();
    std::any (*defaults)();
    /// Options come from a guard or from `defaults`, and are changed only by the keys, so they are valid.
    std::shared_ptr<admission_controller> (*make)(const std::any& options);
    std::any (*options)(const admission_controller&);
    /// Preserves the guard's state, and applies immediately to running calls. Waiters are woken to retry
    /// `try_acquire`.
    void (*change)(admission_controller&, const std::any& options);
    std::vector<gauge> (*gauges)(const admission_controller&);
};

template <class Guard, class Options>
[[nodiscard]] constexpr guard_kind kind_of(std::string_view name) noexcept {
    return {name,
            &Guard::keys,
            []() -> std::any { return Options{}; },
            [](const std::any& all) -> std::shared_ptr<admission_controller> {
                return std::make_shared<Guard>(std::any_cast<Options>(all));
            },
            [](const admission_controller& one) -> std::any { return static_cast<const Guard&>(one).options(); },
            [](admission_controller& one, const std::any& all) {
                static_cast<Guard&>(one).change(std::any_cast<Options>(all));
            },
            [](const admission_controller& one) { return static_cast<const Guard&>(one).gauges(); }};
}

extern const guard_kind adaptive_delay_kind, rate_kind, concurrency_kind, breaker_kind, budget_kind;

/// In acquisition order. Guards that have a queue precede the breaker.
inline constexpr std::array guard_kinds{&adaptive_delay_kind, &rate_kind, &concurrency_kind, &breaker_kind,
                                        &budget_kind};
static_assert(guard_kinds.size() <= permits::capacity);

} // namespace ASIO_RETRY_NAMESPACE::detail
