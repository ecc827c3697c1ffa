// The examples' own parsers: Redis replies and Content-Range.

#include "../../example/fetch/content_range.hpp"
#include "../../example/subscriber/resp.hpp"

#include <cstdint>
#include <cstdlib>

namespace {

void require(bool holds) {
    if (!holds) std::abort();
}

void check_reply(std::string_view input) {
    std::string_view rest = input;
    std::optional<example::resp::reply> reply;
    try {
        reply = example::resp::take_reply(rest);
    } catch (const std::runtime_error&) {
        return;
    }
    require(reply.has_value() == (rest.size() < input.size()));
    if (!reply) return;
    require(!reply->is_error || reply->parts.size() == 1);

    // However the network cuts a good reply, the first part is neither taken nor refused.
    const std::size_t length = input.size() - rest.size();
    for (const std::size_t cut : {length / 2, length - 2, length - 1}) {
        std::string_view part = input.substr(0, cut);
        require(!example::resp::take_reply(part));
    }
}

} // namespace

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    const std::string input(data, data + size);
    check_reply(input);

    const std::string encoded = example::resp::command({"message", input});
    std::string_view unread = encoded;
    const auto decoded = example::resp::take_reply(unread);
    require(decoded && decoded->parts.at(1) == input && unread.empty());

    const auto range = example::parse_content_range(input);
    require(!range || (range->first < range->end && range->end <= range->total.value_or(range->end)));
    return 0;
}
