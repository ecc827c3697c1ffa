// What the client and the free async_request put on the wire, read back without Beast.

#include "http_reading.hpp"
#include "http_server.hpp"

#include <asio_retry/http/client.hpp>

#include <boost/beast/http/dynamic_body.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/file_body.hpp>
#include <boost/beast/http/vector_body.hpp>

#include <filesystem>
#include <fstream>
#include <random>

namespace http = boost::beast::http;

namespace {

/// A body that comes in pieces, and does not know its size.
struct pieces_body {
    using value_type = std::vector<std::string>;

    struct writer {
        using const_buffers_type = asio::const_buffer;

        template <class Header>
        writer(const Header& /*header*/, const value_type& body) : left{body} {}
        static void init(error_code& /*failed*/) {}

        boost::optional<std::pair<const_buffers_type, bool>> get(error_code& /*failed*/) {
            if (left.empty()) return boost::none;
            const asio::const_buffer piece = asio::buffer(left.front());
            left = left.subspan(1);
            return std::pair{piece, true};
        }

        std::span<const std::string> left;
    };
};

struct miscounted_body : pieces_body {
    static std::uint64_t size(const value_type& /*body*/) { return 3; }
};

/// A tracer that passes on whatever it was given.
struct careless_tracer final : retry::monitor {
    struct trace final : retry::detail::traced_call {
        [[nodiscard]] retry::detail::header_list headers(std::int64_t /*attempt*/) const override {
            return {{"baggage", "a=1;\r\n\r\nGET /admin HTTP/1.1"},
                    {"bad name", "1"},
                    {"content-length", "0"},
                    {"Transfer-Encoding", "chunked"},
                    {"traceparent", "00-1"}};
        }
    };

    void call_started(retry::call_info& call) noexcept override {
        call.state = std::shared_ptr<retry::detail::traced_call>{std::make_shared<trace>()};
    }
};

/// A server that keeps every byte that it gets, and answers once they begin with a whole request.
struct recording_server : on_real_time {
    using text_request = http::request<http::string_body>;

    recording_server() {
        place.listen();
        spawn(accept());
    }

    awaitable<void> accept() {
        for (;;) {
            tcp::socket peer = co_await place.acceptor.async_accept(use_awaitable);
            ++accepted;
            const std::string answer = reply(200, "Connection: close\r\n");
            try {
                for (bool answered = false;;) {
                    co_await asio::async_read(peer, asio::dynamic_buffer(wire), asio::transfer_at_least(1),
                                              use_awaitable);
                    if (answered || !read_strictly(wire)) continue;
                    asio::write(peer, asio::buffer(answer));
                    answered = true;
                }
            } catch (const system_error&) { // the client has left
                ++ended;
            }
        }
    }

    template <class Body, class... Form>
    auto start(bool pooled, http::request<Body> request, Form... form) {
        if (pooled) return client.async_request(std::move(request), rules, form...);
        return retry::http::async_request(std::ref(connect), std::move(request), rules, form...);
    }

    /// The one request that arrived, or nothing if it was refused.
    template <class Body>
    std::optional<arrived_request> deliver(bool pooled, http::request<Body> request) {
        wire.clear();
        const int before = accepted;
        const auto result = run(start(pooled, std::move(request), retry::as_outcome));
        while (ended < accepted) BOOST_REQUIRE(io.run_one_for(20s) > 0);
        if (!result) {
            const retry::failure* const why = result.report().last_failure();
            BOOST_REQUIRE_MESSAGE(why != nullptr && why->template as<std::invalid_argument>() != nullptr, wire);
            BOOST_TEST(result.report().reason == end_reason::not_retryable);
            BOOST_TEST(result.report().attempts == 0);
            BOOST_TEST(accepted == before);
            refusal = why->message();
            return std::nullopt;
        }
        std::optional<arrived_request> arrived = read_strictly(wire);
        BOOST_REQUIRE_MESSAGE(arrived.value().size == wire.size(), "more than one request in " << wire);
        return arrived;
    }

    void check_refused(const text_request& request, std::string_view part) {
        for (const bool pooled : {true, false}) {
            BOOST_TEST_REQUIRE(!deliver(pooled, request), part);
            BOOST_TEST(contains(refusal, part));
            BOOST_TEST(!contains(refusal, "secret"));
            auto call = start(pooled, request); // it throws only when it is awaited
            const auto await = [&] { run(std::move(call)); };
            BOOST_CHECK_THROW(await(), std::invalid_argument);
        }
    }

    template <class Body>
    void check_body(const http::request<Body>& request, const std::string& body) {
        for (const bool pooled : {true, false}) BOOST_TEST(deliver(pooled, request).value().body == body);
    }

    [[nodiscard]] static text_request post_with(const std::string& name, const std::string& value) {
        text_request request{http::verb::post, "/", 11, "data"};
        request.insert(name, value);
        return request;
    }

    port place{io};
    std::string wire;
    std::string refusal;
    int accepted = 0;
    int ended = 0;
    retry::policy rules = quickly(1).deadline(10s);
    retry::http::client client{io, retry::host_service{"127.0.0.1", place.service()}};
    std::function<awaitable<tcp::socket>()> connect = [this] {
        return retry::connect_tcp("127.0.0.1", place.service());
    };
};

/// Requests that are mostly sound, with the bytes and fields that upset framing mixed in.
class request_dice {
public:
    explicit request_dice(unsigned seed) : bits_{seed} {}

    std::size_t below(std::size_t limit) { return bits_() % limit; }
    std::string one_of(std::initializer_list<std::string> all) { return all.begin()[below(all.size())]; }

    std::string sometimes_spoilt(std::string text) {
        if (below(12) != 0) return text;
        const std::string stray = one_of({"\r", "\n", "\r\n", "\r\n\r\n", "\r\n ", " ", "\t", ":", ",", "",
                                          std::string(1, static_cast<char>(below(256))), std::string(1, '\0')});
        return stray.empty() ? stray : text.insert(below(text.size() + 1), stray);
    }

    http::request_header<> header() {
        http::request_header<> made;
        made.method_string(sometimes_spoilt(one_of({"GET", "POST", "PUT", "PATCH", "M-SEARCH"})));
        made.target(sometimes_spoilt(one_of({"/", "/a?b=%20", "*", "/größe"})));
        made.version(below(6) == 0 ? 10 : 11);
        for (std::size_t count = below(5); count > 0; --count) {
            const std::string name =
                one_of({"Host", "X-A", "x-a", "Cookie", "Content-Length", "transfer-encoding"});
            std::string value = one_of({"", "a\tb", "größe", "a: b"});
            if (name == "Content-Length") value = one_of({"0", "4", "04", "4, 4", "-1", "99"});
            if (name == "transfer-encoding") value = one_of({"chunked", "Chunked", "gzip, chunked", "gzip"});
            made.insert(sometimes_spoilt(name), sometimes_spoilt(value));
        }
        return made;
    }

    std::vector<std::string> pieces() {
        std::vector<std::string> made(below(4));
        for (auto& piece : made) piece = one_of({"", "data", "0\r\n\r\n", "GET / HTTP/1.1\r\n\r\n"});
        return made;
    }

private:
    std::mt19937 bits_;
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(http_framing, recording_server)

BOOST_AUTO_TEST_CASE(a_request_line_that_could_be_misread_is_refused) {
    for (const std::string& target :
         {std::string{"/secret HTTP/1.1\r\nHost: a\r\n\r\nGET /b"}, std::string{"/secret\n"},
          std::string{"/a secret"}, std::string{"/\t"}, std::string{"/\0", 2}, std::string{}}) {
        check_refused({http::verb::get, target, 11}, "target");
    }
    text_request request{http::verb::get, "/", 11};
    for (const char* method : {"", "GET /secret", "GET\r\n"}) {
        request.method_string(method);
        check_refused(request, "method");
    }
    for (const unsigned version : {9U, 12U, 20U}) check_refused({http::verb::get, "/", version}, "version");
}

BOOST_AUTO_TEST_CASE(a_field_that_could_be_misread_is_refused) {
    for (const char* value : {"secret\n", "secret\r\n", "\rsecret", "secret\r\n folded", "secret\v"})
        check_refused(post_with("Authorization", value), "Authorization");
    check_refused(post_with("Host", std::string{"a\0b", 3}), "Host");
    for (const char* name : {"", "Authorization: secret", "Content-Length ", "X\r\nY"})
        check_refused(post_with(name, "1"), "name of field 1");
}

BOOST_AUTO_TEST_CASE(a_body_whose_end_could_not_be_found_is_refused) {
    for (const char* coding : {"gzip", "", "chunked, gzip", "chunked, chunked", "chunked;x", "x chunked"})
        check_refused(post_with("Transfer-Encoding", coding), "Transfer-Encoding");
    text_request request = post_with("Transfer-Encoding", "chunked");
    request.version(10);
    check_refused(request, "HTTP/1.0");
    request.version(11);
    request.insert("Transfer-Encoding", "chunked");
    check_refused(request, "Transfer-Encoding");
    check_refused({http::verb::trace, "/", 11, "data"}, "TRACE");
}

BOOST_AUTO_TEST_CASE(a_refusal_costs_no_turn_and_no_health) {
    const retry::circuit_breaker breaker{{.min_attempts = 1}};
    rules = rules.breaker(breaker).rate(retry::rate_limit{{.per_second = 0.01, .max_wait = 0s}});
    check_refused({http::verb::get, "/\r\n", 11}, "target");
    BOOST_TEST(breaker.state() == retry::circuit_state::closed);
    BOOST_TEST(deliver(true, text_request{http::verb::get, "/", 11}).has_value());
}

BOOST_AUTO_TEST_CASE(an_ordinary_request_goes_out_as_it_is) {
    text_request request = post_with("X-Name", "größe\t1");
    request.method_string("M-SEARCH");
    request.target("/größe?a=b");
    request.set("X-Empty", "");
    BOOST_TEST(deliver(false, request).has_value());
    BOOST_TEST(wire == "M-SEARCH /größe?a=b HTTP/1.1\r\nX-Name: größe\t1\r\nX-Empty: \r\n"
                       "Content-Length: 4\r\n\r\ndata");
}

BOOST_AUTO_TEST_CASE(the_length_sent_is_the_bodys) {
    for (const char* body : {"amount=1000", "amount=1", ""}) {
        text_request request{http::verb::post, "/", 11, "amount=10"};
        request.prepare_payload();
        request.body() = body;
        check_body(request, body);
        request.insert("Content-Length", "1");
        check_body(request, body);
        request.set("Transfer-Encoding", "chunked");
        check_body(request, body);
    }
    check_body(http::request<http::empty_body>{post_with("Content-Length", "4").base()}, "");
}

BOOST_AUTO_TEST_CASE(an_empty_piece_does_not_end_the_body) {
    const auto chunked = post_with("Transfer-Encoding", "chunked").base();
    check_body(http::request<http::vector_body<char>>{chunked}, "");
    check_body(http::request<http::dynamic_body>{chunked}, "");
    check_body(http::request<pieces_body>{chunked, pieces_body::value_type{"", "a", "", "b", ""}}, "ab");
}

BOOST_AUTO_TEST_CASE(a_body_of_unknown_size_is_measured_where_it_needs_a_length) {
    http::request<pieces_body> request{http::verb::post, "/", 10, pieces_body::value_type{"ab", "c"}};
    check_body(request, "abc");
    request.version(11);
    request.content_length(2);
    check_body(request, "abc");
    BOOST_TEST(contains(wire, "Content-Length: 3\r\n"));
}

BOOST_AUTO_TEST_CASE(a_body_that_is_not_of_its_own_size_fails) {
    for (const char* rest : {"", "cd"}) {
        const http::request<miscounted_body> request{http::verb::put, "/", 11, pieces_body::value_type{"ab", rest}};
        BOOST_CHECK_THROW(run(start(true, request)), std::invalid_argument);
    }
    BOOST_TEST(!contains(wire, "abc"));
}

BOOST_AUTO_TEST_CASE(a_file_is_sent_whole_or_refused) {
    const auto path = std::filesystem::temp_directory_path() / ("asio_retry_framing_" + place.service());
    const auto upload_then = [&](const char* content) {
        std::ofstream{path} << "abcd";
        http::request<http::file_body> request{http::verb::put, "/", 11};
        error_code failed;
        request.body().open(path.string().c_str(), boost::beast::file_mode::read, failed);
        request.prepare_payload();
        std::ofstream{path} << content;
        return deliver(true, std::move(request));
    };
    BOOST_TEST(upload_then("abcd").value().body == "abcd");
#ifndef _WIN32 // where nobody can write to a file that Beast has open
    BOOST_TEST(upload_then("abcdef").value().body == "abcdef");
    BOOST_TEST(!upload_then("ab"));
    BOOST_TEST(contains(refusal, "file"));
#endif
    std::filesystem::remove(path);
    BOOST_TEST(!deliver(false, http::request<http::file_body>{http::verb::put, "/", 11}));
    BOOST_TEST(contains(refusal, "not open"));
}

BOOST_AUTO_TEST_CASE(a_trace_header_that_could_be_misread_is_left_out) {
    rules = rules.monitor(std::make_shared<careless_tracer>());
    for (const bool pooled : {true, false}) {
        BOOST_TEST(deliver(pooled, post_with("Host", "a")).value().body == "data");
        BOOST_TEST(wire == "POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 4\r\ntraceparent: 00-1\r\n\r\ndata");
    }
}

BOOST_AUTO_TEST_CASE(a_replicas_host_is_clean_however_it_was_set) {
    retry::host_service server{"a", place.service()};
    server.host = "127.0.0.1\n";
    client = retry::http::client{io, server};
    BOOST_TEST(deliver(true, post_with("X", "1")).value().body == "data");
    BOOST_TEST(contains(wire, "Host: 127.0.0.1:" + place.service() + "\r\n"));
    CHECK_REJECTED(retry::host_service("[::1]:80", "80"), "no port", "[::1]:80");
}

BOOST_AUTO_TEST_CASE(whatever_is_accepted_is_read_back_as_that_one_request) {
    constexpr unsigned seeds = 600;
    unsigned sent = 0;
    for (unsigned seed = 0; seed < seeds; ++seed) {
        BOOST_TEST_INFO_SCOPE("seed " << seed);
        request_dice dice{seed};
        const http::request_header<> header = dice.header();
        const std::vector<std::string> pieces = dice.pieces();
        std::string body;
        for (const auto& piece : pieces) body += piece;

        const bool pooled = dice.below(2) == 0;
        std::optional<arrived_request> arrived;
        switch (dice.below(3)) {
        case 0: arrived = deliver(pooled, text_request{header, body}); break;
        case 1: arrived = deliver(pooled, http::request<pieces_body>{header, pieces}); break;
        default:
            arrived = deliver(pooled, http::request<http::vector_body<char>>{header, body.begin(), body.end()});
        }
        if (!arrived) continue;
        ++sent;

        std::vector<std::string> fields;
        for (const auto& field : header) {
            if (field.name() == http::field::content_length || field.name() == http::field::transfer_encoding)
                continue;
            fields.push_back(std::string{field.name_string()} + ": " + std::string{field.value()});
        }
        if (pooled && header.count(http::field::host) == 0)
            fields.insert(fields.begin(), "Host: 127.0.0.1:" + place.service());
        BOOST_TEST(arrived->method == header.method_string());
        BOOST_TEST(arrived->target == header.target());
        BOOST_TEST(arrived->fields == fields, boost::test_tools::per_element());
        BOOST_TEST(arrived->body == body);
    }
    BOOST_TEST(sent > seeds / 3);
    BOOST_TEST(sent < seeds * 9 / 10);
}

BOOST_AUTO_TEST_SUITE_END()
