#pragma once

#include "../runtime/time_source.hpp"

#include <asio_retry/detail/support/saturating.hpp>

#include ASIO_RETRY_DETAIL_ASIO(execution_context.hpp)

#include <cstdint>
#include <map>
#include <utility>

namespace ASIO_RETRY_NAMESPACE::detail {

/// The simulated clock of one execution context, and the waits on it.
class simulation final : public asio::execution_context::service, public time_source {
public:
    using key_type = simulation;
    static inline asio::execution_context::id id;

    explicit simulation(asio::execution_context& context) : service{context} {}

    void enable();
    void disable();

    [[nodiscard]] clock view() const noexcept override { return clock{time_}; }
    [[nodiscard]] time_point next_wake_up() const noexcept;
    [[nodiscard]] bool has_only_idle_waits() const noexcept;

    /// As with a real timer, a wait that falls due is queued, and can no longer be cancelled.
    void move_to(time_point when);
    [[nodiscard]] ticket wait(time_point until, const asio::any_io_executor& executor, handler on_wake) override;
    void wait_idly(time_point until, const asio::any_io_executor& executor, handler on_wake) override;
    void cancel(ticket waiting) override;

private:
    struct pending_wait {
        asio::any_io_executor executor;
        handler on_wake;
        bool is_idle = false;
    };
    using waits = std::map<ticket, pending_wait>;

    void shutdown() override;
    void wake(waits::iterator due, error_code result);

    simulated_time time_;
    std::uint64_t issued_ = 0;
    waits waits_;
};

} // namespace ASIO_RETRY_NAMESPACE::detail
