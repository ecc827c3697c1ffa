#pragma once

#include <asio_retry/detail/core/context_node.hpp>
#include <asio_retry/tcp.hpp>

namespace ASIO_RETRY_NAMESPACE::detail {

// The calls that enclose a `connect_tcp` remember the addresses that it used. A frozen server still accepts
// connections, so an address is suspect once an earlier attempt has used it: that attempt failed, or is slow enough
// to be hedged.

/// Moves the addresses that earlier attempts used to the end, the most recently used last.
void sort_by_last_use(const parent_context& parent, addresses& candidates);

void record_address_use(const parent_context& parent, const asio::ip::tcp::endpoint& address);

} // namespace ASIO_RETRY_NAMESPACE::detail
