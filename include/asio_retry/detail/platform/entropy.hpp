#pragma once

#include <asio_retry/detail/platform/build.hpp>

#include <cstdint>
#include <span>

namespace ASIO_RETRY_NAMESPACE::detail {

/// Fills `words` (at most 32) from the operating system. It keeps no generator state, which `fork` would duplicate.
void fill_with_entropy(std::span<std::uint64_t> words);

[[nodiscard]] inline std::uint64_t generate_seed() {
    std::uint64_t seed = 0;
    fill_with_entropy({&seed, 1});
    return seed;
}

} // namespace ASIO_RETRY_NAMESPACE::detail
