# Settings for work on the library itself. None of them reaches a consumer.
option(ASIO_RETRY_WERROR "Treat warnings as errors" OFF)

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
    # Without that setting it caches nothing that uses a precompiled header.
    set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env CCACHE_SLOPPINESS=pch_defines,time_macros ${CCACHE})
endif()

if(MSVC)
    add_compile_options(/W3 /bigobj /utf-8)
else()
    add_compile_options(-Wall -Wextra -Wconversion $<$<BOOL:${ASIO_RETRY_WERROR}>:-Werror>)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    # False warnings about coroutine frames (see detail/platform/build.hpp), and Asio's fences under ThreadSanitizer.
    add_compile_options(-Wno-mismatched-new-delete -Wno-subobject-linkage -Wno-tsan)
    # Collecting its garbage less often saves GCC a fifth of its time.
    add_compile_options(--param=ggc-min-heapsize=1048576)
endif()

find_package(OpenSSL 3 QUIET)

add_custom_target(installed_libraries) # what must be built before an install
