// Defines the function for each setting of this build: see detail/platform/build.hpp.

#include <asio_retry/detail/platform/asio_build.hpp>
#include <asio_retry/detail/platform/build.hpp>

#define ASIO_RETRY_DETAIL_DEFINE_SETTING(name, value)                                                              \
    void rebuild_asio_retry_with_this_##name(setting<(value)>) noexcept {}

namespace ASIO_RETRY_NAMESPACE::detail {

ASIO_RETRY_DETAIL_SETTINGS(ASIO_RETRY_DETAIL_DEFINE_SETTING)
ASIO_RETRY_DETAIL_ASIO_SETTINGS(ASIO_RETRY_DETAIL_DEFINE_SETTING)

} // namespace ASIO_RETRY_NAMESPACE::detail
