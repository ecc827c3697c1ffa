// `make_client`. Every name is reached through a proxy of the test's own, so none is looked up.

#include "../../src/http/url/parse_url.hpp"
#include "http_origins.hpp"

#include <asio_retry/http/url.hpp>

#include <cstdlib>

namespace {

// NOLINTBEGIN(concurrency-mt-unsafe): these tests have one thread
struct proxy_environment : two_origins {
    proxy_environment() {
        for (const char* name : {"http_proxy", "HTTP_PROXY", "https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY",
                                 "no_proxy", "NO_PROXY"})
            unsetenv(name);
        a.start();
    }

    static void set_variable(const char* name, const std::string& value) { setenv(name, value.c_str(), 1); }

    /// Returns what `b`, the proxy, received.
    std::string capture_request(std::string_view url, const char* target = "/items?page=2") {
        const message get{http::verb::get, target, 11};
        static_cast<void>(run(retry::http::make_client(io, url).async_request(get, quickly(1), retry::as_outcome)));
        return std::exchange(b.requests, {}).at(0);
    }

    const std::string proxy_address = "127.0.0.1:" + b.place.service();
    const std::string origin_url = "http://127.0.0.1:" + a.place.service();
};
// NOLINTEND(concurrency-mt-unsafe)

} // namespace

BOOST_FIXTURE_TEST_SUITE(url_clients, proxy_environment)

BOOST_AUTO_TEST_CASE(equivalent_urls_give_the_same_request) {
    set_variable("http_proxy", proxy_address);
    const std::string expected = "GET http://shop.test:80/v1/items?page=2 HTTP/1.1\r\nHost: shop.test\r\n\r\n";
    for (const char* url :
         {"http://shop.test/v1", "HTTP://Shop.Test/v1/", " http://shop.test:80/v1\n", "http://shop.test:/v1"}) {
        BOOST_TEST(capture_request(url) == expected);
    }
    BOOST_TEST(capture_request("http://shop.test/v1/", "items?page=2") == expected);
    BOOST_TEST(capture_request("http://[::1]:8080", "/") ==
               "GET http://[::1]:8080/ HTTP/1.1\r\nHost: [::1]:8080\r\n\r\n");
    BOOST_TEST(contains(capture_request("http://shop.test/A%20b"), "/A%20b/items"));
}

BOOST_AUTO_TEST_CASE(a_target_may_be_empty_or_a_query_but_not_a_url) {
    set_variable("http_proxy", proxy_address);
    const char* const url = "http://shop.test/graphql";
    BOOST_TEST(capture_request(url, "").starts_with("GET http://shop.test:80/graphql HTTP"));
    BOOST_TEST(capture_request(url, "?a=b://c").starts_with("GET http://shop.test:80/graphql?a=b://c HTTP"));
    BOOST_TEST(capture_request(url, "*").starts_with("GET http://shop.test:80 HTTP"));
    const message absolute{http::verb::get, "https://other.test/items", 11};
    const auto outcome =
        run(retry::http::make_client(io, url).async_request(absolute, quickly(), retry::as_outcome));
    BOOST_TEST(contains(outcome.report().last_failure()->message(), "the target must be a path"));
    BOOST_TEST(b.requests.empty());
}

BOOST_AUTO_TEST_CASE(a_bad_url_names_its_part_and_no_credential) {
    const std::vector<std::pair<std::string, std::string>> cases{{"", "scheme"},
                                                                 {"shop.test/v1", "scheme"},
                                                                 {"ftp://shop.test", "scheme"},
                                                                 {"https:///v1", "no host"},
                                                                 {"https://shop test", "host"},
                                                                 {"https://[::1", "host"},
                                                                 {"https://[::1]x", "host"},
                                                                 {"https://shop.test:65616", "port"},
                                                                 {"https://shop.test:0", "port"},
                                                                 {"https://shop.test:x", "port"},
                                                                 {"https://app:hunter2@shop.test", "credentials"},
                                                                 {"https://app:hunter2 @shop.test", "credentials"},
                                                                 {"https://shop.test/?key=hunter2", "query"},
                                                                 {"https://shop.test/a b", "path"}};
    for (const auto& [url, part] : cases) {
        const std::string text =
            thrown_by<std::invalid_argument>([&] { return retry::http::make_client(io, url); }).what();
        BOOST_TEST(contains(text, part));
        BOOST_TEST(!text.contains("hunter2"));
    }
    for (const char* proxy : {"socks5://app:hunter2@proxy.test", "app:hunter2/x@proxy.test",
                              "app:hunter2@proxy.test:99999", "app:1/hunter2@proxy.test"}) {
        set_variable("http_proxy", proxy);
        const std::string text =
            thrown_by<std::invalid_argument>([&] { return retry::http::make_client(io, origin_url); }).what();
        BOOST_TEST(contains(text, "http_proxy"));
        BOOST_TEST(!text.contains("hunter2"));
    }
}

BOOST_AUTO_TEST_CASE(the_variables_have_the_precedence_that_curl_gives_them) {
    b.answer = reply(403);
    set_variable("HTTP_PROXY", proxy_address);
    set_variable("HTTPS_PROXY", "HTTP://a%40b:p%3Aq@" + proxy_address + '/');
    set_variable("https_proxy", "");
    BOOST_TEST(send(retry::http::make_client(io, origin_url)).value().result_int() == 200U);
    BOOST_TEST(
        capture_request("https://shop.test") ==
        "CONNECT shop.test:443 HTTP/1.1\r\nHost: shop.test:443\r\nProxy-Authorization: Basic YUBiOnA6cQ==\r\n\r\n");
    set_variable("https_proxy", proxy_address);
    BOOST_TEST(!capture_request("https://shop.test").contains("Proxy"));
    set_variable("all_proxy", proxy_address);
    BOOST_TEST(contains(capture_request(origin_url), "GET " + origin_url));
    BOOST_TEST(send(retry::http::make_client(io, origin_url, {.proxy = retry::http::proxy_options{}}))
                   .value()
                   .result_int() == 200U);

    set_variable("NO_PROXY", "*");
    BOOST_TEST(send(retry::http::make_client(io, origin_url)).value().result_int() == 200U);
    BOOST_TEST(send(retry::http::make_client(io, origin_url, {.proxy = retry::http::parse_proxy(proxy_address)}))
                   .value()
                   .result_int() == 403U);
    BOOST_TEST(retry::http::parse_proxy("proxy.test").port == 1080);
}

BOOST_AUTO_TEST_CASE(no_proxy_matches_domains_addresses_and_networks) {
    using retry::detail::matches_no_proxy;
    for (const char* list : {"*", "shop.test", ".shop.test", "a, SHOP.test. ,b", "a api.shop.test", "test"}) {
        BOOST_TEST(matches_no_proxy(list, "api.shop.test"), list);
        BOOST_TEST(matches_no_proxy(list, "api.shop.test."), list);
    }
    for (const char* list : {"", ",", ".", "hop.test", "*.shop.test", "a,*", "shop.test:443", "x.api.shop.test"}) {
        BOOST_TEST(!matches_no_proxy(list, "api.shop.test"), list);
    }
    for (const char* list : {"10.1.2.3", "10.0.0.0/8", "junk/x,10.1.2.200/24"})
        BOOST_TEST(matches_no_proxy(list, "10.1.2.3"), list);
    for (const char* list : {"2.3", "10.1.2.4", "10.0.0.0/16", "10.0.0.0/99", "::/0", "/"})
        BOOST_TEST(!matches_no_proxy(list, "10.1.2.3"), list);
    for (const char* list : {"fd00::1", "[FD00:0::1]", "fc00::/7"})
        BOOST_TEST(matches_no_proxy(list, "fd00::1"), list);
    BOOST_TEST(!matches_no_proxy("fd00::2,fe00::/7,10.0.0.0/8", "fd00::1"));
}

BOOST_AUTO_TEST_SUITE_END()
