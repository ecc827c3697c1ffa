// When a pipeline or `client.with` may send a request again, and under which key.

#include "http_server.hpp"

#include <asio_retry/for_each.hpp>
#include <asio_retry/http/client.hpp>
#include <asio_retry/when_all.hpp>

#include <map>
#include <set>
#include <stdexcept>

namespace side_effect_tests {

namespace http = boost::beast::http;
using retry::http::status_error;
using request = http::request<http::string_body>;
using response = http::response<http::string_body>;
using error_codes = std::vector<error_code>;
using batch = std::span<const char>;

struct received_request {
    std::string key;
    std::string body;
};

/// Items are characters, and a batch's body is their concatenation. The response has one character for each item.
struct server_fixture : on_real_time {
    using batch_operation = std::function<awaitable<error_codes>(batch, retry::attempt&)>;
    using item_operation = std::function<awaitable<response>(char)>;
    using connection_operation = std::function<awaitable<void>(retry::http::connection&)>;

    server_fixture() {
        listener.listen();
        spawn(accept_connections());
    }

    [[nodiscard]] awaitable<void> accept_connections() {
        for (;;) spawn(serve_connection(co_await listener.acceptor.async_accept(use_awaitable)));
    }

    [[nodiscard]] awaitable<void> serve_connection(tcp::socket peer) {
        for (;;) {
            const std::string text = co_await read_request(peer);
            const std::size_t field = text.find("Idempotency-Key: ");
            requests.push_back({field != std::string::npos ? text.substr(field + 17, 36) : "",
                                text.substr(text.find("\r\n\r\n") + 4)});
            const std::string bytes = handler(requests.back());
            if (bytes.empty()) co_return;
            co_await asio::async_write(peer, asio::buffer(bytes), use_awaitable);
        }
    }

    /// The last response repeats. An empty one closes the connection.
    void set_responses(std::vector<std::string> responses) {
        requests.clear();
        handler = [this, responses = std::move(responses)](const received_request&) -> std::string {
            return responses[std::min(requests.size(), responses.size()) - 1];
        };
    }

    [[nodiscard]] static request make_get() { return {http::verb::get, "/", 11}; }

    [[nodiscard]] static request make_post(batch items, const std::string& key) {
        request post{http::verb::post, "/", 11, std::string{items.begin(), items.end()}};
        post.set("Idempotency-Key", key);
        return post;
    }

    [[nodiscard]] static error_codes parse_results(const response& received) {
        if (received.result_int() != 200) throw system_error{status_error(received.result())};
        error_codes codes;
        for (const char result : received.body()) {
            if (result != '+' && result != '-') throw std::runtime_error{"invalid result"};
            codes.push_back(result == '+' ? error_code{} : status_error(503));
        }
        return codes;
    }

    [[nodiscard]] awaitable<response> send_batch(batch items, retry::attempt& attempt) const {
        return client.async_request(make_post(items, attempt.idempotency_key()), request_policy);
    }

    /// Returns the number of items that succeeded.
    [[nodiscard]] std::int64_t run_batches(std::string items, const batch_operation& operation) {
        const auto sink = [](char, const retry::outcome<error_code>&) {};
        return run(retry::async_for_each_batch(std::move(items), operation, sink, stage_policy,
                                               {.patience = 200ms}))
            .succeeded;
    }

    /// Returns the item's error code.
    [[nodiscard]] error_code run_item(const item_operation& operation) {
        error_code code;
        const auto sink = [&](char, const retry::outcome<response>& result) {
            code = result ? error_code{} : result.report().last_failure()->code();
        };
        run(retry::async_for_each(std::string{"a"}, operation, sink, stage_policy, {.patience = 200ms}));
        return code;
    }

    [[nodiscard]] std::int64_t count_attempts(const connection_operation& operation) {
        return run(retry::async_retry(client.with(operation), quickly(), retry::as_outcome)).report().attempts;
    }

    [[nodiscard]] std::size_t count_keys() const {
        std::set<std::string> keys;
        for (const received_request& one : requests) keys.insert(one.key);
        return keys.size();
    }

    port listener{io};
    std::vector<received_request> requests;
    std::function<std::string(const received_request&)> handler;
    retry::http::client client{io, retry::host_service{"127.0.0.1", listener.service()}};
    retry::policy request_policy = quickly();
    retry::policy stage_policy = quickly().retry_if(retry::http::is_transient);
    batch_operation post_batch = [this](batch items, retry::attempt& attempt) -> awaitable<error_codes> {
        co_return parse_results(co_await send_batch(items, attempt));
    };
};

BOOST_FIXTURE_TEST_SUITE(http_side_effects, server_fixture)

BOOST_AUTO_TEST_CASE(records_that_a_full_queue_throttles_are_all_delivered) {
    on_virtual_time simulation;
    std::int64_t accepted_count = 0;
    const auto enqueue = [&](std::span<const int> records) -> awaitable<error_codes> {
        co_await async_sleep(20ms);
        const std::int64_t capacity = 200 + simulation.time.elapsed() / 1ms;
        error_codes codes;
        while (codes.size() < records.size())
            codes.push_back(accepted_count < capacity && ++accepted_count > 0 ? error_code{} : status_error(429));
        co_return codes;
    };
    const auto sink = [](int, const retry::outcome<error_code>&) {};
    const auto policy = retry::policy{}.retry_if(retry::http::is_transient).seed(1);
    BOOST_TEST(
        simulation.run(retry::async_for_each_batch(std::views::iota(0, 5000), enqueue, sink, policy)).failed == 0);
}

BOOST_AUTO_TEST_CASE(a_keyed_batch_that_may_have_been_applied_keeps_its_key) {
    const std::vector<std::vector<std::string>> scripts{
        {reply(200, "", "??")},   {reply(502)},    {reply(501)}, {reply(303)}, {reply(502), reply(400)},
        {reply(502), reply(429)}, {"", reply(413)}};
    for (const int request_attempts : {4, 1}) {
        for (std::size_t index = 0; index < scripts.size(); ++index) {
            BOOST_TEST_CONTEXT("script " << index << ", request attempts " << request_attempts) {
                request_policy = quickly(request_attempts);
                set_responses(scripts[index]);
                BOOST_TEST(run_batches("ab", post_batch) == 0);
                BOOST_TEST(count_keys() == 1U);
            }
        }
    }
}

BOOST_AUTO_TEST_CASE(a_4xx_from_a_later_request_does_not_reject_the_batch) {
    set_responses({reply(200, "", "++"), reply(404)});
    const batch_operation operation = [&](batch items, retry::attempt& attempt) -> awaitable<error_codes> {
        co_await send_batch(items, attempt);
        co_return parse_results(co_await client.async_request(make_get(), request_policy));
    };
    BOOST_TEST(run_batches("ab", operation) == 0);
    BOOST_TEST(requests.size() == 2U);
}

BOOST_AUTO_TEST_CASE(a_request_error_that_is_returned_for_each_item_keeps_the_key) {
    bool has_invalid_item = false;
    const batch_operation operation = [&](batch items, retry::attempt& attempt) -> awaitable<error_codes> {
        co_await send_batch(items, attempt);
        error_codes codes(items.size(), error_code{asio::error::try_again});
        if (has_invalid_item && items.front() == 'a') codes.front() = denied;
        co_return codes;
    };
    for (const bool value : {false, true}) {
        has_invalid_item = value;
        set_responses({reply(502)});
        BOOST_TEST(run_batches("ab", operation) == 0);
        BOOST_TEST(count_keys() == 1U);
    }
}

BOOST_AUTO_TEST_CASE(a_keyed_batch_is_bisected_after_a_4xx_whatever_the_operation_throws) {
    const batch_operation throws_own_error = [&](batch items, retry::attempt& attempt) -> awaitable<error_codes> {
        co_await client.async_request(make_get(), request_policy);
        const response received = co_await send_batch(items, attempt);
        if (received.result_int() != 200) throw std::runtime_error{"rejected"};
        co_return parse_results(received);
    };
    handler = [](const received_request& received) -> std::string {
        return received.body.size() > 1 ? reply(413) : reply(200, "", "+");
    };
    BOOST_TEST(run_batches("abcd", post_batch) == 4);
    BOOST_TEST(run_batches("abcd", throws_own_error) == 4);
}

BOOST_AUTO_TEST_CASE(an_idempotent_batch_is_bisected_after_any_failure) {
    stage_policy = stage_policy.idempotent();
    set_responses({reply(200, "", "??"), reply(200, "", "+")});
    BOOST_TEST(run_batches("ab", post_batch) == 2);
}

BOOST_AUTO_TEST_CASE(an_item_with_a_result_of_its_own_is_retried_under_a_new_key) {
    for (const std::vector<std::string>& results : {std::vector<std::string>{"+-", "-", "+"}, {"--", "--", "++"}}) {
        std::map<std::string, std::string> stored;
        handler = [&](const received_request& received) -> std::string {
            if (!stored.contains(received.key)) stored.emplace(received.key, results.at(stored.size()));
            return reply(200, "", stored.at(received.key));
        };
        requests.clear();
        BOOST_TEST(run_batches("ab", post_batch) == 2);
        BOOST_TEST(requests.size() == 3U);
    }
}

BOOST_AUTO_TEST_CASE(max_attempts_of_one_repeats_a_batch_only_after_a_429) {
    stage_policy = stage_policy.max_attempts(1);
    request_policy = quickly(1);
    for (const std::string& first : {std::string{}, reply(503), reply(413), reply(200, "", "---")}) {
        set_responses({first, reply(200, "", "+++")});
        BOOST_TEST(run_batches("abc", post_batch) == 0);
        BOOST_TEST(requests.size() == 1U);
    }

    requests.clear();
    handler = [&](const received_request& received) -> std::string {
        return requests.size() == 1 ? reply(429) : reply(200, "", std::string(received.body.size(), '+'));
    };
    BOOST_TEST(run_batches("abc", post_batch) == 3);
}

BOOST_AUTO_TEST_CASE(an_item_fails_with_its_response_whatever_calls_follow_or_enclose_it) {
    const auto get = [&]() -> awaitable<response> { return client.async_request(make_get(), request_policy); };
    const auto succeed = [] {};
    const std::vector<item_operation> operations{
        [&](char) -> awaitable<response> {
            response received = co_await get();
            co_await retry::async_retry(succeed);
            co_return received;
        },
        [&](char) -> awaitable<response> {
            response received = co_await get();
            co_await retry::when_all(async_sleep(0s), async_sleep(0s));
            co_return received;
        },
        [&](char) -> awaitable<response> { return retry::async_retry(get); }};
    for (const item_operation& operation : operations) {
        set_responses({reply(503)});
        BOOST_TEST(run_item(operation) == status_error(503));
    }
}

BOOST_AUTO_TEST_CASE(an_item_succeeds_with_a_fallback_response) {
    request_policy = quickly(1);
    set_responses({reply(503), reply(200)});
    const item_operation operation = [&](char) -> awaitable<response> {
        co_await client.async_request(make_get(), request_policy);
        co_return co_await client.async_request(make_get(), request_policy);
    };
    BOOST_TEST(run_item(operation) == error_code{});
}

BOOST_AUTO_TEST_CASE(a_caught_error_makes_only_its_own_code_retryable) {
    for (const std::string& first : {reply(503), reply(421), std::string{}}) {
        for (const bool sends_again : {true, false}) {
            for (const bool rethrows : {false, true}) {
                const connection_operation operation = [&](retry::http::connection& server) -> awaitable<void> {
                    set_responses({first, reply(200)});
                    std::exception_ptr caught;
                    try {
                        co_await server.async_send(make_get());
                    } catch (const system_error&) {
                        caught = std::current_exception();
                    }
                    if (sends_again) co_await server.async_send(make_get());
                    if (rethrows) std::rethrow_exception(caught);
                    throw std::logic_error{"defect"};
                };
                BOOST_TEST(count_attempts(operation) == (rethrows ? 4 : 1));
            }
        }
    }
}

BOOST_AUTO_TEST_SUITE_END()

} // namespace side_effect_tests
