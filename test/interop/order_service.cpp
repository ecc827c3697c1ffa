// order_service THREADS PORT INVENTORY-PORT PRICES-PORT BANK-PORT [traced]: the server of docs/servers.md.
// With a last argument, it prints each span as a line of names and values, between tabs.

#include "../support/tsan_suppressions.hpp"
#include "order_operators.hpp"
#include "servers.hpp"

#include <opentelemetry/sdk/trace/simple_processor.h>
#include <opentelemetry/sdk/trace/span_data.h>
#include <opentelemetry/sdk/trace/tracer_provider.h>

#include <iostream>
#include <thread>

namespace {

namespace otel = opentelemetry;
namespace sdk = otel::sdk::trace;

template <class Id>
std::string hex(const Id& id) {
    std::array<char, 2 * Id::kSize> digits{};
    id.ToLowerBase16(digits);
    return {digits.begin(), digits.end()};
}

void print(const sdk::SpanData& span) {
    std::cout << "name=" << span.GetName() << "\ttrace=" << hex(span.GetTraceId())
              << "\tid=" << hex(span.GetSpanId()) << "\tparent=" << hex(span.GetParentSpanId())
              << "\tkind=" << static_cast<int>(span.GetSpanKind())
              << "\terror=" << (span.GetStatus() == otel::trace::StatusCode::kError);
    for (const auto& [name, value] : span.GetAttributes()) {
        std::cout << '\t' << name << '=';
        if (const auto* number = otel::nostd::get_if<std::int64_t>(&value)) std::cout << *number;
        if (const auto* text = otel::nostd::get_if<std::string>(&value)) std::cout << *text;
    }
    std::cout << '\n' << std::flush;
}

struct printer final : sdk::SpanExporter {
    std::unique_ptr<sdk::Recordable> MakeRecordable() noexcept override {
        return std::make_unique<sdk::SpanData>();
    }
    otel::sdk::common::ExportResult
    Export(const otel::nostd::span<std::unique_ptr<sdk::Recordable>>& spans) noexcept override {
        for (const auto& span : spans) print(static_cast<const sdk::SpanData&>(*span));
        return otel::sdk::common::ExportResult::kSuccess;
    }
    bool ForceFlush(std::chrono::microseconds) noexcept override { return true; }
    bool Shutdown(std::chrono::microseconds) noexcept override { return true; }
};

} // namespace

int main(int count, char** arguments) try {
    const std::vector<std::string> given(arguments + 1, arguments + count);
    if (given.size() > 5) {
        otel::trace::Provider::SetTracerProvider(
            std::shared_ptr<otel::trace::TracerProvider>{std::make_shared<sdk::TracerProvider>(
                std::make_unique<sdk::SimpleSpanProcessor>(std::make_unique<printer>()))});
    }

    const int threads = std::stoi(given.at(0));
    asio::io_context io{threads};
    const auto at = [&](std::size_t place) { return retry::host_service{"127.0.0.1", given.at(place)}; };
    const shop orders{{io, "inventory", at(2)}, {io, "prices", at(3)}, {io, "bank", at(4)}};
    const tcp::endpoint local{asio::ip::address_v4::loopback(), static_cast<unsigned short>(std::stoi(given[1]))};
    auto accepting = asio::co_spawn(asio::make_strand(io), accept_clients(io, orders, local), asio::use_future);

    std::vector<std::jthread> others(static_cast<std::size_t>(threads - 1));
    for (std::jthread& other : others) other = std::jthread{[&] { io.run(); }};
    io.run();
    accepting.get();
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
