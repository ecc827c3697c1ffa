#include <asio_retry/detail/runtime/spawn.hpp>

namespace ASIO_RETRY_NAMESPACE::detail {
namespace {

constinit thread_local const cancellation_scope* launching_scope = nullptr;

} // namespace

launch_marker::launch_marker(const cancellation_scope& launched) noexcept
    : outer_{std::exchange(launching_scope, &launched)} {}

launch_marker::~launch_marker() { launching_scope = outer_; }

bool launch_marker::is_launching(const cancellation_scope& scope) noexcept { return launching_scope == &scope; }

} // namespace ASIO_RETRY_NAMESPACE::detail
