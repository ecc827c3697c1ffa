#include <asio_retry/detail/http/request_framing.hpp>

#include <boost/beast/core/string.hpp>
#include <boost/beast/http/rfc7230.hpp>

#include <algorithm>
#include <stdexcept>

namespace asio_retry::detail {
namespace {

/// RFC 9110, section 5.6.2.
bool is_http_token(std::string_view text) noexcept {
    return !text.empty() && std::ranges::all_of(text, [](char c) {
        return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
               std::string_view{"-_.!#$%&'*+^`|~"}.contains(c);
    });
}

// Bytes above ASCII pass in both: they delimit nothing, and servers take UTF-8.
constexpr auto breaks_target = [](unsigned char c) { return c <= ' ' || c == 0x7F; };
constexpr auto breaks_value = [](unsigned char c) { return breaks_target(c) && c != ' ' && c != '\t'; };

std::string describe_byte(std::string_view text, std::string_view::iterator at) {
    const char* kind = "a control character";
    if (*at == '\r' || *at == '\n') kind = "a line break";
    if (*at == ' ') kind = "a space";
    return kind + (" at byte " + std::to_string(at - text.begin() + 1)) + " of " + std::to_string(text.size());
}

} // namespace

void reject_request(const std::string& reason) {
    throw std::invalid_argument{"asio_retry: the request cannot be sent: " + reason};
}

void check_request_line(std::string_view method, std::string_view target, unsigned version) {
    if (!is_http_token(method)) reject_request("the method is empty, or has a character that no method may have");
    if (target.empty()) reject_request("the target is empty");
    if (const auto bad = std::ranges::find_if(target, breaks_target); bad != target.end())
        reject_request("the target has " + describe_byte(target, bad));
    if (version != 10 && version != 11)
        reject_request("the version must be 10 or 11, got " + std::to_string(version));
}

void check_field(std::size_t number, std::string_view name, std::string_view value) {
    if (!is_http_token(name)) {
        reject_request("the name of field " + std::to_string(number) +
                       " is empty, or has a character that no name may have");
    }
    if (const auto bad = std::ranges::find_if(value, breaks_value); bad != value.end())
        reject_request("the value of " + std::string{name} + " has " + describe_byte(value, bad));
}

void check_transfer_encoding(std::string_view codings, std::size_t lines, unsigned version) {
    if (version == 10) reject_request("HTTP/1.0 has no Transfer-Encoding");
    int chunked = 0;
    bool is_last = false;
    for (const auto coding : beast::http::token_list{codings}) {
        is_last = beast::iequals(coding, "chunked");
        if (is_last) ++chunked;
    }
    const bool is_list =
        beast::http::validate_list(beast::http::opt_token_list{codings}) && !codings.ends_with(',');
    if (lines != 1 || !is_list || chunked != 1 || !is_last)
        reject_request("Transfer-Encoding must be one list of codings, with chunked last and only there");
}

bool is_safe_to_add(std::string_view name, std::string_view value) noexcept {
    return is_http_token(name) && std::ranges::none_of(value, breaks_value) &&
           !beast::iequals(name, "Content-Length") && !beast::iequals(name, "Transfer-Encoding");
}

} // namespace asio_retry::detail
