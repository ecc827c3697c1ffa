#include <asio_retry/detail/support/utf8.hpp>
#include <asio_retry/prometheus.hpp>

#include <prometheus/counter.h>
#include <prometheus/family.h>
#include <prometheus/histogram.h>

#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <deque>
#include <new>
#include <stdexcept>

namespace ASIO_RETRY_NAMESPACE {
namespace {

template <class Enum>
constexpr std::size_t to_index(Enum value) {
    return static_cast<std::size_t>(value);
}

/// By position. They are counted from `to_string`, which the compiler makes name every enumerator.
template <class Enum>
std::vector<std::string> names_of() {
    std::vector<std::string> names;
    while (to_string(static_cast<Enum>(names.size())) != "unknown")
        names.emplace_back(to_string(static_cast<Enum>(names.size())));
    return names;
}

struct metric_families {
    explicit metric_families(prometheus::Registry& registry)
        : calls{make(prometheus::BuildCounter(), "calls_total", "Calls that have ended, by why.", registry)},
          attempts{make(prometheus::BuildCounter(), "attempts_total", "Attempts that have ended.", registry)},
          wait_times{make(prometheus::BuildCounter(), "wait_seconds_total",
                          "How long calls that have ended waited, by cause.", registry)},
          call_durations{make(prometheus::BuildHistogram(), "call_duration_seconds",
                              "How long calls took, with their retries and waits.", registry)},
          attempt_durations{
              make(prometheus::BuildHistogram(), "attempt_duration_seconds", "How long attempts ran.", registry)} {}

    template <class Builder>
    static auto make(Builder builder, const std::string& name, const std::string& help,
                     prometheus::Registry& registry) -> decltype(builder.Register(registry)) {
        return builder.Name("asio_retry_" + name).Help(help).Register(registry);
    }

    prometheus::Family<prometheus::Counter>& calls;
    prometheus::Family<prometheus::Counter>& attempts;
    prometheus::Family<prometheus::Counter>& wait_times;
    prometheus::Family<prometheus::Histogram>& call_durations;
    prometheus::Family<prometheus::Histogram>& attempt_durations;
};

/// Every series of one policy's name. All exist from its first call, since `rate()` misses a series' first value.
struct policy_series {
    policy_series(const metric_families& families, std::string_view policy_name, const policy_series* older)
        : name{policy_name}, next{older} {
        const std::string label = detail::escape_invalid_utf8(name);
        for (const std::string& reason : names_of<end_reason>()) {
            calls.push_back(&families.calls.Add({{"policy", label}, {"reason", reason}}));
        }
        for (const std::string& cause : names_of<wait_cause>()) {
            wait_times.push_back(&families.wait_times.Add({{"policy", label}, {"cause", cause}}));
        }
        for (const std::string& kind : names_of<attempt_kind>()) {
            auto& of_kind = attempts.emplace_back();
            for (const std::string& result : names_of<attempt_result>()) {
                of_kind.push_back(&families.attempts.Add({{"policy", label}, {"kind", kind}, {"result", result}}));
            }
        }
        const prometheus::Histogram::BucketBoundaries seconds{0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25,
                                                              0.5,   1,      2.5,   5,    10,    30,   60};
        call_durations = &families.call_durations.Add({{"policy", label}}, seconds);
        attempt_durations = &families.attempt_durations.Add({{"policy", label}}, seconds);
    }

    std::string name;
    const policy_series* next; // among those whose names hash alike
    std::vector<prometheus::Counter*> calls;
    std::vector<prometheus::Counter*> wait_times;
    std::vector<std::vector<prometheus::Counter*>> attempts;
    prometheus::Histogram* call_durations = nullptr;
    prometheus::Histogram* attempt_durations = nullptr;
};

class counting_monitor final : public monitor {
public:
    counting_monitor(prometheus::Registry& registry, std::shared_ptr<prometheus::Registry> owner)
        : owner_{std::move(owner)}, families_{registry} {}

    void call_started(call_info& call) noexcept override {
        try {
            call.state = &get_or_create_series(call.name);
        } catch (const std::bad_alloc&) { // NOLINT(bugprone-empty-catch): the call goes on, uncounted
        }
    }

    void attempt_ended(call_info& call, const attempt_info& ended) noexcept override {
        if (const policy_series* series = series_of(call)) {
            series->attempts[to_index(ended.kind)][to_index(ended.result)]->Increment();
            series->attempt_durations->Observe(std::chrono::duration<double>{ended.duration}.count());
        }
    }

    void call_ended(call_info& call, const report& ended) noexcept override {
        if (const policy_series* series = series_of(call)) {
            series->calls[to_index(ended.timed_out() ? end_reason::deadline_exceeded : ended.reason)]->Increment();
            for (std::size_t i = 0; i < ended.wait_times.size(); ++i) {
                const double seconds = std::chrono::duration<double>{ended.wait_times[i]}.count();
                if (seconds > 0) series->wait_times[i]->Increment(seconds);
            }
            series->call_durations->Observe(std::chrono::duration<double>{ended.elapsed}.count());
        }
    }

private:
    using series_list = std::atomic<const policy_series*>;

    static const policy_series* series_of(const call_info& call) noexcept {
        const auto* const stored = std::any_cast<const policy_series*>(&call.state);
        return stored != nullptr ? *stored : nullptr;
    }

    static const policy_series* find_in(const series_list& list, std::string_view name) noexcept {
        const policy_series* series = list.load(std::memory_order_acquire);
        while (series != nullptr && series->name != name) series = series->next;
        return series;
    }

    /// Lists only grow, at the front, so that a call takes no lock unless its name is new.
    const policy_series& get_or_create_series(std::string_view name) {
        series_list& list = lists_[std::hash<std::string_view>{}(name) % lists_.size()];
        if (const policy_series* known = find_in(list, name)) return *known;

        const std::scoped_lock lock{mutex_};
        if (const policy_series* known = find_in(list, name)) return *known;
        const policy_series& added = all_.emplace_back(families_, name, list.load(std::memory_order_relaxed));
        list.store(&added, std::memory_order_release);
        return added;
    }

    std::shared_ptr<prometheus::Registry> owner_; // may be null
    metric_families families_;
    std::array<series_list, 256> lists_{};
    std::mutex mutex_;
    std::deque<policy_series> all_;
};

} // namespace

std::shared_ptr<monitor> prometheus_monitor(std::shared_ptr<prometheus::Registry> registry) {
    if (!registry)
        throw std::invalid_argument{"asio_retry: prometheus_monitor needs a registry, got a null pointer"};
    prometheus::Registry& stored = *registry;
    return std::make_shared<counting_monitor>(stored, std::move(registry));
}

std::shared_ptr<monitor> prometheus_monitor(prometheus::Registry& registry) {
    return std::make_shared<counting_monitor>(registry, nullptr);
}

} // namespace ASIO_RETRY_NAMESPACE
