#pragma once

#include <asio_retry/detail/core/guard_chain.hpp>
#include <asio_retry/detail/runtime/call_executor.hpp>
#include <asio_retry/time.hpp>

#include <memory>

namespace ASIO_RETRY_NAMESPACE::detail {

class timer_list;
class timer_notifier;
struct policy_data;

/// A timer that calls `on_expiry` on a call's executor, at a due time or when woken. `set` and `clear` do not
/// allocate. It does not count as outstanding work, since the coroutine that owns it does.
class intrusive_timer {
public:
    intrusive_timer(const intrusive_timer&) = delete;
    intrusive_timer& operator=(const intrusive_timer&) = delete;

protected:
    intrusive_timer() noexcept {} // NOLINT(modernize-use-equals-default): it is in every call, and seldom used
    ~intrusive_timer() { clear(); }

    /// `where` must remain unchanged until `clear`. An expiry from an earlier `set` may still be delivered.
    void set(const call_executor& where, time_point due);
    /// `on_expiry` is not called after this returns.
    void clear() noexcept {
        if (is_set()) clear_now();
    }
    [[nodiscard]] bool is_set() const noexcept { return list_ != nullptr; }

    /// Stores the due time for a later `set`. The timer must not be set.
    void store_due_time(time_point due) noexcept { due_ = due; }
    [[nodiscard]] time_point due() const noexcept { return due_; }

    /// Both require `is_set()`. The waker, or a stop request, expires the timer from any thread until `clear`.
    [[nodiscard]] std::shared_ptr<waker> get_waker();
    void expire_on_stop(const policy_data& retry_policy);

private:
    friend timer_list;
    friend timer_notifier;

    virtual void on_expiry() = 0;
    /// Called instead of `on_expiry` when the execution context shuts down.
    virtual void abandon() noexcept {}
    void clear_now() noexcept;

    timer_list* list_ = nullptr;
    // The remaining members are guarded by the mutex of `list_`.
    timer_notifier* notifier_ = nullptr; // created lazily, and owns itself until `detach`
    const asio::any_io_executor* executor_;
    time_point due_;
    intrusive_timer* next_;
    intrusive_timer** pointer_to_this_; // null while the timer is in `timer_list::sorted_`
};

} // namespace ASIO_RETRY_NAMESPACE::detail
