#include <asio_retry.hpp>
#include <asio_retry/prometheus.hpp>

#include <boost/asio/detached.hpp>
#include <boost/asio/io_context.hpp>
#include <prometheus/text_serializer.h>

#include <functional>
#include <iostream>

namespace asio = boost::asio;
namespace retry = asio_retry;

int main() try {
    const auto registry = std::make_shared<prometheus::Registry>();
    const auto policy = retry::policy{}
                            .name("a")
                            .budget(retry::budget{})
                            .monitor(retry::prometheus_monitor(registry))
                            .monitor(retry::prometheus_monitor(*registry));
    retry::prometheus_gauges gauges;
    gauges.add("a", policy);
    gauges.add("a", retry::circuit_breaker{});
    gauges.add("a", retry::concurrency_limit::fixed(3));
    gauges.add("a", retry::replica_set<int>{{7, 8}});
    gauges.add("b", retry::budget{});
    gauges.add("b", retry::adaptive_delay{});
    gauges.add("b", std::cref(policy));
    gauges.remove("b");

    asio::io_context io;
    retry::async_retry(io, []() -> asio::awaitable<int> { co_return 1; }, policy, asio::detached);
    io.run();

    // Dashboards depend on these names.
    const prometheus::TextSerializer text;
    const std::string page = text.Serialize(registry->Collect()) + text.Serialize(gauges.Collect());
    for (const char* line : {
             R"(asio_retry_calls_total{policy="a",reason="succeeded"} 2)",
             R"(asio_retry_attempts_total{kind="first",policy="a",result="succeeded"} 2)",
             R"(asio_retry_call_duration_seconds_count{policy="a"} 2)",
             R"(asio_retry_attempt_duration_seconds_count{policy="a"} 2)",
             R"(asio_retry_budget_available{policy="a"} 100)",
             R"(asio_retry_breaker_state{policy="a",state="closed"} 1)",
             R"(asio_retry_concurrency_limit{policy="a"} 3)",
             R"(asio_retry_concurrency_in_flight{policy="a"} 0)",
             R"(asio_retry_replica_ejected{policy="a",replica="7"} 0)",
             R"(asio_retry_replica_in_flight{policy="a",replica="8"} 0)",
         }) {
        if (page.find(line) != std::string::npos) continue;
        std::cerr << "missing: " << line << '\n';
        return 1;
    }
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
