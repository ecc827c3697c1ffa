// With the API alone, and no SDK, tracing is inert and the call is unchanged.
#include <asio_retry.hpp>
#include <asio_retry/opentelemetry.hpp>

#include <boost/asio/io_context.hpp>
#include <opentelemetry/trace/provider.h>

#include <iostream>

namespace asio = boost::asio;
namespace retry = asio_retry;

namespace {

asio::awaitable<bool> is_inert(retry::attempt& attempt) {
    const std::vector<std::pair<std::string, std::string>> headers = retry::trace_headers(attempt);
    co_return headers.empty() && !retry::span_of(attempt)->IsRecording();
}

} // namespace

int main() try {
    const auto tracer = opentelemetry::trace::Provider::GetTracerProvider()->GetTracer("api");
    const auto policy =
        retry::policy{}
            .monitor(retry::opentelemetry_monitor(tracer))
            .monitor(retry::opentelemetry_monitor(tracer, opentelemetry::context::Context{}))
            .monitor(retry::opentelemetry_monitor(tracer, tracer->StartSpan("parent")->GetContext()));
    asio::io_context io;
    bool passed = false;
    retry::async_retry(io, is_inert, policy,
                       [&](const std::exception_ptr& error, bool inert) { passed = !error && inert; });
    io.run();
    return passed ? 0 : 1;
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
