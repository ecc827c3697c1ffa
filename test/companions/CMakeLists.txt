# The blocks of docs/companions.md, and the tests that need other libraries. ./run interop builds and runs them.
set(ASIO_RETRY_COMPANIONS "" CACHE PATH "A prefix with the compiled libraries of the Boost in use, for test/companions")
if(NOT ASIO_RETRY_COMPANIONS)
    return()
endif()

find_package(spdlog REQUIRED)
find_package(tl-expected REQUIRED)
foreach(name charconv cobalt)
    find_library(boost_${name} boost_${name} PATHS ${ASIO_RETRY_COMPANIONS}/lib NO_DEFAULT_PATH REQUIRED)
endforeach()

include(../docs/blocks.cmake)
set(page ${PROJECT_SOURCE_DIR}/docs/companions.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page})
code_blocks(${page} cpp blocks)

# Each block becomes manual/NAME.hpp, where NAME is in one of the #include lines that it starts with.
foreach(name expected cobalt redis mysql udp spdlog)
    string(REGEX MATCH "#line [^\n]*\n(#include [^\n]*\n)*#include <[^\n]*${name}" start "${blocks}")
    string(FIND "${blocks}" "${start}" at)
    string(SUBSTRING "${blocks}" ${at} -1 block)
    string(FIND "${block}" "\n#line " end)
    string(SUBSTRING "${block}" 0 ${end} block)
    set(check misc-definitions-in-headers) # a reader puts the block in a source file
    write_if_changed(${CMAKE_CURRENT_BINARY_DIR}/manual/${name}.hpp "// NOLINTBEGIN(${check})\n${block}\n// NOLINTEND(${check})\n")
endforeach()
include_directories(${CMAKE_CURRENT_BINARY_DIR})
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/companions)

add_executable(companion_tests cobalt.cpp expected.cpp spdlog.cpp ../unit/retry/operation/expected.cpp)
target_compile_definitions(companion_tests PRIVATE WITH_EXPECTED_LIBRARIES)
target_link_libraries(companion_tests PRIVATE test_main spdlog::spdlog tl::expected ${boost_cobalt})
set_target_properties(companion_tests PROPERTIES UNITY_BUILD ON)

add_custom_target(companions)
add_dependencies(companions companion_tests)
foreach(name redis mysql udp)
    add_executable(${name}_recipe ${name}.cpp)
    target_link_libraries(${name}_recipe PRIVATE asio_retry OpenSSL::SSL)
    add_dependencies(companions ${name}_recipe)
endforeach()
target_link_libraries(mysql_recipe PRIVATE ${boost_charconv})
