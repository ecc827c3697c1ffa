#pragma once

#include <asio_retry/detail/platform/asio.hpp>
#include <asio_retry/time.hpp>

#include ASIO_RETRY_DETAIL_ASIO(basic_waitable_timer.hpp)

#include <functional>
#include <optional>

namespace ASIO_RETRY_NAMESPACE::detail {

/// A timer for housekeeping: its wait keeps no `run()` or `join()` from returning, on real time or on virtual. It
/// must be destroyed by the time that its context has shut down.
class idle_timer {
public:
    explicit idle_timer(const asio::any_io_executor& executor);

    /// From a handler of the context. `on_time` runs on no strand, maybe after this object is gone, and never on a
    /// type of context that is not Asio's own.
    void wait(time_point until, std::function<void()> on_time);

private:
    /// Runs a handler where the wait completes. Any of Asio's own executors might count the wait as work again.
    struct in_place {
        [[nodiscard]] asio::execution_context& query(asio::execution::context_t /*property*/) const noexcept {
            return *context;
        }
        template <class Function>
        void execute(Function function) const {
            function();
        }
        [[nodiscard]] bool operator==(const in_place&) const noexcept = default;

        asio::execution_context* context;
    };

    asio::any_io_executor executor_;
    std::optional<asio::basic_waitable_timer<time_point::clock, asio::wait_traits<time_point::clock>, in_place>>
        timer_;
};

} // namespace ASIO_RETRY_NAMESPACE::detail
