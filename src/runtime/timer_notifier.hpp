#pragma once

#include "../core/policy_data.hpp"
#include "../support/light_mutex.hpp"
#include "timer.hpp"

#include <asio_retry/detail/runtime/intrusive_timer.hpp>

#include ASIO_RETRY_DETAIL_ASIO(post.hpp)

#include <memory>
#include <mutex>
#include <optional>
#include <utility>

namespace ASIO_RETRY_NAMESPACE::detail {

/// Expires one `intrusive_timer` on behalf of anything that may outlive it: a queued handler, a guard or another
/// thread.
class timer_notifier final : public waker {
public:
    [[nodiscard]] static timer_notifier& make_for(intrusive_timer& target) {
        const auto notifier = std::make_shared<timer_notifier>();
        notifier->target_ = &target;
        notifier->self_ = notifier;
        return *notifier;
    }

    [[nodiscard]] const std::shared_ptr<timer_notifier>& shared() const noexcept { return self_; }

    /// From any thread. The lock keeps the context from being destroyed in the middle of the post.
    void wake() override {
        const std::scoped_lock lock{mutex_};
        if (target_ != nullptr) asio::post(*target_->executor_, [self = self_] { self->on_expiry(); });
    }

    [[nodiscard]] bool is_thread_safe() override {
        const std::scoped_lock lock{mutex_};
        return target_ == nullptr ||
               has_scheduler_locking(asio::query(*target_->executor_, asio::execution::context));
    }

    /// For a target that cannot share the timer of its `timer_queue`.
    ASIO_RETRY_DETAIL_COLD void expire_at(time_point due) {
        if (!timer_) timer_.emplace(*target_->executor_);
        timer_->async_wait(due, [self = self_](error_code aborted) {
            if (!aborted) self->on_expiry();
        });
    }

    void expire_on_stop(const policy_data& retry_policy) {
        on_stop_.emplace(retry_policy.stop, wake_on_stop{this});
    }

    /// Disconnects the target, and may destroy this object. Call it on the executor, or during the context's
    /// shutdown.
    ASIO_RETRY_DETAIL_COLD void detach() noexcept {
        std::unique_lock lock{mutex_};
        target_ = nullptr;
        const auto last_reference = std::move(self_);
        lock.unlock();
        timer_.reset();
        on_stop_.reset(); // which waits for a running `wake`
    }

private:
    void on_expiry() {
        if (target_ != nullptr) target_->on_expiry();
    }

    light_mutex mutex_;
    intrusive_timer* target_ = nullptr;
    std::shared_ptr<timer_notifier> self_;
    std::optional<timer> timer_;
    struct wake_on_stop {
        void operator()() const { notifier->wake(); }
        timer_notifier* notifier;
    };
    std::optional<std::stop_callback<wake_on_stop>> on_stop_;
};

} // namespace ASIO_RETRY_NAMESPACE::detail
