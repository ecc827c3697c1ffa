// Statuses, retry headers and error bodies, on the in-memory transport.

#include "harness.hpp"

#include <asio_retry/http/testing.hpp>

#include <boost/asio/co_spawn.hpp>
#include <boost/beast/http/vector_body.hpp>

namespace http = boost::beast::http;

namespace {

struct in_memory_server : on_virtual_time {
    using request = http::request<http::string_body>;
    using response = http::response<http::string_body>;
    using field_list = std::vector<std::pair<std::string, std::string>>;

    static response make_response(unsigned status, const field_list& fields = {}, std::string body = "") {
        response made{http::status::ok, 11, std::move(body)};
        made.result(status);
        for (const auto& [name, value] : fields) made.insert(name, value);
        return made;
    }

    /// Its server sends `first_response`, and then 200s.
    retry::http::client make_client(response first_response) {
        requests.clear();
        const auto handler = [this, first_response](const request& received) -> awaitable<response> {
            requests.push_back(received);
            if (requests.size() == 1 && first_error) throw system_error{first_error};
            co_return requests.size() == 1 ? first_response : make_response(200);
        };
        return retry::testing::make_http_client(io, handler, options);
    }

    unsigned get_final_status(const response& first_response, const request& message) {
        return run(make_client(first_response).async_request(message, every_second())).result_int();
    }

    retry::duration measure_wait(unsigned status, const field_list& fields) {
        const retry::duration start = time.elapsed();
        BOOST_TEST(get_final_status(make_response(status, fields), get) == 200U);
        return time.elapsed() - start;
    }

    /// Sends with `async_open` or `async_send`, and returns the body.
    awaitable<std::string> read_body(retry::http::client client, request message, bool is_streamed,
                                     retry::policy policy) {
        const auto op = client.with([&](retry::http::connection& server) -> awaitable<std::string> {
            if (!is_streamed) co_return (co_await server.async_send(message)).body();
            co_await server.async_open(message);
            std::string body;
            std::string buffer(1000, '\0');
            while (const std::size_t size = co_await server.async_read_body(asio::buffer(buffer)))
                body.append(buffer, 0, size);
            co_return body;
        });
        co_return co_await retry::async_retry(op, policy);
    }

    const request get{http::verb::get, "/", 11};
    const request post{http::verb::post, "/", 11, "body"};
    retry::http::client_options options;
    std::vector<request> requests;
    error_code first_error;
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(http_error_responses, in_memory_server)

BOOST_AUTO_TEST_CASE(an_unregistered_5xx_is_retried_as_a_500) {
    request keyed = post;
    keyed.set("Idempotency-Key", "k");
    for (const unsigned status : {509U, 512U, 520U, 529U, 599U}) {
        BOOST_TEST(get_final_status(make_response(status), keyed) == 200U);
        BOOST_TEST(get_final_status(make_response(status), post) == status);
    }
    for (const unsigned status : {501U, 505U, 508U, 510U, 511U, 600U})
        BOOST_TEST(get_final_status(make_response(status), get) == status);
    BOOST_TEST((retry::http::status_error(529) == boost::system::errc::device_or_resource_busy));
}

BOOST_AUTO_TEST_CASE(a_query_is_replayed) {
    request query = post;
    query.method_string("QUERY");
    BOOST_TEST(get_final_status(make_response(503), query) == 200U);
    BOOST_TEST(requests.at(1).body() == "body");
}

BOOST_AUTO_TEST_CASE(the_first_valid_delay_field_sets_the_wait) {
    BOOST_TEST(measure_wait(429, {{"retry-after-ms", "1500"}, {"Retry-After", "9"}}) == 1500ms);
    BOOST_TEST(measure_wait(503, {{"X-MS-Retry-After-Ms", " 2500.5 "}, {"Retry-After", "9"}}) == 2500500us);
    BOOST_TEST(measure_wait(429, {{"retry-after-ms", "2000"}, {"retry-after-ms", "3000"}}) == 3s);
    BOOST_TEST(measure_wait(429, {{"retry-after-ms", "soon"}, {"Retry-After", "9"}}) == 9s);
    BOOST_TEST(measure_wait(
                   429, {{"Retry-After", "2"}, {"x-ratelimit-remaining", "0"}, {"x-ratelimit-reset", "9"}}) == 2s);
    for (const char* junk : {"", "-5000", "1e4", "NaN", "0x2000", "5000 ms"})
        BOOST_TEST(measure_wait(429, {{"retry-after-ms", junk}}) == 1s);
    BOOST_TEST(get_final_status(make_response(429, {{"retry-after-ms", std::string(400, '9')}}), get) == 429U);
}

BOOST_AUTO_TEST_CASE(a_reset_time_is_measured_against_the_date_of_the_response) {
    const auto measure = [&](const char* remaining, const char* reset_time) {
        const char* date = "Tue, 14 Nov 2023 22:13:20 GMT"; // 1700000000
        return measure_wait(
            429, {{"X-RateLimit-Remaining", remaining}, {"X-RateLimit-Reset", reset_time}, {"Date", date}});
    };
    for (const char* reset_time : {"1700000007", "1700000007000", "7", "Tue, 14 Nov 2023 22:13:27 GMT"})
        BOOST_TEST(measure("0", reset_time) == 7s);
    BOOST_TEST(measure("0.0", "1700000007.5") == 7500ms);
    BOOST_TEST(measure("0", "1699999000") == 1s);
    BOOST_TEST(measure("0", "never") == 1s);
    BOOST_TEST(measure("3", "1700000007") == 1s);
    BOOST_TEST(measure_wait(429, {{"x-ratelimit-remaining", "0"}, {"x-ratelimit-reset", "1700000007"}}) == 1s);
}

BOOST_AUTO_TEST_CASE(a_403_with_a_delay_is_a_429) {
    BOOST_TEST(measure_wait(403, {{"x-ratelimit-remaining", "0"}, {"x-ratelimit-reset", "5"}}) == 5s);
    BOOST_TEST(get_final_status(make_response(403, {{"Retry-After", "3"}}), post) == 200U);
    BOOST_TEST(get_final_status(make_response(403, {{"x-ratelimit-remaining", "7"}, {"x-ratelimit-reset", "5"}}),
                                get) == 403U);
    BOOST_TEST(get_final_status(make_response(404, {{"Retry-After", "3"}}), get) == 404U);
}

BOOST_AUTO_TEST_CASE(x_should_retry_overrides_an_error_status) {
    BOOST_TEST(get_final_status(make_response(503, {{"x-should-retry", "false"}}), get) == 503U);
    BOOST_TEST(get_final_status(make_response(503, {{"x-should-retry", "maybe"}}), get) == 200U);
    BOOST_TEST(get_final_status(make_response(409, {{"X-Should-Retry", "True"}}), post) == 200U);
    BOOST_TEST(get_final_status(make_response(201, {{"x-should-retry", "true"}}), post) == 201U);
    options.trust_keys = false;
    BOOST_TEST(get_final_status(make_response(500, {{"x-should-retry", "true"}}), post) == 500U);
}

BOOST_AUTO_TEST_CASE(classify_response_overrides_the_default_but_not_a_commit) {
    options.classify_response = [](const http::response_header<>&, const std::string& body) -> std::optional<bool> {
        BOOST_TEST(body.size() <= 65536U);
        if (body == "throw") throw std::runtime_error{"unparsable"};
        return body.empty() ? std::nullopt : std::optional{body == "retry"};
    };
    BOOST_TEST(get_final_status(make_response(400, {{"x-should-retry", "false"}}, "retry"), get) == 200U);
    BOOST_TEST(get_final_status(make_response(400, {}, "retry"), post) == 400U);
    BOOST_TEST(get_final_status(make_response(503), get) == 200U);
    BOOST_TEST(get_final_status(make_response(201, {}, "retry"), get) == 201U);
    BOOST_CHECK_THROW(get_final_status(make_response(503, {}, "throw"), get), std::runtime_error);
    BOOST_TEST(run(make_client(make_response(429, {}, "empty")).async_request<http::vector_body<char>>(get))
                   .body()
                   .size() == 5U);

    for (const std::string& body : {std::string{"empty account"}, std::string(300'000, 'x')}) {
        const response exhausted = make_response(429, {{"Retry-After", "5"}}, body);
        BOOST_TEST((run(make_client(exhausted).async_request(post)).body() == body));
        for (const bool is_streamed : {false, true}) {
            BOOST_TEST((run(read_body(make_client(exhausted), post, is_streamed, every_second())) == body));
            BOOST_TEST(requests.size() == 1U);
        }
    }
}

BOOST_AUTO_TEST_CASE(a_response_error_has_the_header_and_up_to_64_kib_of_the_body) {
    for (const bool is_streamed : {false, true}) {
        for (const std::size_t size : {0U, 10U, 300'000U}) {
            const response failed = make_response(500, {{"Request-Id", "r-1"}}, std::string(size, '~'));
            const auto thrown = thrown_by<retry::http::response_error>(
                [&] { return run(read_body(make_client(failed), post, is_streamed, every_second())); });
            BOOST_TEST(thrown.code() == retry::http::status_error(500));
            BOOST_TEST(thrown.header()["Request-Id"] == "r-1");
            BOOST_TEST((thrown.body() == failed.body().substr(0, 65536)));
            BOOST_TEST(!std::string_view{thrown.what()}.contains('~'));
        }
        const response truncated = make_response(503, {{"Content-Length", "99"}}, "bus");
        const auto gave_up = thrown_by<retry::retry_error>(
            [&] { return run(read_body(make_client(truncated), get, is_streamed, every_second(1))); });
        BOOST_TEST(gave_up.report().last_failure()->as<retry::http::response_error>()->body() == "bus");
    }
}

BOOST_AUTO_TEST_CASE(a_response_error_carries_a_commit_to_another_executor) {
    const retry::http::client client = make_client(make_response(503, {}, "busy"));
    const auto op = [&] {
        return asio::co_spawn(io, read_body(client, post, false, every_second()), asio::use_awaitable);
    };
    const auto ended =
        run(retry::async_retry(op, every_second().retry_if(retry::http::is_transient), retry::as_outcome));
    BOOST_TEST(ended.report().reason == end_reason::committed);
    BOOST_TEST(ended.report().last_failure()->as<retry::http::response_error>()->body() == "busy");
    BOOST_TEST(requests.size() == 1U);
}

BOOST_AUTO_TEST_CASE(a_default_header_is_sent_unless_the_request_has_it) {
    options.default_headers = {{"Authorization", "Bearer key\n"}, {"Accept", "*/*"}};
    request message = get;
    message.set("accept", "text/plain");
    get_final_status(make_response(200), message);
    BOOST_TEST(requests.at(0)["Authorization"] == "Bearer key");
    BOOST_TEST(requests.at(0).count("Accept") == 1U);
    BOOST_TEST(requests.at(0)["Accept"] == "text/plain");

    for (const field_list& invalid : std::vector<field_list>{
             {{"Key", "hunter2\r\nA: b"}}, {{"Key: hunter2", ""}}, {{"host", "a"}}, {{"Content-Length", "1"}}}) {
        options.default_headers = invalid;
        const std::string text = thrown_by<std::invalid_argument>([&] { return make_client({}); }).what();
        BOOST_TEST(contains(text, "default_headers[0]"));
        BOOST_TEST(!text.contains("hunter2"));
    }
}

BOOST_AUTO_TEST_CASE(the_in_memory_transport_simulates_transport_errors) {
    first_error = refused;
    BOOST_TEST(get_final_status({}, post) == 200U);
    first_error = reset;
    BOOST_TEST(get_final_status({}, get) == 200U);
    BOOST_CHECK_THROW(get_final_status({}, post), system_error);
    BOOST_TEST(requests.size() == 1U);
    first_error = {};
    BOOST_TEST(get_final_status(make_response(201, {{"Content-Length", "9"}}, "cut"), get) == 200U);
}

BOOST_AUTO_TEST_CASE(the_in_memory_transport_takes_long_chunked_and_head_requests) {
    request upload{http::verb::put, "/", 11, std::string(2'000'000, 'x')};
    for (const bool is_chunked : {false, true}) {
        upload.chunked(is_chunked);
        BOOST_TEST(get_final_status(make_response(404), upload) == 404U);
        BOOST_TEST((requests.at(0).body() == upload.body()));
    }
    const retry::http::client client = make_client(make_response(200, {}, "body"));
    BOOST_TEST(run(client.async_request(request{http::verb::head, "/", 11}))["Content-Length"] == "4");
    BOOST_TEST(run(client.async_request(upload, every_second(1))).result_int() == 200U);
}

BOOST_AUTO_TEST_SUITE_END()
