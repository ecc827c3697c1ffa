#include "../../src/http/url/parse_url.hpp"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <format>
#include <stdexcept>
#include <string>

namespace {

/// The input is prefixed with a password, which no message may contain.
void check_message(const std::invalid_argument& thrown) {
    if (std::string_view{thrown.what()}.contains("hunter2")) std::abort();
}

} // namespace

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    namespace detail = asio_retry::detail;
    const std::string input(data, data + size);
    for (const std::string& text : {input, "https://" + input, "user:hunter2" + input}) {
        try {
            const detail::base_url url = detail::parse_base_url(text);
            const auto breaks_target = [](unsigned char byte) { return byte <= ' ' || byte == '?' || byte == '#'; };
            if (!url.path.starts_with('/') || !url.path.ends_with('/') ||
                std::ranges::any_of(url.path, breaks_target))
                std::abort();
        } catch (const std::invalid_argument& thrown) {
            check_message(thrown);
        }
        try {
            const int port = detail::parse_proxy_url(text, "the proxy").port;
            if (port < 1 || port > 65535) std::abort();
        } catch (const std::invalid_argument& thrown) {
            check_message(thrown);
        }
    }
    for (const std::string host : {"api.shop.test", "10.1.2.3", "fd00::1"}) {
        if (!detail::matches_no_proxy(std::format("{},{}", input, host), host)) std::abort();
    }
    return 0;
}
