#pragma once

#include <asio_retry/detail/platform/build.hpp>

#include <cstddef>
#include <cstdint>

namespace ASIO_RETRY_NAMESPACE::detail {

/// What a failed attempt shows of whether the server applied its request.
enum class delivery : std::uint8_t {
    unsent,
    throttled,     // 429
    rejected,      // any other 4xx
    indeterminate, // any other failure
    lost,          // a timeout or a lost connection
};

struct item_range {
    std::size_t offset = 0;
    std::size_t count = 0;
};

/// Decides whether a batch may be split, and where. Each part would have a new idempotency key, under which a
/// server could not recognise an item that it has already applied.
class batch_splitter {
public:
    /// After the batch has failed as a whole.
    void record_delivery(delivery result, bool is_keyed) noexcept {
        if (result == delivery::lost || (result == delivery::indeterminate && is_keyed)) may_be_applied_ = true;
    }
    /// After a response with a result for each item, which shows that the failed items were not applied.
    void record_item_results() noexcept { may_be_applied_ = false; }

    [[nodiscard]] bool may_be_applied() const noexcept { return may_be_applied_; }
    [[nodiscard]] bool allows_split(bool is_idempotent) const noexcept { return is_idempotent || !may_be_applied_; }

    [[nodiscard]] static item_range select_half(std::size_t size) noexcept { return {0, size / 2}; }
    /// A probe is a single item, since every whole batch may hold a poison item. Fibonacci hashing of the request's
    /// `sequence` spreads consecutive probes over the batch.
    [[nodiscard]] static item_range select_probe(std::size_t size, std::uint64_t sequence) noexcept {
        return {static_cast<std::size_t>(((sequence * 0x9E3779B97F4A7C15U) >> 32U) % size), 1};
    }

private:
    bool may_be_applied_ = false;
};

} // namespace ASIO_RETRY_NAMESPACE::detail
