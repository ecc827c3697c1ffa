#pragma once

// A reader of requests after RFC 9112 that shares no code with Beast or the library, and forgives nothing.

#include <algorithm>
#include <cctype>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

struct arrived_request {
    std::string method;
    std::string target;
    std::vector<std::string> fields; // each line, but for Content-Length and Transfer-Encoding
    std::string body;
    std::size_t size = 0; // on the wire
};

class strict_reader {
public:
    /// The bytes are no request, or not yet a whole one.
    struct unreadable {};

    explicit strict_reader(std::string_view wire) : size_{wire.size()}, rest_{wire} {}

    [[nodiscard]] arrived_request read() {
        arrived_request request;
        request.method = take_token(" ");
        request.target = take_until(" ");
        require(!request.target.empty() && is_text(request.target) && request.target.find('\t') == npos);
        const std::string version = take_until("\r\n");
        require(version == "HTTP/1.1" || version == "HTTP/1.0");

        std::vector<std::string> lengths;
        std::vector<std::string> codings;
        while (!rest_.starts_with("\r\n")) {
            std::string name = take_token(": ");
            const std::string value = take_until("\r\n");
            require(is_text(value));
            if (lower(name) == "content-length") {
                lengths.push_back(value);
            } else if (lower(name) == "transfer-encoding") {
                codings.push_back(lower(value));
            } else {
                request.fields.push_back(name.append(": ").append(value));
            }
        }
        take(2);

        require(lengths.size() + codings.size() <= 1);
        if (!lengths.empty()) request.body = take(number(lengths.front(), 10));
        if (!codings.empty()) {
            const std::string last = codings.front().substr(codings.front().rfind(',') + 1);
            require(version == "HTTP/1.1" &&
                    last.substr(std::min(last.find_first_not_of(" \t"), last.size())) == "chunked");
            request.body = take_chunks();
        }
        request.size = size_ - rest_.size();
        return request;
    }

private:
    static constexpr std::size_t npos = std::string::npos;

    static void require(bool holds) {
        if (!holds) throw unreadable{};
    }

    static bool is_text(std::string_view text) {
        return std::ranges::all_of(text, [](unsigned char c) { return c == '\t' || std::iscntrl(c) == 0; });
    }

    static std::string lower(std::string text) {
        for (char& c : text) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
        return text;
    }

    static std::size_t number(const std::string& digits, int base) {
        const std::string_view all = "0123456789abcdef";
        require(!digits.empty() && digits.find_first_not_of(all.substr(0, static_cast<std::size_t>(base))) == npos);
        return std::stoul(digits, nullptr, base);
    }

    std::string take(std::size_t size) {
        require(size <= rest_.size());
        std::string taken{rest_.substr(0, size)};
        rest_.remove_prefix(size);
        return taken;
    }

    std::string take_until(std::string_view mark) {
        std::string taken = take(rest_.find(mark));
        take(mark.size());
        return taken;
    }

    std::string take_token(std::string_view mark) {
        std::string token = take_until(mark);
        require(!token.empty() && token.find_first_of("\"(),/:;<=>?@[\\]{}") == npos &&
                std::ranges::all_of(token, [](unsigned char c) { return c > ' ' && c <= '~'; }));
        return token;
    }

    std::string take_chunks() {
        std::string body;
        for (std::size_t size = 1; size > 0;) {
            size = number(take_until("\r\n"), 16);
            body += take(size);
            require(take(2) == "\r\n");
        }
        return body;
    }

    std::size_t size_;
    std::string_view rest_;
};

/// The request that `wire` begins with, if it is whole and sound.
[[nodiscard]] inline std::optional<arrived_request> read_strictly(std::string_view wire) {
    try {
        return strict_reader{wire}.read();
    } catch (const strict_reader::unreadable&) {
        return std::nullopt;
    }
}
