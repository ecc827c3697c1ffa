#include "asking.hpp"
#include "limits.hpp"

#include <asio_retry/when_all.hpp>

#include <algorithm>
#include <array>
#include <deque>

namespace {

struct with_slots : with_limits {
    retry::concurrency_limit one = retry::concurrency_limit::fixed(1);
    retry::concurrency_limit two = retry::concurrency_limit::fixed(2);
    retry::policy of_one = retry::policy{}.concurrency(one);
    retry::policy of_two = retry::policy{}.concurrency(two);
};

static_assert(sizeof(retry::detail::permits) <= 40 && std::is_trivially_copyable_v<retry::detail::permits>);

} // namespace

BOOST_FIXTURE_TEST_SUITE(lent_slots, with_slots)

BOOST_AUTO_TEST_CASE(a_slot_is_lent_to_any_depth_and_past_other_guards) {
    const asking outer{of_one.breaker(retry::circuit_breaker{})};
    asking middle{of_one.rate(retry::rate_limit{}), &outer};
    const asking between{of_two, &middle};
    asking inner{of_one, &between};
    BOOST_TEST(middle.runs());
    BOOST_TEST(inner.runs());
    BOOST_TEST(one.in_flight() == 1);
    BOOST_TEST(two.in_flight() == 1);
    BOOST_TEST(asking{of_one}.is_refused());
}

BOOST_AUTO_TEST_CASE(others_take_a_free_slot_or_wait_in_order_with_no_queue_but_a_hedge_does_not) {
    const asking outer{of_two};
    asking borrower{of_two, &outer};
    asking owner{of_two, &outer};
    asking third{of_two, &outer};
    asking leaves{of_two, &outer};
    asking last{of_two, &outer};
    BOOST_TEST((borrower.runs() && owner.runs() && third.waits() && last.waits()));
    BOOST_TEST((asking{of_two, &outer, /*may_wait=*/false}.is_refused()));

    leaves.end();
    borrower.end();
    BOOST_TEST((third.runs() && last.waits()));
    owner.end();
    BOOST_TEST(last.runs());
    BOOST_TEST(two.in_flight() == 2);
    third.end();
    last.end();
    BOOST_TEST(two.in_flight() == 1);
}

BOOST_AUTO_TEST_CASE(a_lent_slot_comes_back_to_its_holder_and_not_to_the_queue) {
    const auto queued = retry::policy{}.concurrency(retry::concurrency_limit::fixed(1, 1));
    asking outer{queued};
    asking borrower{queued, &outer};
    asking next{queued, &outer};
    asking stranger{queued};
    borrower.end();
    BOOST_TEST(next.runs());
    next.end();
    BOOST_TEST(stranger.waits());
    outer.end();
    BOOST_TEST(stranger.runs());
}

BOOST_AUTO_TEST_CASE(a_farther_slot_is_lent_when_the_nearest_is_taken) {
    const asking outer{of_two};
    asking brief{of_two, &outer};
    const asking middle{of_two, &outer};
    brief.end();
    const asking first{of_two, &middle};
    BOOST_TEST((asking{of_two, &middle}.runs()));
}

BOOST_AUTO_TEST_CASE(attempts_may_end_in_any_order) {
    std::array<std::size_t, 5> order{0, 1, 2, 3, 4};
    do {
        std::deque<asking> all;
        const asking& outer = all.emplace_back(of_one);
        const asking& middle = all.emplace_back(of_one, &outer);
        all.emplace_back(of_one, &middle);
        all.emplace_back(of_one, &middle);
        all.emplace_back(of_one, &outer);
        for (const std::size_t next : order) {
            BOOST_TEST(one.in_flight() == 1);
            all[next].end();
        }
        BOOST_TEST(one.in_flight() == 0);
    } while (std::ranges::next_permutation(order).found);
}

BOOST_AUTO_TEST_CASE(nested_calls_that_share_one_slot_take_turns_at_it) {
    const auto side_by_side = [&] {
        return retry::when_all(retry_script(slow, of_one), retry_script(slow, of_one), retry_script(slow, of_one));
    };
    const auto middle = [&] { return retry::async_retry(side_by_side, retry::policy{}.rate(retry::rate_limit{})); };
    const auto outer = spawn(retry::async_retry(middle, of_one));
    time.advance(15s);
    BOOST_TEST(one.in_flight() == 1);
    BOOST_TEST(ended(start(instant, of_one)).reason == end_reason::overloaded);
    time.run();
    BOOST_TEST(std::get<2>(outer->get()) == 1);
    BOOST_TEST(slow.start_times() == (durations{0s, 10s, 20s}), boost::test_tools::per_element());
    BOOST_TEST(one.in_flight() == 0);
}

BOOST_AUTO_TEST_CASE(a_context_that_is_destroyed_gives_back_lent_slots) {
    script endless{{1h}};
    const auto policy = of_two.hedge_after(1s);
    const auto hedged = [&] { return retry::async_hedge(std::ref(endless), policy); };
    const auto both = [&] {
        return retry::when_all(hedged(), retry_script(endless, of_two), retry_script(endless, of_two));
    };
    {
        on_virtual_time doomed;
        doomed.spawn(retry::async_retry(both, of_two));
        doomed.time.advance(5s);
        BOOST_TEST(endless.running == 2);
    }
    BOOST_TEST(two.in_flight() == 0);
}

BOOST_AUTO_TEST_SUITE_END()
