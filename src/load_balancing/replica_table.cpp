#include "replica_table.hpp"

#include "../support/escape.hpp"
#include "../support/validation.hpp"

#include <asio_retry/detail/platform/fork.hpp>

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace ASIO_RETRY_NAMESPACE::detail {
namespace {

constexpr duration pause_probe_interval = std::chrono::seconds{1};

} // namespace

std::shared_ptr<replica_table> make_replica_table(const replica_options& options) {
    return std::make_shared<replica_table>(options);
}

void replace_replicas(replica_table& table, const replica_values& values) { table.replace(values); }

std::vector<replica_reading> read_replicas(const replica_table& table) { return table.read(); }

void listen_to_replicas(replica_table& table, const std::shared_ptr<replica_listener>& listener) {
    table.listen(listener);
}

void add_change_listener(replica_table& table, const shared_function<void(const replica_event&)>& listener) {
    table.change_listeners.add(listener);
}

std::string describe_replica_change(std::string_view name, const failure* cause, duration ejected_for) {
    return "replica " + std::string{name} +
           (cause == nullptr
                ? " restored"
                : " ejected for " + format_duration(ejected_for) + ": " + escape_text(cause->message()));
}

replica_table::replica_table(const replica_options& options) : balancer_{options.choice}, detector_{options} {
    check_at_least("replica_options.eject_after", options.eject_after, 1);
    if (options.choice < replica_choice::fastest || options.choice > replica_choice::in_order) {
        reject("replica_options.choice", "fastest, round_robin or in_order", static_cast<int>(options.choice));
    }
}

void replica_table::replace(const replica_values& values) {
    if (values.empty()) throw std::invalid_argument{"asio_retry: a replica_set needs a replica, got an empty list"};
    const std::scoped_lock replace_lock{replacing_};
    replica_states list = match(values);
    replica_states sorted_list = list;
    std::ranges::sort(sorted_list);
    {
        const std::scoped_lock lock{mutex_};
        all_.swap(list);
    }
    std::erase_if(list, [&](const auto& old) { return std::ranges::binary_search(sorted_list, old); });
    for (const auto& removed : list) removed->is_removed = true;
    for (const auto& listener : get_listeners()) {
        for (const auto& removed : list) listener->replica_removed(removed->id);
        listener->replicas_replaced();
    }
}

/// The new list, in which a value that is already here keeps its state.
replica_states replica_table::match(const replica_values& values) {
    const auto in_order = [](const replica_value* a, const replica_value* b) { return a->precedes(*b); };
    // The state of each value, until it has been listed.
    std::multimap<const replica_value*, std::shared_ptr<replica_state>, decltype(in_order)> known;
    for (const auto& one : all_) known.emplace(one->value.get(), one);

    replica_states matched;
    for (const auto& given : values) {
        const auto [first, last] = known.equal_range(given.get());
        const auto found = std::find_if(first, last, [&](const auto& one) { return one.first->equals(*given); });
        if (found != last) {
            if (found->second) matched.push_back(std::move(found->second));
            continue;
        }
        replica_state& added = *matched.emplace_back(std::make_shared<replica_state>());
        added.id = given->id = ++last_id_;
        given->name = escape_text(remove_credentials(given->name));
        if (given->name.empty()) given->name = '#' + std::to_string(added.id);
        added.value = given;
        known.emplace_hint(last, given.get(), nullptr);
    }
    return matched;
}

std::vector<replica_reading> replica_table::read() const {
    std::vector<replica_reading> readings;
    const std::scoped_lock lock{mutex_};
    readings.reserve(all_.size());
    for (const auto& one : all_)
        readings.push_back({one->value, one->is_ejected, one->in_flight, one->successes.get_mean_latency()});
    return readings;
}

std::pair<std::shared_ptr<const replica_value>, std::size_t> replica_table::get_first_and_count() const {
    const std::scoped_lock lock{mutex_};
    return {all_.empty() ? nullptr : all_.front()->value, all_.size()};
}

void replica_table::listen(const std::shared_ptr<replica_listener>& listener) {
    const std::scoped_lock lock{mutex_};
    std::erase_if(listeners_, [](const auto& one) { return one.expired(); });
    listeners_.push_back(listener);
}

std::vector<std::shared_ptr<replica_listener>> replica_table::get_listeners() const {
    std::vector<std::shared_ptr<replica_listener>> alive;
    const std::scoped_lock lock{mutex_};
    alive.reserve(listeners_.size());
    for (const auto& weak : listeners_) {
        if (auto listener = weak.lock()) alive.push_back(std::move(listener));
    }
    return alive;
}

bool replica_table::is_any_unpaused(time_point now) const noexcept {
    return std::ranges::any_of(all_, [&](const auto& one) { return one->pause.until <= now; });
}

std::optional<endpoint_pause> replica_table::find_pause(const call_pauses& own, time_point now) const {
    const std::scoped_lock lock{mutex_};
    if (all_.empty()) return std::nullopt;
    endpoint_pause shortest{never, never, own.empty() ? next_pause_probe_ : never, pause_probe_count_ > 0};
    for (const auto& one : all_) {
        endpoint_pause pause = now < one->pause.until ? one->pause : endpoint_pause{};
        if (const auto found = own.find(one->id); found != own.end()) pause.extend(found->second);
        if (pause.until <= now) return std::nullopt;
        shortest.until = std::min(shortest.until, pause.until);
        shortest.requested_until = std::min(shortest.requested_until, pause.requested_until);
    }
    return shortest;
}

void replica_table::wake_when_resumed(const std::shared_ptr<waker>& waiting, time_point now) {
    std::unique_lock lock{mutex_};
    if (!is_any_unpaused(now)) return paused_calls_.add(waiting);
    lock.unlock();
    waiting->wake();
}

void replica_table::pause_replica(const replica_use& use, const endpoint_pause& pause, time_point now) {
    const std::scoped_lock lock{mutex_};
    if (now >= use.replica->pause.until) {
        use.replica->pause = {};
        next_pause_probe_ = add_saturating(now, pause_probe_interval);
    }
    use.replica->pause.extend(pause);
}

bool replica_table::can_acquire(const selection_request& request) const {
    const std::scoped_lock lock{mutex_};
    return balancer_.can_select(all_, request);
}

void replica_table::seed_ejections(replica_state& replica) const noexcept {
    replica.ejections.seed(seed_.value_or(0) + (replica.id << 32U));
}

replica_use replica_table::acquire(const selection_request& request, clock time) {
    const std::scoped_lock lock{mutex_};
    if (all_.empty()) return {};
    // Once in each process, so that forked workers differ in their first replica and in their jitter.
    if (!seed_ || seed_generation_ != get_fork_generation()) {
        balancer_.start_at(seed_.emplace(time.new_seed()));
        seed_generation_ = get_fork_generation();
        for (const auto& one : all_) seed_ejections(*one);
    }
    const std::optional<std::size_t> index = balancer_.select(all_, request);
    if (!index) return {};
    replica_use use = outlier_detector::begin_use(all_[*index], request.now);
    if (!use.replica->ejections.is_seeded()) seed_ejections(*use.replica);
    use.is_pause_probe = request.now < use.replica->pause.until;
    if (use.is_pause_probe) {
        next_pause_probe_ = add_saturating(request.now, pause_probe_interval);
        ++pause_probe_count_;
    }
    ++use.replica->in_flight;
    ++in_flight_;
    return use;
}

void replica_table::release(const replica_use& use) noexcept {
    const std::scoped_lock lock{mutex_};
    --use.replica->in_flight;
    --in_flight_;
    if (use.is_pause_probe) --pause_probe_count_;
}

bool replica_table::record_result(replica_use& use, replica_result result, const attempt_classification& attempt) {
    using enum replica_result;
    const time_point now = attempt.ended_at;
    std::unique_lock lock{mutex_};
    replica_state& replica = *use.replica;
    if (result == timed_out || result == overtaken) {
        success_history& history = replica.successes.empty() ? successes_ : replica.successes;
        if (history.is_short_timeout(attempt.latency, now, in_flight_ > 1)) {
            // A replica that always loses has no latency sample, so only its error rate shows that it is slow.
            if (result == overtaken) load_balancer::record_error(replica);
            result = unknown;
        }
        use.timeout = attempt.latency;
    } else {
        use.success_count = replica.success_count;
    }
    if (result == unknown) {
        outlier_detector::ignore_result(use, now);
        return false;
    }
    if (result == succeeded) {
        load_balancer::record_success(replica, attempt.latency);
        replica.successes.record_success(attempt.latency, now);
        successes_.record_success(attempt.latency, now);
    }
    if (result == client_error) load_balancer::record_error(replica);
    if (result > client_error) return true;

    const bool is_restored = outlier_detector::record_success(use);
    if (is_restored) replica.success_rate = 1;
    if (use.is_pause_probe && attempt.endpoint_retry_after == duration::zero()) {
        // The pauses applied to particular requests. A replica that is overloaded will send another.
        for (const auto& one : all_) one->pause = {};
        const waker_list waiting = std::exchange(paused_calls_, {});
        lock.unlock();
        waiting.wake_all();
    } else {
        lock.unlock();
    }
    if (is_restored) change_listeners.notify({*replica.value});
    return false;
}

void replica_table::record_failure(const replica_failure& failed, bool is_confirmed, time_point now) {
    std::unique_lock lock{mutex_};
    replica_state& replica = *failed.use.replica;
    if (!is_confirmed && is_poison_request(failed.failing_since, successes_.get_last_success_time()))
        return outlier_detector::ignore_result(failed.use, now);
    load_balancer::record_error(replica);
    const bool was_ejected = replica.is_ejected;
    if (!detector_.record_failure(failed.use, is_confirmed, all_, now)) return;
    const duration ejected_for = replica.ejected_for;
    lock.unlock();
    for (const auto& listener : get_listeners()) listener->replica_ejected(replica.id);
    if (!was_ejected) change_listeners.notify({*replica.value, &failed.cause, ejected_for});
}

void replica_table::ignore_failure(const replica_use& use, time_point now) {
    const std::scoped_lock lock{mutex_};
    outlier_detector::ignore_result(use, now);
}

failover_candidates replica_table::find_candidates(replica_ids tried, bool accepts_hung, time_point now) const {
    const std::scoped_lock lock{mutex_};
    const auto is_paused = [&](const auto& one) { return now < one->pause.until; };
    const auto is_unavailable = [&](const auto& one) { return one->is_ejected || is_paused(one); };
    accepts_hung = accepts_hung || std::ranges::all_of(all_, is_unavailable);
    const bool has_untried = std::ranges::any_of(all_, [&](const auto& one) {
        const bool has_hung = one->is_ejected && now < one->probe_at && one->last_timeout > duration::zero();
        return !is_paused(one) && (accepts_hung || !has_hung) && !std::ranges::binary_search(tried, one->id);
    });
    return {all_.size(), has_untried, !has_untried && std::ranges::any_of(all_, is_paused)};
}

} // namespace ASIO_RETRY_NAMESPACE::detail
