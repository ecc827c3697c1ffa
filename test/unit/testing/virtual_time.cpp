#include "harness.hpp"

#include ASIO_RETRY_DETAIL_ASIO(steady_timer.hpp)

BOOST_FIXTURE_TEST_SUITE(virtual_time, on_virtual_time)

BOOST_AUTO_TEST_CASE(advance_moves_an_exact_distance) {
    const auto origin = retry::now(io.get_executor());
    script op{{.throws = refused}};
    spawn(outcome_of(op, every_second()));
    time.advance(2s - 1ns);
    BOOST_TEST(op.starts.size() == 2U);
    time.advance(1ns);
    BOOST_TEST(op.starts.size() == 3U);
    BOOST_TEST(time.elapsed() == 2s);
    BOOST_TEST(retry::now(io.get_executor()) - origin == 2s);
    CHECK_REJECTED(time.advance(-1s), "advance", "-1");
    time.run();
}

BOOST_AUTO_TEST_CASE(a_users_timer_and_other_contexts_stay_on_real_time) {
    asio::steady_timer timer{io, 1h};
    const auto waiting = spawn(timer.async_wait(asio::use_awaitable));
    time.advance(100h);
    BOOST_TEST(!waiting->done);

    asio::io_context other;
    BOOST_TEST((retry::now(other.get_executor()) < std::chrono::steady_clock::now() + 1h));
}

BOOST_AUTO_TEST_CASE(one_at_a_time_and_only_while_it_lives) {
    BOOST_CHECK_THROW(retry::testing::virtual_time{io}, std::logic_error);

    asio::io_context other;
    retry::testing::virtual_time{other}.advance(100h);
    BOOST_TEST((retry::now(other.get_executor()) < std::chrono::steady_clock::now() + 1h));
}

// The system clock cannot be set from a test. What can be shown is that only the steady clock is accepted.
template <class TimePoint>
constexpr bool is_a_deadline = requires(retry::policy policy, TimePoint when) { policy.deadline(when); };
static_assert(is_a_deadline<std::chrono::steady_clock::time_point> &&
              !is_a_deadline<std::chrono::system_clock::time_point>);

BOOST_FIXTURE_TEST_CASE(without_it_waits_are_real, on_real_time) {
    script op{{.takes = 5ms, .throws = refused}, {}};
    const auto before = std::chrono::steady_clock::now();
    BOOST_TEST(run(retry_script(op, every_second().backoff(retry::constant(10ms)))) == 2);
    BOOST_TEST(std::chrono::steady_clock::now() - before >= 15ms);
}

BOOST_AUTO_TEST_SUITE_END()
