#pragma once

#include "../../../src/load_balancing/replica_state.hpp"

/// Healthy replicas whose ids equal their indexes. Those below `ipv6_count` have another address family.
inline asio_retry::detail::replica_states make_replica_states(std::size_t count, std::size_t ipv6_count = 0) {
    asio_retry::detail::replica_states all;
    for (std::size_t index = 0; index < count; ++index) {
        const auto value = std::make_shared<asio_retry::detail::replica_value_of<std::size_t>>(index);
        value->address_family = index < ipv6_count ? 6 : 4;
        all.push_back(std::make_shared<asio_retry::detail::replica_state>());
        all.back()->id = index;
        all.back()->value = value;
    }
    return all;
}
