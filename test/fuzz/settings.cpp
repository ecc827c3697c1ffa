#include <asio_retry/policy.hpp>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <stdexcept>
#include <string>

namespace {

using asio_retry::policy;
using pairs = std::vector<std::pair<std::string, std::string>>;

void require(bool holds) {
    if (!holds) std::abort();
}

std::optional<policy> set_or_refuse(const policy& base, const std::string& key, const std::string& value) {
    try {
        return base.set(key, value);
    } catch (const std::invalid_argument& refusal) {
        const std::string_view message = refusal.what();
        require(message.size() < 2000 && std::ranges::none_of(message, [](unsigned char c) { return c < ' '; }));
        return std::nullopt;
    }
}

const pairs& every_key() {
    static const pairs all = [] {
        policy guarded;
        for (const char* key : {"budget.enabled", "breaker.enabled", "concurrency.enabled", "rate.enabled"}) {
            guarded = guarded.set(key, "true");
        }
        pairs listed = guarded.settings();
        listed.emplace_back("backoff.step", "");
        return listed;
    }();
    return all;
}

std::string shouted(std::string text) {
    for (char& c : text) c = c >= 'a' && c <= 'z' ? static_cast<char>(c - 'a' + 'A') : c;
    return ' ' + text + '\t';
}

} // namespace

// The first byte picks a key, and the rest is its value. A refused value is also tried as a key.
// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    if (size == 0) return 0;
    const std::string& key = every_key()[data[0] % every_key().size()].first;
    const std::string value(data + 1, data + size);
    const policy base = key == "backoff.step" ? policy{}.set("backoff.shape", "linear") : policy{};

    const auto changed = set_or_refuse(base, key, value);
    const auto retyped = set_or_refuse(base, shouted(key), shouted(value));
    require(changed.has_value() == retyped.has_value());
    if (!changed) {
        set_or_refuse(base, value, "1");
        return 0;
    }

    const pairs listed = changed->settings();
    require(retyped->settings() == listed);
    policy rebuilt;
    for (const auto& [name, text] : listed) rebuilt = rebuilt.set(name, text);
    require(rebuilt.settings() == listed);
    return 0;
}
