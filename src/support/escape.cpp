#include "escape.hpp"

#include <algorithm>
#include <cstddef>
#include <format>

namespace ASIO_RETRY_NAMESPACE::detail {
namespace {

unsigned byte_at(std::string_view text, std::size_t index) {
    return index < text.size() ? static_cast<unsigned char>(text[index]) : 0U;
}

/// The length of the UTF-8 character that starts `text`, or zero if none does.
std::size_t character_length(std::string_view text) {
    const unsigned lead = byte_at(text, 0);
    if (lead < 0x80) return 1;
    if (lead < 0xC2 || lead > 0xF4) return 0;

    // The second byte's range excludes overlong forms, surrogates and anything past U+10FFFF.
    const unsigned second = byte_at(text, 1);
    if ((lead == 0xE0 && second < 0xA0) || (lead == 0xF0 && second < 0x90)) return 0;
    if ((lead == 0xED && second > 0x9F) || (lead == 0xF4 && second > 0x8F)) return 0;

    const std::size_t length = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
    for (std::size_t i = 1; i < length; ++i) {
        if ((byte_at(text, i) & 0xC0U) != 0x80) return 0;
    }
    return length;
}

bool starts_with_control(std::string_view text) {
    const unsigned lead = byte_at(text, 0);
    return lead < 0x20 || lead == 0x7F || (lead == 0xC2 && byte_at(text, 1) < 0xA0);
}

std::string escape_byte(unsigned byte) {
    if (byte == '\n') return "\\n";
    if (byte == '\r') return "\\r";
    return std::format("\\x{:02x}", byte);
}

std::string escape_bytes(std::string_view text, bool escapes_controls, std::size_t max_length) {
    std::string escaped;
    while (!text.empty()) {
        if (escaped.size() >= max_length) return escaped + "...";
        const std::size_t valid_length = escapes_controls && starts_with_control(text) ? 0 : character_length(text);
        escaped += valid_length > 0 ? std::string{text.substr(0, valid_length)} : escape_byte(byte_at(text, 0));
        text.remove_prefix(valid_length > 0 ? valid_length : 1);
    }
    return escaped;
}

} // namespace

std::string escape_invalid_utf8(std::string_view text, std::size_t max_length) {
    return escape_bytes(text, /*escapes_controls=*/false, max_length);
}

std::string escape_text(std::string_view text, std::size_t max_length) {
    return escape_bytes(text, /*escapes_controls=*/true, max_length);
}

std::string remove_credentials(std::string address) {
    const auto to_lower = [](char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; };
    for (const std::string_view key : {"password", "pwd"}) {
        for (auto next = address.begin(); next != address.end();) {
            const auto found = std::ranges::search(std::ranges::subrange{next, address.end()}, key, {}, to_lower);
            next = std::find_if(found.end(), address.end(), [](char c) { return c != ' '; });
            if (next != address.end() && *next == '=') next = address.erase(found.begin(), address.end());
        }
    }
    const std::size_t at = address.rfind('@');
    const std::size_t query = std::min(address.find('?'), address.size());
    if (at != std::string::npos && query < at) return {}; // either a password or a query contains a delimiter
    address.erase(query);
    const std::size_t scheme_end = address.find("://");
    const std::size_t start = scheme_end < at ? scheme_end + 3 : 0;
    return at != std::string::npos ? address.erase(start, at + 1 - start) : address;
}

std::string quote_text(std::string_view text) { return '"' + escape_text(text, 80) + '"'; }

} // namespace ASIO_RETRY_NAMESPACE::detail
