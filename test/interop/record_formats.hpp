#pragma once

// The formats of record_server.py, which docs/pipelines.md leaves to its reader.

#include <asio_retry/http/client.hpp>

#include <span>
#include <sstream>
#include <string>
#include <vector>

using text_request = boost::beast::http::request<boost::beast::http::string_body>;

inline text_request record_request(const std::string& id) {
    return {boost::beast::http::verb::get, "/records/" + id, 11};
}

inline text_request bulk_request(std::span<const std::string> records, const std::string& key) {
    text_request request{boost::beast::http::verb::post, "/bulk", 11};
    request.set("Idempotency-Key", key);
    for (const std::string& record : records) request.body() += record + '\n';
    return request;
}

inline std::vector<asio_retry::error_code>
parse_statuses(const boost::beast::http::response<boost::beast::http::string_body>& answer) {
    using asio_retry::http::status_error;
    if (answer.result_int() != 200) throw asio_retry::system_error{status_error(answer.result())};
    std::vector<asio_retry::error_code> codes;
    std::istringstream statuses{answer.body()};
    for (unsigned one = 0; statuses >> one;)
        codes.push_back(one == 200 ? asio_retry::error_code{} : status_error(one));
    return codes;
}
