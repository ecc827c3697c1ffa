#pragma once

#include <asio_retry/detail/platform/build.hpp>

#include <atomic>
#include <memory>

namespace ASIO_RETRY_NAMESPACE::detail {

/// The object that `pointer` owns, which is created if it is null. Concurrent calls return the same object.
template <class T>
[[nodiscard]] T& get_or_create(std::atomic<T*>& pointer) {
    T* existing = pointer.load(std::memory_order_acquire);
    if (existing != nullptr) return *existing;
    auto created = std::make_unique<T>();
    return pointer.compare_exchange_strong(existing, created.get()) ? *created.release() : *existing;
}

} // namespace ASIO_RETRY_NAMESPACE::detail
