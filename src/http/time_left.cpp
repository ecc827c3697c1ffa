#include <asio_retry/detail/net/address_text.hpp>
#include <asio_retry/detail/support/saturating.hpp>
#include <asio_retry/http/time_left.hpp>

#include <charconv>
#include <chrono>
#include <string>

namespace asio_retry {

std::optional<duration> http::parse_time_left(std::string_view text) {
    const std::string number = detail::trim_whitespace(text);
    const char* const end = number.data() + number.size();
    std::chrono::milliseconds::rep count = 0;
    const auto read = std::from_chars(number.data(), end, count);
    if (read.ec == std::errc::invalid_argument || read.ptr != end) return std::nullopt;
    if (number.front() == '-') return duration::zero();
    return read.ec == std::errc{} ? detail::saturate(std::chrono::milliseconds{count}) : duration::max();
}

} // namespace asio_retry
