#include "harness.hpp"

#if ASIO_RETRY_HAS_BOOST
#include <boost/system/result.hpp>
#endif

#include ASIO_RETRY_DETAIL_ASIO(co_spawn.hpp)
#include ASIO_RETRY_DETAIL_ASIO(post.hpp)

namespace {

struct handle { // move-only, not assignable, and with no default constructor
    explicit handle(int number) : id{std::make_unique<int>(number)} {}
    handle(handle&&) = default;
    handle& operator=(handle&&) = delete;
    std::unique_ptr<int> id;
};

struct status {
    int number;
    std::string text;
};

struct verdict { // can report a code, but cannot be given one
    bool good;
};

int plain_function() { return 5; }

template <class... Values>
auto completes_with(Values... values) {
    return asio::deferred.values(std::move(values)...);
}

error_code refused_until(int number, const retry::attempt& attempt) {
    return attempt.number() < number ? refused : error_code{};
}

} // namespace

template <>
struct asio_retry::result_traits<status> {
    static error_code code(const status& result) { return {result.number, refused.category()}; }
    static status from_code(error_code code) { return {code.value(), "made"}; }
};

template <>
struct asio_retry::result_traits<verdict> {
    static error_code code(const verdict& result) { return result.good ? error_code{} : refused; }
};

BOOST_FIXTURE_TEST_SUITE(operations, on_virtual_time)

BOOST_AUTO_TEST_CASE(plain_values_and_void) {
    BOOST_TEST(run(retry::async_retry(plain_function)) == 5);

    int calls = 0;
    const auto nothing = [&] {
        if (++calls < 3) throw system_error{refused};
    };
    run(retry::async_retry(nothing, every_second().deadline(1h)));
    BOOST_TEST(calls == 3);
}

BOOST_AUTO_TEST_CASE(a_move_only_mutable_operation_and_an_awkward_result) {
    for (const auto& policy : with_and_without_timer(every_second())) {
        auto op = [calls = std::make_unique<int>(0)]() mutable -> awaitable<handle> {
            if (++*calls < 2) throw system_error{refused};
            co_return handle{*calls};
        };
        const auto outcome = run(retry::async_retry(std::move(op), policy, retry::as_outcome));
        BOOST_TEST(*outcome.value().id == 2);
    }
}

BOOST_AUTO_TEST_CASE(a_throw_before_the_awaitable_exists_is_the_attempts_failure) {
    const auto op = [](retry::attempt& attempt) {
        if (attempt.number() == 1) throw system_error{refused};
        if (attempt.number() == 2) throw 42;
        return async_sleep(1s);
    };
    for (const auto& policy : with_and_without_timer(every_second().retry_on<int>())) {
        auto outcome = run(retry::async_retry(op, policy, retry::as_outcome));
        outcome.value();
        BOOST_TEST(outcome.report().attempts == 3);
    }
}

BOOST_AUTO_TEST_CASE(captures_outlive_every_attempt_and_die_once) {
    for (const auto& policy : with_and_without_timer(every_second())) {
        const auto text = std::make_shared<std::string>("kept");
        auto call = retry::async_retry(
            [text](retry::attempt& attempt) -> awaitable<std::string> {
                co_await async_sleep(1s);
                if (attempt.number() < 3) throw system_error{refused};
                co_return *text;
            },
            policy);
        BOOST_TEST(text.use_count() == 2);
        const std::string result = run(std::move(call));
        BOOST_TEST(result == "kept");
        BOOST_TEST(text.use_count() == 1);
    }
}

BOOST_AUTO_TEST_CASE(deferred_operations_give_what_co_await_would) {
    const auto none = [](retry::attempt& a) { return completes_with(refused_until(2, a)); };
    const auto one = [](retry::attempt& a) { return completes_with(refused_until(2, a), 7); };
    const auto two = [](retry::attempt& a) { return completes_with(refused_until(2, a), 7, 'x'); };
    static_assert(std::is_void_v<retry::result_of_t<decltype(none)>>);
    for (const auto& policy : with_and_without_timer(every_second())) {
        run(retry::async_retry(none, policy));
        BOOST_TEST(run(retry::async_retry(one, policy)) == 7);
        BOOST_TEST((run(retry::async_retry(two, policy)) == std::tuple{7, 'x'}));
    }
    BOOST_TEST(time.elapsed() == 6s);

    const auto error = thrown_by<retry::retry_error>([&] { return run(retry::async_retry(one, every_second(1))); });
    BOOST_TEST(error.code() == refused);
    BOOST_TEST(!error.report().last_failure()->exception());
    const auto final_policy = every_second().give_up_on(refused);
    BOOST_TEST(thrown_by<system_error>([&] { return run(retry::async_retry(one, final_policy)); }).code() ==
               refused);
}

BOOST_AUTO_TEST_CASE(deferred_operations_without_a_code) {
    run(retry::async_retry([&] { return asio::post(io, asio::deferred); }));

    const auto spawned_op = [](retry::attempt& attempt) {
        return completes_with(attempt.number() < 3 ? std::make_exception_ptr(system_error{reset}) : nullptr, 9);
    };
    BOOST_TEST(run(retry::async_retry(spawned_op, every_second())) == 9);
    BOOST_TEST(time.elapsed() == 2s);
}

BOOST_AUTO_TEST_CASE(moved_bytes_commit_the_attempt) {
    std::size_t bytes = 0;
    const auto as_deferred = [&] { return completes_with(reset, bytes); };
    const auto as_tuple = [&] { return std::tuple{reset, bytes}; };
    const auto not_a_size = [] { return std::tuple{reset, 5}; };
    const auto reason = [&](auto op) {
        return run(retry::async_retry(op, every_second(), retry::as_outcome)).report().reason;
    };

    BOOST_TEST(reason(as_deferred) == end_reason::attempts_exhausted);
    BOOST_TEST(reason(as_tuple) == end_reason::attempts_exhausted);
    bytes = 1;
    BOOST_TEST(reason(as_deferred) == end_reason::committed);
    BOOST_TEST(reason(as_tuple) == end_reason::committed);
    BOOST_TEST(reason(not_a_size) == end_reason::attempts_exhausted);
}

BOOST_AUTO_TEST_CASE(a_code_comes_back_in_the_last_result) {
    bool throws = false;
    const auto op = [&](retry::attempt& attempt) -> awaitable<std::tuple<error_code, int>> {
        if (throws && attempt.number() == 2) throw system_error{reset};
        co_return std::tuple{refused, static_cast<int>(attempt.number())};
    };
    const auto result = [&](const retry::policy& policy) { return run(retry::async_retry(op, policy)); };
    BOOST_TEST((result(every_second(3)) == std::tuple{refused, 3}));
    BOOST_TEST((result(every_second().deadline(1500ms)) == std::tuple{timed_out, 2}));
    BOOST_TEST((result(every_second().deadline(0s)) == std::tuple{timed_out, 0}));

    const auto call = spawn(retry::async_retry(op, every_second()));
    time.advance(10ms);
    cancel();
    time.run();
    BOOST_TEST((call->get() == std::tuple{aborted, 1}));

    throws = true;
    BOOST_TEST(thrown_by<retry::retry_error>([&] { return result(every_second(2)); }).code() == reset);
    BOOST_TEST((result(every_second(3)) == std::tuple{refused, 3}));
}

BOOST_AUTO_TEST_CASE(the_other_built_in_result_types) {
    const auto late = every_second().deadline(1500ms);
    BOOST_TEST(run(retry::async_retry([] { return refused; }, late)) == timed_out);
    const auto broken = [] { return std::make_error_code(std::errc::broken_pipe); };
    BOOST_TEST(run(retry::async_retry(broken, late)) == static_cast<std::error_code>(timed_out));

#if ASIO_RETRY_HAS_BOOST
    const auto op = [](retry::attempt& attempt) -> boost::system::result<std::string> {
        if (attempt.number() < 3) return refused;
        return "value";
    };
    BOOST_TEST(run(retry::async_retry(op, every_second())).value() == "value");
    BOOST_TEST(run(retry::async_retry(op, late)).error() == timed_out);
    BOOST_TEST(run(retry::async_retry(op, late.deadline(0s))).error() == timed_out);
#endif
}

BOOST_AUTO_TEST_CASE(it_throws_when_no_result_can_be_built) {
    const auto op = [] { return std::tuple{refused, handle{1}}; };
    BOOST_TEST(std::get<0>(run(retry::async_retry(op, every_second()))) == refused);
    BOOST_CHECK_THROW(run(retry::async_retry(op, every_second().deadline(0s))), retry::retry_error);
}

BOOST_AUTO_TEST_CASE(result_traits_add_a_type) {
    const auto op = [] { return status{refused.value(), "the server's own words"}; };
    BOOST_TEST(run(retry::async_retry(op, every_second())).text == "the server's own words");
    BOOST_TEST(time.elapsed() == 3s);
    BOOST_TEST(run(retry::async_retry(op, every_second().deadline(1ms))).number == timed_out.value());

    const auto bad = [] { return verdict{false}; };
    BOOST_TEST(!run(retry::async_retry(bad, every_second())).good);
    BOOST_CHECK_THROW(run(retry::async_retry(bad, every_second().deadline(1ms))), retry::retry_error);
}

BOOST_AUTO_TEST_CASE(polling_never_returns_a_rejected_value) {
    script op{{}, {.throws = refused}, {}};
    int wanted = 4;
    const auto poll = retry::poll_until(std::ref(op), [&](int value) {
        if (wanted < 0) throw system_error{refused}; // would be retried, were it the attempt's
        return value >= wanted;
    });
    const auto outcome = [&](const retry::policy& policy) {
        return run(retry::async_retry(std::ref(poll), policy, retry::as_outcome));
    };

    BOOST_TEST(outcome(every_second().retry_only_on(refused)).value() == 4);

    const auto rejected = outcome(every_second(3));
    BOOST_TEST(rejected.report().code() == make_error_code(retry::errc::result_rejected));
    BOOST_TEST(rejected.last_result().value() == 3);
    BOOST_CHECK_THROW(static_cast<void>(rejected.value()), retry::retry_error);
    BOOST_TEST(outcome(every_second().give_up_on(retry::errc::result_rejected)).report().attempts == 1);

    wanted = -1;
    op.starts.clear();
    BOOST_CHECK_THROW(static_cast<void>(outcome(every_second())), system_error);
    BOOST_TEST(op.starts.size() == 1U);
}

BOOST_AUTO_TEST_CASE(an_attempt_that_was_cut_short_does_not_replace_the_last_result) {
    const auto op = [](retry::attempt& attempt) -> awaitable<std::tuple<error_code, int>> {
        try {
            co_await async_sleep(attempt.number() == 1 ? 0h : 1h);
        } catch (const system_error& error) {
            co_return std::tuple{error.code(), 0};
        }
        co_return std::tuple{refused, 42};
    };
    const auto outcome = run(retry::async_retry(op, every_second().deadline(5s), retry::as_outcome));
    BOOST_TEST((outcome.last_result() == std::tuple{refused, 42}));
}

BOOST_AUTO_TEST_CASE(a_rejected_result_type_comes_back_with_the_code) {
    const auto poll =
        retry::poll_until([] { return std::tuple{error_code{}, 1}; }, [](const auto&) { return false; });
    BOOST_TEST(std::get<0>(run(retry::async_retry(poll, every_second()))) ==
               make_error_code(retry::errc::result_rejected));
    CHECK_REJECTED(retry::poll_until(plain_function, static_cast<bool (*)(int)>(nullptr)), "poll_until", "empty");
}

BOOST_AUTO_TEST_SUITE_END()
