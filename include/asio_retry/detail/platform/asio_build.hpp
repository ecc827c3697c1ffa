#pragma once

// The settings that change the layout of Asio's types, or how its inline functions allocate, lock and wait. They
// are checked as build.hpp describes, but only in files that use Asio through this library.

#include <asio_retry/detail/platform/build.hpp>

// These headers define the configuration macros that are tested below.
#include ASIO_RETRY_DETAIL_ASIO(any_io_executor.hpp)
#include ASIO_RETRY_DETAIL_ASIO(buffer.hpp)
#include ASIO_RETRY_DETAIL_ASIO(version.hpp)

#if ASIO_RETRY_HAS_BOOST
#define ASIO_RETRY_DETAIL_ASIO_VALUE(name) BOOST_ASIO_##name
#define ASIO_RETRY_DETAIL_ASIO_FLAG(name) ASIO_RETRY_DETAIL_DEFINED(BOOST_ASIO_##name)
#else
static_assert(ASIO_VERSION >= 102800, "asio-retry needs standalone Asio 1.28 or later");
#define ASIO_RETRY_DETAIL_ASIO_VALUE(name) ASIO_##name
#define ASIO_RETRY_DETAIL_ASIO_FLAG(name) ASIO_RETRY_DETAIL_DEFINED(ASIO_##name)
#endif

// Before Asio 1.29, NO_DEPRECATED empties asio_handler_allocate but keeps its symbol. That is harmless only where
// the unused function is never emitted: with GCC, and Asio as headers alone.
#define ASIO_RETRY_DETAIL_EMPTY_ALLOCATION_HOOK                                                                    \
    (ASIO_RETRY_DETAIL_ASIO_VALUE(VERSION) < 102900 && ASIO_RETRY_DETAIL_ASIO_FLAG(NO_DEPRECATED) &&               \
     (!ASIO_RETRY_DETAIL_DEFINED(__GNUC__) || ASIO_RETRY_DETAIL_DEFINED(__clang__) ||                              \
      !ASIO_RETRY_DETAIL_ASIO_FLAG(HEADER_ONLY)))

#define ASIO_RETRY_DETAIL_ASIO_SETTINGS(SETTING)                                                                   \
    SETTING(asio_version, ASIO_RETRY_DETAIL_ASIO_VALUE(VERSION))                                                   \
    SETTING(version_namespace, ASIO_RETRY_DETAIL_ASIO_FLAG(VERSION_NAMESPACE))                                     \
    /* Waiting */                                                                                                  \
    SETTING(spin_reactor, ASIO_RETRY_DETAIL_ASIO_FLAG(ENABLE_SPIN_REACTOR))                                        \
    SETTING(epoll, ASIO_RETRY_DETAIL_ASIO_FLAG(HAS_EPOLL))                                                         \
    SETTING(eventfd, ASIO_RETRY_DETAIL_ASIO_FLAG(HAS_EVENTFD))                                                     \
    SETTING(timerfd, ASIO_RETRY_DETAIL_ASIO_FLAG(HAS_TIMERFD))                                                     \
    SETTING(io_uring, ASIO_RETRY_DETAIL_ASIO_FLAG(HAS_IO_URING))                                                   \
    SETTING(io_uring_as_default, ASIO_RETRY_DETAIL_ASIO_FLAG(HAS_IO_URING_AS_DEFAULT))                             \
    SETTING(kqueue, ASIO_RETRY_DETAIL_ASIO_FLAG(HAS_KQUEUE))                                                       \
    SETTING(dev_poll, ASIO_RETRY_DETAIL_ASIO_FLAG(HAS_DEV_POLL))                                                   \
    SETTING(iocp, ASIO_RETRY_DETAIL_ASIO_FLAG(HAS_IOCP))                                                           \
    SETTING(cancelio, ASIO_RETRY_DETAIL_ASIO_FLAG(ENABLE_CANCELIO))                                                \
    SETTING(hash_map_buckets, ASIO_RETRY_DETAIL_ASIO_FLAG(HASH_MAP_BUCKETS))                                       \
    /* Locking, and each thread's state */                                                                         \
    SETTING(threads, ASIO_RETRY_DETAIL_ASIO_FLAG(HAS_THREADS))                                                     \
    SETTING(pthreads, ASIO_RETRY_DETAIL_ASIO_FLAG(HAS_PTHREADS))                                                   \
    SETTING(srwlock, ASIO_RETRY_DETAIL_ASIO_FLAG(HAS_WINDOWS_SRWLOCK))                                             \
    SETTING(futex, ASIO_RETRY_DETAIL_ASIO_FLAG(HAS_FUTEX))                                                         \
    SETTING(atomic_wait, ASIO_RETRY_DETAIL_ASIO_FLAG(HAS_STD_ATOMIC_WAIT))                                         \
    SETTING(thread_keyword, ASIO_RETRY_DETAIL_ASIO_FLAG(HAS_THREAD_KEYWORD_EXTENSION))                             \
    SETTING(visibility, !ASIO_RETRY_DETAIL_ASIO_FLAG(DISABLE_VISIBILITY))                                          \
    /* Allocating */                                                                                               \
    SETTING(recycling_cache_size, ASIO_RETRY_DETAIL_ASIO_VALUE(RECYCLING_ALLOCATOR_CACHE_SIZE))                    \
    SETTING(frame_recycling, !ASIO_RETRY_DETAIL_ASIO_FLAG(DISABLE_AWAITABLE_FRAME_RECYCLING))                      \
    SETTING(small_block_recycling, !ASIO_RETRY_DETAIL_ASIO_FLAG(DISABLE_SMALL_BLOCK_RECYCLING))                    \
    SETTING(aligned_alloc,                                                                                         \
            ASIO_RETRY_DETAIL_ASIO_FLAG(HAS_STD_ALIGNED_ALLOC) || ASIO_RETRY_DETAIL_ASIO_FLAG(HAS_BOOST_ALIGN))    \
    SETTING(handler_hooks, ASIO_RETRY_DETAIL_ASIO_FLAG(HAS_HANDLER_HOOKS))                                         \
    SETTING(no_deprecated, ASIO_RETRY_DETAIL_EMPTY_ALLOCATION_HOOK)                                                \
    /* Members of handlers, buffers, executors and services */                                                     \
    SETTING(handler_tracking, ASIO_RETRY_DETAIL_ASIO_FLAG(ENABLE_HANDLER_TRACKING))                                \
    SETTING(custom_handler_tracking, ASIO_RETRY_DETAIL_ASIO_FLAG(CUSTOM_HANDLER_TRACKING))                         \
    SETTING(perfetto_handler_tracking, ASIO_RETRY_DETAIL_ASIO_FLAG(PERFETTO_HANDLER_TRACKING))                     \
    SETTING(buffer_debugging, ASIO_RETRY_DETAIL_ASIO_FLAG(ENABLE_BUFFER_DEBUGGING))                                \
    SETTING(ts_executor, ASIO_RETRY_DETAIL_ASIO_FLAG(USE_TS_EXECUTOR_AS_DEFAULT))                                  \
    SETTING(rtti, !ASIO_RETRY_DETAIL_ASIO_FLAG(NO_TYPEID))                                                         \
    SETTING(exceptions, !ASIO_RETRY_DETAIL_ASIO_FLAG(NO_EXCEPTIONS))

namespace ASIO_RETRY_NAMESPACE::detail {

ASIO_RETRY_DETAIL_ASIO_SETTINGS(ASIO_RETRY_DETAIL_DECLARE_SETTING)

[[maybe_unused]] static const bool asio_build_matches =
    (ASIO_RETRY_DETAIL_ASIO_SETTINGS(ASIO_RETRY_DETAIL_REQUIRE_SETTING) true);

} // namespace ASIO_RETRY_NAMESPACE::detail
