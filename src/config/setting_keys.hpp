#pragma once

#include "../admission/guard_kind.hpp"
#include "../core/policy_data.hpp"

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ASIO_RETRY_NAMESPACE::detail {

/// A copy of a policy's parts, to be changed by keys.
struct setting_values {
    policy_data data;
    duration deadline;
    std::optional<asio_retry::priority> priority;
};

struct policy_editor {
    [[nodiscard]] static setting_values read(const policy& from) {
        return {get_data(from), from.deadline_after_, from.priority_};
    }
    [[nodiscard]] static policy write(const policy& base, const setting_values& values) {
        policy changed = base.deadline(values.deadline);
        changed.data_ = std::make_shared<policy_data>(values.data);
        changed.priority_ = values.priority;
        return changed;
    }
};

struct setting_key {
    std::string name;
    /// Throws `setting_error`. Whether it does depends on the text alone. A guard's key makes a new guard.
    std::function<void(setting_values&, std::string_view text)> assign;
    /// Empty if the key has no effect on these values, or cannot express them.
    std::function<std::optional<std::string>(const setting_values&)> text_in;
    const guard_kind* option_of = nullptr;
};

[[nodiscard]] const std::vector<setting_key>& setting_keys();

/// Throws a `setting_error` that names the nearest key, if there is no such key.
[[nodiscard]] const setting_key& find_setting(std::string_view typed);

} // namespace ASIO_RETRY_NAMESPACE::detail
