#pragma once

#include <asio_retry/detail/platform/asio.hpp>

#include <cstddef>
#include <new>
#include <utility>

namespace ASIO_RETRY_NAMESPACE::detail {

/// Gives `T` an `operator new` that reuses the blocks that this thread has freed, for an object that most calls
/// create and destroy. The macro that disables Asio's own recycling disables this too.
template <class T>
class recycled {
public:
    [[nodiscard]] static void* operator new(std::size_t size) {
        if (size != sizeof(T) || cache.first == nullptr) return ::operator new(size);
        ++cache.free_capacity;
        return std::exchange(cache.first, cache.first->next);
    }

    static void operator delete(void* block, std::size_t size) noexcept {
        if (size == sizeof(T) && (cache.free_capacity > 0 || try_open_cache())) {
            --cache.free_capacity;
            cache.first = ::new (block) free_block{cache.first};
        } else {
            ::operator delete(block);
        }
    }

private:
    friend T;
    recycled() = default;

    struct free_block {
        free_block* next;
    };
    struct block_cache {
        free_block* first;
        int free_capacity;
        bool was_opened;
    };

    [[nodiscard]] static bool try_open_cache() noexcept {
        if (cache.was_opened || ASIO_RETRY_DETAIL_ASIO_FLAG(DISABLE_SMALL_BLOCK_RECYCLING)) return false;
        struct closer {
            ~closer() {
                while (cache.first != nullptr) ::operator delete(std::exchange(cache.first, cache.first->next));
                cache.free_capacity = 0;
            }
        };
        thread_local const closer at_thread_exit;
        cache = {.first = nullptr, .free_capacity = 64, .was_opened = true};
        return true;
    }

    // It has no destructor, so that a use needs no check, and is valid during thread exit.
    static inline constinit thread_local block_cache cache{};
};

} // namespace ASIO_RETRY_NAMESPACE::detail
