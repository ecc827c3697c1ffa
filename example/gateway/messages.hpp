#pragma once

// What RFC 9110 and RFC 9112 ask an intermediary to do to a message. There is no I/O here.

#include "../support/http_fields.hpp"

#include <boost/beast/http/message.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/url/authority_view.hpp>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>
#include <ctime>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace example {

namespace beast = boost::beast;
using request = http::request<http::string_body>;
using response = http::response<http::string_body>;

/// Now, as the value of a Date.
[[nodiscard]] inline std::string http_date() {
    const std::time_t now = std::time(nullptr);
    std::tm utc{};
    std::array<char, 32> text{};
    return {text.data(), std::strftime(text.data(), text.size(), "%a, %d %b %Y %T GMT", gmtime_r(&now, &utc))};
}

/// A response of the gateway's own.
[[nodiscard]] inline response status_page(http::status status) {
    response page{status, 11, std::string{http::obsolete_reason(status)} + '\n'};
    page.set(http::field::content_type, "text/plain");
    return page;
}

/// For bytes that Beast's parser has left while it asks for more: whether no more could make sense of them. It
/// looks for a fixed number of bytes or a CR LF, and so waits on past a blank line or a bare LF.
[[nodiscard]] inline bool is_past_mending(std::string_view unparsed) noexcept {
    for (auto at = unparsed.find('\n'); at != std::string_view::npos; at = unparsed.find('\n', at + 1)) {
        if (at == 0 || unparsed[at - 1] != '\r' || unparsed.substr(at + 1).starts_with("\r\n")) return true;
    }
    return false;
}

struct absolute_target {
    std::string host;
    std::string rest;
};

/// The parts of a target such as "http://host/path".
[[nodiscard]] inline std::optional<absolute_target> split_absolute(std::string_view target) {
    if (!beast::iequals(target.substr(0, 7), "http://") && !beast::iequals(target.substr(0, 8), "https://"))
        return std::nullopt;
    target.remove_prefix(target.find('/') + 2);
    const auto host = target.substr(0, target.find_first_of("/?"));
    return absolute_target{std::string{host}, std::string{target.substr(host.size())}};
}

[[nodiscard]] inline bool is_number(std::string_view text) noexcept {
    return std::ranges::all_of(text, [](char c) { return c >= '0' && c <= '9'; });
}

/// The usual kind of host, such as "a.example:80", which is far quicker to recognise than to parse.
[[nodiscard]] inline bool is_plain_host(std::string_view text) noexcept {
    const std::string_view name = text.substr(0, text.find(':'));
    const auto is_plain = [](char c) {
        return (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || c == '.' || c == '-';
    };
    return std::ranges::all_of(name, is_plain) && (name == text || is_number(text.substr(name.size() + 1)));
}

[[nodiscard]] inline bool is_host(std::string_view text) {
    if (is_plain_host(text)) return true;
    const auto parsed = boost::urls::parse_authority(text);
    return parsed && !parsed->has_userinfo();
}

[[nodiscard]] inline bool names_one_resource(const request& message) {
    const auto hosts = count_of(message, http::field::host);
    if (hosts > 1 || (hosts == 1 ? !is_host(message[http::field::host]) : message.version() >= 11)) return false;
    if (const auto absolute = split_absolute(message.target()))
        return !absolute->host.empty() && is_host(absolute->host);
    return message.target().starts_with('/') ||
           (message.target() == "*" && message.method() == http::verb::options);
}

/// The Max-Forwards of a request, for the two methods that it applies to.
[[nodiscard]] inline std::optional<std::uint64_t> forwards_left(const request& message) {
    if (message.method() != http::verb::options && message.method() != http::verb::trace) return std::nullopt;
    const std::string_view text = message[http::field::max_forwards];
    std::uint64_t left = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), left);
    return error == std::errc{} && end == text.data() + text.size() ? std::optional{left} : std::nullopt;
}

/// The status that the gateway itself answers with, if a request with this header is not to be forwarded.
[[nodiscard]] inline std::optional<http::status> own_answer(const request& header, bool has_body, bool is_chunked) {
    if (header.method() == http::verb::connect) return http::status::not_implemented;
    if (!names_one_resource(header)) return http::status::bad_request;
    if (header.method() == http::verb::trace && has_body) return http::status::bad_request;
    if (count_of(header, http::field::transfer_encoding) > 0) {
        // Otherwise two parsers could disagree about where the body ends.
        if (!is_chunked || header.version() < 11) return http::status::bad_request;
        if (has_other_transfer_coding(header)) return http::status::not_implemented;
    }
    for (const auto& expected : tokens_of(header, http::field::expect)) {
        if (expected != "100-continue") return http::status::expectation_failed;
    }
    if (forwards_left(header) == 0U) {
        return header.method() == http::verb::options ? http::status::ok : http::status::not_implemented;
    }
    return std::nullopt;
}

/// Whether a field describes one connection, and not the message.
[[nodiscard]] inline bool is_for_one_hop(http::field name) noexcept {
    using enum http::field;
    constexpr std::array all{
        connection, proxy_connection,    keep_alive,        te, trailer, transfer_encoding, upgrade,
        expect,     proxy_authorization, proxy_authenticate};
    return std::ranges::find(all, name) != all.end();
}

/// Removes the fields that are for one hop, and records this one.
inline void pass_on(http::fields& fields, unsigned received_version) {
    std::vector<std::string> listed;
    for (auto field = fields.begin(); field != fields.end();) {
        if (field->name() == http::field::connection) {
            for (const auto name : http::token_list{field->value()}) {
                if (!beast::iequals(name, "keep-alive")) listed.emplace_back(name);
            }
        }
        field = is_for_one_hop(field->name()) ? fields.erase(field) : std::next(field);
    }
    for (const auto& name : listed) {
        if (!beast::iequals(name, "host") && !beast::iequals(name, "content-length")) fields.erase(name);
    }
    fields.insert(http::field::via, received_version < 11 ? "1.0 gateway" : "1.1 gateway");
}

/// Makes a client's request fit to go upstream. `http::client` states its length, and adds a missing Host.
inline void prepare_for_upstream(request& message) {
    if (const auto absolute = split_absolute(message.target())) {
        message.set(http::field::host, absolute->host);
        if (absolute->rest.empty() && message.method() == http::verb::options) {
            message.target("*");
        } else {
            message.target(absolute->rest.starts_with('/') ? absolute->rest : '/' + absolute->rest);
        }
    }
    if (const auto left = forwards_left(message)) message.set(http::field::max_forwards, std::to_string(*left - 1));
    pass_on(message, message.version());
    message.version(11);
}

/// Makes the upstream's response to `method` fit to go to the client.
inline void prepare_for_client(response& answer, http::verb method) {
    const bool is_bodiless = method == http::verb::head || answer.result() == http::status::not_modified;
    if (answer.result_int() < 200 || (!is_bodiless && has_other_transfer_coding(answer))) {
        answer = status_page(http::status::bad_gateway);
        return;
    }
    // async_request merges the trailers that were announced into the header, where they do not belong.
    if (!is_bodiless && count_of(answer, http::field::transfer_encoding) > 0) {
        for (const auto& name : tokens_of(answer, http::field::trailer)) answer.erase(name);
    }
    pass_on(answer, answer.version());
}

/// Replaces `text` with the response, which gets its true length and a Date. Beast's serializer takes far longer.
inline void write_response(std::string& text, const response& answer, unsigned version, bool is_head,
                           bool keep_alive) {
    using namespace std::string_view_literals;
    const auto add = [&](std::string_view name, std::string_view value) {
        text.append(name).append(": "sv).append(value).append("\r\n"sv);
    };
    const bool is_1_0 = version < 11;
    // The length in such a response is that of a body that it leaves out.
    const bool keeps_length = answer.body().empty() && (is_head || answer.result() == http::status::not_modified);
    const bool has_length = answer.result() != http::status::no_content;

    text = is_1_0 ? "HTTP/1.0 "sv : "HTTP/1.1 "sv;
    text.append(std::to_string(answer.result_int())).append(" "sv).append(answer.reason()).append("\r\n"sv);
    for (const auto& field : answer) {
        if (field.name() != http::field::content_length || (has_length && keeps_length))
            add(field.name_string(), field.value());
    }
    if (has_length && !keeps_length) add("Content-Length", std::to_string(answer.body().size()));
    if (count_of(answer, http::field::date) == 0) add("Date", http_date());
    if (keep_alive == is_1_0) add("Connection", keep_alive ? "keep-alive" : "close");
    text.append("\r\n"sv).append(answer.body(), 0, is_head ? 0 : std::string::npos);
}

} // namespace example
