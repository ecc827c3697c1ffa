#include "connection_store.hpp"

#include <asio_retry/detail/platform/entropy.hpp>
#include <asio_retry/detail/platform/fork.hpp>
#include <asio_retry/detail/support/saturating.hpp>
#include <asio_retry/now.hpp>

#include <algorithm>
#include <utility>

namespace ASIO_RETRY_NAMESPACE::detail {

namespace {

constexpr int default_max_idle_total = 256;

/// Removes a context's connections from every pool before its services are destroyed. It owns the stores, so
/// shutdown waits for a store that another thread is closing.
class store_registry final : public asio::execution_context::service {
public:
    using key_type = store_registry;
    static inline asio::execution_context::id id;

    explicit store_registry(asio::execution_context& context) : service{context} {}

    void add(std::shared_ptr<connection_store> store) {
        const std::scoped_lock lock{mutex_};
        if (stores_.size() == stores_.capacity())
            std::erase_if(stores_, [](auto& one) { return one->is_closed(); });
        stores_.push_back(std::move(store));
    }

private:
    void shutdown() override {
        for (const auto& store : stores_) store->remove_context(context());
    }

    std::mutex mutex_;
    std::vector<std::shared_ptr<connection_store>> stores_;
};

} // namespace

template <class Match>
void connection_store::close_at(std::uint64_t replica, const Match& matches) noexcept {
    const auto found = replicas_.find(replica);
    if (found == replicas_.end()) return;
    idle_count_ -= std::erase_if(found->second.idle, [&](const owned& one) { return matches(*one); });
    if (found->second.is_unused()) replicas_.erase(found);
}

template <class Match>
void connection_store::close_where(const Match& matches) noexcept {
    for (auto next = replicas_.begin(); next != replicas_.end();) close_at(next++->first, matches);
}

connection_store::context_state::context_state(const asio::any_io_executor& given)
    : timer{given}, executor{asio::prefer(given, asio::execution::outstanding_work_t::untracked)} {}

connection_store::connection_store(const pool_options& options, std::weak_ptr<replica_table> table)
    : options_{options}, max_idle_total_{static_cast<std::size_t>(
                             options.max_idle_total.value_or(std::max(default_max_idle_total, options.max_idle)))},
      limiter_{options.max_open ? std::make_shared<connection_limiter>(*options.max_open) : nullptr},
      table_{std::move(table)} {}

leased_resource::pointer connection_store::acquire_idle(std::uint64_t replica,
                                                        const asio::execution_context& context, time_point now) {
    while (pooled_connection* const connection = pop_newest_idle(replica, context).release()) {
        connection->owner_ = shared_from_this();
        leased_resource::pointer leased{connection};
        if (connection->fork_generation_ != get_fork_generation()) continue; // the parent process may be using it
        if (now < std::min(connection->stale_at_, add_saturating(connection->idle_since_, options_.idle_timeout)) &&
            connection->is_idle_and_open()) {
            return leased;
        }
    }
    return nullptr;
}

connection_store::owned connection_store::pop_newest_idle(std::uint64_t replica,
                                                          const asio::execution_context& context) {
    const std::scoped_lock lock{mutex_};
    const auto found = replicas_.find(replica);
    if (found == replicas_.end()) return nullptr;
    std::vector<owned>& idle = found->second.idle;
    const auto newest =
        std::find_if(idle.rbegin(), idle.rend(), [&](const owned& one) { return one->context_ == &context; });
    if (newest == idle.rend()) return nullptr;
    owned taken = std::move(*newest);
    idle.erase(std::next(newest).base());
    --idle_count_;
    ++found->second.leased;
    return taken;
}

leased_resource::pointer connection_store::acquire_new(owned unopened, const replica_state& replica,
                                                       const asio::any_io_executor& executor, time_point now) {
    asio::execution_context& context = asio::query(executor, asio::execution::context);
    unopened->owner_ = shared_from_this();
    unopened->context_ = &context;
    unopened->replica_ = replica.id;
    unopened->fork_generation_ = get_fork_generation();
    const auto max_jitter = static_cast<std::uint64_t>(options_.max_age.count() / 5);
    const duration jitter{static_cast<duration::rep>(generate_seed() % (max_jitter + 1))};
    unopened->stale_at_ = unopened->expires_at_ = add_saturating(now, options_.max_age - jitter);

    std::unique_lock lock{mutex_};
    const bool is_new_context = contexts_.try_emplace(&context, executor).second;
    replica_connections& replica_entry = replicas_[replica.id];
    replica_entry.is_removed = replica.is_removed; // `replica_removed` may have run while there was no entry
    ++replica_entry.leased;
    trim(replica_entry);
    lock.unlock();

    leased_resource::pointer leased{unopened.release()};
    if (is_new_context) asio::use_service<store_registry>(context).add(shared_from_this());
    return leased;
}

// NOLINTNEXTLINE(bugprone-exception-escape): only when out of memory
void connection_store::release_connection(owned leased) noexcept {
    const std::uint64_t replica = leased->replica_;
    const std::shared_ptr<waker> task = std::move(leased->task_waker_);
    if (!std::exchange(leased->is_reusable_, false)) leased.reset();
    std::unique_lock lock{mutex_};
    const auto found = replicas_.find(replica);
    replica_connections& replica_entry = found->second;
    --replica_entry.leased;
    if (task) std::erase(replica_entry.tasks, task);
    if (leased && !replica_entry.is_removed) add_idle(replica_entry, std::move(leased));
    if (replica_entry.is_unused()) replicas_.erase(found);
    if (idle_count_ > max_idle_total_) {
        // A search costs far less than the connection that it closes.
        const pooled_connection* const oldest = find_oldest_idle(nullptr);
        close_at(oldest->replica_, [&](const pooled_connection& one) { return &one == oldest; });
    }
    lock.unlock();
    leased.reset(); // before its slot is free
    if (task && limiter_) limiter_->release_slot(replica);
}

bool connection_store::try_add_task(pooled_connection& leased, std::shared_ptr<waker> task, int max_task_count) {
    std::unique_lock lock{mutex_};
    replica_connections& replica_entry = replicas_.at(leased.replica_);
    if (is_closed_ || replica_entry.is_removed ||
        std::cmp_greater_equal(replica_entry.tasks.size(), std::min(max_task_count, options_.max_idle)))
        return false;
    leased.task_waker_ = replica_entry.tasks.emplace_back(std::move(task));
    lock.unlock();
    if (limiter_) limiter_->share_slot(leased.replica_);
    return true;
}

bool connection_store::is_at_max_open(const pooled_connection& leased) {
    const std::scoped_lock lock{mutex_};
    return options_.max_open && std::cmp_greater_equal(replicas_.at(leased.replica_).leased, *options_.max_open);
}

void connection_store::record_drain_start(const pooled_connection& leased, time_point now) {
    const std::scoped_lock lock{mutex_};
    auto& starts = replicas_.at(leased.replica_).drain_starts;
    starts = {starts.back(), now};
}

time_point connection_store::get_previous_drain_start(std::uint64_t replica) {
    const std::scoped_lock lock{mutex_};
    const auto found = replicas_.find(replica);
    const bool has_two_tasks = found != replicas_.end() && found->second.tasks.size() >= 2;
    return has_two_tasks ? found->second.drain_starts.front() : time_point::min();
}

void connection_store::record_connect_error(const failure& failed, time_point now) const {
    if (const auto table = table_.lock()) table->connect_error.record(failed, now);
}

asio::any_io_executor connection_store::find_executor(const asio::execution_context& context) {
    const std::scoped_lock lock{mutex_};
    const auto found = contexts_.find(&context);
    return found != contexts_.end() ? found->second.executor : asio::any_io_executor{};
}

void connection_store::add_idle(replica_connections& replica_entry, owned leased) {
    const auto context_entry = contexts_.find(leased->context_);
    if (context_entry == contexts_.end()) return;
    pooled_connection& connection = *replica_entry.idle.emplace_back(std::move(leased));
    connection.idle_sequence_ = ++last_idle_sequence_;
    ++idle_count_;
    if (!context_entry->second.is_waiting) schedule_expiry(context_entry->second, connection);
    trim(replica_entry);
}

void connection_store::schedule_expiry(context_state& context_entry, const pooled_connection& first) {
    context_entry.is_waiting = true;
    context_entry.timer.wait(add_saturating(first.idle_since_, options_.idle_timeout),
                             [weak = weak_from_this(), at = first.context_] {
                                 if (const auto store = weak.lock()) store->close_expired(at);
                             });
}

void connection_store::close_expired(const asio::execution_context* context) {
    const std::scoped_lock lock{mutex_};
    const auto context_entry = contexts_.find(context);
    if (context_entry == contexts_.end()) return;
    context_entry->second.is_waiting = false;
    const time_point time = now(context_entry->second.executor);
    close_where([&](const pooled_connection& one) {
        return one.context_ == context && time >= add_saturating(one.idle_since_, options_.idle_timeout);
    });
    if (const pooled_connection* const next = find_oldest_idle(context))
        schedule_expiry(context_entry->second, *next);
}

void connection_store::trim(replica_connections& replica_entry) noexcept {
    const auto too_many = [&] {
        return std::cmp_greater(replica_entry.idle.size(), options_.max_idle) ||
               (options_.max_open &&
                std::cmp_greater(replica_entry.idle.size() + replica_entry.leased, *options_.max_open));
    };
    for (; !replica_entry.idle.empty() && too_many(); --idle_count_)
        replica_entry.idle.erase(replica_entry.idle.begin());
}

const pooled_connection* connection_store::find_oldest_idle(const asio::execution_context* context) const noexcept {
    const pooled_connection* oldest = nullptr;
    for (const auto& [id, replica_entry] : replicas_) {
        const auto first = std::ranges::find_if(
            replica_entry.idle, [&](const owned& one) { return context == nullptr || one->context_ == context; });
        if (first != replica_entry.idle.end() &&
            (oldest == nullptr || (*first)->idle_sequence_ < oldest->idle_sequence_))
            oldest = first->get();
    }
    return oldest;
}

void connection_store::close_idle_since(std::uint64_t replica, time_point since) noexcept {
    const std::scoped_lock lock{mutex_};
    close_at(replica, [&](const pooled_connection& one) { return one.idle_since_ <= since; });
}

void connection_store::replica_ejected(std::uint64_t id) noexcept { close_idle_since(id, never); }

void connection_store::replica_removed(std::uint64_t id) noexcept {
    const std::scoped_lock lock{mutex_};
    const auto found = replicas_.find(id);
    if (found == replicas_.end()) return;
    found->second.is_removed = true;
    for (const auto& task : found->second.tasks) task->wake();
    close_at(id, [](const pooled_connection& /*any*/) { return true; });
}

void connection_store::replicas_replaced() noexcept {
    if (limiter_) limiter_->notify_front();
}

bool connection_store::close_idle() noexcept {
    const std::scoped_lock lock{mutex_};
    const bool had_any = idle_count_ > 0;
    close_where([](const pooled_connection& /*any*/) { return true; });
    return had_any;
}

void connection_store::remove_context(const asio::execution_context& context) noexcept {
    const std::scoped_lock lock{mutex_};
    close_where([&](const pooled_connection& one) { return one.context_ == &context; });
    contexts_.erase(&context);
}

void connection_store::close() noexcept {
    const std::scoped_lock lock{mutex_};
    close_where([](const pooled_connection& /*any*/) { return true; });
    for (const auto& [id, replica_entry] : replicas_) {
        for (const auto& task : replica_entry.tasks) task->wake();
    }
    contexts_.clear();
    is_closed_ = true;
}

} // namespace ASIO_RETRY_NAMESPACE::detail
