#include "harness.hpp"

#include ASIO_RETRY_DETAIL_ASIO(bind_cancellation_slot.hpp)
#include ASIO_RETRY_DETAIL_ASIO(dispatch.hpp)
#include ASIO_RETRY_DETAIL_ASIO(steady_timer.hpp)
#include ASIO_RETRY_DETAIL_ASIO(strand.hpp)
#include ASIO_RETRY_DETAIL_ASIO(use_future.hpp)

#if ASIO_RETRY_DETAIL_ASIO_VALUE(VERSION) >= 103100
#include ASIO_RETRY_DETAIL_ASIO(cancel_after.hpp)
#endif

namespace {

using int_handler = std::function<void(std::exception_ptr, int)>;

struct with_handler : on_virtual_time {
    int completions = 0;
    spawned<int> result;
    int_handler handler = [this](std::exception_ptr error, int value) {
        ++completions;
        result = {value, std::move(error), true};
    };
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(token_form, with_handler)

BOOST_AUTO_TEST_CASE(a_callback_gets_the_value_or_the_exception) {
    script op{{.throws = refused}, {}, {.throws = refused}};
    retry::async_retry(io, std::ref(op), every_second(), handler);
    time.run();
    BOOST_TEST(result.get() == 2);

    retry::async_retry(io.get_executor(), std::ref(op), every_second(), handler);
    time.run();
    BOOST_CHECK_THROW(result.get(), retry::retry_error);
    BOOST_TEST(completions == 2);
}

BOOST_AUTO_TEST_CASE(a_cancellation_before_the_call_has_begun_is_only_a_code) {
    asio::cancellation_signal signal;
    const auto strand = asio::make_strand(io);
    asio::post(strand, [&] { signal.emit(asio::cancellation_type::terminal); });
    error_code given;
    retry::async_retry(
        strand, [] { return asio::deferred.values(refused); }, every_second(),
        asio::bind_cancellation_slot(signal.slot(), [&](error_code code) { given = code; }));
    BOOST_CHECK_NO_THROW(time.run());
    BOOST_TEST(given == aborted);
}

BOOST_AUTO_TEST_CASE(an_initiating_function_that_throws_does_not_leave_the_call_pending) {
    const auto op = [](retry::attempt& attempt) -> awaitable<int> {
        const auto initiation = [](auto /*handler*/) { throw std::runtime_error{"initiation"}; };
        if (attempt.number() == 1) {
            co_await async_sleep(1s);
            co_await asio::async_initiate<const asio::use_awaitable_t<>&, void()>(initiation, asio::use_awaitable);
        }
        co_return 1;
    };
    retry::async_retry(io, op, every_second(), handler);
    retry::async_hedge(io, op, hedged_every(1h), handler);
    int left_through_run = 0;
    for (int round = 0; round < 4; ++round) {
        try {
            time.run();
        } catch (const std::runtime_error&) {
            ++left_through_run;
        }
    }
    BOOST_TEST(left_through_run == 2);
    BOOST_TEST(completions == 2);
}

BOOST_AUTO_TEST_CASE(a_future) {
    auto future = retry::async_retry(io, [] { return async_sleep(1s); }, every_second(), asio::use_future);
    auto failed =
        retry::async_retry(io, [] { return async_sleep(1s); }, every_second().deadline(1ms), asio::use_future);
    time.run();
    future.get();
    BOOST_CHECK_THROW(failed.get(), retry::retry_error);
}

BOOST_AUTO_TEST_CASE(deferred_starts_nothing_until_it_is_launched) {
    script op{{.takes = 1s}};
    auto call = retry::async_retry(io, std::ref(op), every_second().deadline(2s), asio::deferred);
    time.advance(1h);
    BOOST_TEST(op.starts.empty());
    std::move(call)(handler);
    time.run();
    BOOST_TEST(result.get() == 1);
}

BOOST_AUTO_TEST_CASE(a_deferred_operation_keeps_its_signature) {
    const auto token = asio::as_tuple(asio::use_awaitable);
    const auto read = [](retry::attempt& attempt) {
        return asio::deferred.values(reset, static_cast<std::size_t>(attempt.number() < 3 ? 0 : 5));
    };
    BOOST_TEST((run(retry::async_retry(io, read, every_second(), token)) == std::tuple{reset, 5U}));
    BOOST_TEST(
        (run(retry::async_retry(io, read, every_second().deadline(0s), token)) == std::tuple{timed_out, 0U}));
    BOOST_TEST(
        (run(retry::async_retry(
             io, [] { return asio::deferred.values(refused); }, every_second(), token)) == std::tuple{refused}));
    const auto pair = [] { return asio::deferred.values(error_code{}, 1, 'c'); };
    BOOST_TEST((run(retry::async_retry(io, pair, every_second(), token)) == std::tuple{error_code{}, 1, 'c'}));
}

BOOST_AUTO_TEST_CASE(with_a_deferred_operation_the_handler_gets_a_code_and_then_the_exception_leaves_through_run) {
    const auto op = []() -> decltype(asio::deferred.values(refused)) { throw std::domain_error{"mine"}; };
    std::vector<error_code> codes;
    const auto keep_code = [&](error_code code) { codes.push_back(code); };
    retry::async_retry(io, op, every_second(), keep_code);
    BOOST_CHECK_THROW(time.run(), std::domain_error);
    BOOST_TEST(codes == std::vector<error_code>{retry::errc::not_retryable});

    const auto down = [] { return asio::deferred.values(refused); };
    const auto throwing = [](const auto&) -> bool { throw system_error{denied}; };
    for (const auto& policy : {every_second().give_up_if(throwing), every_second().on_event(throwing)}) {
        codes.clear();
        retry::async_retry(io, down, policy, keep_code);
        BOOST_CHECK_THROW(time.run(), system_error);
        time.run();
        BOOST_TEST(codes == std::vector{denied});
    }
}

BOOST_AUTO_TEST_CASE(a_weak_cancellation_reaches_only_a_deferred_attempt_that_has_not_committed) {
    for (const bool commits : {false, true}) {
        asio::steady_timer timer{io, 1h};
        const auto op = [&](retry::attempt& attempt) {
            if (commits) attempt.commit();
            return timer.async_wait(asio::deferred);
        };
        asio::cancellation_signal signal;
        completions = 0;
        retry::async_retry(io, op, {},
                           asio::bind_cancellation_slot(signal.slot(), [&](error_code) { ++completions; }));
        time.run();
        signal.emit(asio::cancellation_type::total);
        time.run();
        BOOST_TEST(completions == (commits ? 0 : 1));
        signal.emit(asio::cancellation_type::terminal);
        time.run();
        BOOST_TEST(completions == 1);
    }
}

BOOST_AUTO_TEST_CASE(after_a_weak_cancellation_a_committed_attempt_gives_its_own_result) {
    for (const error_code answer : {error_code{}, reset}) {
        script pay{{.takes = 1s, .throws = answer, .first = &retry::attempt::commit}};
        asio::cancellation_signal signal;
        retry::async_retry(io, std::ref(pay), {}, asio::bind_cancellation_slot(signal.slot(), handler));
        time.advance(100ms);
        signal.emit(asio::cancellation_type::total);
        time.run();
        BOOST_TEST((result.done && retry::failure{result.error}.code() == answer));
    }
}

BOOST_AUTO_TEST_CASE(a_cancellation_completes_it_even_after_an_exception) {
    asio::cancellation_signal signal;
    error_code code;
    const auto op = []() -> decltype(asio::deferred.values(refused)) { throw system_error{refused}; };
    retry::async_retry(io, op, every_second(),
                       asio::bind_cancellation_slot(signal.slot(), [&](error_code given) { code = given; }));
    time.advance(1ms);
    signal.emit(asio::cancellation_type::terminal);
    time.run();
    BOOST_TEST(code == aborted);
}

BOOST_AUTO_TEST_CASE(never_inline_on_the_handlers_executor_and_after_the_state_is_freed) {
    const auto strand = asio::make_strand(io);
    const auto capture = std::make_shared<int>();
    bool initiating = false;
    const auto check = [&](const std::exception_ptr&) {
        ++completions;
        BOOST_TEST(!initiating);
        BOOST_TEST(strand.running_in_this_thread());
        BOOST_TEST(capture.use_count() == 1);
    };
    asio::post(strand, [&] {
        initiating = true;
        // Resumes inline, which co_spawn mistakes for having yielded.
        retry::async_retry(
            io, [&, capture] { return asio::dispatch(io, asio::use_awaitable); },
            every_second().on_event([capture](const retry::event&) {}), asio::bind_executor(strand, check));
        initiating = false;
    });
    time.run();
    BOOST_TEST(completions == 1);
}

BOOST_AUTO_TEST_CASE(it_keeps_the_handlers_context_busy) {
    asio::io_context other;
    script op{{.takes = 1s}};
    retry::async_retry(io, std::ref(op), every_second(), asio::bind_executor(other, handler));
    other.poll();
    BOOST_TEST(!other.stopped());
    time.run();
    BOOST_TEST(completions == 0);
    other.run();
    BOOST_TEST(result.get() == 1);
}

BOOST_AUTO_TEST_CASE(every_type_of_cancellation_ends_it_at_any_point) {
    for (const auto type :
         {asio::cancellation_type::terminal, asio::cancellation_type::partial, asio::cancellation_type::total}) {
        for (const auto when : {-1ms, 500ms, 1500ms}) { // before it has begun, in the attempt, in the backoff
            asio::cancellation_signal signal;
            script op{{.takes = 1s, .throws = refused}};
            const auto before = time.elapsed();
            retry::async_retry(io, std::ref(op), every_second(),
                               asio::bind_cancellation_slot(signal.slot(), handler));
            if (when > 0ms) time.advance(when);
            signal.emit(type);
            time.run();
            BOOST_TEST(thrown_by<system_error>([&] { return result.get(); }).code() == aborted);
            BOOST_TEST(op.starts.size() == (when > 0ms ? 1U : 0U));
            const bool attempt_runs_on = when == 500ms && type != asio::cancellation_type::terminal;
            BOOST_TEST(time.elapsed() - before == (attempt_runs_on ? 1000ms : std::max(when, 0ms)));
            BOOST_TEST(!signal.slot().has_handler());
        }
    }
    BOOST_TEST(completions == 9);
}

#if ASIO_RETRY_DETAIL_ASIO_VALUE(VERSION) >= 103100
BOOST_FIXTURE_TEST_CASE(cancel_after_needs_no_timer_argument, on_real_time) {
    script op{{.takes = 1h}};
    auto call = retry::async_retry(io, std::ref(op), every_second(), asio::cancel_after(1ms, asio::use_awaitable));
    BOOST_TEST(thrown_by<system_error>([&] { return run(std::move(call)); }).code() == aborted);
}
#endif

BOOST_AUTO_TEST_SUITE_END()
