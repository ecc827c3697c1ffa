#include "harness.hpp"

#include <asio_retry/prometheus.hpp>
#include <asio_retry/replicas.hpp>

#include <prometheus/text_serializer.h>

#include <algorithm>
#include <thread>

namespace {

struct scraped : on_virtual_time {
    std::shared_ptr<prometheus::Registry> registry = std::make_shared<prometheus::Registry>();
    std::shared_ptr<retry::monitor> counts = retry::prometheus_monitor(registry);
    retry::prometheus_gauges gauges;

    [[nodiscard]] std::string page() const {
        const prometheus::TextSerializer text;
        return text.Serialize(registry->Collect()) + text.Serialize(gauges.Collect());
    }

    /// The value of `asio_retry_<series>`, or -1.
    [[nodiscard]] double value(const std::string& series) const {
        const std::string text = page();
        const std::string start = "\nasio_retry_" + series + ' ';
        const std::size_t found = text.find(start);
        return found == std::string::npos ? -1 : std::stod(text.substr(found + start.size()));
    }

    void call(script op, const retry::policy& policy) { static_cast<void>(run(op, policy)); }
};

struct same_text {
    int id;
    bool operator==(const same_text&) const = default;
    friend std::ostream& operator<<(std::ostream& out, same_text) { return out << "twin"; }
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(prometheus_metrics, scraped)

BOOST_AUTO_TEST_CASE(calls_and_attempts_are_counted_and_timed_by_name) {
    const retry::policy policy = every_second(3).attempt_timeout(2s).monitor(counts);
    call({{250ms, refused}, {1h}, {500ms}}, policy.name("a"));
    call({{0s, denied}}, policy.name("b"));
    script slow_then_quick{{1s}, {0s}};
    run(retry::async_hedge(std::ref(slow_then_quick), policy.name("b").hedge_after(125ms)));

    BOOST_TEST(value(R"(calls_total{policy="a",reason="succeeded"})") == 1);
    BOOST_TEST(value(R"(calls_total{policy="a",reason="not_retryable"})") == 0);
    BOOST_TEST(value(R"(calls_total{policy="b",reason="not_retryable"})") == 1);
    BOOST_TEST(value(R"(attempts_total{kind="first",policy="a",result="failed"})") == 1);
    BOOST_TEST(value(R"(attempts_total{kind="retry",policy="a",result="timed_out"})") == 1);
    BOOST_TEST(value(R"(attempts_total{kind="retry",policy="a",result="succeeded"})") == 1);
    BOOST_TEST(value(R"(attempts_total{kind="first",policy="b",result="cut_short"})") == 1);
    BOOST_TEST(value(R"(attempts_total{kind="hedge",policy="b",result="succeeded"})") == 1);
    BOOST_TEST(value(R"(call_duration_seconds_sum{policy="a"})") == 4.75);
    BOOST_TEST(value(R"(attempt_duration_seconds_sum{policy="a"})") == 2.75);
    BOOST_TEST(value(R"(attempt_duration_seconds_bucket{policy="a",le="0.5"})") == 2);
}

BOOST_AUTO_TEST_CASE(waits_are_counted_by_cause) {
    const retry::policy policy = every_second().name("a").monitor(counts);
    call({{0s, refused}, {}}, policy.rate(retry::rate_limit{{.per_second = 0.25}}));
    BOOST_TEST(value(R"(wait_seconds_total{cause="backoff",policy="a"})") == 1);
    BOOST_TEST(value(R"(wait_seconds_total{cause="rate_limit",policy="a"})") == 3);
    BOOST_TEST(value(R"(wait_seconds_total{cause="connection_pool",policy="a"})") == 0);
}

BOOST_AUTO_TEST_CASE(an_enclosing_deadline_counts_as_deadline_exceeded) {
    script hung{{1h}};
    const auto handler = [&] { return retry_script(hung, every_second().name("a").monitor(counts)); };
    static_cast<void>(run(retry::async_retry(handler, retry::policy{}.deadline(1s), retry::as_outcome)));
    BOOST_TEST(value(R"(calls_total{policy="a",reason="deadline_exceeded"})") == 1);
    BOOST_TEST(value(R"(calls_total{policy="a",reason="cancelled"})") == 0);
}

BOOST_AUTO_TEST_CASE(every_enumerator_has_a_series_from_the_first_call) {
    call({{}}, every_second().name("a").monitor(counts));
    const auto check_all = [&](auto first, const std::string& label) {
        for (auto one = first; to_string(one) != "unknown";
             one = static_cast<decltype(one)>(static_cast<int>(one) + 1)) {
            BOOST_TEST(contains(page(), label + "=\"" + std::string{to_string(one)} + '"'));
        }
    };
    check_all(end_reason{}, "reason");
    check_all(retry::attempt_kind{}, "kind");
    check_all(retry::attempt_result{}, "result");
}

BOOST_AUTO_TEST_CASE(monitors_of_one_registry_add_up_and_keep_it_alive) {
    call({{}}, every_second().name("a").monitor(counts));
    call({{}}, every_second().name("a").monitor(retry::prometheus_monitor(*registry)));
    BOOST_TEST(value(R"(calls_total{policy="a",reason="succeeded"})") == 2);

    const std::weak_ptr<prometheus::Registry> weak = std::exchange(registry, nullptr);
    BOOST_TEST(!weak.expired());
    CHECK_REJECTED(retry::prometheus_monitor(registry), "prometheus_monitor", "null");
}

BOOST_AUTO_TEST_CASE(names_stay_text) {
    const std::string name = "a\"} 1\nb\\ caf\xC3\xA9 \xE9\xED\xA0\x80";
    const std::string label = "\"a\\\"} 1\\nb\\\\ caf\xC3\xA9 \\\\xe9\\\\xed\\\\xa0\\\\x80\"";
    call({{}}, every_second().name(name).monitor(counts));
    gauges.add(name, retry::replica_set<std::string>{{name}});
    BOOST_TEST(value("calls_total{policy=" + label + R"(,reason="succeeded"})") == 1);
    // A replica's name is also used in log lines, so its line break is escaped before Prometheus escapes it.
    const std::string replica_label = std::string{label}.insert(label.find("\\n"), "\\");
    BOOST_TEST(value("replica_ejected{policy=" + label + ",replica=" + replica_label + '}') == 0);
}

BOOST_AUTO_TEST_CASE(guards_are_read_at_each_scrape) {
    const retry::circuit_breaker breaker;
    const retry::budget budget{{.ratio = 0, .per_second = 0, .burst = 5}};
    const auto limit = retry::concurrency_limit::fixed(3);
    const retry::adaptive_delay delay;
    gauges.add("a", breaker);
    gauges.add("a", budget);
    gauges.add("a", limit);
    gauges.add("a", delay);
    BOOST_TEST(value(R"(breaker_state{policy="a",state="closed"})") == 1);
    BOOST_TEST(value(R"(hedge_delay_seconds{policy="a"})") == -1);

    for (int n = 0; n < 300; ++n) call({{100ms}}, every_second().hedge_after(delay));
    BOOST_TEST(value(R"(hedge_delay_seconds{policy="a"})") == 0.1, boost::test_tools::tolerance(0.25));

    script op{{0s, refused}, {1h}};
    spawn(outcome_of(op, every_second().budget(budget).concurrency(limit)));
    time.advance(1min);
    breaker.hold_open();
    BOOST_TEST(value(R"(breaker_state{policy="a",state="closed"})") == 0);
    BOOST_TEST(value(R"(breaker_state{policy="a",state="open"})") == 1);
    BOOST_TEST(value(R"(budget_available{policy="a"})") == 4);
    BOOST_TEST(value(R"(concurrency_limit{policy="a"})") == 3);
    BOOST_TEST(value(R"(concurrency_in_flight{policy="a"})") == 1);
    time.run();

    gauges.remove("a");
    BOOST_TEST(gauges.Collect().empty());
}

BOOST_AUTO_TEST_CASE(a_policy_that_changes_shows_the_guards_it_now_has) {
    retry::policy current;
    gauges.add("a", std::cref(current));
    BOOST_TEST(gauges.Collect().empty());
    current = current.set("budget.burst", "7");
    gauges.add("a", current); // the same series again
    BOOST_TEST(value(R"(budget_available{policy="a"})") == 7);
    BOOST_TEST(gauges.Collect().at(0).metric.size() == 1U);
}

BOOST_AUTO_TEST_CASE(replaced_replicas_leave_no_series) {
    const retry::replica_set<int> replicas{{0, 1}, {.choice = retry::replica_choice::in_order, .eject_after = 1}};
    gauges.add("a", replicas);
    const auto even_ones_fail = [](int replica) -> awaitable<int> {
        co_await async_sleep(250ms);
        if (replica % 2 == 0) throw system_error{refused};
        co_return replica;
    };
    std::vector<std::ptrdiff_t> lines;
    for (int first = 0; first < 100; first += 2) {
        replicas.replace({first, first + 1});
        run(retry::async_retry(retry::failover(replicas, even_ones_fail), every_second().monitor(counts)));
        lines.push_back(std::ranges::count(page(), '\n'));
    }
    BOOST_TEST(lines.back() == lines.front());
    BOOST_TEST(value(R"(replica_ejected{policy="a",replica="98"})") == 1);
    BOOST_TEST(value(R"(replica_in_flight{policy="a",replica="99"})") == 0);
    BOOST_TEST(value(R"(replica_latency_seconds{policy="a",replica="99"})") == 0.25);
}

BOOST_AUTO_TEST_CASE(replicas_that_print_alike_have_their_own_series) {
    gauges.add("a", retry::replica_set<same_text>{{{1}, {2}}});
    BOOST_TEST(value(R"(replica_ejected{policy="a",replica="twin"})") == 0);
    BOOST_TEST(value(R"(replica_ejected{policy="a",replica="twin #2"})") == 0);
}

BOOST_AUTO_TEST_CASE(threads_that_meet_new_names_together_lose_no_count) {
    constexpr int names = 300; // more than there are lists of names
    const auto calls = [&] {
        on_virtual_time own;
        script op{{}};
        for (int n = 0; n < names; ++n)
            own.spawn(outcome_of(op, retry::policy{}.name(std::to_string(n)).monitor(counts)));
        own.time.run();
    };
    std::thread first{calls};
    std::thread second{calls};
    static_cast<void>(registry->Collect());
    first.join();
    second.join();

    const std::string text = page();
    for (int n = 0; n < names; ++n) {
        BOOST_REQUIRE(text.find("{policy=\"" + std::to_string(n) + "\",reason=\"succeeded\"} 2\n") !=
                      std::string::npos);
    }
}

BOOST_AUTO_TEST_SUITE_END()
