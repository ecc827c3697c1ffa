# The headers that every suite parses, compiled once. None is ours, so that an edit does not compile them again.
# -DCMAKE_DISABLE_PRECOMPILE_HEADERS=ON does without.
if(NOT with_boost OR CMAKE_CROSSCOMPILING) # those build too few suites to gain
    set(CMAKE_DISABLE_PRECOMPILE_HEADERS ON)
endif()

function(use_precompiled_headers target)
    if(TARGET precompiled)
        target_precompile_headers(${target} REUSE_FROM precompiled)
    endif()
endfunction()

if(CMAKE_DISABLE_PRECOMPILE_HEADERS)
    return()
endif()

file(CONFIGURE OUTPUT precompiled.cpp CONTENT "")
add_library(precompiled OBJECT ${CMAKE_CURRENT_BINARY_DIR}/precompiled.cpp)
target_link_libraries(precompiled PRIVATE asio_retry::boost Threads::Threads)
if(CMAKE_CXX_COMPILER_ID MATCHES Clang)
    target_compile_options(precompiled PRIVATE "SHELL:-Xclang -fno-pch-timestamp") # so that ccache can keep it
endif()

set(asio_headers as_tuple co_spawn deferred io_context ip/tcp steady_timer strand use_awaitable use_future)
list(TRANSFORM asio_headers REPLACE ".+" "<boost/asio/\\0.hpp>")
target_precompile_headers(precompiled PRIVATE
    <utility> # some releases of awaitable.hpp use std::exchange without it
    ${asio_headers} <boost/test/unit_test.hpp> <random> <sstream> <stop_token>)
