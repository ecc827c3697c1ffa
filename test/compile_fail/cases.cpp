// Each case is compiled alone by check.cmake, and must give the one diagnostic that its comment names.

#ifdef CASE_asio_differs // first error: this version of Asio differs
#include <utility>       // Boost 1.81 forgets it
#define parent_cancellation_slot_ renamed_slot_
#include <boost/asio/awaitable.hpp>
#include <boost/asio/use_awaitable.hpp>
#undef parent_cancellation_slot_
#endif

#include <asio_retry.hpp>

#if defined(CASE_polled_connect) || defined(CASE_faulty_connect)
#include <asio_retry/http.hpp>
#include <asio_retry/tcp.hpp>
#include <asio_retry/testing.hpp>

boost::asio::awaitable<boost::asio::ip::tcp::socket> dial();
const boost::beast::http::request<boost::beast::http::string_body> request;
#endif

#ifdef CASE_used_up_body
#include <asio_retry/http.hpp>
#include <asio_retry/tcp.hpp>

struct generated : boost::beast::http::string_body {
    using base = boost::beast::http::string_body::writer;
    struct writer : base {
        template <class Header>
        writer(Header& header, std::string& body) : base{header, body} {} // a mutable body
    };
};
#endif

#ifdef CASE_connection_by_value
#include <asio_retry/connection_pool.hpp>

extern const asio_retry::connection_pool<std::unique_ptr<int>> pool;
#endif

#ifdef CASE_coroutine_on_error
#include <asio_retry/policy_file.hpp>
#endif

#ifdef CASE_asio_coro
#include <boost/asio/experimental/coro.hpp>

boost::asio::experimental::coro<void, int> resumable();
#endif

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/post.hpp>

#include <coroutine>
#include <future>
#include <memory>

namespace asio = boost::asio;
namespace retry = asio_retry;
using namespace std::chrono_literals;

asio::awaitable<int> fetch();
asio::awaitable<std::reference_wrapper<int>> fetch_without_default();

/// Another library's coroutines: one that can be awaited, and one that can only be iterated.
struct lazy_task {
    struct promise_type;
    struct awaiter : std::suspend_always {
        int await_resume();
    };
    explicit lazy_task(promise_type&);
    awaiter operator co_await() &&;
};
struct number_generator {
    struct promise_type;
    int* begin();
    int* end();
};
lazy_task fetch_lazily();

asio::awaitable<int> misuse([[maybe_unused]] asio::any_io_executor executor,
                            [[maybe_unused]] std::shared_ptr<int> owned) {
    const retry::policy policy;
#if defined(CASE_awaitable) // error: pass a callable that makes one
    co_return co_await retry::async_retry(fetch(), policy);
#elif defined(CASE_hedged_awaitable)       // error: pass a callable that makes one
    co_return (co_await retry::async_hedge(fetch(), policy, retry::as_outcome)).value();
#elif defined(CASE_not_callable)           // error: must be callable as op() or
    co_await retry::async_retry([](int) { return fetch(); });
#elif defined(CASE_not_copyable)           // error: pass std::move(op) or std::ref(op)
    auto op = [unique = std::make_unique<int>()] { return fetch(); };
    co_await retry::async_retry(op);
#elif defined(CASE_token_without_executor) // error: needs an executor as the first argument
    co_return co_await retry::async_retry(fetch, policy, asio::use_awaitable);
#elif defined(CASE_token_without_default)  // error: needs a default-constructible result
    retry::async_retry(executor, fetch_without_default, policy, asio::detached);
#elif defined(CASE_foreign_task)           // error: a coroutine that a call cannot run
    co_return co_await retry::async_retry(fetch_lazily);
#elif defined(CASE_foreign_task_wrapped)   // error: include <asio_retry/cobalt.hpp>
    retry::async_hedge(executor, retry::poll_until(fetch_lazily, [](int) { return true; }), policy, asio::detached);
#elif defined(CASE_asio_coro)              // error: a coroutine that a call cannot run
    co_await retry::async_retry(resumable);
#elif defined(CASE_coroutine_observer)     // error: called and never awaited
    static_cast<void>(policy.on_event([](const retry::event&) -> asio::awaitable<void> { co_return; }));
#elif defined(CASE_deferred_observer)      // error: called and never awaited
    const auto observer = [executor](const auto&) { return asio::post(executor, asio::deferred); };
    static_cast<void>(policy.on_event(observer));
#elif defined(CASE_coroutine_predicate)    // error: called and never awaited
    static_cast<void>(policy.retry_if([](const retry::failure&) -> asio::awaitable<bool> { co_return true; }));
#elif defined(CASE_foreign_listener)       // error: called and never awaited
    retry::circuit_breaker{}.on_change([](retry::circuit_state) { return fetch_lazily(); });
#elif defined(CASE_coroutine_backoff)      // error: called and never awaited
    static_cast<void>(retry::custom([](std::int64_t) -> asio::awaitable<retry::duration> { co_return 1s; }));
#elif defined(CASE_coroutine_on_error)     // error: called and never awaited
    const retry::policy_file file{"retry.toml"};
    co_await file.async_watch(1s, [](const retry::policy_file_error&) { return fetch(); });
#elif defined(CASE_coroutine_poll)         // error: called and never awaited
    const auto is_ready = [](int) -> asio::awaitable<bool> { co_return true; };
    co_return co_await retry::async_retry(retry::poll_until(fetch, is_ready));
#elif defined(CASE_coroutine_on_interrupt) // error: called and never awaited
    co_await retry::async_retry([](retry::attempt& attempt) {
        const auto guard = attempt.on_interrupt([]() -> asio::awaitable<void> { co_return; });
    });
#elif defined(CASE_generator_and_future)   // silent
    [[maybe_unused]] const number_generator numbers =
        co_await retry::async_retry([] { return number_generator{}; });
    const std::future<int> future = co_await retry::async_retry([] { return std::future<int>{}; });
#elif defined(CASE_used_up_body)           // error: sending this body uses it up
    co_await retry::http::async_request([] { return retry::connect_tcp("", ""); },
                                        boost::beast::http::request<generated>{});
#elif defined(CASE_connection_by_value)    // error: must take it by reference
    co_return co_await retry::async_retry(pool.with([](std::unique_ptr<int>) { return fetch(); }));
#elif defined(CASE_polled_connect)         // error: connect must return
    const auto polled = retry::poll_until(dial, [](const auto& socket) { return socket.is_open(); });
    (co_await retry::http::async_request(std::ref(polled), request, policy, retry::as_outcome)).value();
#elif defined(CASE_faulty_connect)         // error: connect must return
    co_await retry::http::async_request(retry::testing::inject_faults(dial, {}), request);
#else                                      // CASE_safe_spellings // silent
    co_await retry::async_retry(retry::poll_until([owned] { return fetch(); }, [owned](int) { return true; }));
    const auto spawns = [&](const retry::event&) { return asio::co_spawn(executor, fetch(), asio::detached); };
    static_cast<void>(policy.on_event(spawns).on_event([](const retry::event&) { return std::future<int>{}; }));
#endif
    co_return 0;
}
