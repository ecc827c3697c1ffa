#include "../../admission/guard_kind.hpp"
#include "../../core/policy_data.hpp"

#include <asio_retry/detail/support/utf8.hpp>
#include <asio_retry/prometheus.hpp>

#include <chrono>
#include <map>

namespace ASIO_RETRY_NAMESPACE {
namespace {

using label_list = std::vector<prometheus::ClientMetric::Label>;

/// The gauges of one scrape. A series that is set twice has the later value, since a server rejects duplicates.
class gauge_snapshot {
public:
    void set(const char* name, const char* help, label_list labels, double value) {
        families_[{name, help}][std::move(labels)] = value;
    }

    [[nodiscard]] std::vector<prometheus::MetricFamily> families() const {
        std::vector<prometheus::MetricFamily> all;
        for (const auto& [title, series] : families_) {
            all.push_back({"asio_retry_" + title.first, title.second, prometheus::MetricType::Gauge, {}});
            for (const auto& [labels, value] : series) {
                prometheus::ClientMetric& metric = all.back().metric.emplace_back();
                metric.label = labels;
                metric.gauge.value = value;
            }
        }
        return all;
    }

private:
    std::map<std::pair<std::string, std::string>, std::map<label_list, double>> families_;
};

void collect_guards(gauge_snapshot& snapshot, const std::string& name, const policy& guarded) {
    for (const auto& link : detail::get_data(guarded).guards.all()) {
        for (const detail::gauge& one : link.shared->kind().gauges(*link.shared)) {
            label_list labels{{"policy", name}};
            if (!one.state.empty()) labels.push_back({"state", std::string{one.state}});
            snapshot.set(one.name, one.help, std::move(labels), one.value);
        }
    }
}

void collect_replicas(gauge_snapshot& snapshot, const std::string& name, const detail::replica_table& table) {
    std::map<std::string, int> uses; // replicas that differ may print alike
    for (const detail::replica_reading& one : detail::read_replicas(table)) {
        std::string label = detail::escape_invalid_utf8(one.replica->name);
        if (const int use = ++uses[label]; use > 1) label += " #" + std::to_string(use);

        const label_list labels{{"policy", name}, {"replica", label}};
        snapshot.set("replica_ejected", "1 from an ejection until a probe succeeds, else 0.", labels,
                     one.ejected ? 1 : 0);
        snapshot.set("replica_in_flight", "Attempts running on the replica.", labels,
                     static_cast<double>(one.in_flight));
        if (one.latency == duration::zero()) continue; // not yet known
        snapshot.set("replica_latency_seconds", "A moving average of the replica's latency.", labels,
                     std::chrono::duration<double>{one.latency}.count());
    }
}

} // namespace

void prometheus_gauges::add(std::string_view name, const policy& guarded) {
    add_source({std::string{name}, [guarded] { return guarded; }, nullptr});
}

void prometheus_gauges::add_source(gauge_source added) {
    const std::scoped_lock lock{mutex_};
    sources_.push_back(std::move(added));
}

void prometheus_gauges::remove(std::string_view name) {
    const std::scoped_lock lock{mutex_};
    std::erase_if(sources_, [&](const gauge_source& source) { return source.name == name; });
}

std::vector<prometheus::MetricFamily> prometheus_gauges::Collect() const {
    gauge_snapshot snapshot;
    const std::scoped_lock lock{mutex_};
    for (const gauge_source& source : sources_) {
        const std::string name = detail::escape_invalid_utf8(source.name);
        if (source.guarded) collect_guards(snapshot, name, source.guarded());
        if (source.replicas) collect_replicas(snapshot, name, *source.replicas);
    }
    return snapshot.families();
}

} // namespace ASIO_RETRY_NAMESPACE
