// Boost.Test is compiled once, here, so that the tests need only Boost's headers.
#define BOOST_TEST_MODULE asio_retry
#include <boost/test/included/unit_test.hpp>

#include "tsan_suppressions.hpp"
