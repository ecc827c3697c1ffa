#include "harness.hpp"

BOOST_FIXTURE_TEST_SUITE(fallback, on_virtual_time)

BOOST_AUTO_TEST_CASE(stands_in_for_a_failure_only) {
    const auto attempts = [](const retry::report& ended) { return static_cast<int>(ended.attempts); };
    script failing{{0s, refused}};
    const auto failed = run(failing, every_second());
    BOOST_TEST(failed.value_or(7) == 7);
    BOOST_TEST(failed.value_or_else(attempts) == 4);

    script working{{}};
    BOOST_TEST(run(working, every_second()).value_or({}) == 1);
    BOOST_TEST(run(working, every_second()).value_or_else([](const retry::report&) -> int { throw 0; }) == 1);
}

BOOST_AUTO_TEST_CASE(does_not_hide_a_cancellation) {
    script slow{{1h}};
    const auto call = spawn(outcome_of(slow, every_second()));
    time.advance(1s);
    cancel();
    time.run();
    BOOST_TEST(thrown_by<system_error>([&] { return call->get().value_or(7); }).code() == aborted);
    const auto seven = [](const retry::report&) { return 7; };
    BOOST_TEST(thrown_by<system_error>([&] { return std::move(call->get()).value_or_else(seven); }).code() ==
               aborted);
}

BOOST_AUTO_TEST_CASE(may_be_move_only_or_void) {
    const auto no_pointer = []() -> std::unique_ptr<int> { throw system_error{denied}; };
    BOOST_TEST(*run(retry::async_retry(no_pointer, {}, retry::as_outcome)).value_or(std::make_unique<int>(7)) == 7);

    bool called = false;
    run(retry::async_retry([] { throw system_error{denied}; }, {}, retry::as_outcome))
        .value_or_else([&](const retry::report&) { called = true; });
    BOOST_TEST(called);
}

BOOST_AUTO_TEST_SUITE_END()
