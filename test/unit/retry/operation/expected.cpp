// Results shaped like std::expected. test/companions builds this file again, for std::expected and tl::expected.

#include "harness.hpp"

#include <asio_retry/replicas.hpp>

#include ASIO_RETRY_DETAIL_ASIO(use_future.hpp)

#if ASIO_RETRY_HAS_BOOST
#include <boost/system/result.hpp>
#endif

#include <string>
#include <tuple>
#include <variant>

#ifdef WITH_EXPECTED_LIBRARIES
#include <expected>
#include <tl/expected.hpp>
#endif

namespace {

/// Builds the errors of a template that has an `unexpected_type`.
template <template <class, class> class Expected>
struct family {
    template <class T, class E>
    using of = Expected<T, E>;

    template <class T, class E>
    static of<T, E> error(E given) {
        return typename of<T, E>::unexpected_type{std::move(given)};
    }
};

#ifdef WITH_EXPECTED_LIBRARIES
using families = std::tuple<family<std::expected>, family<tl::expected>>;
#elif ASIO_RETRY_HAS_BOOST
struct boost_family {
    template <class T, class E>
    using of = boost::system::result<T, E>;

    template <class T, class E>
    static of<T, E> error(E given) {
        return of<T, E>{boost::system::in_place_error, std::move(given)};
    }
};
using families = std::tuple<boost_family>;
#else
template <class T, class E>
class home_made {
public:
    struct unexpected_type {
        explicit unexpected_type(E given) : error{std::move(given)} {}
        E error;
    };

    home_made() = default;
    home_made(unexpected_type given) : error_{std::move(given.error)} {}

    [[nodiscard]] bool has_value() const { return !error_; }
    [[nodiscard]] const E& error() const { return *error_; }

private:
    std::optional<E> error_;
};
using families = std::tuple<family<home_made>>;
#endif

struct rest_error {
    int status = 0;
};
struct claimed_error {};
struct ignored_error {};

bool is_busy(const retry::failure& failed) {
    const auto* error = failed.as<rest_error>();
    return error != nullptr && error->status >= 500;
}

/// An operation that gives each of its errors in turn, a second after it starts, and then a value.
template <class Family, class T, class E>
struct erring {
    explicit erring(std::vector<E> given) : errors{std::move(given)} {}

    awaitable<typename Family::template of<T, E>> operator()(retry::attempt& attempt) const {
        co_await async_sleep(1s);
        const auto turn = static_cast<std::size_t>(attempt.number() - 1);
        if (turn < errors.size()) co_return Family::template error<T>(errors[turn]);
        co_return typename Family::template of<T, E>{};
    }

    std::vector<E> errors;
};

template <class Family>
using rest_call = erring<Family, std::unique_ptr<int>, rest_error>;

template <class R, class E>
concept has_error_type = std::same_as<std::remove_cvref_t<decltype(std::declval<R>().error())>, E>;

} // namespace

template <has_error_type<claimed_error> R>
struct asio_retry::result_traits<R> {
    static error_code code(const R& result) { return result.has_value() ? error_code{} : refused; }
};
template <has_error_type<ignored_error> R>
struct asio_retry::result_traits<R> {};

BOOST_FIXTURE_TEST_SUITE(expected_results, on_virtual_time)

BOOST_AUTO_TEST_CASE_TEMPLATE(an_error_code_is_judged_and_the_calls_code_is_returned, Family, families) {
    using op = erring<Family, void, error_code>;
    BOOST_TEST(run(retry::async_retry(op{{refused, reset}}, every_second())).has_value());
    BOOST_TEST(run(retry::async_retry(op{{refused, denied}}, every_second())).error() == denied);
    BOOST_TEST(run(retry::async_retry(op{{refused}}, every_second().deadline(1500ms))).error() == timed_out);

    const auto reset_by_peer = std::make_error_code(std::errc::connection_reset);
    using move_only = erring<Family, std::unique_ptr<int>, std::error_code>;
    BOOST_TEST(run(retry::async_retry(move_only{{reset_by_peer}}, every_second())).has_value());
}

BOOST_AUTO_TEST_CASE_TEMPLATE(an_enum_is_a_code_that_cannot_hold_the_calls_own, Family, families) {
    const erring<Family, int, std::errc> op{{std::errc::connection_refused, std::errc::permission_denied}};
    BOOST_TEST((run(retry::async_retry(op, every_second())).error() == std::errc::permission_denied));
    BOOST_TEST(
        (run(retry::async_retry(op, every_second().deadline(1500ms))).error() == std::errc::connection_refused));

    const erring<Family, int, retry::errc> registered{{retry::errc::overloaded}};
    BOOST_TEST(run(retry::async_retry(registered, every_second().retry_on(retry::errc::overloaded))).has_value());
}

BOOST_AUTO_TEST_CASE_TEMPLATE(an_error_of_the_users_own_fails_only_if_the_policy_retries_it, Family, families) {
    const rest_call<Family> op{{{503}, {502}, {404}}};
    const auto status = [&](const retry::policy& policy) {
        return run(retry::async_retry(op, policy)).error().status;
    };
    BOOST_TEST(status(every_second()) == 503);
    BOOST_TEST(status(every_second().retry_if(is_busy)) == 404);
    BOOST_TEST(status(every_second(2).retry_if(is_busy)) == 502);
    BOOST_TEST(status(every_second().retry_if(is_busy).give_up_on<rest_error>()) == 503);
    BOOST_TEST(run(retry::async_retry(op, every_second().retry_on<rest_error>())).has_value());

    BOOST_TEST(
        run(retry::async_retry(op, every_second().retry_if(is_busy), retry::as_outcome)).value().error().status ==
        404);
    const auto ended = run(retry::async_retry(op, every_second(2).retry_if(is_busy), retry::as_outcome));
    BOOST_TEST(ended.report().reason == end_reason::attempts_exhausted);
    BOOST_TEST(ended.report().failures.at(0).template as<rest_error>()->status == 503);
    BOOST_TEST(ended.last_result().value().error().status == 502);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(an_earlier_error_hides_no_cancellation_or_exception, Family, families) {
    const rest_call<Family> op{{{503}, {503}}};
    const auto policy = every_second().retry_if(is_busy);
    const auto cancelled = spawn(retry::async_retry(op, policy));
    time.advance(1500ms);
    cancel();
    time.run();
    BOOST_TEST(thrown_by<system_error>([&] { return cancelled->get().has_value(); }).code() == aborted);

    const auto cut_short = [&] { return run(retry::async_retry(op, policy.deadline(2500ms))); };
    BOOST_TEST(thrown_by<retry::retry_error>(cut_short).reason() == end_reason::deadline_exceeded);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(an_error_made_of_a_timeout_is_no_answer, Family, families) {
    const auto op = [](retry::attempt& attempt) -> awaitable<typename Family::template of<int, std::string>> {
        try {
            co_await async_sleep(1h);
        } catch (const system_error&) {} // NOLINT(bugprone-empty-catch): the error below stands for it
        co_return Family::template error<int>("interrupted " + std::to_string(attempt.number()));
    };
    BOOST_TEST(run(retry::async_retry(op, every_second(3).attempt_timeout(1s))).error() == "interrupted 3");
}

BOOST_AUTO_TEST_CASE_TEMPLATE(an_exception_ptr_is_shown_as_its_exception, Family, families) {
    const auto broken = std::make_exception_ptr(std::logic_error{"broken"});
    const erring<Family, int, std::exception_ptr> op{{std::make_exception_ptr(system_error{refused}), broken}};
    BOOST_TEST(retry::failure{run(retry::async_retry(op, every_second())).error()}.message() == "broken");
    BOOST_TEST(run(retry::async_retry(op, every_second().retry_on<std::logic_error>())).has_value());
}

BOOST_AUTO_TEST_CASE_TEMPLATE(under_poll_until_the_predicate_alone_judges, Family, families) {
    const rest_call<Family> op{{{404}, {503}}};
    const auto polling = retry::poll_until(
        op, [](const auto& result) { return result.has_value() || result.error().status == 503; });
    BOOST_TEST(run(retry::async_retry(std::ref(polling), every_second().retry_if(is_busy))).error().status == 503);
    const auto rejected = [&] { return run(retry::async_retry(std::ref(polling), every_second(1))); };
    BOOST_TEST(thrown_by<retry::retry_error>(rejected).code() == error_code{retry::errc::result_rejected});
}

BOOST_AUTO_TEST_CASE_TEMPLATE(hedges_and_replicas_judge_it_alike, Family, families) {
    const retry::replica_set<int> replicas{{503, 502, 404}, {.choice = retry::replica_choice::in_order}};
    const auto op =
        retry::failover(replicas, [](int status) { return Family::template error<int>(rest_error{status}); });
    auto moved_on =
        retry::async_hedge(io, op, hedged_every(1h, every_second().retry_if(is_busy)), asio::use_future);
    auto gave_up =
        retry::async_hedge(io, op, hedged_every(1h, every_second(1).retry_if(is_busy)), asio::use_future);
    time.run();
    BOOST_TEST(moved_on.get().error().status == 404);
    BOOST_TEST(gave_up.get().error().status == 503);
    BOOST_TEST(time.elapsed() == 0s);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(the_users_own_traits_win, Family, families) {
    const erring<Family, int, claimed_error> claimed{{claimed_error{}}};
    BOOST_TEST(run(retry::async_retry(claimed, every_second())).has_value());
    const erring<Family, int, ignored_error> ignored{{ignored_error{}}};
    BOOST_TEST(!run(retry::async_retry(ignored, every_second().retry_on<ignored_error>())).has_value());
}

BOOST_AUTO_TEST_SUITE_END()
