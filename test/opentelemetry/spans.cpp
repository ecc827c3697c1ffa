#include "http_server.hpp"

#include <asio_retry/http/client.hpp>
#include <asio_retry/opentelemetry.hpp>
#include <asio_retry/replicas.hpp>

#include <boost/beast/http/empty_body.hpp>

#include <opentelemetry/baggage/baggage_context.h>
#include <opentelemetry/baggage/propagation/baggage_propagator.h>
#include <opentelemetry/exporters/memory/in_memory_span_exporter.h>
#include <opentelemetry/sdk/trace/simple_processor.h>
#include <opentelemetry/sdk/trace/tracer_provider.h>
#include <opentelemetry/trace/provider.h>
#include <opentelemetry/trace/scope.h>

#include <algorithm>
#include <map>

#include "page.hpp"

namespace {

namespace otel = opentelemetry;
using otel::sdk::trace::SpanData;
using otel::trace::StatusCode;
using span_list = std::vector<const SpanData*>;

template <class Id>
std::string hex(const Id& id) {
    std::array<char, 2 * Id::kSize> digits{};
    id.ToLowerBase16(digits);
    return {digits.begin(), digits.end()};
}

/// As text, or "absent".
std::string attribute(const SpanData* span, const std::string& name) {
    const auto found = span->GetAttributes().find(name);
    if (found == span->GetAttributes().end()) return "absent";
    if (const auto* number = otel::nostd::get_if<std::int64_t>(&found->second)) return std::to_string(*number);
    if (const auto* real = otel::nostd::get_if<double>(&found->second)) return std::to_string(*real);
    return otel::nostd::get<std::string>(found->second);
}

std::string traceparent_line(const SpanData* span) {
    return "\r\ntraceparent: 00-" + hex(span->GetTraceId()) + '-' + hex(span->GetSpanId()) + '-';
}

/// The real SDK, with spans kept in memory.
class recorder {
    std::shared_ptr<otel::exporter::memory::InMemorySpanData> data_;
    std::shared_ptr<otel::trace::TracerProvider> provider_;
    std::vector<std::unique_ptr<SpanData>> ended_;

public:
    otel::nostd::shared_ptr<otel::trace::Tracer> tracer;
    otel::nostd::shared_ptr<otel::trace::Span> root;

    recorder() {
        auto exporter = std::make_unique<otel::exporter::memory::InMemorySpanExporter>(2000);
        data_ = exporter->GetData();
        provider_ = std::make_shared<otel::sdk::trace::TracerProvider>(
            std::make_unique<otel::sdk::trace::SimpleSpanProcessor>(std::move(exporter)));
        otel::trace::Provider::SetTracerProvider(provider_);
        tracer = provider_->GetTracer("test");
        root = tracer->StartSpan("root");
    }

    [[nodiscard]] retry::policy traced(const retry::policy& policy) const {
        return policy.monitor(retry::opentelemetry_monitor(tracer, root->GetContext()));
    }

    /// Those that have ended, by their attempts' numbers.
    span_list children_of(otel::trace::SpanId parent) {
        for (auto& span : data_->GetSpans()) ended_.push_back(std::move(span));
        span_list children;
        for (const auto& span : ended_) {
            if (span->GetParentSpanId() == parent) children.push_back(span.get());
        }
        std::ranges::sort(children, {}, [](auto* span) { return attribute(span, "asio_retry.attempt.number"); });
        return children;
    }

    const SpanData* only_call() {
        const span_list calls = children_of(root->GetContext().span_id());
        BOOST_REQUIRE(calls.size() == 1U);
        return calls[0];
    }

    span_list attempts() { return children_of(only_call()->GetSpanId()); }
};

struct simulated_trace : recorder, on_virtual_time {};

struct served_trace : recorder, on_real_time {
    port server{io};
    std::vector<std::string> requests;
    boost::beast::http::request<boost::beast::http::empty_body> get{boost::beast::http::verb::get, "/", 11};

    /// One connection for each status. Zero is never answered.
    awaitable<void> serve(std::vector<int> statuses) {
        std::vector<tcp::socket> sockets;
        for (const int status : statuses) {
            sockets.push_back(co_await server.acceptor.async_accept(use_awaitable));
            requests.push_back(co_await read_request(sockets.back()));
            const std::string answer = reply(status, "Connection: close\r\n");
            if (status != 0) co_await asio::async_write(sockets.back(), asio::buffer(answer), use_awaitable);
        }
        co_await server.acceptor.async_accept(use_awaitable); // keeps the sockets open
    }

    void start_server(std::vector<int> statuses) {
        server.listen();
        spawn(serve(std::move(statuses)));
    }

    void check_each_request_names_its_attempt() {
        const span_list spans = attempts();
        BOOST_REQUIRE(spans.size() == 2U);
        BOOST_REQUIRE(requests.size() == 2U);
        for (const SpanData* span : spans) {
            const auto names_it = [&](const std::string& text) {
                return text.find(traceparent_line(span)) != text.npos;
            };
            BOOST_TEST(std::ranges::count_if(requests, names_it) == 1);
        }
    }
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(opentelemetry_spans, simulated_trace)

BOOST_AUTO_TEST_CASE(a_call_has_its_waits_and_an_enclosing_deadline_is_an_error) {
    script op{{0s, refused}, {1h}};
    const auto handler = [&] { return retry_script(op, traced(every_second())); };
    static_cast<void>(run(retry::async_retry(handler, retry::policy{}.deadline(5s), retry::as_outcome)));
    const SpanData* const call = only_call();
    BOOST_TEST(attribute(call, "asio_retry.wait_seconds.backoff") == std::to_string(1.0));
    BOOST_TEST(attribute(call, "asio_retry.wait_seconds.rate_limit") == "absent");
    BOOST_TEST(attribute(call, "asio_retry.reason") == "cancelled");
    BOOST_TEST(attribute(call, "error.type") == "deadline_exceeded");
    BOOST_TEST((call->GetStatus() == StatusCode::kError));
    BOOST_TEST(contains(std::string{call->GetDescription()}, "the deadline (5.00 s) of the enclosing call"));
}

BOOST_AUTO_TEST_CASE(a_hundred_interleaved_calls_each_get_their_own_parent_and_children) {
    const otel::trace::Scope misleading{root};
    std::vector<otel::nostd::shared_ptr<otel::trace::Span>> parents;
    std::map<std::pair<std::size_t, std::int64_t>, std::string> seen; // what each attempt took for its span
    for (std::size_t n = 0; n < 100; ++n) {
        // The first attempt fails, the second is slow, and the third is its hedge.
        const auto op = [&seen, n](retry::attempt& attempt) -> awaitable<int> {
            co_await async_sleep(1ms * (n * 37 % 100));
            seen[{n, attempt.number()}] = hex(retry::span_of(attempt)->GetContext().span_id());
            if (attempt.number() == 1) throw system_error{refused};
            if (attempt.number() == 2) co_await async_sleep(1min);
            co_return 0;
        };
        parents.push_back(tracer->StartSpan("request"));
        const auto policy =
            every_second(3).monitor(retry::opentelemetry_monitor(tracer, parents.back()->GetContext()));
        spawn(n % 2 == 0 ? retry::async_hedge(op, hedged_every(5s, policy)) : retry::async_retry(op, policy));
    }
    time.run();

    for (std::size_t n = 0; n < 100; ++n) {
        const span_list calls = children_of(parents[n]->GetContext().span_id());
        BOOST_REQUIRE(calls.size() == 1U);
        std::string story;
        std::int64_t number = 0;
        for (const SpanData* span : children_of(calls[0]->GetSpanId())) {
            story += attribute(span, "asio_retry.attempt.kind") + ':' +
                     attribute(span, "asio_retry.attempt.result") + ' ';
            BOOST_TEST(hex(span->GetSpanId()) == (seen[{n, ++number}]));
            BOOST_TEST(hex(span->GetTraceId()) == hex(parents[n]->GetContext().trace_id()));
        }
        BOOST_TEST(story == (n % 2 == 0 ? "first:failed retry:cut_short hedge:succeeded "
                                        : "first:failed retry:succeeded "));
    }
}

BOOST_AUTO_TEST_CASE(without_a_parent_a_call_starts_a_trace) {
    const otel::trace::Scope misleading{root};
    script op{{}};
    BOOST_TEST(run(op, every_second().monitor(retry::opentelemetry_monitor(tracer))).value() == 1);
    const span_list calls = children_of({});
    BOOST_REQUIRE(calls.size() == 1U);
    BOOST_TEST(calls[0]->GetName() == "retry");
    BOOST_TEST((calls[0]->GetStatus() == StatusCode::kUnset));
    BOOST_TEST(attribute(calls[0], "error.type") == "absent");
}

BOOST_AUTO_TEST_CASE(a_nested_call_with_no_parent_is_a_child_of_the_attempt_around_it) {
    script inner{{}};
    const auto helper = [&] {
        return retry_script(inner, every_second().monitor(retry::opentelemetry_monitor(tracer)));
    };
    BOOST_TEST(run(retry::async_retry(helper, traced(every_second()))) == 1);
    const span_list outer = attempts();
    BOOST_REQUIRE(outer.size() == 1U);
    BOOST_TEST(children_of(outer[0]->GetSpanId()).size() == 1U);
}

BOOST_AUTO_TEST_CASE(a_servers_call_continues_the_trace_of_its_request) {
    boost::beast::http::request<boost::beast::http::empty_body> request;
    const auto serve = [&] {
        run(retry::async_retry([] {}, every_second().monitor(retry::opentelemetry_monitor(tracer, request))));
    };
    const otel::trace::SpanContext caller = root->GetContext();
    request.set("TraceParent", "00-" + hex(caller.trace_id()) + '-' + hex(caller.span_id()) + "-01");
    serve();
    BOOST_TEST((only_call()->GetSpanKind() == otel::trace::SpanKind::kServer));
    BOOST_TEST((attempts().at(0)->GetSpanKind() == otel::trace::SpanKind::kInternal));

    request.set("TraceParent", "junk");
    serve();
    BOOST_TEST(children_of({}).size() == 1U);
}

BOOST_AUTO_TEST_CASE(failures_have_a_type_and_a_status) {
    const auto op = [](retry::attempt& attempt) -> awaitable<int> {
        if (attempt.number() == 1) throw system_error{refused};
        if (attempt.number() == 2) co_await async_sleep(1h);
        throw std::range_error{"caf\xE9"};
    };
    BOOST_TEST(
        !run(retry::async_retry(op, traced(every_second().attempt_timeout(1s).name("\xFF")), retry::as_outcome)));

    const span_list spans = attempts();
    BOOST_REQUIRE(spans.size() == 3U);
    BOOST_TEST(attribute(spans[0], "error.type") == "system:" + std::to_string(refused.value()));
    BOOST_TEST(attribute(spans[1], "error.type") == "timeout");
    BOOST_TEST(attribute(spans[2], "error.type") == "std::range_error");
    BOOST_TEST(spans[2]->GetName() == "\\xff attempt");
    BOOST_TEST(spans[2]->GetDescription() == "caf\\xe9");
    BOOST_TEST((spans[2]->GetStatus() == StatusCode::kError));
    BOOST_TEST(attribute(only_call(), "error.type") == "not_retryable");
    BOOST_TEST(attribute(only_call(), "asio_retry.attempts") == "3");
}

BOOST_AUTO_TEST_CASE(a_call_that_is_destroyed_with_its_context_ends_its_spans) {
    script op{{1h}};
    {
        on_virtual_time doomed;
        doomed.spawn(outcome_of(op, traced(every_second())));
        doomed.time.advance(1s);
    }
    BOOST_TEST(attribute(only_call(), "asio_retry.reason") == "cancelled");
    BOOST_TEST(attribute(attempts().at(0), "asio_retry.attempt.result") == "cut_short");
    BOOST_TEST((only_call()->GetStatus() == StatusCode::kUnset));
}

BOOST_AUTO_TEST_CASE(a_replica_that_is_an_address_is_the_server) {
    const retry::replica_set<std::string> replicas{{"[::1]:81", "db.example:5432", "shard 3", "redis://a:1"},
                                                   {.choice = retry::replica_choice::in_order}};
    const auto fail = [](const std::string&) -> awaitable<error_code> { co_return refused; };
    BOOST_TEST(run(retry::async_retry(retry::failover(replicas, fail), traced(every_second()))) == refused);
    std::string servers;
    for (const SpanData* span : attempts())
        servers += attribute(span, "server.address") + '/' + attribute(span, "server.port") + ' ';
    BOOST_TEST(servers == "::1/81 db.example/5432 absent/absent absent/absent ");
    BOOST_TEST(attribute(attempts().at(2), "asio_retry.replica") == "shard 3");
}

BOOST_AUTO_TEST_CASE(an_untraced_call_has_an_inert_span_and_no_headers) {
    const auto op = [](retry::attempt& attempt) -> awaitable<bool> {
        co_return retry::trace_headers(attempt).empty() && !retry::span_of(attempt)->GetContext().IsValid();
    };
    BOOST_TEST(run(retry::async_retry(op)));
    CHECK_REJECTED(retry::opentelemetry_monitor({}), "opentelemetry_monitor", "null");
}

BOOST_AUTO_TEST_CASE(a_global_propagator_is_used_with_the_parents_baggage) {
    using global = otel::context::propagation::GlobalTextMapPropagator;
    const auto before = global::GetGlobalPropagator();
    global::SetGlobalPropagator(std::unique_ptr<otel::context::propagation::TextMapPropagator>{
        std::make_unique<otel::baggage::propagation::BaggagePropagator>()});
    otel::context::Context empty;
    const auto parent = otel::baggage::SetBaggage(empty, otel::baggage::Baggage::FromHeader("tenant=7"));
    const auto op = [](retry::attempt& attempt) -> awaitable<std::string> {
        std::string all;
        for (const auto& [name, value] : retry::trace_headers(attempt)) all.append(name).append(": ").append(value);
        co_return all;
    };
    const std::string sent =
        run(retry::async_retry(op, every_second().monitor(retry::opentelemetry_monitor(tracer, parent))));
    global::SetGlobalPropagator(before);
    BOOST_TEST(sent == "baggage: tenant=7");
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_FIXTURE_TEST_SUITE(opentelemetry_on_the_wire, served_trace)

BOOST_AUTO_TEST_CASE(an_operation_sends_its_attempts_traceparent) {
    start_server({503, 200});
    const auto op = [this](retry::attempt& attempt) -> awaitable<error_code> {
        const std::string request = "GET / HTTP/1.1\r\n" + page::header_lines(attempt) + "\r\n";
        tcp::socket socket{io};
        co_await socket.async_connect(server.endpoint(), use_awaitable);
        co_await asio::async_write(socket, asio::buffer(request), use_awaitable);
        const std::string answer = co_await read_request(socket);
        co_return answer.starts_with("HTTP/1.1 200") ? error_code{} : refused;
    };
    BOOST_TEST(!run(retry::async_retry(op, page::traced(quickly(), *root))));
    check_each_request_names_its_attempt();
}

BOOST_AUTO_TEST_CASE(the_client_sends_it_with_each_retry) {
    start_server({503, 200});
    for (const char* stale : {"traceparent", "TraceState", "baggage"}) get.set(stale, "from-upstream");
    const retry::http::client client{io, retry::host_service{"127.0.0.1", server.service()}};
    BOOST_TEST(run(client.async_request(get, traced(quickly()))).result_int() == 200U);
    check_each_request_names_its_attempt();
    BOOST_TEST(requests[0].find("from-upstream") == std::string::npos);
    BOOST_TEST(attribute(attempts()[0], "server.port") == server.service());
}

BOOST_AUTO_TEST_CASE(an_http_attempt_follows_the_conventions) {
    start_server({503, 404});
    get.target("/stock?sku=1&sig=secret&all");
    const retry::http::client client{io, retry::host_service{"127.0.0.1", server.service()}, {.host = "shop.test"}};
    BOOST_TEST(run(client.async_request(get, traced(quickly()))).result_int() == 404U);
    const span_list spans = attempts();
    BOOST_REQUIRE(spans.size() == 2U);
    for (const SpanData* span : spans) {
        const std::string status = span == spans[0] ? "503" : "404";
        BOOST_TEST(attribute(span, "http.request.method") == "GET");
        BOOST_TEST(attribute(span, "url.full") == "http://shop.test/stock?sku=1&sig=REDACTED&all");
        BOOST_TEST(attribute(span, "server.address") + ':' + attribute(span, "server.port") == "shop.test:80");
        BOOST_TEST(attribute(span, "http.request.resend_count") == (span == spans[0] ? "absent" : "1"));
        BOOST_TEST(attribute(span, "http.response.status_code") == status);
        BOOST_TEST(attribute(span, "error.type") == status);
        BOOST_TEST((span->GetStatus() == StatusCode::kError));
    }
}

BOOST_AUTO_TEST_CASE(an_attempt_that_cannot_connect_still_names_its_request) {
    const retry::host_service closed{"127.0.0.1", server.service()};
    const retry::http::client client{io, closed, {.host = "shop.test"}};
    BOOST_TEST(!run(client.async_request(get, traced(quickly(1)), retry::as_outcome)));
    get.set("Host", "shop.test");
    const auto connect = [&] { return retry::connect_tcp(closed); };
    BOOST_TEST(!run(retry::http::async_request(connect, get, traced(quickly(1)), retry::as_outcome)));

    const span_list calls = children_of(root->GetContext().span_id());
    BOOST_TEST(calls.size() == 2U);
    for (const SpanData* call : calls) {
        const SpanData* const span = children_of(call->GetSpanId()).at(0);
        BOOST_TEST(attribute(span, "http.request.method") + ' ' + attribute(span, "url.full") ==
                   "GET http://shop.test/");
        BOOST_TEST((span->GetStatus() == StatusCode::kError));
    }
}

BOOST_AUTO_TEST_CASE(the_client_sends_it_with_attempts_that_overlap) {
    start_server({0, 200});
    get.set("Host", "inventory");
    const retry::http::client client{io, retry::host_service{"127.0.0.1", server.service()}};
    BOOST_TEST(run(client.async_request(get, traced(quickly(2).hedge_after(0s)))).result_int() == 200U);
    check_each_request_names_its_attempt();
}

BOOST_AUTO_TEST_CASE(the_free_function_sends_it_too) {
    start_server({503, 200});
    const auto connect = [this] { return retry::connect_tcp("127.0.0.1", server.service()); };
    BOOST_TEST(run(retry::http::async_request(connect, get, traced(quickly()))).result_int() == 200U);
    check_each_request_names_its_attempt();
}

BOOST_AUTO_TEST_SUITE_END()
