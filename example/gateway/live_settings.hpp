#pragma once

// --policy, which needs asio_retry::policy_file.

#include <asio_retry/policy.hpp>
#ifdef GATEWAY_HAS_POLICY_FILE
#include <asio_retry/policy_file.hpp>
#endif

#include <boost/asio/awaitable.hpp>

#include <chrono>
#include <functional>
#include <iostream>
#include <stdexcept>
#include <string>

namespace example {

struct current_policy {
    /// The policy now in force, from any thread.
    std::function<asio_retry::policy()> get;
};

struct live_settings {
    current_policy policy;
    /// Follows the file until it is cancelled. Empty if there is no file.
    boost::asio::awaitable<void> watch;
};

[[nodiscard]] inline live_settings unchanging(const asio_retry::policy& policy) {
    return {{[policy] { return policy; }}, {}};
}

#ifdef GATEWAY_HAS_POLICY_FILE

/// `base`, under the file's [upstream] table.
[[nodiscard]] inline live_settings from_file(const std::string& path, const asio_retry::policy& base) {
    const asio_retry::policy_file file{path};
    const auto complain = [](const asio_retry::policy_file_error& error) {
        std::cerr << "warning: the policy is unchanged: " + std::string{error.what()} + '\n';
    };
    return {{[live = file.bind("upstream", base)] { return live.get(); }},
            file.async_watch(std::chrono::milliseconds{500}, complain)};
}

#else

[[noreturn]] inline live_settings from_file(const std::string& /*path*/, const asio_retry::policy& /*base*/) {
    throw std::invalid_argument{"--policy needs toml++, which this gateway was built without"};
}

#endif

} // namespace example
