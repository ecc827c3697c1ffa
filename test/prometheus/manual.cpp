#include "loopback.hpp"

#include <asio_retry/prometheus.hpp>
#include <asio_retry/replicas.hpp>

#include ASIO_RETRY_DETAIL_ASIO(read.hpp)
#include ASIO_RETRY_DETAIL_ASIO(write.hpp)

#include <prometheus/exposer.h>

#include <sstream>

#include "page.hpp"

BOOST_FIXTURE_TEST_SUITE(prometheus_manual, on_virtual_time)

BOOST_AUTO_TEST_CASE(the_page_is_true) {
    prometheus::Exposer exposer{"127.0.0.1:0"};
    page::serve_metrics(exposer, retry::replica_set<retry::host_service>{{{"127.0.0.1", "1"}}});
    script op{{}};
    BOOST_TEST(run(op, page::counted).value() == 1);

    tcp::socket socket{io};
    socket.connect(
        {asio::ip::address_v4::loopback(), static_cast<std::uint16_t>(exposer.GetListeningPorts().at(0))});
    asio::write(socket, asio::buffer(std::string_view{"GET /metrics HTTP/1.0\r\n\r\n"}));
    std::string answer;
    error_code ended;
    asio::read(socket, asio::dynamic_buffer(answer), ended);
    BOOST_TEST(contains(answer, R"(asio_retry_calls_total{policy="inventory",reason="succeeded"} 1)"));
    BOOST_TEST(contains(answer, R"(asio_retry_replica_ejected{policy="inventory",replica="127.0.0.1:1"} 0)"));

    int series = 0;
    std::istringstream lines{answer};
    for (std::string line; std::getline(lines, line);) {
        series += line.starts_with("asio_retry_call") || line.starts_with("asio_retry_attempt") ? 1 : 0;
    }
    BOOST_TEST(series == 60);
}

BOOST_AUTO_TEST_SUITE_END()
