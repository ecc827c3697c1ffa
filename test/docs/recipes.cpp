// Runs the manual's recipes, as they are printed, against a server on loopback.

#include "prelude.hpp"

#include "pages.hpp"
#include "worked_examples.hpp"

#include <deque>
#include <sstream>

namespace {

using namespace asio::experimental::awaitable_operators;

/// Where the snippets connect, and what they print.
class test_server {
public:
    test_server() : stdout_{std::cout.rdbuf(printed.rdbuf())} { current = this; }
    test_server(const test_server&) = delete;
    test_server& operator=(const test_server&) = delete;
    ~test_server() {
        std::cout.rdbuf(stdout_);
        current = nullptr;
    }

    /// Runs both until either ends, and throws what that one threw.
    void run_either(awaitable<void> recipe, awaitable<void> peer) {
        std::exception_ptr first;
        const auto stop = [&](const std::exception_ptr& error) {
            first = error;
            io.stop();
        };
        asio::co_spawn(io, std::move(recipe), stop);
        asio::co_spawn(io, std::move(peer), stop);
        io.run();
        restore_stdout();
        if (first) std::rethrow_exception(first);
    }

    /// Boost.Test's reports go to `std::cout` too.
    void restore_stdout() { std::cout.rdbuf(stdout_); }

    static inline test_server* current = nullptr;

    std::ostringstream printed;
    std::deque<retry::error_code> connection_errors; // for the next connections; an empty code lets one through
    asio::io_context io;
    tcp::acceptor acceptor{io, {asio::ip::address_v4::loopback(), 0}};

private:
    std::streambuf* stdout_;
};

/// Gives what arrives until the peer closes or resets.
awaitable<std::string> read_all(tcp::socket& socket) {
    std::string text;
    co_await asio::async_read(socket, asio::dynamic_buffer(text), asio::as_tuple(use_awaitable));
    co_return text;
}

/// Accepts a connection, sends the text, and waits until the client has had enough.
awaitable<void> send_once(tcp::acceptor& acceptor, std::string text) {
    tcp::socket socket = co_await acceptor.async_accept(use_awaitable);
    co_await asio::async_write(socket, asio::buffer(text), use_awaitable);
    retry::error_code already_reset;
    std::ignore = socket.shutdown(tcp::socket::shutdown_send, already_reset);
    co_await read_all(socket);
}

/// A server that sends each response on a connection of its own, and then closes that connection.
class scripted_server : public test_server {
public:
    scripted_server() { asio::co_spawn(io, accept_connections(), asio::detached); }

    /// Returns the recipe's result, or "error" if it throws.
    template <class Result>
    [[nodiscard]] std::string run_recipe(awaitable<Result> recipe, std::vector<std::string> responses) {
        std::string result = "error";
        const auto run = [&]() -> awaitable<void> {
            if constexpr (std::is_void_v<Result>) {
                co_await std::move(recipe);
                result = "success";
            } else {
                result = co_await std::move(recipe);
            }
        };
        requests.clear();
        responses_ = std::move(responses);
        bool is_done = false;
        asio::co_spawn(io, run(), [&](const std::exception_ptr& /*error*/) { is_done = true; });
        while (!is_done) io.run_one(); // NOLINT(bugprone-infinite-loop): the handler sets it
        restore_stdout();
        return result;
    }

    std::vector<std::string> requests;
    retry::http::client client{io, get_test_server_address()};
    retry::policy policy = retry::policy{}.backoff(retry::constant(1ms));

private:
    awaitable<void> accept_connections() {
        for (;;) {
            tcp::socket socket = co_await acceptor.async_accept(use_awaitable);
            asio::co_spawn(io, serve_request(std::move(socket)), asio::detached);
        }
    }

    /// Requests beyond the script get no response.
    awaitable<void> serve_request(tcp::socket socket) {
        std::string request(4096, '\0');
        request.resize(co_await socket.async_read_some(asio::buffer(request), use_awaitable));
        requests.push_back(request);
        if (requests.size() > responses_.size()) co_return;
        const std::string response = responses_[requests.size() - 1];
        co_await asio::async_write(socket, asio::buffer(response), use_awaitable);
    }

    std::vector<std::string> responses_;
};

/// `fields` must state any framing.
[[nodiscard]] std::string format_response(int status, std::string_view fields, std::string_view body) {
    return std::format("HTTP/1.1 {} X\r\nConnection: close\r\n{}\r\n{}", status, fields, body);
}

[[nodiscard]] std::string format_complete_response(int status, std::string_view body,
                                                   std::string_view fields = "") {
    return format_response(status, std::format("{}Content-Length: {}\r\n", fields, body.size()), body);
}

} // namespace

awaitable<tcp::socket> connect_to_test_server() {
    test_server& server = *test_server::current;
    if (!server.connection_errors.empty()) {
        const retry::error_code error = server.connection_errors.front();
        server.connection_errors.pop_front();
        if (error) throw boost::system::system_error{error};
    }
    const std::vector addresses{server.acceptor.local_endpoint()};
    co_return co_await asio_retry::connect_tcp(addresses);
}

retry::host_service get_test_server_address() {
    return {"127.0.0.1", std::to_string(test_server::current->acceptor.local_endpoint().port())};
}

BOOST_FIXTURE_TEST_SUITE(recipes, test_server)

BOOST_AUTO_TEST_CASE(the_feed_reconnects_after_any_network_error) {
    connection_errors = {asio::error::host_not_found, {}, asio::error::no_data, {}, {}, asio::error::no_permission};
    const auto feed = [&]() -> awaitable<void> {
        co_await send_once(acceptor, "one\n");
        co_await send_once(acceptor, "two\n" + std::string(5000, 'x')); // a line that is too long
        co_await send_once(acceptor, "three\n");
        co_await send_once(acceptor, "four\n");
    };
    run_either(page_sockets::follow_feed({"first.example", "second.example"}), feed());
    BOOST_TEST(printed.str() == "one\ntwo\nthree\nfour\n");
}

BOOST_AUTO_TEST_CASE(the_pool_reuses_its_connection_and_replaces_a_closed_one) {
    int connections = 0;
    const auto two_answers_each = [&]() -> awaitable<void> {
        for (;;) {
            tcp::socket socket = co_await acceptor.async_accept(use_awaitable);
            ++connections;
            for (const std::string status : {"200", "404"}) {
                std::string request;
                co_await asio::async_read_until(socket, asio::dynamic_buffer(request), "\r\n\r\n", use_awaitable);
                const std::string answer = "HTTP/1.1 " + status + " X\r\nContent-Length: 0\r\n\r\n";
                co_await asio::async_write(socket, asio::buffer(answer), use_awaitable);
            }
        }
    };
    page_http::one_connection_pool pool;
    std::vector<unsigned> statuses;
    const auto requests = [&]() -> awaitable<void> {
        namespace http = boost::beast::http;
        const http::request<http::string_body> request{http::verb::get, "/", 11};
        while (statuses.size() < 3) statuses.push_back(co_await page_http::status_of(pool, request));
    };
    run_either(requests(), two_answers_each());
    BOOST_TEST(statuses == (std::vector<unsigned>{200, 404, 200}));
    BOOST_TEST(connections == 2);
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_FIXTURE_TEST_SUITE(recipe_error_responses, scripted_server)

BOOST_AUTO_TEST_CASE(get_stock_returns_no_error_page) {
    BOOST_TEST(run_recipe(page_http::get_stock(io), {format_complete_response(200, "7")}) == "7");
    BOOST_TEST(run_recipe(page_http::get_stock(io), {format_complete_response(404, "page")}) == "error");
}

BOOST_AUTO_TEST_CASE(signed_api_accepts_no_error_page_and_no_empty_token) {
    page_http::signed_api api{client, client, [](text_request request, const std::string&) { return request; }};
    const auto send = [&](std::vector<std::string> responses) {
        return run_recipe(api.send(record_request("1"), policy), std::move(responses));
    };
    BOOST_TEST(send(std::vector(10, format_complete_response(200, ""))) == "error");
    BOOST_TEST(requests.size() == 1U);
    BOOST_TEST(send({format_complete_response(200, "token"), format_complete_response(201, "done")}) == "done");
    for (const int status : {302, 403, 404}) {
        BOOST_TEST(send({format_complete_response(status, "page")}) == "error");
        BOOST_TEST(requests.size() == 1U);
    }
}

BOOST_AUTO_TEST_CASE(print_records_prints_no_error_page) {
    const std::vector<std::string> ids{"a"};
    const auto print = [&](int status) {
        printed.str("");
        std::cout.rdbuf(printed.rdbuf());
        const auto response = format_complete_response(status, "body");
        BOOST_TEST(run_recipe(page_pipelines::print_records(ids, client), {response}) == "success");
        return printed.str();
    };
    const std::string found = print(200);
    const std::string missing = print(404);
    BOOST_TEST(found == "a body\n");
    BOOST_TEST(missing == "a failed: " + retry::http::status_error(404).message() + '\n');
}

BOOST_AUTO_TEST_CASE(read_body_returns_only_the_body_of_a_200) {
    const auto op = [](retry::attempt& attempt) -> awaitable<std::string> {
        tcp::socket socket = co_await connect_to_test_server();
        co_await asio::async_write(socket, asio::buffer("GET / HTTP/1.1\r\n\r\n"), use_awaitable);
        co_return co_await page_cancellation::read_body(socket, attempt);
    };
    const std::string success = format_complete_response(200, "body");
    BOOST_TEST(run_recipe(retry::async_retry(op), {success}) == "body");
    BOOST_TEST(run_recipe(retry::async_retry(op), {format_complete_response(404, "page")}) == "error");
    BOOST_TEST(run_recipe(retry::async_retry(op), {"HTTP/1.1 103 Early Hints\r\n\r\n" + success}) == "error");
}

BOOST_AUTO_TEST_CASE(the_redis_client_rejects_a_reply_type_that_it_cannot_parse) {
    const auto op = []() -> awaitable<std::string> {
        tcp::socket socket = co_await connect_to_test_server();
        co_return co_await page_sockets::run_on(socket, std::vector<std::string>(1, "COMMAND"));
    };
    BOOST_TEST(run_recipe(op(), {"+OK\r\n"}) == "OK");
    BOOST_TEST(run_recipe(op(), {":-3\r\n"}) == "-3");
    for (const char* reply : {"$5\r\nhello\r\n", "$-1\r\n", "*1\r\n:7\r\n", "-ERR unknown\r\n"}) {
        BOOST_TEST(run_recipe(op(), {reply}) == "error");
    }
}

BOOST_AUTO_TEST_CASE(a_declined_payment_is_an_error) {
    for (const auto pay : {page_safety::pay_with_key, page_safety::pay_at_most_once}) {
        BOOST_TEST(run_recipe(retry::async_retry(pay, policy), {"OK\n"}) == "success");
        BOOST_TEST(run_recipe(retry::async_retry(pay, policy), {"DECLINED\n"}) == "error");
        BOOST_TEST(requests.size() == 1U);
    }
}

BOOST_AUTO_TEST_SUITE_END()

/// The file is "0123456789", and a first transfer is interrupted after "0123".
struct download_fixture : scripted_server {
    /// Returns the downloaded content, or "error".
    [[nodiscard]] std::string download_file(std::vector<std::string> responses) {
        std::ostringstream output;
        const auto result = run_recipe(page_http::download(client, "/", output, policy), std::move(responses));
        return result == "success" ? output.str() : result;
    }

    const std::string etag = "ETag: \"a\"\r\n";
    const std::string length = "Content-Length: 10\r\n";
    const std::string chunked = "Transfer-Encoding: chunked\r\n";
    const std::string range = "Content-Range: bytes 4-9/10\r\n";
    const std::string interrupted = format_response(200, etag + length, "0123");
    const std::string remainder = format_complete_response(206, "456789", etag + range);
};

BOOST_FIXTURE_TEST_SUITE(download_recipe, download_fixture)

BOOST_AUTO_TEST_CASE(an_uninterrupted_transfer_needs_no_validator) {
    BOOST_TEST(download_file({format_complete_response(200, "0123456789")}) == "0123456789");
    BOOST_TEST(download_file({format_complete_response(200, "")}) == "");
    BOOST_TEST(download_file({format_complete_response(200, "01", "Content-Encoding: identity\r\n")}) == "01");
    BOOST_TEST(download_file({format_response(200, chunked, "2\r\n01\r\n0\r\n\r\n")}) == "01");
}

BOOST_AUTO_TEST_CASE(a_strong_etag_permits_resumption) {
    for (const std::string& first : {interrupted, format_response(200, etag + chunked, "4\r\n0123\r\n")}) {
        BOOST_TEST(download_file({first, remainder}) == "0123456789");
        BOOST_TEST(requests.at(1).find("\r\nRange: bytes=4-\r\n") != std::string::npos);
        BOOST_TEST(requests.at(1).find("\r\nIf-Range: \"a\"\r\n") != std::string::npos);
    }
}

BOOST_AUTO_TEST_CASE(a_transfer_restarts_if_nothing_was_written) {
    BOOST_TEST(download_file({format_response(200, etag + length, ""), format_complete_response(200, "new")}) ==
               "new");
    BOOST_TEST(requests.at(1).find("Range") == std::string::npos);
}

BOOST_AUTO_TEST_CASE(a_missing_or_weak_etag_prevents_resumption) {
    for (const std::string validator : {"", "ETag: W/\"a\"\r\n"}) {
        BOOST_TEST(download_file({format_response(200, validator + length, "0123"),
                                  format_complete_response(206, "efghij", validator + range)}) == "error");
        BOOST_TEST(requests.size() == 1U);
    }
}

BOOST_AUTO_TEST_CASE(a_response_that_does_not_continue_the_file_is_an_error) {
    for (const std::string& second : {
             format_complete_response(200, "0123456789", etag),
             format_complete_response(206, "efghij", "ETag: \"b\"\r\n" + range),
             format_complete_response(206, "efghij", etag + "ETag: \"b\"\r\n" + range),
             format_complete_response(206, "efghij", range),
             format_complete_response(206, "456789", etag),
             format_complete_response(206, "234567", etag + "Content-Range: bytes 2-7/10\r\n"),
             format_complete_response(206, "45", etag + "Content-Range: bytes 4-5/10\r\n"),
             format_complete_response(206, "efgh", etag + "Content-Range: bytes 4-7/8\r\n"),
             format_complete_response(206, "45", etag + range),
             format_complete_response(206, "456789ab", etag + range),
             format_complete_response(206, "gzgzgz", etag + range + "Content-Encoding: gzip\r\n"),
             format_response(206, etag + range, "45"),
         }) {
        BOOST_TEST(download_file({interrupted, second}) == "error", second);
    }
}

BOOST_AUTO_TEST_CASE(a_first_response_that_may_not_be_the_file_is_an_error) {
    for (const std::string& first : {
             format_complete_response(404, "page"),
             format_complete_response(200, "0123", "Content-Range: bytes 0-3/10\r\n"),
             format_complete_response(200, "gz", "Content-Encoding: gzip\r\n"),
             format_complete_response(200, "gz", "Content-Encoding: identity\r\nContent-Encoding: gzip\r\n"),
             format_response(200, "Transfer-Encoding: gzip, chunked\r\n", "2\r\ngz\r\n0\r\n\r\n"),
             format_response(200, etag, "0123"),
         }) {
        BOOST_TEST(download_file({first}) == "error", first);
    }
}

BOOST_AUTO_TEST_CASE(a_failed_flush_is_an_error) {
    struct unflushable_buffer : std::stringbuf {
        int sync() override { return -1; }
    } buffer;
    std::ostream output{&buffer};
    const std::string response = format_complete_response(200, "0123456789");
    BOOST_TEST(run_recipe(page_http::download(client, "/", output, policy), {response}) == "error");
}

BOOST_AUTO_TEST_SUITE_END()
