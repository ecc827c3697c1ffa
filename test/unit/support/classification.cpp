#include "harness.hpp"

#include ASIO_RETRY_DETAIL_ASIO(multiple_exceptions.hpp)

namespace {

#ifdef _WIN32
constexpr std::array<int, 19> transient_system_codes{WSAECONNREFUSED,
                                                     WSAECONNRESET,
                                                     WSAECONNABORTED,
                                                     WSAETIMEDOUT,
                                                     WSAESHUTDOWN,
                                                     WSAENOTCONN,
                                                     WSAENETDOWN,
                                                     WSAENETUNREACH,
                                                     WSAEHOSTDOWN,
                                                     WSAEHOSTUNREACH,
                                                     WSAEADDRNOTAVAIL,
                                                     WSAEWOULDBLOCK,
                                                     WSAEINTR,
                                                     WSAENOBUFS,
                                                     WSAEMFILE,
                                                     ERROR_BROKEN_PIPE,
                                                     ERROR_NETNAME_DELETED,
                                                     ERROR_CONNECTION_REFUSED,
                                                     ERROR_SEM_TIMEOUT};
#else
constexpr std::array transient_system_codes{
    ECONNREFUSED, ECONNRESET,   ECONNABORTED,  ETIMEDOUT, EPIPE, ENOTCONN, ENETDOWN, ENETUNREACH,
    EHOSTDOWN,    EHOSTUNREACH, EADDRNOTAVAIL, EAGAIN,    EINTR, ENOBUFS,  EMFILE,   ENFILE};
#endif

struct custom_timeout : std::runtime_error {
    custom_timeout() : runtime_error{"took too long"} {}
};
struct not_standard {
    int detail = 7;
};

template <class E>
retry::failure thrown(const E& error) {
    return retry::failure{std::make_exception_ptr(error)};
}

retry::retry_error inner_error() {
    return retry::retry_error{
        {.reason = end_reason::attempts_exhausted, .attempts = 2, .failures = {retry::failure{refused}}}};
}

struct classifying : on_virtual_time {
    template <class E>
    bool retried(const retry::policy& policy, E error) {
        script op{{.first = [&](auto&) { throw error; }}};
        return run(op, policy.max_attempts(2)).report().attempts == 2;
    }
    bool retried(const retry::policy& policy, error_code code) { return retried(policy, system_error{code}); }

    retry::policy base;
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(classification, classifying)

BOOST_AUTO_TEST_CASE(transient_codes_however_they_are_carried) {
    for (const int number : {ECONNREFUSED, ECONNRESET, ECONNABORTED, ETIMEDOUT, EPIPE, ENOTCONN, ENETDOWN,
                             ENETUNREACH, EHOSTUNREACH, EADDRNOTAVAIL, EAGAIN, EINTR, ENOBUFS, EMFILE, ENFILE}) {
        BOOST_TEST(retry::is_transient(thrown(std::system_error{number, std::generic_category()})), number);
    }
    for (const int number : transient_system_codes) {
        const error_code code{number, refused.category()};
        BOOST_TEST_CONTEXT(code.message()) {
            BOOST_TEST(retry::is_transient(retry::failure{code}));
            BOOST_TEST(retry::is_transient(thrown(system_error{code})));
            BOOST_TEST(retry::is_transient(thrown(std::system_error{number, std::system_category()})));
        }
    }
    for (const error_code code :
         {error_code{asio::error::eof}, error_code{asio::error::host_not_found_try_again}}) {
        BOOST_TEST(retry::is_transient(retry::failure{code}));
        BOOST_TEST(retry::is_transient(thrown(std::system_error{code})));
    }
}

BOOST_AUTO_TEST_CASE(anything_else_is_final) {
    for (const error_code code : {denied, aborted, error_code{asio::error::host_not_found}, error_code{}}) {
        BOOST_TEST(!retry::is_transient(retry::failure{code}));
    }
    BOOST_TEST(!retry::is_transient(thrown(custom_timeout{})));
    BOOST_TEST(!retry::is_transient(thrown(42)));
}

BOOST_AUTO_TEST_CASE(multiple_exceptions_go_by_the_first) {
    const auto both = [](const auto& first) {
        return thrown(asio::multiple_exceptions{std::make_exception_ptr(first)});
    };
    BOOST_TEST(retry::is_transient(both(system_error{reset})));
    BOOST_TEST(both(system_error{reset}).message() == reset.message());
    BOOST_TEST(!retry::is_transient(both(system_error{denied})));
    BOOST_TEST(!retry::is_transient(both(inner_error())));
}

BOOST_AUTO_TEST_CASE(what_a_failure_tells) {
    const retry::failure coded{refused};
    BOOST_TEST(!coded.exception());
    BOOST_TEST(!coded.as<std::exception>());
    BOOST_TEST(coded.message() == refused.message());

    const auto custom = thrown(custom_timeout{});
    BOOST_TEST(!custom.code());
    BOOST_TEST(custom.as<std::runtime_error>());
    BOOST_TEST(!custom.as<std::logic_error>());
    BOOST_TEST(!custom.as<int>());
    BOOST_TEST(custom.message() == "took too long");

    BOOST_TEST(thrown(not_standard{}).as<not_standard>()->detail == 7);
    BOOST_TEST(*thrown(42).as<int>() == 42);
    BOOST_TEST(thrown(std::string{"no stock"}).message() == "no stock");
    BOOST_TEST(contains(thrown(42).message(), "unknown type"));
    BOOST_TEST(thrown(system_error{refused, "connect"}).message() == "connect: " + refused.message());
}

BOOST_AUTO_TEST_CASE(retry_on_adds) {
    const auto policy = base.retry_on<custom_timeout, not_standard>().retry_on(denied);
    BOOST_TEST(retried(policy, custom_timeout{}));
    BOOST_TEST(retried(policy, not_standard{}));
    BOOST_TEST(retried(policy, denied));
    BOOST_TEST(retried(policy, refused));
    BOOST_TEST(!retried(policy, std::logic_error{"bug"}));
    BOOST_TEST(!retried(base, custom_timeout{}));
    BOOST_TEST(retried(base.retry_on<std::exception>(), custom_timeout{}));
    BOOST_TEST(retried(base.retry_if([](const retry::failure& f) { return f.as<int>() != nullptr; }), 42));
}

BOOST_AUTO_TEST_CASE(retry_only_replaces) {
    for (const auto& policy : {base.retry_on(denied).retry_only_on<custom_timeout>(),
                               base.retry_only_if([](const retry::failure& f) { return !f.code(); })}) {
        BOOST_TEST(retried(policy, custom_timeout{}));
        BOOST_TEST(!retried(policy, refused));
        BOOST_TEST(!retried(policy, denied));
    }
    BOOST_TEST(retried(base.retry_only_on(denied).retry_on(reset), reset));
    BOOST_TEST(!retried(base.retry_only_on(denied).retry_on(reset), refused));
}

BOOST_AUTO_TEST_CASE(giving_up_wins) {
    BOOST_TEST(!retried(base.give_up_on(refused).retry_on(refused), refused));
    BOOST_TEST(!retried(base.give_up_on<system_error>(), refused));
    BOOST_TEST(!retried(base.give_up_if(retry::is_transient), refused));
    BOOST_TEST(retried(base.give_up_on(reset), refused));
}

BOOST_AUTO_TEST_CASE(every_spelling_of_a_code) {
    for (const auto& policy :
         {base.retry_on(asio::error::access_denied), base.retry_on(std::errc::permission_denied),

#if ASIO_RETRY_HAS_BOOST
          base.retry_on(boost::system::errc::permission_denied),
#endif
          base.retry_on(reset, denied), base.retry_on(std::make_error_code(std::errc::permission_denied)),
          base.retry_on(std::error_code{denied.value(), std::system_category()}),
          base.retry_on(std::make_error_condition(std::errc::permission_denied))}) {
        BOOST_TEST(retried(policy, denied));
        BOOST_TEST(retried(policy, std::system_error{denied.value(), std::system_category()}));
        BOOST_TEST(retried(policy, std::system_error{std::make_error_code(std::errc::permission_denied)}));
        BOOST_TEST(!retried(policy, error_code{asio::error::no_memory}));
    }
    BOOST_TEST(!retried(base.retry_on(error_code{}), custom_timeout{}));
}

BOOST_AUTO_TEST_CASE(layers_of_retries_do_not_multiply) {
    BOOST_TEST(!retried(base, inner_error()));
    BOOST_TEST(!retried(base.retry_on(refused), inner_error()));
    BOOST_TEST(!retried(base.retry_on<std::exception, system_error>(), inner_error()));
    BOOST_TEST(retried(base.retry_on<retry::retry_error>(), inner_error()));
    BOOST_TEST(retried(base.retry_if([](const retry::failure&) { return true; }), inner_error()));
    BOOST_TEST(!retried(base.retry_on<retry::retry_error>().give_up_on(refused), inner_error()));
    BOOST_TEST(!retried(base.retry_on<retry::retry_error>().give_up_on<system_error>(), inner_error()));
}

BOOST_AUTO_TEST_CASE(one_exception_type_is_retried_and_another_passes_through) {
    const auto policy = base.max_attempts(4)
                            .backoff(retry::exponential(500ms).additive_jitter(0.2))
                            .retry_only_on<custom_timeout>();
    durations starts;
    bool wrong_type = false;
    const auto op = [&]() -> awaitable<std::string> {
        starts.push_back(time.elapsed());
        if (wrong_type) throw std::domain_error{"as thrown"};
        if (starts.size() < 3) throw custom_timeout{};
        co_return "reply";
    };

    BOOST_TEST(run(retry::async_retry(op, policy)) == "reply");
    BOOST_REQUIRE(starts.size() == 3);
    BOOST_TEST((starts[1] - starts[0] >= 500ms && starts[1] - starts[0] <= 600ms));
    BOOST_TEST((starts[2] - starts[1] >= 1000ms && starts[2] - starts[1] <= 1200ms));

    wrong_type = true;
    BOOST_TEST(thrown_by<std::domain_error>([&] { return run(retry::async_retry(op, policy)); }).what() ==
               "as thrown");
    BOOST_TEST(starts.size() == 4U);
}

BOOST_AUTO_TEST_SUITE_END()
