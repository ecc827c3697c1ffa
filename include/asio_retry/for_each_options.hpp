#pragma once

/// @file
/// The options and the report of a pipeline stage.

#include <asio_retry/any_duration.hpp>
#include <asio_retry/error.hpp>

#include <chrono>
#include <cstdint>
#include <optional>

namespace ASIO_RETRY_NAMESPACE {

/// The options of async_for_each().
struct for_each_options {
    /// The maximum number of attempts that run at once, at least 1. An item in backoff does not count.
    int concurrency = 16;
    /// Whether the sink receives the items in the order of the source.
    bool ordered = false;

    /// The maximum number of items read and not yet passed to the sink, which bounds memory. It is at least 1, and
    /// by default 8 times `concurrency`. Up to an eighth is reserved for probes.
    std::optional<int> window{};

    /// The timeout for an outage, for a guard that rejects every attempt, and for the failures of one item. It must
    /// not be negative.
    saturated_duration patience = std::chrono::minutes{5};
};

/// The options of async_for_each_batch().
struct batch_options {
    /// The maximum number of batches in flight, at least 1.
    int concurrency = 4;
    /// Whether the sink receives the items in the order of the source.
    bool ordered = false;

    /// The bound on items read and not yet passed to the sink, in full batches. It is at least 1, and by default 8
    /// times `concurrency`.
    std::optional<int> window{};
    /// The timeout for an outage, as in for_each_options::patience.
    saturated_duration patience = std::chrono::minutes{5};
    /// The maximum number of items in a batch, at least 1.
    int size = 100;
    /// The maximum time that a partial batch waits for more items, from its first item. It must not be negative.
    saturated_duration linger = std::chrono::milliseconds{50};
};

/// The summary of a finished pipeline stage.
struct for_each_report {
    /// The number of items read from the source: the sum of `succeeded` and `failed`.
    std::int64_t taken = 0;
    /// The number of items that succeeded.
    std::int64_t succeeded = 0;
    /// The number of items that failed.
    std::int64_t failed = 0;

    /// Why the stage ended. It is `succeeded` if the stage processed the whole source, even if items failed, and
    /// `stopped` after a stop request. It is `deadline_exceeded` if `patience` or a deadline expired after the
    /// source had ended.
    end_reason reason = end_reason::succeeded;
};

} // namespace ASIO_RETRY_NAMESPACE
