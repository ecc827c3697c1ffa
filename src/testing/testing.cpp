#include "../runtime/timer.hpp"
#include "../support/validation.hpp"
#include "simulation.hpp"

#include <asio_retry/testing.hpp>

#include ASIO_RETRY_DETAIL_ASIO(associated_cancellation_slot.hpp)
#include ASIO_RETRY_DETAIL_ASIO(associated_executor.hpp)
#include ASIO_RETRY_DETAIL_ASIO(use_awaitable.hpp)

#include <memory>

namespace ASIO_RETRY_NAMESPACE::testing {

virtual_time::virtual_time(asio::io_context& io)
    : io_{&io}, simulation_{&asio::use_service<detail::simulation>(static_cast<asio::execution_context&>(io))} {
    simulation_->enable();
    origin_ = simulation_->view().now();
}

// NOLINTNEXTLINE(bugprone-exception-escape): the service that it looks up exists
virtual_time::~virtual_time() { simulation_->disable(); }

void virtual_time::run() {
    while (step()) {}
}

void virtual_time::advance(any_duration distance) {
    const time_point target =
        detail::add_saturating(simulation_->view().now(), detail::check_not_negative(distance, "advance"));
    while (step_until(target)) {}
    simulation_->move_to(target);
}

bool virtual_time::step() { return step_until(detail::never); }

void virtual_time::stall(any_duration distance) {
    simulation_->move_to(
        detail::add_saturating(simulation_->view().now(), detail::check_not_negative(distance, "stall")));
}

duration virtual_time::elapsed() const noexcept { return simulation_->view().now() - origin_; }

bool virtual_time::step_until(time_point limit) {
    io_->restart(); // simulated waits are not outstanding work, so the context stops whenever no handler is ready
    if (io_->poll_one() > 0) return true;
    io_->restart();
    const time_point next = simulation_->next_wake_up();
    if (next == detail::never || next > limit) return false;
    if (limit == detail::never && simulation_->has_only_idle_waits()) return false;
    simulation_->move_to(next);
    return true;
}

asio::awaitable<void> async_sleep(any_duration length) {
    const auto initiation = [wait = detail::check_not_negative(length, "async_sleep")](auto resume) {
        const asio::any_io_executor executor = asio::get_associated_executor(resume);
        const auto timer = std::make_shared<detail::timer>(executor);
        if (auto slot = asio::get_associated_cancellation_slot(resume); slot.is_connected()) {
            slot.assign([weak = std::weak_ptr{timer}](asio::cancellation_type) {
                if (const auto alive = weak.lock()) alive->cancel();
            });
        }
        timer->async_wait(
            detail::add_saturating(now(executor), wait),
            [timer, resume = std::move(resume)](error_code result) mutable { std::move(resume)(result); });
    };
    return asio::async_initiate<const asio::use_awaitable_t<>&, void(error_code)>(initiation, asio::use_awaitable);
}

} // namespace ASIO_RETRY_NAMESPACE::testing
