#pragma once

#include "harness.hpp"

#include <string>
#include <utility>
#include <vector>

using setting_list = std::vector<std::pair<std::string, std::string>>;

inline retry::policy with_settings(const setting_list& settings, retry::policy policy = {}) {
    for (const auto& [key, value] : settings) policy = policy.set(key, value);
    return policy;
}

/// What `settings()` lists for this key, or "absent".
inline std::string setting_of(const retry::policy& policy, std::string_view key) {
    for (const auto& [name, value] : policy.settings()) {
        if (name == key) return value;
    }
    return "absent";
}

inline std::string listing_of(const retry::policy& policy) {
    std::string text;
    for (const auto& [key, value] : policy.settings()) text.append(key).append("=").append(value).append(" ");
    return text;
}
