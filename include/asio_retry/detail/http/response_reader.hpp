#pragma once

#include <asio_retry/detail/http/http_stream.hpp>

#include <boost/beast/core/buffers_prefix.hpp>
#include <boost/beast/core/buffers_to_string.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/message.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/verb.hpp>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>

namespace asio_retry::detail {

/// How much of an error response's body `response_error` and `classify_response` get.
inline constexpr std::size_t max_error_body_size = std::size_t{64} * 1024;

/// Parses one response out of a buffer that its caller fills. Beast's own reads are not used: they drop a
/// cancellation that falls between two reads, and let the parser's exceptions out through `run()`.
///
/// Its functions throw `system_error`.
class response_reader {
public:
    response_reader(beast::flat_buffer& buffer, beast::http::verb method, std::uint32_t header_limit) noexcept
        : buffer_{&buffer}, method_{method}, header_limit_{header_limit} {}
    response_reader(const response_reader&) = delete;
    response_reader& operator=(const response_reader&) = delete;
    virtual ~response_reader() = default;

    /// For another response.
    void restart(beast::http::verb method) noexcept {
        method_ = method;
        header_size_ = 0;
        before_trailers_.reset();
        has_parser_ = got_some_ = false;
    }

    /// Returns true once the final header is parsed. Skips interim 1xx responses.
    [[nodiscard]] bool parse_header();
    /// Separate from `parse_header`, so that the status is available even if the body exceeds `max_size`.
    void limit_body(std::uint64_t max_size);
    /// True at the end of the body.
    [[nodiscard]] bool parse_body();

    /// After `parse_header` or `parse_body` returns false, await this and pass its result to `record_read`.
    [[nodiscard]] asio::awaitable<transferred> read_more(http_stream& stream, asio::cancellation_state caller);
    void record_read(const transferred& read);

    [[nodiscard]] bool got_some() const noexcept { return got_some_; }
    [[nodiscard]] virtual beast::http::basic_parser<false>& parser() = 0;
    [[nodiscard]] virtual beast::http::response_header<>& header() = 0;
    /// The first `max_error_body_size` bytes parsed so far. Empty if the body's type cannot be read back.
    [[nodiscard]] virtual std::string copy_error_body() = 0;

private:
    virtual void new_parser() = 0;

    beast::flat_buffer* buffer_;
    beast::http::verb method_;
    std::uint32_t header_limit_;
    std::uint64_t header_size_ = 0;
    std::unique_ptr<beast::http::fields> before_trailers_;
    bool has_parser_ = false;
    bool got_some_ = false;
};

/// Beast's parser cannot be moved, so one that is to outlive its reader is made `OnHeap`.
template <class Body, bool OnHeap = false>
class response_reader_of final : public response_reader {
public:
    using parser_type = beast::http::response_parser<Body>;
    using response_reader::response_reader;

    [[nodiscard]] parser_type& parser() override { return *made; }
    [[nodiscard]] beast::http::response_header<>& header() override { return made->get().base(); }

    [[nodiscard]] std::string copy_error_body() override {
        std::string text;
        if constexpr (beast::http::is_body_writer<Body>::value &&
                      !beast::http::is_mutable_body_writer<Body>::value) {
            typename Body::writer body{header(), made->get().body()};
            error_code failed;
            body.init(failed);
            for (bool has_more = true; has_more && !failed && text.size() < max_error_body_size;) {
                const auto piece = body.get(failed);
                if (piece)
                    text += beast::buffers_to_string(
                        beast::buffers_prefix(max_error_body_size - text.size(), piece->first));
                has_more = piece && piece->second;
            }
        }
        return text;
    }

    std::conditional_t<OnHeap, std::unique_ptr<parser_type>, std::optional<parser_type>> made;

private:
    void new_parser() override {
        if constexpr (OnHeap) {
            made = std::make_unique<parser_type>();
        } else {
            made.emplace();
        }
    }
};

} // namespace asio_retry::detail
