#pragma once

/// @file
/// The library's time types.

#include <asio_retry/detail/platform/build.hpp>

#include <chrono>

namespace ASIO_RETRY_NAMESPACE {

/// The duration type of `std::chrono::steady_clock`.
using duration = std::chrono::steady_clock::duration;
/// A time on `std::chrono::steady_clock`, or on the simulated clock of a test. See now().
using time_point = std::chrono::steady_clock::time_point;

} // namespace ASIO_RETRY_NAMESPACE
