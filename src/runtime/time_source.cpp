#include "time_source.hpp"

#include <asio_retry/now.hpp>

#include <atomic>

namespace ASIO_RETRY_NAMESPACE::detail {
namespace {

// Looking up a service takes a lock. Outside tests this is zero, and nothing is looked up.
std::atomic<int> time_sources = 0;

class time_source_service final : public asio::execution_context::service {
public:
    using key_type = time_source_service;
    static inline asio::execution_context::id id;

    explicit time_source_service(asio::execution_context& context) : service{context} {}

    time_source* source = nullptr;

private:
    void shutdown() override {}
};

} // namespace

bool is_any_time_simulated() noexcept { return time_sources.load(std::memory_order_relaxed) > 0; }

clock get_executor_clock(const asio::any_io_executor& executor) {
    const time_source* source = time_source::of(executor);
    return source != nullptr ? source->view() : clock{};
}

time_source* time_source::of(const asio::any_io_executor& executor) {
    if (!is_any_time_simulated()) return nullptr;
    asio::execution_context& context = asio::query(executor, asio::execution::context);
    if (!asio::has_service<time_source_service>(context)) return nullptr;
    return asio::use_service<time_source_service>(context).source;
}

bool time_source::set(asio::execution_context& context, time_source* source) {
    time_source*& current = asio::use_service<time_source_service>(context).source;
    if ((current == nullptr) == (source == nullptr)) return false;
    current = source;
    time_sources += source != nullptr ? 1 : -1;
    return true;
}

} // namespace ASIO_RETRY_NAMESPACE::detail
