# header_check compiles each header alone, and sees that a public one brings the check for a mismatched build.
# all_headers, which is quicker, compiles the public ones together, with `min` and `max` as <windows.h> has them.
# Both leave out a header whose dependency is absent.
list(GET flavours 0 library)

file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/include include/*.hpp)
get_directory_property(absent asio_retry_left_out)
list(APPEND absent "/src\\.hpp") # it is the library's sources
if(NOT with_boost)
    list(APPEND absent /http websocket)
endif()
if(NOT with_boost OR asio_retry_boost_version VERSION_LESS 1.84)
    list(APPEND absent cobalt)
endif()
if(NOT OpenSSL_FOUND)
    list(APPEND absent "/ssl" "/tls")
endif()
foreach(pattern IN LISTS absent)
    list(FILTER headers EXCLUDE REGEX ${pattern})
endforeach()

set(brings_build_check [[
#if !defined(ASIO_RETRY_DETAIL_SETTINGS)
#error "include detail/platform/build.hpp"
#elif (defined(BOOST_ASIO_ANY_IO_EXECUTOR_HPP) || defined(ASIO_ANY_IO_EXECUTOR_HPP)) && !defined(ASIO_RETRY_DETAIL_ASIO_SETTINGS)
#error "include detail/platform/asio.hpp"
#endif
]])
# libstdc++ comes first, since it cannot bear those macros and removes them.
set(together [[
#if __has_include(<bits/stdc++.h>)
#include <bits/stdc++.h>
#endif
#define min(a, b) (((a) < (b)) ? (a) : (b))
#define max(a, b) (((a) > (b)) ? (a) : (b))
]])
foreach(header IN LISTS headers)
    set(source ${PROJECT_BINARY_DIR}/header_check/${header}.cpp)
    set(content "#include <${header}>\n")
    if(NOT header MATCHES /detail/)
        if(NOT header MATCHES cobalt) # Cobalt itself cannot bear those macros
            string(APPEND together "${content}")
        endif()
        string(APPEND content "${brings_build_check}")
    endif()
    file(CONFIGURE OUTPUT ${source} CONTENT "${content}")
    list(APPEND header_sources ${source})
endforeach()
file(CONFIGURE OUTPUT header_check/all.cpp CONTENT "${together}")

add_library(header_check OBJECT EXCLUDE_FROM_ALL ${header_sources})
add_library(all_headers OBJECT EXCLUDE_FROM_ALL ${PROJECT_BINARY_DIR}/header_check/all.cpp)
foreach(target header_check all_headers)
    set_target_properties(${target} PROPERTIES EXPORT_COMPILE_COMMANDS OFF CXX_STANDARD 20)
    target_link_libraries(${target} PRIVATE ${library})
    foreach(part IN LISTS parts)
        cmake_path(GET part STEM name)
        if(NOT name IN_LIST absent AND TARGET ${library}_${name})
            target_link_libraries(${target} PRIVATE ${library}_${name})
        endif()
    endforeach()
endforeach()
