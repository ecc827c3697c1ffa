#pragma once

/// @file
/// The library's sources, for a program without a build system.
///
/// Include this in exactly one source file, which then compiles the library with its own flags, as C++23. It
/// contains everything that needs only Asio or Boost, and so not policy_file.

#include <asio_retry/detail/platform/build.hpp>

#include <version>

#ifndef __cpp_lib_to_underlying
#error "<asio_retry/src.hpp> must be compiled as C++23 or later (-std=c++23); the other headers need only C++20"
#endif

// <windows.h> makes these macros. The headers bear that, and the sources are shielded here.
#pragma push_macro("min")
#pragma push_macro("max")
#undef min
#undef max
ASIO_RETRY_DETAIL_COROUTINES_BEGIN

#if __has_include("src/all_sources.hpp")
#include "src/all_sources.hpp" // an installed copy
#else
#include "../../src/all_sources.hpp"
#endif

ASIO_RETRY_DETAIL_COROUTINES_END
#pragma pop_macro("max")
#pragma pop_macro("min")
