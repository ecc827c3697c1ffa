#include <asio_retry/opentelemetry.hpp>

#include "harness.hpp"

#include <boost/beast/http/fields.hpp>

#include <opentelemetry/baggage/propagation/baggage_propagator.h>
#include <opentelemetry/context/propagation/composite_propagator.h>
#include <opentelemetry/sdk/trace/tracer_provider.h>
#include <opentelemetry/trace/propagation/b3_propagator.h>

#include <map>

namespace {

namespace propagation = opentelemetry::context::propagation;
using field_map = std::map<std::string, std::string>;

/// Installs the W3C, baggage and B3 propagators for the duration of a test.
class propagator_fixture : public on_virtual_time {
public:
    propagator_fixture() {
        std::vector<std::unique_ptr<propagation::TextMapPropagator>> propagators;
        propagators.push_back(std::make_unique<opentelemetry::trace::propagation::HttpTraceContext>());
        propagators.push_back(std::make_unique<opentelemetry::baggage::propagation::BaggagePropagator>());
        propagators.push_back(std::make_unique<opentelemetry::trace::propagation::B3Propagator>());
        propagation::GlobalTextMapPropagator::SetGlobalPropagator(std::unique_ptr<propagation::TextMapPropagator>{
            std::make_unique<propagation::CompositePropagator>(std::move(propagators))});
    }
    propagator_fixture(const propagator_fixture&) = delete;
    propagator_fixture& operator=(const propagator_fixture&) = delete;
    ~propagator_fixture() { propagation::GlobalTextMapPropagator::SetGlobalPropagator(previous_propagator_); }

    /// Returns the trace fields that a server sends downstream while it handles `request`.
    template <class Request>
    [[nodiscard]] field_map propagate_request(const Request& request) {
        const auto op = [](retry::attempt& attempt) -> awaitable<field_map> {
            const auto headers = retry::trace_headers(attempt);
            co_return field_map{headers.begin(), headers.end()};
        };
        const auto monitor = retry::opentelemetry_monitor(provider_.GetTracer("test"), request);
        return run(retry::async_retry(op, every_second().monitor(monitor)));
    }

    [[nodiscard]] field_map propagate_lines(const std::vector<std::pair<std::string, std::string>>& lines) {
        boost::beast::http::fields request;
        for (const auto& [name, value] : lines) request.insert(name, value);
        return propagate_request(request);
    }

    const std::string trace_id = "0af7651916cd43dd8448eb211c80319c";
    const std::string b3 = trace_id + "-b7ad6b7169203331-1";
    const std::string traceparent = "00-" + trace_id + "-b7ad6b7169203331-01";

private:
    opentelemetry::nostd::shared_ptr<propagation::TextMapPropagator> previous_propagator_ =
        propagation::GlobalTextMapPropagator::GetGlobalPropagator();
    opentelemetry::sdk::trace::TracerProvider provider_{
        std::vector<std::unique_ptr<opentelemetry::sdk::trace::SpanProcessor>>{}};
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(opentelemetry_repeated_fields, propagator_fixture)

BOOST_AUTO_TEST_CASE(the_lines_of_a_list_field_are_combined_in_order) {
    field_map sent = propagate_lines({{"tracestate", ""},
                                      {"tracestate", "z=1,b=2"},
                                      {"baggage", "tenant=7"},
                                      {"traceparent", traceparent},
                                      {"TraceState", "a=3"},
                                      {"Baggage", "user=8"},
                                      {"tracestate", ""}});
    BOOST_TEST(contains(sent["traceparent"], trace_id));
    BOOST_TEST(sent["tracestate"] == "z=1,b=2,a=3");
    BOOST_TEST(sent["baggage"] == "tenant=7,user=8");
}

BOOST_AUTO_TEST_CASE(a_repeated_singleton_field_starts_a_new_trace) {
    const std::string future_version = "01" + traceparent.substr(2) + "-extension";
    for (const auto& [name, value] : std::multimap<std::string, std::string>{
             {"traceparent", traceparent}, {"traceparent", future_version}, {"b3", b3}}) {
        BOOST_TEST(contains(propagate_lines({{name, value}}).at("traceparent"), trace_id));
        for (const std::string& second_value : {value, std::string{}}) {
            const field_map sent = propagate_lines({{name, value}, {name, second_value}, {"tracestate", "a=1"}});
            BOOST_TEST(!contains(sent.at("traceparent"), trace_id));
            BOOST_TEST(!sent.contains("tracestate"));
        }
    }
}

BOOST_AUTO_TEST_CASE(a_request_type_needs_only_a_subscript_operator) {
    struct minimal_request {
        [[nodiscard]] std::string_view operator[](std::string_view name) const {
            return name == "traceparent" ? value : "";
        }
        std::string_view value;
    };
    BOOST_TEST(contains(propagate_request(minimal_request{traceparent}).at("traceparent"), trace_id));
}

BOOST_AUTO_TEST_SUITE_END()
