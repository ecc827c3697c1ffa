#include "load_balancer.hpp"

#include <algorithm>
#include <cmath>

namespace ASIO_RETRY_NAMESPACE::detail {
namespace {

/// Added to each latency sample. Smaller differences come from scheduling, and not from the replica.
constexpr std::chrono::duration<double> latency_noise = std::chrono::microseconds{500};
constexpr double min_success_rate = 0.001;
constexpr double min_selection_probability = 0.01;
/// A prime, so that the search for a rival visits every index. It is large, so that the search leaves a run of
/// ejected replicas at once.
constexpr std::uint64_t search_stride = 2'654'435'761;

/// The bits of a rank. The lowest rank is preferred.
enum rank_bit : std::uint8_t {
    same_family = 1,
    is_full = 2,
    is_ejected = 4,
    awaits_probe = 8, // which is not due
    has_hung = 16,
    is_tried = 32,
    is_paused = 64,
    is_paused_for_call = 128,
};

} // namespace

unsigned load_balancer::get_rank(const replica_state& replica, const selection_request& request) const noexcept {
    unsigned rank = 0;
    if (request.previous_family != 0 && !request.tried.empty() &&
        replica.value->address_family == request.previous_family)
        rank |= same_family;
    if (std::ranges::binary_search(request.full, replica.id)) rank |= is_full;
    if (replica.is_ejected && request.now < replica.probe_at) {
        rank |= replica.last_timeout > duration::zero() ? has_hung : awaits_probe;
    } else if (replica.is_ejected && !request.tried.empty() && choice_ != replica_choice::in_order) {
        rank |= is_ejected;
    }
    if (std::ranges::binary_search(request.tried, replica.id)) rank |= is_tried;
    if (request.now < replica.pause.until) rank |= is_paused;
    if (request.own_pauses != nullptr && request.own_pauses->contains(replica.id)) rank |= is_paused_for_call;
    return rank;
}

std::size_t load_balancer::find_best(const replica_states& all, const selection_request& request) const noexcept {
    const std::size_t start = choice_ == replica_choice::in_order ? 0 : next_index_ % all.size();
    std::size_t best = start;
    unsigned best_rank = get_rank(*all[best], request);
    for (std::size_t offset = 1; offset < all.size() && best_rank != 0; ++offset) {
        const std::size_t index = (start + offset) % all.size();
        const unsigned rank = get_rank(*all[index], request);
        // A hedge that has to repeat a replica takes the least busy.
        const bool is_less_busy =
            rank == best_rank && rank >= is_tried && all[index]->in_flight < all[best]->in_flight;
        if (rank >= best_rank && !is_less_busy) continue;
        best = index;
        best_rank = rank;
    }
    return best;
}

bool load_balancer::can_select(const replica_states& all, const selection_request& request) const noexcept {
    return !std::ranges::binary_search(request.full, all[find_best(all, request)]->id);
}

std::optional<std::size_t> load_balancer::select(const replica_states& all, const selection_request& request) {
    const std::size_t first = find_best(all, request);
    const unsigned rank = get_rank(*all[first], request);
    if ((rank & is_full) != 0) return std::nullopt;
    if (request.tried.empty()) next_index_ = first + 1; // or a failing replica would skew the rotation
    if (choice_ != replica_choice::fastest || all.size() == 1 || all[first]->is_ejected || rank >= is_tried)
        return first;

    const std::size_t other_count = all.size() - 1;
    for (std::uint64_t offset = random_(), step = 0; step < other_count; ++step, offset += search_stride) {
        const std::size_t rival = (first + 1 + static_cast<std::size_t>(offset % other_count)) % all.size();
        if (!all[rival]->is_ejected && get_rank(*all[rival], request) == rank)
            return prefers_rival(*all[first], *all[rival]) ? rival : first;
    }
    return first;
}

bool load_balancer::prefers_rival(const replica_state& first, const replica_state& rival) noexcept {
    const bool has_latencies = first.typical_latency > 0 && rival.typical_latency > 0;
    const double success_ratio = rival.success_rate / first.success_rate;
    const double cost_ratio = (has_latencies ? first.typical_latency / rival.typical_latency : 1) * success_ratio *
                              success_ratio * static_cast<double>(first.in_flight + 1) /
                              static_cast<double>(rival.in_flight + 1);
    if (cost_ratio <= 1) return false;
    const double probability = std::max(1 / (cost_ratio * cost_ratio), min_selection_probability);
    return first.in_flight > rival.in_flight ||
           static_cast<double>(random_()) >= probability * std::minstd_rand::modulus;
}

/// The mean is geometric, so that one costly request changes it little. A faster sample has the weight 1/2 and a
/// slower one 1/4, so that a replica that is rarely selected can recover.
void load_balancer::record_success(replica_state& replica, duration latency) noexcept {
    const double sample = (latency + latency_noise).count();
    double& mean = replica.typical_latency;
    const double root = mean > 0 ? std::sqrt(sample / mean) : 1;
    mean = mean > 0 ? mean * (root < 1 ? root : std::sqrt(root)) : sample;
    replica.success_rate += (1 - replica.success_rate) / 4;
}

void load_balancer::record_error(replica_state& replica) noexcept {
    replica.success_rate = std::max(replica.success_rate * 0.75, min_success_rate);
}

} // namespace ASIO_RETRY_NAMESPACE::detail
