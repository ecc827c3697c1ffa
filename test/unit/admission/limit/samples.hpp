#pragma once

#include "../../../../src/admission/concurrency_limit/latency_estimator.hpp"

#include <asio_retry/detail/support/saturating.hpp>

#include <boost/test/unit_test.hpp>

namespace limit_test {

namespace components = asio_retry::detail::concurrency;

[[nodiscard]] inline asio_retry::time_point make_time(double seconds) {
    return asio_retry::time_point{asio_retry::detail::saturate(components::float_seconds{seconds})};
}

[[nodiscard]] inline double get_seconds(asio_retry::time_point time) {
    return components::float_seconds{time.time_since_epoch()}.count();
}

/// After `count` responses of `latency` seconds, one at a time, whose start times count from zero.
[[nodiscard]] inline components::latency_estimator make_estimator(double latency, int count = 1000) {
    components::latency_estimator estimator;
    for (int i = 0; i < count; ++i) estimator.record_sample({make_time(i * latency), latency}, latency, 1);
    return estimator;
}

} // namespace limit_test

#define CHECK_NEAR(actual, expected) BOOST_CHECK_CLOSE_FRACTION(actual, expected, 0.01)
