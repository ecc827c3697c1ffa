#pragma once

#include "strand_cache.hpp"

#include <asio_retry/detail/runtime/intrusive_timer.hpp>
#include <asio_retry/detail/support/saturating.hpp>

#include ASIO_RETRY_DETAIL_ASIO(basic_waitable_timer.hpp)

#include <array>
#include <atomic>
#include <mutex>
#include <optional>
#include <set>

namespace ASIO_RETRY_NAMESPACE::detail {

/// The timers that one thread has set. Most are cleared before the shared timer next fires, so they are sorted only
/// then.
class alignas(64) timer_list {
public:
    void add(intrusive_timer& added, const asio::any_io_executor& executor, time_point due);
    void remove(intrusive_timer& removed) noexcept;
    [[nodiscard]] timer_notifier& get_notifier(intrusive_timer& one);

    /// Marks the timers that are due, and returns the time of the next.
    [[nodiscard]] time_point collect_due(time_point now);
    /// Notifies those timers. With `has_one_thread`, one whose executor is no strand expires inline.
    void expire_collected(bool has_one_thread);
    void abandon_all() noexcept;

private:
    struct by_time {
        [[nodiscard]] bool operator()(const intrusive_timer* a, const intrusive_timer* b) const noexcept {
            return a->due_ != b->due_ ? a->due_ < b->due_ : std::less{}(a, b);
        }
    };

    static void push(intrusive_timer*& first, intrusive_timer& added) noexcept;
    void unlink(intrusive_timer& removed) noexcept;
    ASIO_RETRY_DETAIL_COLD void erase_sorted(intrusive_timer& removed) noexcept { sorted_.erase(&removed); }

    light_mutex mutex_;
    intrusive_timer* unsorted_ = nullptr;
    intrusive_timer* due_ = nullptr;     // collected, in order, and not yet notified
    intrusive_timer* untimed_ = nullptr; // expired, or without a due time
    std::set<intrusive_timer*, by_time> sorted_;
};

/// The intrusive timers of one execution context. Those of an `io_context` share one Asio timer, which is reset
/// only for an earlier time.
class timer_queue final : public asio::execution_context::service {
public:
    using key_type = timer_queue;
    static inline asio::execution_context::id id;

    explicit timer_queue(asio::execution_context& context) : service{context} {}
    ~timer_queue() override;

    [[nodiscard]] static timer_queue& of(asio::io_context& context);
    [[nodiscard]] static timer_queue& without_timer(const asio::any_io_executor& executor);

    [[nodiscard]] bool has_one_thread() const noexcept { return has_one_thread_; }

    /// Threads have lists of their own, so that they do not wait for each other.
    [[nodiscard]] timer_list& get_thread_list() noexcept { return lists_[get_thread_index()]; }
    /// This is here because it is the one service that a call looks up.
    [[nodiscard]] strand_cache& get_strand_cache() noexcept { return strands_[get_thread_index()]; }

    /// Ensures that the shared timer fires no later than `due`. Call it after adding a timer.
    void schedule_expiry(time_point due) {
        if (due < fires_at_.load()) set_timer(due);
    }

private:
    using io_timer = asio::basic_waitable_timer<time_point::clock, asio::wait_traits<time_point::clock>,
                                                asio::io_context::executor_type>;

    static constexpr unsigned shard_count = 16;

    [[nodiscard]] static unsigned get_thread_index() noexcept;
    void set_timer(time_point due);
    void fire();
    void shutdown() override;

    std::array<timer_list, shard_count> lists_;
    std::array<strand_cache, shard_count> strands_;
    std::atomic<time_point> fires_at_ = never;
    bool has_one_thread_ = false;
    std::mutex mutex_; // for the timer
    asio::io_context* io_ = nullptr;
    std::optional<io_timer> timer_;
};

} // namespace ASIO_RETRY_NAMESPACE::detail
