#include "address_history.hpp"

#include "../core/call_attachments.hpp"

#include <asio_retry/detail/core/call_state.hpp>

#include <algorithm>
#include <map>

namespace ASIO_RETRY_NAMESPACE::detail {
namespace {

/// A call that reconnects indefinitely may see any number of addresses.
constexpr std::size_t max_history_size = 64;

/// For each address, the number of the last attempt that used it.
using address_history = std::map<asio::ip::tcp::endpoint, std::int64_t>;

} // namespace

// The innermost call sorts last, so its history has the highest precedence.
void sort_by_last_use(const parent_context& parent, addresses& candidates) {
    const context_pin outer{parent.node};
    if (outer.attempt == nullptr) return;
    sort_by_last_use(outer.call->get_parent(), candidates);
    if (outer.attempt->number() == 1) return;
    call_attachments& attachments = outer.call->get_attachments();
    const std::scoped_lock lock{attachments.mutex};
    const auto& history = attachments.get_or_create<address_history>();
    std::multimap<std::int64_t, asio::ip::tcp::endpoint> by_last_use; // which keeps the order of equal keys
    for (const asio::ip::tcp::endpoint& address : candidates) {
        const auto found = history.find(address);
        by_last_use.emplace(found != history.end() && found->second != outer.attempt->number() ? found->second : 0,
                            address);
    }
    std::ranges::transform(by_last_use, candidates.begin(), [](const auto& entry) { return entry.second; });
}

void record_address_use(const parent_context& parent, const asio::ip::tcp::endpoint& address) {
    const context_pin outer{parent.node};
    if (outer.attempt == nullptr) return;
    record_address_use(outer.call->get_parent(), address);
    call_attachments& attachments = outer.call->get_attachments();
    const std::scoped_lock lock{attachments.mutex};
    auto& history = attachments.get_or_create<address_history>();
    if (history.size() == max_history_size)
        history.erase(std::ranges::min_element(history, {}, &address_history::value_type::second));
    history[address] = outer.attempt->number();
}

} // namespace ASIO_RETRY_NAMESPACE::detail
