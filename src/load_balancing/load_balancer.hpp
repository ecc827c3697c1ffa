#pragma once

#include "replica_state.hpp"

#include <asio_retry/replica_options.hpp>

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <random>
#include <span>

namespace ASIO_RETRY_NAMESPACE::detail {

/// Sorted.
using replica_ids = std::span<const std::uint64_t>;

/// The unexpired `retry_after` pauses that one call received, by replica id. A probe does not end these.
using call_pauses = std::map<std::uint64_t, endpoint_pause>;

struct selection_request {
    time_point now;
    replica_ids tried{};
    replica_ids full{}; // they have no free connection
    const call_pauses* own_pauses = nullptr;
    int previous_family = 0; // the `address_family` to avoid, unless it is zero
};

/// Selects the replica for an attempt. It does no I/O, reads no clock and takes no lock.
///
/// It prefers, in this order, a replica that is not paused, not tried by the call, not ejected, not full, and of
/// another address family than the previous one. A replica whose probe is due counts as not ejected for the first
/// attempt of a round, so that the call can still fail over. Among equals:
///
/// - `in_order` takes the first, and `round_robin` the next in rotation.
/// - `fastest` compares the next in rotation with a random one, by latency * (in flight + 1) / (success rate)^2. If
///   the first costs r times as much, it is taken with probability 1 / r^2, and at least 1%, so that its estimates
///   are renewed. It is not taken if it is also the busier one.
class load_balancer {
public:
    explicit load_balancer(replica_choice choice) noexcept : choice_{choice} {}

    /// Randomised, since otherwise every process would send its first call to the same replica.
    void start_at(std::uint64_t index) noexcept { next_index_ = static_cast<std::uint32_t>(index); }

    /// Returns an index in `all`, which must not be empty, or none if the preferred replicas are full.
    [[nodiscard]] std::optional<std::size_t> select(const replica_states& all, const selection_request& request);
    /// Whether `select` would return an index.
    [[nodiscard]] bool can_select(const replica_states& all, const selection_request& request) const noexcept;

    static void record_success(replica_state& replica, duration latency) noexcept;
    static void record_error(replica_state& replica) noexcept;

private:
    [[nodiscard]] unsigned get_rank(const replica_state& replica, const selection_request& request) const noexcept;
    /// The first index in rotation that has the lowest rank.
    [[nodiscard]] std::size_t find_best(const replica_states& all, const selection_request& request) const noexcept;
    [[nodiscard]] bool prefers_rival(const replica_state& first, const replica_state& rival) noexcept;

    replica_choice choice_;
    std::size_t next_index_ = 0;
    std::minstd_rand random_; // not seeded, so that runs on virtual time repeat
};

} // namespace ASIO_RETRY_NAMESPACE::detail
