#include "../core/policy_data.hpp"
#include "../support/recycled.hpp"

#include <asio_retry/detail/runtime/call_runtime.hpp>

#include ASIO_RETRY_DETAIL_ASIO(dispatch.hpp)
#include ASIO_RETRY_DETAIL_ASIO(post.hpp)

#include <memory>

namespace ASIO_RETRY_NAMESPACE::detail {

/// The handler in the caller's cancellation slot. It or the call may be destroyed first, and then unlinks the
/// other.
class call_runtime::listener {
public:
    explicit listener(call_runtime* owner) : owner_{owner} {
        if (owner->strand_.is_active()) link_ = std::make_shared<strand_link>(owner, owner->executor());
    }
    listener(const listener&) = delete;
    listener& operator=(const listener&) = delete;
    ~listener() {
        owner_->listener_ = nullptr;
        if (link_) link_->owner = nullptr;
    }

    void operator()(asio::cancellation_type type) {
        call_runtime& owner = *owner_;
        const auto record_type = [&] {
            owner.cancelled_.fetch_or(static_cast<std::uint8_t>(type), std::memory_order_release);
        };
        if (!link_) {
            record_type();
            return owner.forward_cancellations();
        }
        // The caller emits outside the strand. After `record_type` the call may end on another thread, so
        // everything is copied first.
        const std::shared_ptr<strand_link> link = link_;
        record_type();
        asio::dispatch(link->strand, [link] {
            if (link->owner != nullptr) link->owner->forward_cancellations();
        });
    }

private:
    /// It has a copy of the strand, since attempts modify the coroutine's executor while another thread emits.
    struct strand_link {
        call_runtime* owner;
        asio::any_io_executor strand;
    };

    call_runtime* owner_;
    std::shared_ptr<strand_link> link_; // null unless the call has made a strand
};

/// The suspended coroutine, and the timer that resumes it.
class call_runtime::waiter final : intrusive_timer, public recycled<waiter> {
public:
    using intrusive_timer::store_due_time;

    /// With `has_wakers` false the wait may end, on another thread, before this returns.
    void begin_wait(const call_executor& where, bool has_wakers) {
        has_wakers = has_wakers && call != nullptr;
        set(where, due());
        if (!has_wakers) return;
        if (is_for_guard) call->wake_when_ready(get_waker());
        if (!has_seen_stop_ && call->get_policy().stop.stop_possible()) expire_on_stop(call->get_policy());
    }

    [[nodiscard]] bool is_zero_delay() const noexcept { return due() == next_action::at_once; }

    void wake() {
        if (is_set()) get_waker()->wake();
    }

    stored_handler handler;
    const call_state* call = nullptr;
    bool is_for_guard = false;

private:
    void on_expiry() override {
        clear();
        // A stop ends only one wait, since some waits continue in spite of it.
        has_seen_stop_ = call != nullptr && call->get_policy().stop.stop_requested();
        stored_handler::handle{handler}();
    }

    void abandon() noexcept override { static_cast<void>(stored_handler::handle{handler}); }

    bool has_seen_stop_ = false;
};

call_runtime::waiter& call_runtime::get_waiter() { return *(waiter_ != nullptr ? waiter_ : waiter_ = new waiter); }

stored_handler& call_runtime::get_handler() { return get_waiter().handler; }

void call_runtime::destroy_waiter() noexcept { delete std::exchange(waiter_, nullptr); }

ASIO_RETRY_DETAIL_HOT bool call_runtime::take_over() {
    if (where_.executor == nullptr) where_ = call_executor::of(*fields_.executor);
    cancellation_scope* const outer = cancellation_scope::at(fields_.link());
    bool enters_strand = false;
    if (where_.needs_strand && fields_.executor != nullptr) {
        enters_strand = strand_.replace(*fields_.executor, where_);
        posts_ = !enters_strand;
        where_.strand_owner = this;
    } else {
        if (outer != nullptr) where_.strand_owner = outer->strand_owner();
        posts_ = where_.runs_here != nullptr && !where_.is_current(); // the caller has gone to a foreign thread
    }

    forwarded_ = static_cast<std::uint8_t>(get_effective_cancellation(fields_));
    cancelled_.store(forwarded_, std::memory_order_relaxed);
    asio::cancellation_slot caller_slot = fields_.state->slot();
    if (caller_slot.is_connected()) listener_ = &caller_slot.emplace<listener>(this);
    taken_over_ = true;
    caller_parent_slot_ = std::exchange(*fields_.parent_slot, {});
    caller_state_ = std::exchange(*fields_.state, {});
    caller_throws_ = *fields_.throws_if_cancelled;

    if (outer != nullptr) outer->relocate_throw_flag(fields_.throws_if_cancelled, &caller_throws_);
    return enters_strand;
}

asio::awaitable<void> call_runtime::async_take_over() {
    if (take_over()) co_await strand_entry();
    if (must_pause()) co_await pause();
}

ASIO_RETRY_DETAIL_HOT void call_runtime::restore_caller_state() noexcept {
    if (listener_ != nullptr) caller_state_.slot().clear(); // a live listener implies a live slot
    *fields_.parent_slot = caller_parent_slot_;
    *fields_.state = caller_state_;
    *fields_.throws_if_cancelled = caller_throws_;
    if (auto* const outer = cancellation_scope::at(fields_.link())) {
        outer->relocate_throw_flag(&caller_throws_, fields_.throws_if_cancelled);
    }
}

// Forwards only new types. Each attempt repeats signals on its own timer, so nested calls do not multiply them.
void call_runtime::forward_cancellations() {
    const asio::cancellation_type types = cancelled();
    if (std::exchange(forwarded_, static_cast<std::uint8_t>(types)) == static_cast<std::uint8_t>(types)) return;
    wake();
    if (target_ != nullptr) target_->cancel(types);
}

ASIO_RETRY_DETAIL_HOT bool call_runtime::start_cancellable(attempt_scope& scope) {
    if (!taken_over_) {
        // Nothing can interrupt it. Its slot marks the coroutines that it spawns and awaits, which share its
        // permits.
        scope.install_state(nullptr, *fields_.throws_if_cancelled, cancellation_scope::repeats::on_request);
        return true;
    }
    scope.install_state(&where_, caller_throws_, scope.pace());
    target_ = &scope;
    if (forwarded_ != 0) scope.cancel(cancelled());
    return !scope.was_interrupted();
}

void call_runtime::plan_wait(time_point until) {
    get_waiter().store_due_time(until);
    waits_ = true;
}

bool call_runtime::plan_wait(const call_state& waiting, const next_action& next) {
    plan_wait(next.until);
    waiter_->call = &waiting;
    waiter_->is_for_guard = next.action == next_action::kind::wait_for_guard;
    return waiter_->is_for_guard || waiting.get_policy().stop.stop_possible();
}

void call_runtime::begin_pause() {
    const bool only_posts = std::exchange(posts_, false);
    waits_ = waits_ && only_posts;
    if (only_posts || waiter_->is_zero_delay())
        return asio::post(executor(), stored_handler::handle{waiter_->handler});

    if (where_.executor == nullptr) where_ = call_executor::of(*fields_.executor);
    waiter_->begin_wait(where_, taken_over_);
}

void call_runtime::wake() {
    if (waiter_ != nullptr) waiter_->wake();
}

} // namespace ASIO_RETRY_NAMESPACE::detail
