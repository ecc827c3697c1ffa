#include "harness.hpp"

#include <asio_retry/http.hpp>

#include <boost/asio/append.hpp>
#include <boost/asio/post.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/write.hpp>

#include <sstream>
#include <string>

namespace http = boost::beast::http;

namespace {

/// Takes only a few bytes in each write, and has its answer ready.
struct narrow_stream {
    using executor_type = asio::io_context::executor_type;
    [[nodiscard]] executor_type get_executor() const { return executor; }

    template <class Buffers, class Token>
    auto async_read_some(const Buffers& space, Token&& token) {
        return complete(asio::buffer_copy(space, asio::buffer(answer)), std::forward<Token>(token));
    }

    template <class Buffers, class Token>
    auto async_write_some(const Buffers& bytes, Token&& token) {
        std::string taken(most_per_write, '\0');
        taken.resize(asio::buffer_copy(asio::buffer(taken), bytes));
        arrived += taken;
        return complete(taken.size(), std::forward<Token>(token));
    }

    template <class Token>
    auto complete(std::size_t size, Token&& token) {
        return asio::post(executor, asio::append(std::forward<Token>(token), error_code{}, size));
    }

    executor_type executor;
    std::size_t most_per_write;
    std::string answer = "HTTP/1.1 204 No Content\r\n\r\n";
    std::string arrived{};
};

struct writing_requests : on_virtual_time {
    template <class Body>
    std::string bytes_of(const http::request<Body>& request, std::size_t most_per_write) {
        narrow_stream stream{io.get_executor(), most_per_write};
        const auto connect = [&]() -> awaitable<narrow_stream*> { co_return &stream; };
        run(retry::http::async_request(connect, request, every_second(1)));
        return stream.arrived;
    }
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(http_request_writer, writing_requests)

BOOST_AUTO_TEST_CASE(text_is_written_as_beast_writes_it_however_the_writes_are_cut) {
    for (const std::string& body : {std::string{"x"}, std::string(300, 'y')}) {
        for (const bool is_chunked : {false, true}) {
            http::request<http::string_body> text{http::verb::post, "/a?b", is_chunked ? 11U : 10U, body};
            text.method_string("PURGE-ALL");
            text.insert("x-Own", "1");
            text.insert(http::field::host, "a");
            text.insert("x-Own", std::string(400, 'z'));
            text.prepare_payload();
            if (is_chunked) text.chunked(true);
            const std::string expected = (std::ostringstream{} << text).str();
            for (std::size_t most = 1; most <= expected.size(); ++most)
                BOOST_TEST_REQUIRE(bytes_of(text, most) == expected);
        }
    }
}

BOOST_AUTO_TEST_CASE(a_request_without_a_body_ends_once) {
    http::request<http::empty_body> request{http::verb::get, "/", 11};
    BOOST_TEST(bytes_of(request, 5) == "GET / HTTP/1.1\r\n\r\n");

    request.chunked(true);
    const std::string chunked = "GET / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n";
    BOOST_TEST(bytes_of(request, 1) == chunked);
    BOOST_TEST(bytes_of(http::request<http::string_body>{request.base()}, 100) == chunked);
}

BOOST_AUTO_TEST_SUITE_END()
