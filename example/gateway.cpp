// An HTTP reverse proxy that hides from its clients a replica that restarts, fails or turns slow.

#include "gateway/live_settings.hpp"
#include "gateway/messages.hpp"
#include "gateway/metrics.hpp"
#include "gateway/options.hpp"
#include "gateway/service.hpp"

#include <asio_retry.hpp>
#include <asio_retry/http/client.hpp>

#include <iostream>

namespace asio = boost::asio;
namespace http = boost::beast::http;
namespace retry = asio_retry;
using example::request;
using example::response;
using options = example::po::variables_map;
using seconds = std::chrono::duration<double>;
using namespace std::chrono_literals;

namespace {

bool was_shed(retry::end_reason reason) {
    return reason == retry::end_reason::overloaded || reason == retry::end_reason::rate_limited;
}

/// Attempts are unlimited, so a request waits out an open breaker or an empty budget, up to its deadline.
/// One that a limit refuses ends at once, since the limit is there to shed it.
retry::policy retrying(const options& given) {
    return retry::policy{}
        .name("upstream")
        .unlimited_attempts()
        .give_up_on(retry::errc::overloaded, retry::errc::rate_limited)
        .backoff(retry::exponential(25ms).cap(500ms).equal_jitter())
        .attempt_timeout(example::seconds(given, "timeout"))
        .deadline(example::seconds(given, "deadline"))
        .on_event([](const retry::event& event) {
            // A line for each request that is shed would add to the overload.
            if (event.kind == retry::event_kind::gave_up && !was_shed(event.reason))
                retry::log_to{std::cerr}(event);
        });
}

retry::policy with_hedging(const retry::policy& policy, const options& given, bool has_several_replicas) {
    example::setting<double> hedge{.number = std::nullopt, .is_auto = has_several_replicas};
    if (given.contains("hedge")) hedge = example::read_setting<double>(given, "hedge", /*has_auto=*/true);
    if (hedge.number) return policy.hedge_after(seconds{*hedge.number});
    // The attempt that loses takes its connection with it, which is not worth it for less than 10 ms.
    if (hedge.is_auto) return policy.hedge_after(retry::adaptive_delay{{.lowest = 10ms, .initial = 50ms}});
    return policy;
}

retry::policy with_limits(retry::policy policy, const options& given) {
    const auto most = example::read_setting<int>(given, "max-concurrent", /*has_auto=*/true);
    if (most.number) policy = policy.concurrency(retry::concurrency_limit::fixed(*most.number));
    if (most.is_auto) policy = policy.concurrency(retry::concurrency_limit{});

    if (const auto rate = example::read_setting<double>(given, "rate", /*has_auto=*/false).number) {
        const auto wait =
            std::min<seconds>(1s, example::seconds(given, "deadline") / 2); // leaves time for the answer
        policy = policy.rate(retry::rate_limit{{.per_second = *rate, .max_wait = wait}});
    }
    return policy;
}

/// The status for a request that got no response to pass on.
http::status status_for(const retry::failure& failed) {
    if (const auto* gave_up = failed.as<retry::retry_error>()) {
        if (was_shed(gave_up->reason()) || gave_up->reason() == retry::end_reason::circuit_open)
            return http::status::service_unavailable;
    }
    return failed.code() == asio::error::timed_out ? http::status::gateway_timeout : http::status::bad_gateway;
}

/// If the call gives up right after a status such as 503, that response is returned, and so passed on.
asio::awaitable<response> forward(const retry::http::client& upstream, request& received, retry::policy policy) {
    const http::verb method = received.method();
    try {
        example::prepare_for_upstream(received);
        response answer = co_await upstream.async_request(std::move(received), std::move(policy));
        example::prepare_for_client(answer, method);
        co_return answer;
    } catch (const std::exception&) {
        co_return example::status_page(status_for(retry::failure{std::current_exception()}));
    }
}

int run_gateway(const options& given) {
    const retry::replica_set replicas{example::servers(given, "upstream")};
    auto policy = with_limits(with_hedging(retrying(given), given, replicas.status().size() > 1), given);

    const retry::budget budget;
    const retry::circuit_breaker breaker{{.open_for = 1s}};
    breaker.on_change([](retry::circuit_state now) {
        std::cerr << "info: the circuit is " + std::string{to_string(now)} + '\n';
    });
    if (!given.contains("unguarded")) policy = policy.budget(budget).breaker(breaker);

    const auto metrics = given.contains("metrics") ? example::prometheus_metrics() : example::metrics{};
    if (metrics.monitor) policy = policy.monitor(metrics.monitor);
    auto settings = given.contains("policy") ? example::from_file(given["policy"].as<std::string>(), policy)
                                             : example::unchanging(policy);

    example::service gateway{example::count(given, "threads")};
    // A client's Idempotency-Key does not show that the upstream honours it (RFC 9110, 9.2.2).
    const retry::http::client upstream{
        gateway.context(), replicas, {.max_idle = 256, .max_idle_total = 1024, .trust_keys = false}};
    const auto local = gateway.listen(given["listen"].as<std::string>(), [&](request& received) {
        return forward(upstream, received, settings.policy.get());
    });
    if (settings.watch.valid()) gateway.run_alongside(std::move(settings.watch));
    if (metrics.monitor) {
        metrics.show(replicas, settings.policy);
        const auto scraped_at = gateway.listen(given["metrics"].as<std::string>(), metrics.answer);
        std::cout << "metrics on " << scraped_at << '\n';
    }
    std::cout << "listening on " << local << '\n' << std::flush;
    gateway.run();
    return 0;
}

} // namespace

// NOLINTNEXTLINE(bugprone-exception-escape): formatting a default value cannot fail
int main(int argc, char** argv) {
    return example::run_program(argc, argv, example::gateway_usage, example::gateway_options(), {}, run_gateway);
}
