// Settings as text, and the policies that format_1.toml must always give.
#include <asio_retry.hpp>
#include <asio_retry/adaptive_delay.hpp>
#include <asio_retry/concurrency_limit.hpp>
#include <asio_retry/policy_file.hpp>
#include <asio_retry/rate_limit.hpp>

#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>

#include <iostream>

namespace asio = boost::asio;
namespace retry = asio_retry;
using namespace std::chrono_literals;

namespace {

int failures = 0;

void check(bool holds, const char* what) {
    if (holds) return;
    std::cerr << "wrong: " << what << '\n';
    ++failures;
}

retry::policy everything() {
    return retry::policy{}
        .max_attempts(6)
        .deadline(90s)
        .max_retry_after(2min)
        .attempt_timeout(250ms)
        .reset_after(1500ms)
        .hedge_after(retry::adaptive_delay{{.quantile = 0.995, .lowest = 500us}}, 3)
        .backoff(retry::exponential(20ms, 1.5).cap(1s).proportional_jitter(0.2))
        .budget(retry::budget{{.ratio = 0.25, .per_second = 2, .burst = 30}})
        .rate(retry::rate_limit{{.per_second = 0.5, .burst = 4, .max_wait = 10s}})
        .breaker(retry::circuit_breaker{
            {.failure_ratio = 0.75, .min_attempts = 10, .window = 30s, .open_for = 10s, .probes = 2}})
        .concurrency(retry::concurrency_limit{{.initial = 8, .lowest = 2, .highest = 64, .max_queue = 100}});
}

retry::policy the_rest() {
    return retry::policy{}
        .unlimited_attempts()
        .max_retry_after(retry::duration::max())
        .hedge_after(40ms)
        .backoff(retry::linear(1s, 2s).additive_jitter(0.1))
        .concurrency(retry::concurrency_limit::fixed(5))
        .set("breaker.enabled", "false");
}

} // namespace

int main() try {
    const retry::policy_file file{"format_1.toml"};
    const retry::live_policy first = file.bind("everything");
    const retry::live_policy second = file.bind("the.rest", retry::policy{}.deadline(1s));
    file.reload();
    check(first.get().settings() == everything().settings(), "[everything]");
    check(second.get().settings() == the_rest().settings(), "[the.rest]");

    try {
        static_cast<void>(file.bind("absent"));
        check(false, "an absent name");
    } catch (const retry::policy_file_error& error) {
        check(error.file() == "format_1.toml" && error.line() == 0 && error.key() == "absent" &&
                  !error.cause().empty(),
              "the error's parts");
    }

    asio::cancellation_signal stop;
    asio::io_context io;
    bool was_cancelled = false;
    const auto ended = [&](const std::exception_ptr& error) { was_cancelled = error != nullptr; };
    const auto refused = [](const retry::policy_file_error& error) { check(false, error.what()); };
    asio::co_spawn(io, file.async_watch(1h, refused), asio::bind_cancellation_slot(stop.slot(), ended));
    io.poll();
    stop.emit(asio::cancellation_type::terminal);
    io.run();
    check(was_cancelled, "cancelling the watch");
    return failures;
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
