#include <asio_retry/detail/retry/spawned_call.hpp>
#include <asio_retry/detail/runtime/spawn.hpp>

#include ASIO_RETRY_DETAIL_ASIO(dispatch.hpp)

namespace ASIO_RETRY_NAMESPACE::detail {

void spawned_call::launch(const std::shared_ptr<spawned_call>& self, asio::cancellation_slot slot,
                          asio::awaitable<void> body) {
    if (slot.is_connected()) {
        // Weak, because the slot may outlive both the call and its context.
        slot.assign([weak = std::weak_ptr{self}](asio::cancellation_type type) {
            const auto call = weak.lock();
            if (!call || type == asio::cancellation_type::none) return;
            call->cancelled_.fetch_or(static_cast<unsigned>(type), std::memory_order_relaxed);
            asio::dispatch(call->executor_, [weak, type] {
                // A call that has not started reads `cancelled_` before its first attempt.
                if (const auto alive = weak.lock(); alive && alive->scope_.running()) alive->scope_.cancel(type);
            });
        });
    }
    spawn(self->executor_, self->scope_, {.can_be_interrupted = slot.is_connected()}, std::move(body),
          [self = self](std::exception_ptr thrown) { self->complete(std::move(thrown)); });
}

error_code spawned_call::to_error_code(const std::exception_ptr& thrown) noexcept {
    const error_code own = failure{thrown}.code();
    return own ? own : make_error_code(errc::not_retryable);
}

spawned_call::rethrower::rethrower(const asio::any_io_executor& executor, std::exception_ptr thrown) {
    if (!thrown || holds_exception<initiation_threw>(failure{thrown})) return; // already thrown from `run()`
    pending_ = std::make_shared<decltype(pending_)::element_type>(
        asio::prefer(executor, asio::execution::outstanding_work_t::tracked), std::move(thrown));
}

void spawned_call::rethrower::operator()() {
    if (pending_) asio::post(pending_->first, [thrown = pending_->second] { std::rethrow_exception(thrown); });
}

} // namespace ASIO_RETRY_NAMESPACE::detail
