cmake_minimum_required(VERSION 4.4)
project(asio_retry VERSION 3.0.0 LANGUAGES CXX
        DESCRIPTION "Retries, backoff, deadlines and cancellation for Asio coroutines")

include(cmake/check_compiler.cmake)
if(asio_retry_compiler_problem)
    message(FATAL_ERROR "${asio_retry_compiler_problem}")
endif()

# Clang may pair with an old standard library, as it does on Debian 12.
if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
    block(SCOPE_FOR VARIABLES)
        include(CheckCXXSymbolExists)
        set(CMAKE_CXX_STANDARD 23)
        set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
        check_cxx_symbol_exists(__cpp_lib_ranges_find_last version ASIO_RETRY_HAS_CXX23_LIBRARY)
    endblock()
    if(NOT ASIO_RETRY_HAS_CXX23_LIBRARY)
        message(FATAL_ERROR "asio-retry requires libc++ 22 or libstdc++ 15, and ${CMAKE_CXX_COMPILER} uses an older one. "
                            "Add -stdlib=libc++ or --gcc-install-dir=DIRECTORY to CXX, in a new build directory.")
    endif()
endif()

# For this directory's targets only. Scanning for modules would turn unity builds off.
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

option(ASIO_RETRY_DEVELOPER "Build the tests, examples and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(ASIO_RETRY_INSTALL "Generate the install rules" ON)
set(ASIO_RETRY_BOOST AUTO CACHE STRING "Build asio_retry::asio_retry, on Boost.Asio: ON, OFF, or AUTO where it is found")
set(ASIO_RETRY_STANDALONE AUTO CACHE STRING "Build asio_retry::standalone, on Asio alone: ON, OFF, or AUTO where it is found")

include(GNUInstallDirs)
include(cmake/dependencies.cmake)
if(ASIO_RETRY_DEVELOPER)
    include(cmake/developer.cmake)
endif()
include(cmake/install.cmake)
include(cmake/library.cmake)
include(cmake/optional.cmake)

if(ASIO_RETRY_DEVELOPER)
    include(cmake/header_check.cmake)
    enable_testing()
    if(with_boost AND NOT CMAKE_CROSSCOMPILING)
        add_subdirectory(bench)
        add_subdirectory(example)
    endif()
    add_subdirectory(test)
endif()

if(ASIO_RETRY_INSTALL AND PROJECT_IS_TOP_LEVEL)
    include(cmake/package.cmake)
endif()
