// What retries do to a server during and after an outage.

#include "server.hpp"
#include "simulation.hpp"
#include "studies.hpp"

#include <asio_retry.hpp>

#include <iomanip>
#include <iostream>
#include <map>
#include <numeric>

namespace storm {
namespace {

constexpr int clients = 10'000;
constexpr int clients_per_guard = 100; // as if they were the connections of one process
constexpr std::size_t seconds = 90;

struct contender {
    std::string name;
    retry::policy policy;
    bool budget = false;
    bool breaker = false;
};

std::vector<contender> contenders() {
    const auto base = retry::policy{}.max_attempts(5).attempt_timeout(1s);
    const auto jittered = base.backoff(retry::exponential(500ms).full_jitter());
    return {{"No retries", base.max_attempts(1)},
            {"Fixed delay", base.backoff(retry::constant(500ms))},
            {"Exponential", base.backoff(retry::exponential(500ms))},
            {"Exponential with jitter", jittered},
            {"Jitter and budget", jittered, true},
            {"Jitter, budget and breaker", jittered, true, true}};
}

/// One policy through one outage. Each client calls at random times, whether or not its last call has ended.
class outage : simulation {
public:
    outage(const contender& entry, double load) : calls_per_second_{load * server::capacity} {
        retry::policy policy;
        for (int client = 0; client < clients; ++client) {
            if (client % clients_per_guard == 0) {
                policy = entry.policy;
                if (entry.budget) policy = policy.budget(retry::budget{{.per_second = 0.5, .burst = 10}});
                if (entry.breaker) policy = policy.breaker(retry::circuit_breaker{});
            }
            spawn(keep_calling(policy, random()));
        }
        time.run();
    }

    /// Seconds from the server's return until at least 95% of the calls begun in each later second succeed.
    [[nodiscard]] std::optional<std::size_t> recovery() const {
        constexpr std::size_t back = outage_ends / 1s;
        std::size_t healthy_from = seconds;
        while (healthy_from > back && succeeded_[healthy_from - 1] >= 0.95 * calls_[healthy_from - 1])
            --healthy_from;
        if (healthy_from + 10 > seconds) return std::nullopt;
        return healthy_from - back;
    }

    void print_row(const std::string& name) const {
        const auto total = [](const series& counts) {
            return std::reduce(counts.begin(), counts.begin() + seconds);
        };
        const auto recovered = recovery();
        std::cout << "| " << name << " | " << std::setprecision(2) << total(attempts_) / total(calls_) << "x | "
                  << std::setprecision(0) << std::ranges::max(attempts_) << "/s | " << std::setprecision(1)
                  << 100 * total(succeeded_) / total(calls_) << "% | "
                  << (recovered ? std::to_string(*recovered) + " s" : "never") << " |\n";
    }

    void write_series(std::ostream& out, const std::string& name) const {
        out << '"' << name << "\" attempts successes\n";
        for (std::size_t second = 0; second < seconds; ++second) {
            out << second << ' ' << attempts_[second] << ' ' << answered_[second] << '\n';
        }
        out << "\n\n";
    }

private:
    using series = std::array<double, seconds + 30>; // the last calls run on past the end

    [[nodiscard]] std::size_t second() const { return static_cast<std::size_t>(time.elapsed() / 1s); }

    // Each client has its own generator, so that every policy meets the very same calls.
    awaitable<void> keep_calling(retry::policy policy, std::uint64_t seed) {
        std::mt19937_64 own{seed};
        std::exponential_distribution<> pause{calls_per_second_ / clients};
        for (;;) {
            co_await async_sleep(pause(own) * 1s);
            if (second() >= seconds) co_return;
            spawn(call(policy.seed(own())));
        }
    }

    awaitable<void> call(retry::policy policy) {
        const std::size_t begun = second();
        ++calls_[begun];
        const auto attempt = [this] {
            ++attempts_.at(second());
            return server_.request();
        };
        if (co_await retry::async_retry(attempt, policy, retry::as_outcome)) {
            ++succeeded_[begun];
            ++answered_.at(second());
        }
    }

    double calls_per_second_;
    server server_{time};
    series calls_{};
    series succeeded_{}; // by the second in which the call began
    series attempts_{};
    series answered_{};
};

/// Every client loses its connection as the outage starts, and tries until it has another.
class reconnection : simulation {
public:
    explicit reconnection(const retry::backoff& delays) {
        const auto policy = retry::policy{}.unlimited_attempts().attempt_timeout(1s).backoff(delays);
        time.advance(outage_starts);
        for (int client = 0; client < clients; ++client) spawn(reconnect(policy.seed(random())));
        time.run();
    }

    /// From the server's return until the last client has connected.
    [[nodiscard]] double seconds_taken() const {
        return std::chrono::duration<double>{time.elapsed() - outage_ends}.count();
    }

    void print_row(const std::string& name) const {
        int total = 0;
        int peak = 0;
        for (const auto& [second, count] : attempts_) {
            total += count;
            if (second >= outage_ends / 1s) peak = std::max(peak, count);
        }
        std::cout << "| " << name << " | " << std::setprecision(1) << static_cast<double>(total) / clients << " | "
                  << peak << "/s | " << std::setprecision(0) << seconds_taken() << " s |\n";
    }

private:
    awaitable<void> reconnect(retry::policy policy) {
        const auto attempt = [this] {
            ++attempts_[time.elapsed() / 1s];
            return server_.request();
        };
        claim(!co_await retry::async_retry(attempt, policy), "every client reconnects");
    }

    server server_{time};
    std::map<std::int64_t, int> attempts_; // in each second
};

} // namespace

void study_outage(extent size, double load, std::ostream* series) {
    std::cout << "\nA 10 s outage at " << std::setprecision(0) << 100 * load
              << "% of capacity. Each guard is shared by " << clients_per_guard << " of the " << clients
              << " clients.\n\n"
              << "| Policy | Load multiplier | Peak load | Success rate | Time to recover |\n"
              << "| --- | ---: | ---: | ---: | ---: |\n";
    for (const contender& entry : contenders()) {
        const bool should_recover = entry.budget || entry.name == "No retries";
        if (size == extent::quick && !should_recover) continue;
        const outage run{entry, load};
        run.print_row(entry.name);
        if (series == nullptr) continue;
        run.write_series(*series, entry.name);
        claim(run.recovery().has_value() == should_recover, "only unguarded retries keep the server overloaded");
    }
}

void study_total_outage() {
    constexpr int calls = 100'000;
    struct load {
        double attempts = 0;
        double seconds = 0;
    };
    const auto measure = [](const retry::policy& policy) {
        simulation world;
        load seen;
        const auto refused = [&]() -> error_code {
            ++seen.attempts;
            return asio::error::connection_refused;
        };
        for (int i = 0; i < calls; ++i) {
            retry::async_retry(world.io, refused, policy.seed(world.random()),
                               [](const std::exception_ptr&, error_code) {});
            world.time.advance(1ms);
        }
        world.time.run();
        seen.seconds = std::chrono::duration<double>{world.time.elapsed()}.count();
        return seen;
    };
    const auto five = retry::policy{}.max_attempts(5);
    const load plain = measure(five);
    const load guarded = measure(five.budget(retry::budget{}));
    const retry::budget_options defaults;
    const double bound = (1 + defaults.ratio) * calls + defaults.burst + defaults.per_second * guarded.seconds;

    std::cout << "\nA total outage: " << calls << " calls of 5 attempts, 1000 a second.\n"
              << std::setprecision(0) << "Without a budget, " << plain.attempts
              << " attempts. With one default budget, " << guarded.attempts << " (the bound is " << bound << ").\n";
    claim(plain.attempts == 5 * calls && guarded.attempts <= bound, "the budget bounds the load");
}

void study_clients_in_step() {
    const auto delays = retry::exponential(500ms).cap(30s);
    const reconnection in_step{delays};
    const reconnection equal{delays.equal_jitter()};
    const reconnection full{delays.full_jitter()};

    std::cout << "\nAll " << clients << " clients lose their connections as a 10 s outage starts.\n\n"
              << "| Backoff | Attempts for each client | Peak load once it is back | Until all are connected |\n"
              << "| --- | ---: | ---: | ---: |\n";
    in_step.print_row("No jitter");
    equal.print_row("Equal jitter");
    full.print_row("Full jitter");
    claim(in_step.seconds_taken() > 3 * std::max(equal.seconds_taken(), full.seconds_taken()),
          "jitter brings clients that failed together back sooner");
}

} // namespace storm
