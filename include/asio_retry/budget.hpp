#pragma once

/// @file
/// The retry budget.

#include <asio_retry/detail/platform/build.hpp>

#include <memory>

namespace ASIO_RETRY_NAMESPACE {

namespace detail {
class admission_controller;
} // namespace detail

/// The options of a retry budget. Each must be finite, and zero or more.
struct budget_options {
    /// The tokens that each call adds. At 0.1, one call in ten can be retried.
    double ratio = 0.1;
    /// The tokens that each second adds, so that a client with little traffic can retry.
    double per_second = 10;
    /// The capacity, and the initial number of tokens.
    double burst = 100;
};

/// A retry budget: a token bucket that prevents retry storms by limiting the retries of all calls that share it.
///
/// Add it to policies with policy::budget. A call whose retry it rejects ends as end_reason::budget_exhausted.
///
/// 1. First attempts are never rejected.
/// 2. Each call adds `ratio` tokens, and each second adds `per_second`, up to `burst`.
/// 3. Each retry or hedge consumes one token, which is refunded if the attempt never starts.
/// 4. A call that keeps failing while others succeed is probably a poison request, and is retried only while the
///    budget is at least half full.
///
/// @par Thread safety
/// Copies are handles to one thread-safe state.
class budget {
public:
    /// Constructs a budget with the default options.
    budget() : budget{budget_options{}} {}

    /// Constructs a full budget.
    /// @param options The refill rates and the capacity.
    /// @throws std::invalid_argument if an option is negative or not finite.
    explicit budget(const budget_options& options);

    /// Constructs a handle to the same state. A move also copies, so that no handle is ever empty.
    budget(const budget&) = default;
    /// Makes this a handle to the state of another.
    budget& operator=(const budget&) = default;
    ~budget() = default;

    /// Returns the number of tokens as of the most recent call. The budget has no timer, so it does not change
    /// between calls.
    [[nodiscard]] double available() const;

private:
    friend class policy;
    std::shared_ptr<detail::admission_controller> guard_;
};

} // namespace ASIO_RETRY_NAMESPACE
