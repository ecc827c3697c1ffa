#include <asio_retry/http/retry_after.hpp>

#include <boost/algorithm/string/case_conv.hpp>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <string>

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    using std::chrono::system_clock;
    const std::string input(data, data + size);
    const std::size_t split = std::min(input.find('|'), input.size());
    const std::string text = input.substr(0, split);

    for (const auto now : {system_clock::time_point{std::chrono::milliseconds{1'700'000'000'250}},
                           system_clock::time_point::min(), system_clock::time_point::max()}) {
        const auto wait = asio_retry::http::parse_retry_after(text, now);
        if (wait && wait->count() < 0) std::abort();
        if (wait != asio_retry::http::parse_retry_after(" \t" + boost::to_lower_copy(text) + ' ', now))
            std::abort();
    }

    // What follows the bar is the response's Date.
    const auto wait = asio_retry::detail::retry_after_since(text, input.substr(std::min(split + 1, input.size())));
    if (wait && wait->count() < 0) std::abort();

    const std::string date = input.substr(std::min(split + 1, input.size()));
    for (const char* name : {"retry-after-ms", "x-ms-retry-after-ms", "x-ratelimit-reset", "x-should-retry"}) {
        const auto hints = asio_retry::detail::parse_retry_hints(
            403, {{name, text}, {"x-ratelimit-remaining", "0"}, {"date", date}});
        if (hints.wait ? hints.wait->count() < 0 || hints.status != 429 : hints.status != 403) std::abort();
    }
    return 0;
}
