#include <asio_retry/detail/platform/entropy.hpp>

#if defined(_WIN32)
#include <random>
#elif defined(__APPLE__)
#include <sys/random.h>
#else
#include <unistd.h>
#endif

#include <cerrno>
#include <system_error>

namespace ASIO_RETRY_NAMESPACE::detail {

void fill_with_entropy(std::span<std::uint64_t> words) {
#ifdef _WIN32
    std::random_device system; // unlike BCryptGenRandom, it needs no further library
    for (auto& word : words) word = std::uniform_int_distribution<std::uint64_t>{}(system);
#else
    if (getentropy(words.data(), words.size_bytes()) != 0) {
        throw std::system_error{errno, std::system_category(), "getentropy"};
    }
#endif
}

} // namespace ASIO_RETRY_NAMESPACE::detail
