// A failure after side effects is never retried, by this call or by one around it.

#include "harness.hpp"

namespace {

struct paying : on_virtual_time {
    /// How many payments are made when a call that commits is the operation of two more calls.
    std::size_t payments(act payment, const retry::policy& inner, const retry::policy& outer) {
        payment.first = [first = payment.first](retry::attempt& attempt) {
            attempt.commit();
            if (first) first(attempt);
        };
        script pay{payment};
        const auto middle = [&] { return retry::async_retry([&] { return retry_script(pay, inner); }, outer); };
        last = run(retry::async_retry(middle, every_second().retry_on<retry::retry_error>(), retry::as_outcome));
        return pay.starts.size();
    }

    retry::outcome<int> last;
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(side_effects, paying)

BOOST_AUTO_TEST_CASE(moved_bytes_commit_whichever_error_code_reports_them) {
    const auto standard = [] { return std::tuple{std::error_code{reset}, std::size_t{5}}; };
    const auto deferred = [] { return asio::deferred.values(std::error_code{reset}, std::size_t{5}); };
    BOOST_TEST(run(retry::async_retry(standard, {}, retry::as_outcome)).report().reason == end_reason::committed);
    BOOST_TEST(run(retry::async_retry(deferred, {}, retry::as_outcome)).report().reason == end_reason::committed);
}

BOOST_AUTO_TEST_CASE(a_commit_is_carried_outward_and_the_exception_is_caught_as_before) {
    BOOST_TEST(payments({.throws = reset}, {}, {}) == 1U);
    BOOST_TEST(last.report().reason == end_reason::committed);
    BOOST_TEST(thrown_by<system_error>([&] { return last.value(); }).code() == reset);

    const auto standard = [](retry::attempt&) { throw std::system_error{std::error_code{reset}, "pay"}; };
    BOOST_TEST(payments({.first = standard}, {}, {}) == 1U);
    BOOST_TEST(contains(thrown_by<std::system_error>([&] { return last.value(); }).what(), "pay"));
}

BOOST_AUTO_TEST_CASE(it_is_carried_outward_when_either_call_interrupts_the_attempt) {
    const act hangs{.takes = 1h};
    BOOST_TEST(payments(hangs, every_second().attempt_timeout(1s), {}) == 1U);
    BOOST_TEST(payments(hangs, every_second().deadline(1s), {}) == 1U);
    BOOST_TEST(payments(hangs, {}, every_second().attempt_timeout(1s)) == 1U);
    BOOST_TEST(payments(hangs, {}, every_second().deadline(1s)) == 1U);
}

BOOST_AUTO_TEST_CASE(it_is_carried_by_an_outcomes_value) {
    script pay{{.throws = reset, .first = &retry::attempt::commit}};
    const auto op = [&]() -> awaitable<int> { co_return (co_await outcome_of(pay, {})).value(); };
    BOOST_TEST(run(retry::async_retry(op, {}, retry::as_outcome)).report().reason == end_reason::committed);
    BOOST_TEST(pay.starts.size() == 1U);
}

BOOST_AUTO_TEST_CASE(an_exception_of_the_users_own_type_keeps_that_type) {
    struct declined : system_error {
        using system_error::system_error;
    };
    payments({.first = [](retry::attempt&) { throw declined{denied}; }}, {}, {});
    BOOST_CHECK_THROW(last.value(), declined);
}

BOOST_AUTO_TEST_SUITE_END()
