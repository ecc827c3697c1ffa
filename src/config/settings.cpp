#include "setting_keys.hpp"

namespace ASIO_RETRY_NAMESPACE {

policy policy::set(std::string_view key, std::string_view value) const {
    detail::setting_values values = detail::policy_editor::read(*this);
    detail::find_setting(key).assign(values, value);
    return detail::policy_editor::write(*this, values);
}

std::vector<std::pair<std::string, std::string>> policy::settings() const {
    const detail::setting_values values = detail::policy_editor::read(*this);
    std::vector<std::pair<std::string, std::string>> pairs;
    for (const detail::setting_key& key : detail::setting_keys()) {
        if (auto text = key.text_in(values)) pairs.emplace_back(key.name, std::move(*text));
    }
    return pairs;
}

} // namespace ASIO_RETRY_NAMESPACE
