#include "fleet.hpp"

#include <set>
#include <sstream>

namespace {

struct transcript : retry::monitor {
    void call_started(retry::call_info& call) noexcept override {
        call.state = call.id;
        ids.insert(call.id);
        text << '(' << call.name;
    }
    void attempt_started(retry::call_info&, const retry::attempt_info& started) noexcept override {
        text << ' ' << started.kind << started.number << started.replica;
    }
    void attempt_ended(retry::call_info&, const retry::attempt_info& ended) noexcept override {
        text << ' ' << ended.number << ':' << ended.result << '/' << ended.duration / 1s;
        if (ended.failure != nullptr) codes.push_back(ended.failure->code());
    }
    void call_ended(retry::call_info& call, const retry::report& ended) noexcept override {
        const auto* const kept = std::any_cast<std::uint64_t>(&call.state);
        text << ' ' << ended.reason << '/' << ended.elapsed / 1s
             << (kept != nullptr && *kept == call.id ? ")" : "?");
    }

    std::ostringstream text;
    std::set<std::uint64_t> ids;
    std::vector<error_code> codes;
};

struct monitored : fleet {
    std::shared_ptr<transcript> seen = std::make_shared<transcript>();
    retry::policy policy = every_second().monitor(seen);
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(monitors, monitored)

BOOST_AUTO_TEST_CASE(each_sees_every_start_and_end) {
    const auto second = std::make_shared<transcript>();
    script op{{2s, refused}, {1h}, {1s}};
    BOOST_TEST(run(op, policy.monitor(second).name("db").attempt_timeout(5s)).value() == 3);
    BOOST_TEST(seen->text.str() == "(db first1 1:failed/2 retry2 2:timed_out/5 retry3 3:succeeded/1 succeeded/10)");
    BOOST_TEST(seen->codes == (std::vector{refused, timed_out}));
    BOOST_TEST(second->text.str() == seen->text.str());
    CHECK_REJECTED(policy.monitor(nullptr), "monitor", "null");
}

BOOST_AUTO_TEST_CASE(hedges_and_replicas_are_named) {
    start(2);
    acts = {{0, {1h}}, {1, {1s}}};
    route(policy.hedge_after(2s));
    BOOST_TEST(seen->text.str() == "( first1#1 hedge2#2 2:succeeded/1 1:cut_short/3 succeeded/3)");
}

BOOST_AUTO_TEST_CASE(a_call_that_makes_no_attempt_has_its_end_and_its_own_id) {
    script op{{}};
    for (int i = 0; i < 2; ++i) BOOST_TEST(!run(op, policy.deadline(0s)));
    BOOST_TEST(seen->text.str() == "( deadline_exceeded/0)( deadline_exceeded/0)");
    BOOST_TEST(seen->ids.size() == 2U);
}

BOOST_AUTO_TEST_CASE(a_predicate_that_throws_leaves_no_start_open) {
    script op{{0s, denied}};
    const auto throwing =
        policy.retry_if([](const retry::failure&) -> bool { throw std::logic_error{"predicate"}; });
    thrown_by<std::logic_error>([&] { return run(op, throwing); });
    BOOST_TEST(seen->text.str() == "( first1 1:failed/0 cancelled/0)");
}

BOOST_AUTO_TEST_CASE(nor_does_a_context_that_is_destroyed) {
    script op{{1h}};
    {
        on_virtual_time doomed;
        doomed.spawn(outcome_of(op, policy));
        doomed.time.advance(3s);
    }
    BOOST_TEST(seen->text.str() == "( first1 1:cut_short/3 cancelled/3)");
}

BOOST_AUTO_TEST_CASE(an_operation_can_reach_the_state) {
    std::uint64_t id = 0;
    script op{{.first = [&](retry::attempt& attempt) {
        BOOST_TEST(retry::monitor_state<int>(attempt) == nullptr);
        id = *retry::monitor_state<std::uint64_t>(attempt);
    }}};
    BOOST_TEST(run(op, policy).value() == 1);
    BOOST_TEST(seen->ids.contains(id));
}

BOOST_AUTO_TEST_SUITE_END()
