#pragma once

/// @file
/// Prometheus metrics. It needs the CMake target `asio_retry::prometheus`.

#include <asio_retry/adaptive_delay.hpp>
#include <asio_retry/concurrency_limit.hpp>
#include <asio_retry/monitor.hpp>
#include <asio_retry/policy.hpp>
#include <asio_retry/replica_set.hpp>

#include <prometheus/collectable.h>
#include <prometheus/metric_family.h>
#include <prometheus/registry.h>

#include <concepts>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace ASIO_RETRY_NAMESPACE {

/// Returns a monitor that exports counters and latency histograms of calls and attempts.
///
/// The label `policy` is the policy's name. The monitor is thread-safe: create one, and share it between policies.
/// [Monitoring](docs/monitoring.md) lists the metrics.
///
/// @param registry Where the metrics are registered. The monitor shares ownership of it.
/// @throws std::invalid_argument if `registry` is null.
[[nodiscard]] std::shared_ptr<monitor> prometheus_monitor(std::shared_ptr<prometheus::Registry> registry);

/// Returns a monitor that exports metrics to a registry that it does not own.
/// @param registry Where the metrics are registered. It must outlive every monitored call.
[[nodiscard]] std::shared_ptr<monitor> prometheus_monitor(prometheus::Registry& registry);

/// A copyable type whose `get()` returns the current policy and is thread-safe, such as live_policy.
template <class T>
concept policy_source = std::copy_constructible<T> && requires(const T& source) {
    { source.get() } -> std::convertible_to<policy>;
};

/// Exports the state of guards and replica sets as gauges, which are read at each scrape.
///
/// Register one with the exposer, in addition to the registry. Whatever is added is kept alive until its name is
/// removed. [Monitoring](docs/monitoring.md) lists the gauges.
///
/// @par Thread safety
/// All member functions are thread-safe.
class prometheus_gauges final : public prometheus::Collectable {
public:
    /// Exports the ejection state, in-flight count and latency of each replica.
    /// @param name The value of the label `policy`.
    /// @param replicas The set.
    template <replica T>
    void add(std::string_view name, const replica_set<T>& replicas) {
        add_source({std::string{name}, nullptr, detail::get_table(replicas)});
    }

    /// Exports the guards that a reloadable policy has at each scrape.
    /// @param name The value of the label `policy`.
    /// @param source Copied. Its `get()` runs on the scraping thread, and must not call this object.
    template <policy_source Source>
    void add(std::string_view name, const Source& source) {
        add_source({std::string{name}, [source] { return source.get(); }, nullptr});
    }

    /// Exports all guards of a policy.
    /// @param name The value of the label `policy`.
    /// @param guarded The policy.
    void add(std::string_view name, const policy& guarded);

    /// Exports the tokens of a retry budget.
    /// @param name The value of the label `policy`.
    /// @param guard The budget.
    void add(std::string_view name, const budget& guard) { add(name, policy{}.budget(guard)); }

    /// Exports the state of a circuit breaker.
    /// @param name The value of the label `policy`.
    /// @param guard The breaker.
    void add(std::string_view name, const circuit_breaker& guard) { add(name, policy{}.breaker(guard)); }

    /// Exports the current limit and the in-flight count of a concurrency limit.
    /// @param name The value of the label `policy`.
    /// @param guard The limit.
    void add(std::string_view name, const concurrency_limit& guard) { add(name, policy{}.concurrency(guard)); }

    /// Exports the current value of an adaptive hedge delay.
    /// @param name The value of the label `policy`.
    /// @param delay The delay.
    void add(std::string_view name, const adaptive_delay& delay) { add(name, policy{}.hedge_after(delay)); }

    /// Removes everything that was added under a name.
    /// @param name The name given to add(). An unknown name is ignored.
    void remove(std::string_view name);

    /// Returns the current values of all gauges. The exposer calls it at each scrape.
    [[nodiscard]] std::vector<prometheus::MetricFamily> Collect() const override;

private:
    struct gauge_source {
        std::string name;
        std::function<policy()> guarded;
        std::shared_ptr<const detail::replica_table> replicas;
    };

    void add_source(gauge_source added);

    mutable std::mutex mutex_;
    std::vector<gauge_source> sources_;
};

} // namespace ASIO_RETRY_NAMESPACE
