#pragma once

// The library and the program pass objects to each other, so they must agree on every setting that changes one.
// Each source file that includes a public header refers, once at start-up, to a function for each setting, whose
// signature holds the value that it sees. The library defines only those for its own values. A mismatch therefore
// fails to link and names the setting, and no optimiser or linker may drop the reference.

#include <asio_retry/detail/platform/asio_variant.hpp>

#include <cstdint> // Beast 1.81 uses it without including it
#include <ctime>
#include <string>
#include <string_view>

// For builds without CMake. GCC 12 destroys a temporary in a co_await expression twice, with no diagnostic.
#if defined(__GNUC__) && !defined(__clang__)
static_assert(__GNUC__ >= 16, "asio-retry requires GCC 16 or Clang 22");
#endif

#if ASIO_RETRY_HAS_BOOST
#include <boost/version.hpp>
static_assert(BOOST_VERSION >= 108100, "asio-retry needs Boost 1.81 or later");
#define ASIO_RETRY_DETAIL_BOOST_VERSION BOOST_VERSION
#else
#define ASIO_RETRY_DETAIL_BOOST_VERSION 0
#endif

// See stored_exception.hpp. The tests set it, to take Microsoft's path on Linux.
#ifndef ASIO_RETRY_DETAIL_COPIES_EXCEPTIONS
#ifdef _MSC_VER
#define ASIO_RETRY_DETAIL_COPIES_EXCEPTIONS 1
#else
#define ASIO_RETRY_DETAIL_COPIES_EXCEPTIONS 0
#endif
#endif

// For the path of a first-try success. GCC treats most of a coroutine as cold, and would not inline its callees. A
// HOT function inlines all of its callees but the COLD ones.
#if defined(__GNUC__) && defined(__OPTIMIZE__)
#define ASIO_RETRY_DETAIL_INLINE [[gnu::always_inline, gnu::flatten]]
#define ASIO_RETRY_DETAIL_HOT [[gnu::flatten]]
#define ASIO_RETRY_DETAIL_COLD [[gnu::noinline]]
#else
#define ASIO_RETRY_DETAIL_INLINE
#define ASIO_RETRY_DETAIL_HOT
#define ASIO_RETRY_DETAIL_COLD
#endif

// Put these around every coroutine in a header, since GCC's false warnings would break a user's -Wall -Werror. It
// reports a mismatch if it inlines Asio's `operator new` for a frame but not its `operator delete`, and it warns
// about the linkage of its own frame type if that holds a local lambda.
#if defined(__GNUC__) && !defined(__clang__)
#define ASIO_RETRY_DETAIL_COROUTINES_BEGIN                                                                         \
    _Pragma("GCC diagnostic push") _Pragma("GCC diagnostic ignored \"-Wmismatched-new-delete\"")                   \
        _Pragma("GCC diagnostic ignored \"-Wsubobject-linkage\"")
#define ASIO_RETRY_DETAIL_COROUTINES_END _Pragma("GCC diagnostic pop")
#else
#define ASIO_RETRY_DETAIL_COROUTINES_BEGIN
#define ASIO_RETRY_DETAIL_COROUTINES_END
#endif

// Whether a macro is defined, as an expression: one that is not expands to its own name.
#define ASIO_RETRY_DETAIL_TEXT(...) #__VA_ARGS__
#define ASIO_RETRY_DETAIL_EXPANSION(...) ASIO_RETRY_DETAIL_TEXT(__VA_ARGS__)
#define ASIO_RETRY_DETAIL_DEFINED(macro) (std::string_view{#macro} != ASIO_RETRY_DETAIL_EXPANSION(macro))

// The settings that change the library's own types. Those of Asio are in asio_build.hpp.
#define ASIO_RETRY_DETAIL_SETTINGS(SETTING)                                                                        \
    SETTING(boost_version, ASIO_RETRY_DETAIL_BOOST_VERSION)                                                        \
    SETTING(libcxx, ASIO_RETRY_DETAIL_DEFINED(_LIBCPP_VERSION))                                                    \
    SETTING(glibcxx_debug, ASIO_RETRY_DETAIL_DEFINED(_GLIBCXX_DEBUG))                                              \
    SETTING(exception_copies, ASIO_RETRY_DETAIL_COPIES_EXCEPTIONS)                                                 \
    SETTING(string_abi, sizeof(std::string))                                                                       \
    SETTING(time_t_size, sizeof(std::time_t))

#define ASIO_RETRY_DETAIL_DECLARE_SETTING(name, value)                                                             \
    void rebuild_asio_retry_with_this_##name(setting<(value)>) noexcept;
#define ASIO_RETRY_DETAIL_REQUIRE_SETTING(name, value) rebuild_asio_retry_with_this_##name({}),

namespace ASIO_RETRY_NAMESPACE::detail {

template <unsigned long Value>
struct setting {};

ASIO_RETRY_DETAIL_SETTINGS(ASIO_RETRY_DETAIL_DECLARE_SETTING)

// Not inline: the linker would keep one file's copy, and check only that file.
[[maybe_unused]] static const bool build_matches =
    (ASIO_RETRY_DETAIL_SETTINGS(ASIO_RETRY_DETAIL_REQUIRE_SETTING) true);

} // namespace ASIO_RETRY_NAMESPACE::detail
