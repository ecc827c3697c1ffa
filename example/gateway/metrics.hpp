#pragma once

// --metrics, which needs asio_retry::prometheus.

#include "live_settings.hpp"
#include "messages.hpp"

#include <asio_retry/host_service.hpp>
#include <asio_retry/replica_set.hpp>
#ifdef GATEWAY_HAS_PROMETHEUS
#include <asio_retry/prometheus.hpp>

#include <prometheus/text_serializer.h>
#endif

#include <boost/asio/awaitable.hpp>

#include <functional>
#include <memory>
#include <stdexcept>

namespace example {

struct metrics {
    /// Counts the calls of each policy that it is given to.
    std::shared_ptr<asio_retry::monitor> monitor;
    /// Adds gauges for the replicas, and for whichever guards are in force at each scrape.
    std::function<void(const asio_retry::replica_set<asio_retry::host_service>&, const current_policy&)> show;
    /// Answers a scrape, on any thread.
    std::function<boost::asio::awaitable<response>(const request&)> answer;
};

#ifdef GATEWAY_HAS_PROMETHEUS

inline boost::asio::awaitable<response> scrape(const request& asked, const prometheus::Collectable& counts,
                                               const prometheus::Collectable& gauges) {
    const std::string_view target = asked.target();
    if (target.substr(0, target.find('?')) != "/metrics") co_return status_page(http::status::not_found);
    if (asked.method() != http::verb::get && asked.method() != http::verb::head) {
        response refusal = status_page(http::status::method_not_allowed);
        refusal.set(http::field::allow, "GET, HEAD");
        co_return refusal;
    }
    const prometheus::TextSerializer text;
    const prometheus::Serializer& format = text;
    response page = status_page(http::status::ok);
    page.set(http::field::content_type, "text/plain; version=0.0.4; charset=utf-8");
    page.body() = format.Serialize(counts.Collect()) + format.Serialize(gauges.Collect());
    co_return page;
}

[[nodiscard]] inline metrics prometheus_metrics() {
    const auto registry = std::make_shared<prometheus::Registry>();
    const auto gauges = std::make_shared<asio_retry::prometheus_gauges>();
    return {.monitor = asio_retry::prometheus_monitor(registry),
            .show =
                [gauges](const auto& replicas, const current_policy& policy) {
                    gauges->add("upstream", replicas);
                    gauges->add("upstream", policy);
                },
            .answer = [registry, gauges](const request& asked) { return scrape(asked, *registry, *gauges); }};
}

#else

[[noreturn]] inline metrics prometheus_metrics() {
    throw std::invalid_argument{"--metrics needs prometheus-cpp, which this gateway was built without"};
}

#endif

} // namespace example
