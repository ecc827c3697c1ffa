#include "../../../../src/admission/concurrency_limit/concurrency_controller.hpp"
#include "samples.hpp"

BOOST_AUTO_TEST_SUITE(limit_concurrency_controller)

using limit_test::make_time;
using limit_test::components::concurrency_controller;

using phase = concurrency_controller::phase;

/// Attempts take 0.1 s and end 0.01 s apart. Warm-up is over, at the initial limit of 20.
struct controller_fixture {
    controller_fixture() { record_results(30, false); }

    void advance(double seconds, int in_flight = 0, bool has_queue = false) {
        now += seconds;
        controller.advance_time(make_time(now), {}, in_flight, has_queue);
    }

    void record_results(int count, bool is_rejection, int in_flight = 10, bool is_repeated = false) {
        using namespace asio_retry::detail;
        for (int i = 0; i < count; ++i) {
            advance(0.01, in_flight);
            const attempt_classification result{
                .status = is_rejection ? attempt_status::failed : attempt_status::succeeded,
                .error = is_rejection ? error_class::overloaded : error_class::other,
                .is_healthy = !is_rejection,
                .ended_at = make_time(now),
                .latency = std::chrono::milliseconds{100},
                .failing_since = is_repeated ? make_time(0) : never};
            controller.record_result(result, concurrency_controller::make_sample(result), make_time(now - 0.1),
                                     in_flight, in_flight, 0);
        }
    }

    concurrency_controller controller{{}};
    double now = 100;
};

BOOST_FIXTURE_TEST_CASE(slow_start_ends_after_five_rtts_without_a_waiting_call, controller_fixture) {
    controller.record_call_over_limit();
    advance(0.49);
    BOOST_TEST((controller.current_phase() == phase::slow_start));
    advance(0.02);
    BOOST_TEST((controller.current_phase() == phase::unsaturated));
}

BOOST_FIXTURE_TEST_CASE(a_standing_queue_leads_to_congestion_avoidance_for_40_rtts, controller_fixture) {
    controller.set_bounds({.highest = 20});
    const asio_retry::detail::attempt_classification success{
        .status = asio_retry::detail::attempt_status::succeeded, .is_healthy = true};
    for (int i = 0; i < 100; ++i) {
        advance(0.005, 20, true);
        controller.record_call_over_limit();
        controller.record_result(success, {make_time(now - 0.1), 0.1}, make_time(now), 20, 20, 50);
    }
    BOOST_TEST(controller.is_overloaded());
    advance(3.9);
    BOOST_TEST((controller.current_phase() == phase::congestion_avoidance));
    advance(0.2);
    BOOST_TEST((controller.current_phase() == phase::unsaturated));
}

BOOST_FIXTURE_TEST_CASE(drops_decrease_the_limit_only_at_a_high_rate, controller_fixture) {
    record_results(10, true);
    BOOST_TEST(controller.limit() == 20);
    record_results(10, true);
    BOOST_TEST(controller.limit() < 10);
    BOOST_TEST(controller.is_overloaded());
}

BOOST_FIXTURE_TEST_CASE(repeated_rejections_count_only_after_a_recent_decrease, controller_fixture) {
    record_results(100, true, 10, true);
    BOOST_TEST(controller.limit() == 20);
    record_results(20, true);
    record_results(50, false);
    BOOST_TEST(controller.limit() >= 10);
    record_results(30, true, 10, true);
    BOOST_TEST(controller.limit() < 10);
}

BOOST_FIXTURE_TEST_CASE(the_first_response_after_an_outage_restores_the_limit, controller_fixture) {
    record_results(500, true);
    BOOST_TEST(controller.limit() == 1);
    record_results(1, false, 1);
    BOOST_TEST(controller.limit() == 20);
    BOOST_TEST(!controller.is_overloaded());
}

BOOST_FIXTURE_TEST_CASE(a_stalled_limit_gains_a_slot, controller_fixture) {
    controller.record_call_over_limit();
    advance(0.9, 20, true);
    BOOST_TEST(controller.limit() == 20);
    advance(0.2, 20, true);
    BOOST_TEST(controller.limit() == 21);
}

BOOST_AUTO_TEST_CASE(warm_up_may_use_half_of_the_longest_timeout) {
    concurrency_controller controller{{}};
    controller.advance_time(make_time(0), {}, 0, false);
    controller.record_start(1, make_time(0.1));
    controller.record_start(2, make_time(4));
    controller.advance_time(make_time(1.9), {}, 10, false);
    BOOST_TEST(controller.limit() == 20);
    controller.advance_time(make_time(2.1), {}, 10, false);
    BOOST_TEST(controller.limit() == 9);
}

BOOST_AUTO_TEST_SUITE_END()
