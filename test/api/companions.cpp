// Executor types, expected-shaped results, WebSocket failures and injected faults.

#include "check.hpp"

#include <asio_retry.hpp>
#include <asio_retry/testing.hpp>
#include <asio_retry/websocket.hpp>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/strand.hpp>
#include <boost/asio/use_future.hpp>
#include <boost/system/result.hpp>

#include <string>

namespace asio = boost::asio;
namespace retry = asio_retry;
using namespace std::chrono_literals;

void api::use_companions() {
    asio::io_context io;
    retry::testing::virtual_time time{io};

    using strand = asio::strand<asio::io_context::executor_type>;
    using reply = boost::system::result<int, std::string>;
    const auto ask = [](retry::attempt& attempt) -> asio::awaitable<reply, strand> {
        co_return attempt.number() < 3 ? reply{"busy"} : reply{7};
    };
    static_assert(std::same_as<retry::executor_of_t<decltype(ask)>, strand>);

    const retry::testing::fault_options faults{
        .failure_rate = 0.1, .code = asio::error::eof, .slow_rate = 0.5, .delay = 2s, .seed = 1};
    const auto flaky = retry::testing::inject_faults(ask, faults);
    const auto policy = retry::policy{}.max_attempts(20).retry_on<std::string>();
    auto answer = asio::co_spawn(asio::make_strand(io), retry::async_retry(flaky, policy), asio::use_future);

    const auto upgrade = [](retry::attempt& attempt) {
        boost::beast::http::response_header<> response;
        response.result(attempt.number() == 1 ? 503 : 401);
        return retry::websocket::check_upgrade(response, attempt);
    };
    auto refusal =
        retry::async_retry(io, upgrade, policy.retry_if(retry::websocket::is_transient), asio::use_future);
    time.run();

    const retry::error_code closed =
        retry::websocket::check_close(boost::beast::websocket::close_code::service_restart);
    check(*answer.get() == 7 && refusal.get() == retry::http::status_error(401) &&
          closed == retry::websocket::close_error(1012));
}
