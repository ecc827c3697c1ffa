#pragma once

#include <asio_retry/detail/http/attempt_fields.hpp>
#include <asio_retry/detail/http/http_stream.hpp>

#include <boost/beast/core/buffers_range.hpp>
#include <boost/beast/http/message.hpp>
#include <boost/container/small_vector.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace asio_retry::detail {

/// The bytes of one request, of any body type, a write at a time. It copies the header into `memory`.
///
/// Beast's serializer is not used: it writes an empty piece of a body as the last chunk, does not hold a body to
/// its length, and takes four times as long over a header.
class request_writer {
public:
    request_writer(const request_writer&) = delete;
    request_writer& operator=(const request_writer&) = delete;
    virtual ~request_writer() = default;

    /// What to write next. Throws `system_error` if the body cannot be read, and `std::invalid_argument` if it
    /// turns out not to have its length.
    [[nodiscard]] std::span<const asio::const_buffer> next();
    void consume(std::size_t written);
    [[nodiscard]] bool done() const noexcept { return unwritten_.empty() && !body_has_more_; }

protected:
    using buffer_list = boost::container::small_vector<asio::const_buffer, 3>;

    /// With no `length`, the body is sent in chunks.
    request_writer(std::string_view method, const request_origin& origin, std::string_view target, unsigned version,
                   std::optional<std::uint64_t> length, std::string& memory);
    void add_field(std::string_view name, std::string_view value);

private:
    /// Appends the body's next piece, which may be empty. True if another may follow.
    [[nodiscard]] virtual bool read_piece(buffer_list& buffers) = 0;
    void refill();
    [[nodiscard]] std::string_view frame_piece(std::size_t size);

    std::string& before_piece_; // the header, a chunk's size, or both
    buffer_list buffers_;
    std::span<asio::const_buffer> unwritten_;
    std::optional<std::uint64_t> length_left_;
    bool is_header_pending_ = true;
    bool body_has_more_ = true;
};

template <class Body, class Fields>
class request_writer_of final : public request_writer {
public:
    /// `length` is what `frame_request` gave.
    request_writer_of(beast::http::request<Body, Fields>& request, std::optional<std::uint64_t> length,
                      const attempt_fields& own, std::string& memory)
        : request_writer{request.method_string(), own.origin(), request.target(),
                         request.version(),       length,       memory},
          body_{request.base(), request.body()} {
        const bool names_host = std::any_of(request.begin(), request.end(), [](const auto& field) {
            return field.name() == beast::http::field::host;
        });
        if (!names_host && !own.origin().host.empty()) add_field("Host", own.origin().host);
        for (const auto& field : request) {
            if (!own.replaces(field.name_string())) add_field(field.name_string(), field.value());
        }
        for (const auto& [name, value] : own.origin().default_fields) {
            if (request.count(name) == 0 && !own.replaces(name)) add_field(name, value);
        }
        for (const auto& [name, value] : own.added()) add_field(name, value);

        error_code failed;
        body_.init(failed);
        if (failed) throw system_error{failed};
    }

private:
    [[nodiscard]] bool read_piece(buffer_list& buffers) override {
        error_code failed;
        const auto piece = body_.get(failed);
        if (failed) throw system_error{failed};
        if (!piece) return false;
        for (const asio::const_buffer buffer : beast::buffers_range_ref(piece->first)) buffers.push_back(buffer);
        return piece->second;
    }

    typename Body::writer body_;
};

} // namespace asio_retry::detail
