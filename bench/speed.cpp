#include "cases.hpp"

#include <benchmark/benchmark.h>

#include <boost/asio/co_spawn.hpp>

#include <thread>

namespace {

void time_case(benchmark::State& state, const bench::named_case& one) {
    boost::asio::io_context io{one.concurrency_hint};
    while (state.KeepRunningBatch(std::int64_t{bench::callers} * one.calls_per_batch)) {
        bench::run_callers(io, one.make, one.calls_per_batch);
    }
}

/// Each caller has a strand, so that only the context and its timer are shared.
void time_on_shared_context(benchmark::State& state, const bench::named_case& one) {
    boost::asio::io_context io;
    while (state.KeepRunningBatch(std::int64_t{bench::callers} * one.calls_per_batch)) {
        for (int i = 0; i < bench::callers; ++i)
            boost::asio::co_spawn(io, one.make(one.calls_per_batch), bench::rethrow);
        io.restart();
        const std::jthread second{[&] { io.run(); }};
        io.run();
    }
}

} // namespace

int main(int argc, char** argv) {
    // Until a process has had a second thread, glibc and libstdc++ skip their atomic instructions.
    std::thread{[] {}}.join();

    for (const auto& one : bench::all_cases()) {
        benchmark::RegisterBenchmark(one.name.c_str(), time_case, one);
        if (one.name.starts_with("strand/")) {
            benchmark::RegisterBenchmark(("two_threads_" + one.name).c_str(), time_on_shared_context, one)
                ->UseRealTime();
        }
        if (one.name.starts_with("first_try/") && !one.name.ends_with("baseline")) {
            benchmark::RegisterBenchmark(one.name.c_str(), time_case, one)->Threads(2);
        }
    }
    benchmark::Initialize(&argc, argv);
    if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
    benchmark::RunSpecifiedBenchmarks();
}
