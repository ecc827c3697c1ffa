#include "../../../../src/admission/concurrency_limit/permit_queue.hpp"
#include "samples.hpp"

BOOST_AUTO_TEST_SUITE(limit_permit_queue)

using limit_test::make_time;
using limit_test::components::permit_queue;

using asio_retry::priority;
using status = asio_retry::detail::admission::kind;

BOOST_AUTO_TEST_CASE(the_order_is_by_priority_then_nesting_then_arrival) {
    permit_queue queue;
    const auto owner = queue.acquire({});
    const auto first = queue.enqueue({});
    const auto second = queue.enqueue({});
    const auto nested = queue.enqueue({}, owner);
    const auto high = queue.enqueue({.level = priority::high});
    for (const auto expected : {high, nested, first, second}) {
        BOOST_TEST(queue.front() == expected);
        queue.admit(expected);
    }
    BOOST_TEST(queue.in_flight() == 5);
}

BOOST_AUTO_TEST_CASE(a_lease_passes_to_the_next_nested_call_and_outlives_its_owner) {
    permit_queue queue;
    const auto owner = queue.acquire({});
    const auto lessee = queue.acquire({}, owner);
    const auto next = queue.enqueue({}, owner);
    BOOST_TEST(!queue.consume_sample(owner));
    BOOST_TEST(queue.consume_sample(lessee));
    BOOST_TEST(!queue.consume_sample(lessee));
    queue.release(lessee);
    BOOST_TEST((queue.poll(next) == status::granted));
    queue.release(owner);
    BOOST_TEST(queue.in_flight() == 1);
    queue.release(next);
    BOOST_TEST(queue.in_flight() == 0);
}

BOOST_AUTO_TEST_CASE(shedding_rejects_the_newest_calls_that_are_not_nested) {
    permit_queue queue;
    const auto oldest = queue.enqueue({});
    const auto newest = queue.enqueue({});
    const auto nested = queue.enqueue({}, queue.acquire({}));
    queue.reject_excess(priority::normal, 1);
    BOOST_TEST((queue.poll(newest) == status::rejected));
    BOOST_TEST((queue.poll(oldest) == status::wait && queue.poll(nested) == status::wait));
}

BOOST_AUTO_TEST_CASE(only_waiting_calls_are_found_by_deadline) {
    permit_queue queue;
    const auto late = queue.enqueue({.deadline = make_time(9)});
    const auto early = queue.enqueue({.deadline = make_time(3)});
    BOOST_TEST(queue.find_earliest_deadline(make_time(0)) == early);
    BOOST_TEST(queue.find_earliest_deadline(make_time(4)) == late);
    queue.release(early);
    queue.admit(late);
    BOOST_TEST(queue.find_earliest_deadline(make_time(0)) == 0U);
}

BOOST_AUTO_TEST_SUITE_END()
