#pragma once

#include <asio_retry/shared_function.hpp>
#include <asio_retry/time.hpp>

#include <chrono>
#include <cstdint>
#include <optional>

namespace ASIO_RETRY_NAMESPACE::detail {

enum class backoff_shape : std::uint8_t { constant, linear, exponential, fibonacci, decorrelated, custom };
enum class jitter_kind : std::uint8_t { none, full, equal, additive, proportional };

struct backoff_jitter {
    jitter_kind kind = jitter_kind::none;
    double fraction = 0; // if it is additive or proportional
};

/// The parameters of a backoff, each of which can be read or changed alone. Those that `shape` does not use are
/// preserved.
struct backoff_parts {
    backoff_shape shape = backoff_shape::exponential;
    duration first = std::chrono::milliseconds{100};
    duration cap = (duration::max)();
    std::optional<duration> step{};
    double factor = 2;
    backoff_jitter jitter{};
    shared_function<duration(std::int64_t)> custom{};

    [[nodiscard]] duration linear_step() const noexcept { return step.value_or(first); }
};

} // namespace ASIO_RETRY_NAMESPACE::detail
