#include "harness.hpp"

#include <manual/spdlog.hpp>

#include <spdlog/sinks/ostream_sink.h>

#include <sstream>

BOOST_FIXTURE_TEST_CASE(an_errors_text_stays_text_in_spdlog, on_virtual_time) {
    std::ostringstream log;
    const auto usual = spdlog::default_logger();
    spdlog::set_default_logger(spdlog::create<spdlog::sinks::ostream_sink_st>("test", log));
    spdlog::set_pattern("%l %v");
    spdlog::set_level(spdlog::level::debug);

    const auto op = [](retry::attempt& attempt) {
        if (attempt.number() == 1) throw std::runtime_error{"{} {0:x %n\ninfo forged"};
    };
    run(retry::async_retry(op, every_second().retry_on<std::runtime_error>().on_event(log_event)));
    spdlog::set_default_logger(usual);

    BOOST_TEST(log.str() == "warning retry: attempt 1 failed: {} {0:x %n\\ninfo forged; retrying in 1.00 s\n"
                            "debug retry: succeeded after 2 attempts in 1.00 s\n");
}
