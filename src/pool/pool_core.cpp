
#include "../runtime/executor_node.hpp"
#include "../support/error_conditions.hpp"
#include "../support/validation.hpp"
#include "background_task.hpp"
#include "connection_store.hpp"
#include "pool_selector.hpp"

#include <asio_retry/detail/core/call_state.hpp>
#include <asio_retry/detail/platform/error_codes.hpp>
#include <asio_retry/detail/pool/pool_core.hpp>
#include <asio_retry/detail/runtime/attempt_scope.hpp>
#include <asio_retry/detail/runtime/call_runtime.hpp>

#include ASIO_RETRY_DETAIL_ASIO(error.hpp)

#include <algorithm>
#include <string>

namespace ASIO_RETRY_NAMESPACE::detail {

namespace {

void check_pool_options(const pool_options& options, const std::string& name) {
    check_at_least(name + ".max_open", options.max_open.value_or(1), 1);
    check_at_least(name + ".max_idle", options.max_idle, 0);
    check_at_least(name + ".max_idle_total", options.max_idle_total.value_or(0), 0);
    static_cast<void>(check_not_negative(options.idle_timeout, (name + ".idle_timeout").c_str()));
    static_cast<void>(check_not_negative(options.max_age, (name + ".max_age").c_str()));
    check_positive(options.open_timeout, (name + ".open_timeout").c_str());
}

/// Whether `code` reports a lost or unresponsive connection, as opposed to an error response.
bool is_dead_connection(const error_code& code) noexcept {
    using enum condition;
    return get_conditions(code).has({connection_lost, end_of_stream, timeout, unreachable});
}

/// A pooled attempt is a coroutine on an `any_io_executor`, so its node is the tag of that executor.
const executor_node& get_executor_node(attempt& current) noexcept {
    return static_cast<const executor_node&>(*get_state(current).node);
}

} // namespace

pool_core::pool_core(std::shared_ptr<replica_table> replicas, const pool_options& options, const char* options_name)
    : replicas_{std::move(replicas)}, open_timeout_{options.open_timeout},
      store_{std::make_shared<connection_store>(options, replicas_)} {
    check_pool_options(options, options_name);
    listen_to_replicas(*replicas_, store_);
}

pool_core::~pool_core() { store_->close(); }

void pool_core::begin_call(call_state& starting) const {
    const duration list_timeout = starting.has_time_limit() ? duration::max() : open_timeout_;
    starting.set_selector(
        store_->get_limiter()
            ? std::make_unique<pool_selector>(starting, replicas_, list_timeout, store_->get_limiter())
            : std::make_unique<replica_selector>(starting, replicas_, list_timeout));
    starting.allow_default_timeouts();
}

lease_context pool_core::make_lease_context(attempt& current) noexcept {
    return {&current, default_timeout{static_cast<attempt_scope*>(get_executor_node(current).scope)},
            get_state(current).owner->has_reached_server()};
}

pooled_connection* pool_core::try_acquire_idle(attempt& current) const {
    const attempt_state& state = get_state(current);
    const std::uint64_t replica = get_replica(current).id;
    const asio::execution_context& context =
        asio::query(get_executor_node(current).executor, asio::execution::context);
    state.lease->resource = store_->acquire_idle(replica, context, state.started_at);
    return static_cast<pooled_connection*>(state.lease->resource.get());
}

asio::awaitable<pooled_connection*> pool_core::async_acquire_drained(attempt& current) const {
    constexpr std::chrono::milliseconds max_drain_age{10};
    constexpr std::chrono::milliseconds poll_interval{1};
    const attempt_state& state = get_state(current);
    const time_point until = store_->get_previous_drain_start(get_replica(current).id) + max_drain_age;
    if (state.started_at >= until) co_return nullptr;
    call_runtime runtime;
    co_await runtime.attach();
    co_await runtime.async_take_over();
    for (time_point now = state.started_at; now < until; now = state.owner->now()) {
        runtime.plan_wait(now + poll_interval);
        co_await runtime.pause();
        if (state.interrupted != interruption::none) break;
        if (pooled_connection* const drained = try_acquire_idle(current)) co_return drained;
    }
    if (state.interrupted != interruption::none) throw system_error{asio::error::operation_aborted};
    co_return nullptr;
}

asio::awaitable<void> pool_core::async_open(attempt& current, std::unique_ptr<pooled_connection> unopened,
                                            asio::awaitable<void> connect) const {
    attempt_state& state = get_state(current);
    leased_resource::pointer connection =
        store_->acquire_new(std::move(unopened), static_cast<replica_lease*>(state.lease)->replica(),
                            get_executor_node(current).executor, state.started_at);
    return background_task::async_open(state, std::move(connection), std::move(connect),
                                       add_saturating(state.started_at, open_timeout_));
}

void pool_core::begin_opening(lease_context& lease) const {
    lease.current->blame(party::replica);
    get_state(*lease.current).annotations.is_opening = true;
    lease.limit.start(open_timeout_);
}

bool pool_core::try_free_descriptors(const std::exception& thrown) const {
    const error_code code = current_failure(thrown).code();
    return (matches_condition(code, std::errc::too_many_files_open) ||
            matches_condition(code, std::errc::too_many_files_open_in_system)) &&
           store_->close_idle();
}

void pool_core::end_opening(lease_context& lease) {
    attempt_state& state = get_state(*lease.current);
    lease.limit.stop();
    state.annotations.is_opening = false;
    state.blame(party::service);
}

void pooled_connection::mark_reusable(time_point now) noexcept {
    idle_since_ = now;
    is_reusable_ = now < stale_at_;
}

void pooled_connection::on_attempt_end(attempt_state& done, const operation_result& end) {
    const connection_use use = end_use();
    const time_point now = done.owner->now();
    const bool was_interrupted = done.interrupted != interruption::none;
    stale_at_ = std::min(expires_at_, add_saturating(now, use.max_idle_time));
    needs_drain_ = use.needs_drain && !was_interrupted && now < stale_at_;
    const bool is_kept = std::exchange(is_kept_on_failure, false) && !was_interrupted;
    if (!end.failed || end.type == operation_result::kind::not_ready || is_kept) {
        if (use.is_reusable && !use.needs_drain && !was_interrupted) mark_reusable(now);
        return;
    }

    // A healthy server, or a NAT, may drop an idle connection, so only a new connection's failure counts against
    // the replica.
    if (idle_sequence_ == 0 || use.has_response || done.annotations.has_progressed ||
        done.annotations.blame != party::service)
        return;
    const bool timed_out = done.interrupted == interruption::timeout || now >= done.deadline().value_or(never);
    if (was_interrupted ? timed_out : use.was_lost || is_dead_connection(end.failed->code())) {
        done.blame(party::nobody);
        owner_->close_idle_since(replica_, done.started_at);
    }
}

// NOLINTNEXTLINE(bugprone-exception-escape): only when out of memory
void pooled_connection::release() noexcept {
    if (std::exchange(needs_drain_, false)) {
        if (const asio::any_io_executor executor = owner_->find_executor(*context_))
            return background_task::start_drain(executor, pointer{this});
    }
    const std::shared_ptr<connection_store> owner = std::move(owner_);
    owner->release_connection(std::unique_ptr<pooled_connection>{this});
}

} // namespace ASIO_RETRY_NAMESPACE::detail
