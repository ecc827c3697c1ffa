#include "harness.hpp"

#include <numbers>
#include <sstream>
#include <stop_token>

BOOST_FIXTURE_TEST_SUITE(events, on_virtual_time)

BOOST_AUTO_TEST_CASE(three_failures_log_two_warnings_and_an_error) {
    std::ostringstream log;
    const auto policy = every_second(3)
                            .name("job")
                            .backoff(retry::exponential(1s, std::numbers::e))
                            .retry_on<std::runtime_error>()
                            .on_event(retry::log_to(log));
    script op{{.first = [](retry::attempt& attempt) {
        throw std::runtime_error{"boom " + std::to_string(attempt.number())};
    }}};
    const auto error = thrown_by<retry::retry_error>([&] { return run(retry_script(op, policy)); });
    BOOST_TEST(thrown_by<std::runtime_error>([&] { std::rethrow_if_nested(error); }).what() == "boom 3");
    BOOST_TEST(log.str() == "warning: job: attempt 1 failed: boom 1; retrying in 1.00 s\n"
                            "warning: job: attempt 2 failed: boom 2; retrying in 2.72 s\n"
                            "error: job: gave up (attempts_exhausted) after 3 attempts in 3.72 s: boom 3\n");
}

BOOST_AUTO_TEST_CASE(what_is_no_error_is_info_or_silence) {
    std::ostringstream log;
    const auto policy = every_second().backoff(retry::constant(20ms)).on_event(retry::log_to(log));
    script at_once{{}};
    BOOST_TEST(!!run(at_once, policy));
    BOOST_TEST(log.str().empty());

    script second_time{{.throws = refused}, {}};
    BOOST_TEST(!!run(second_time, policy));
    BOOST_TEST(log.str().ends_with("\ninfo: retry: succeeded after 2 attempts in 20 ms\n"));

    std::stop_source stop;
    stop.request_stop();
    script stopped{{.throws = refused}};
    BOOST_TEST(!run(stopped, policy.stop_on(stop.get_token())));
    BOOST_TEST(contains(log.str(), "\ninfo: retry: gave up (stopped)"));

    script cancelled{{.takes = 1s, .first = [this](auto&) { cancel(); }}};
    BOOST_TEST(!run(cancelled, policy));
    BOOST_TEST(contains(log.str(), "\ninfo: retry: gave up (cancelled)"));
}

BOOST_AUTO_TEST_CASE(observers_add_up_in_order_and_see_every_field) {
    std::ostringstream seen;
    const auto observer = [&](char tag) {
        return [&seen, tag](const retry::event& e) {
            seen << tag << ' ' << e.kind << ' ' << e.name << ' ' << e.attempt << ' ' << e.delay / 1ms << ' '
                 << e.elapsed / 1ms << ' ' << (e.failure != nullptr) << ' ' << e.reason << '\n';
        };
    };
    script op{{.takes = 5ms, .throws = refused}, {.throws = denied}};
    BOOST_TEST(!run(op, every_second().name("n").on_event(observer('a')).on_event(observer('b'))));
    BOOST_TEST(seen.str() == "a retrying n 1 1000 5 1 succeeded\nb retrying n 1 1000 5 1 succeeded\n"
                             "a gave_up n 2 0 1005 1 not_retryable\nb gave_up n 2 0 1005 1 not_retryable\n");
    seen.str("");
    script fine{{}};
    BOOST_TEST(!!run(fine, every_second().on_event(observer('c'))));
    BOOST_TEST(seen.str() == "c succeeded  1 0 0 0 succeeded\n");
}

BOOST_AUTO_TEST_CASE(outside_text_stays_on_its_line) {
    const retry::failure forged{
        std::make_exception_ptr(std::runtime_error{"a\r\nerror: b\x1b[2J\xc2\x9b caf\xc3\xa9"})};
    BOOST_TEST(to_string(retry::event{
                   .kind = retry::event_kind::retrying, .name = "x\ty", .attempt = 1, .failure = &forged}) ==
               "x\\x09y: attempt 1 failed: a\\r\\nerror: b\\x1b[2J\\xc2\\x9b caf\xc3\xa9; retrying in 0.0 ms");
}

BOOST_AUTO_TEST_SUITE_END()
