add_executable(quickstart quickstart.cpp)
target_link_libraries(quickstart PRIVATE asio_retry)

# The larger examples parse options, URLs and JSON with compiled Boost libraries.
find_package(Boost ${asio_retry_boost_version} EXACT CONFIG QUIET COMPONENTS json program_options url)
# Boost_FOUND is set even when components are missing.
if(NOT (TARGET Boost::json AND TARGET Boost::program_options AND TARGET Boost::url AND OpenSSL_FOUND))
    message(STATUS "Without OpenSSL and Boost's json, program_options and url, only the quickstart is built")
    return()
endif()

add_library(command_line OBJECT support/command_line.cpp)
target_link_libraries(command_line PUBLIC asio_retry Boost::program_options Boost::url)

foreach(name feed fetch gateway pipeline subscriber)
    add_executable(${name} ${name}.cpp)
    target_link_libraries(${name} PRIVATE command_line)
endforeach()
target_link_libraries(feed PRIVATE OpenSSL::SSL)
target_link_libraries(fetch PRIVATE OpenSSL::SSL)
target_link_libraries(pipeline PRIVATE Boost::json)

# Not an example: it lets the interop tests put http::tls_client before real servers.
add_executable(tls_requests EXCLUDE_FROM_ALL ../test/interop/tls_requests.cpp)
target_link_libraries(tls_requests PRIVATE command_line OpenSSL::SSL)

# Nor is this: it causes the failures of docs/troubleshooting.md.
add_executable(diagnostics EXCLUDE_FROM_ALL ../test/interop/diagnostics.cpp)
target_link_libraries(diagnostics PRIVATE asio_retry OpenSSL::SSL)
target_compile_options(diagnostics PRIVATE -O0) # its speed is of no interest

# Nor is this: it runs the recipe of docs/pipelines.md.
add_executable(two_stages EXCLUDE_FROM_ALL ../test/interop/two_stages.cpp)
target_link_libraries(two_stages PRIVATE asio_retry)
include(../test/docs/page.cmake)
include_page(two_stages pipelines)

# Nor is this: it runs the recipes of two pages of the manual, for the same tests.
include(../test/docs/blocks.cmake)
foreach(page sockets http)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/docs/${page}.md)
    code_blocks(${PROJECT_SOURCE_DIR}/docs/${page}.md cpp code)
    write_if_changed(${CMAKE_CURRENT_BINARY_DIR}/manual/${page}.hpp "// NOLINTBEGIN\n${code}// NOLINTEND\n")
endforeach()
add_executable(pool_recipes EXCLUDE_FROM_ALL ../test/interop/pool_recipes.cpp)
target_include_directories(pool_recipes PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(pool_recipes PRIVATE asio_retry OpenSSL::SSL)

# The gateway refuses --policy and --metrics where their libraries are missing.
foreach(part policy_file prometheus)
    if(TARGET asio_retry::${part})
        string(TOUPPER ${part} macro)
        target_link_libraries(gateway PRIVATE asio_retry::${part})
        target_compile_definitions(gateway PRIVATE GATEWAY_HAS_${macro})
    endif()
endforeach()
