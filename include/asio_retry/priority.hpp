#pragma once

/// @file
/// The priority of a call.

#include <asio_retry/detail/platform/build.hpp>

#include <cstdint>

namespace ASIO_RETRY_NAMESPACE {

/// The priority of a call, set by policy::priority. A concurrency_limit or a rate_limit admits the highest priority
/// first, and rejects the lowest first.
enum class priority : std::uint8_t {
    low,    ///< For work that should be shed first, such as a background job.
    normal, ///< The default for a call that is not nested in another.
    high,   ///< For work that should be shed last.
};

} // namespace ASIO_RETRY_NAMESPACE
