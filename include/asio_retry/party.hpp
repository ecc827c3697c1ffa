#pragma once

/// @file
/// The attribution of a failure.

#include <asio_retry/detail/platform/build.hpp>

#include <cstdint>

namespace ASIO_RETRY_NAMESPACE {

/// The component to which attempt::blame attributes a failure.
enum class party : std::uint8_t {
    /// The default: the failure itself shows whether the server is healthy.
    service,
    /// The replica is unhealthy, whatever the failure is, so the call fails over.
    replica,
    /// The request is at fault, so every replica would respond alike, and `retry_after` delays the whole call.
    caller,
    /// The failure is no evidence of health.
    nobody,
};

} // namespace ASIO_RETRY_NAMESPACE
